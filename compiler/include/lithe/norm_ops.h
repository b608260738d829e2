// Norms, on floats whose last axis holds the features or channels. Masked
// elements do not count, and give zeros. The general one, Normalize, is in
// nn_ops.h.

#ifndef LITHE_NORM_OPS_H_
#define LITHE_NORM_OPS_H_

#include "lithe/any_int.h"
#include "lithe/expr.h"
#include "lithe/ops.h"

namespace lithe {

struct RmsNormalizeOptions {
  Axes axes = -1;
  double epsilon = 1e-6;
  // Empty, or broadcasts to the uniform axes that end `x`.
  Expr scale = {};
};

// x / sqrt(mean(x * x) + epsilon) * scale.
Expr RmsNormalize(const Operand& x, const RmsNormalizeOptions& options = {});

struct GroupNormalizeOptions {
  double epsilon = 1e-5;
  // Each is empty, or `[channels]`.
  Expr scale = {};
  Expr offset = {};
};

// Divides the channels of `[batch, space..., channels]` into `groups` equal
// runs, and gives each run of each example a mean of 0 and a variance of 1. A
// ragged row is an example.
Expr GroupNormalize(const Operand& x, AnyInt groups,
                    const GroupNormalizeOptions& options = {});
// The same with a group for each channel.
Expr InstanceNormalize(const Operand& x,
                       const GroupNormalizeOptions& options = {});

struct L2NormalizeOptions {
  Axes axes = -1;
  double epsilon = 1e-12;
};

// x / max(sqrt(sum(x * x)), epsilon). Zeros stay zeros, with a finite gradient.
Expr L2Normalize(const Operand& x, const L2NormalizeOptions& options = {});

// A dense `direction` whose slices along `axis` are scaled to the lengths in
// the vector `gain`. A scalar `gain` is the length of the whole.
Expr WeightNormalize(const Operand& direction, const Operand& gain,
                     int axis = -1);

}  // namespace lithe

#endif  // LITHE_NORM_OPS_H_
