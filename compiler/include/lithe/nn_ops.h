// The ops of neural networks. They take floats, and follow the rules at the top
// of ops.h.

#ifndef LITHE_NN_OPS_H_
#define LITHE_NN_OPS_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "lithe/any_int.h"
#include "lithe/attention_ops.h"  // IWYU pragma: export
#include "lithe/expr.h"
#include "lithe/ops.h"
#include "lithe/per_axis.h"
#include "lithe/random.h"

namespace lithe {

// ---- Activations. Tanh and Sigmoid are in ops.h.

// max(x, 0). The gradient at 0 is 0.
Expr Relu(const Operand& x);
// x where x > 0, else alpha * x.
Expr LeakyRelu(const Operand& x, double alpha = 0.2);
// x where x > 0, else exp(x) - 1.
Expr Elu(const Operand& x);
// log(1 + exp(x)), without overflow.
Expr Softplus(const Operand& x);
// x * sigmoid(x).
Expr Silu(const Operand& x);

struct GeluOptions {
  // Whether to use the form with tanh in place of erf.
  bool approximate = false;
};

// x times the probability that a standard normal draw is below x.
Expr Gelu(const Operand& x, const GeluOptions& options = {});

// exp(x) / sum(exp(x)) along `axis`, which may be ragged, without overflow. A
// logit of -inf has probability 0. Nothing but -inf gives zeros, with a zero
// gradient.
Expr Softmax(const Operand& logits, int axis = -1);
Expr LogSoftmax(const Operand& logits, int axis = -1);

// ---- Cross-entropies, from logits. Labels never broadcast.

// -sum(labels * LogSoftmax(logits)) over the last axis, which it removes. The
// shapes are equal, and the labels need not sum to 1.
Expr SoftmaxCrossEntropy(const Operand& labels, const Operand& logits);
// The same for integer class ids, shaped like `logits` without its last axis.
// An id outside [0, classes) fails the call.
Expr SparseSoftmaxCrossEntropy(const Operand& labels, const Operand& logits);
// softplus(logits) - labels * logits, for each element of two equal shapes.
Expr SigmoidCrossEntropy(const Operand& labels, const Operand& logits);

// ---- Sliding windows, over `[batch, space..., channels]`.
//
// With one space axis, that axis may be ragged. Each row is then a sequence of
// its own, and one that is too short for a window gives an empty row.

enum class Padding {
  // None: a dense axis that is shorter than the window is an error.
  kValid,
  // ceil(size / stride) outputs; an odd element of padding goes at the end.
  kSame,
  // As many outputs, with all padding at the start: none sees a later input.
  kCausal,
};

// `{before, after}` elements of padding for each space axis, one pair for all,
// or empty for none. It goes with Padding::kValid.
using ExplicitPadding = std::vector<std::pair<int64_t, int64_t>>;

struct ConvOptions {
  // Empty for ones.
  PerAxis strides = {};
  PerAxis dilations = {};
  Padding padding = Padding::kValid;
  ExplicitPadding explicit_padding = {};
  // Divides the channels and the filters into equal runs. A filter sees only
  // the channels of its own.
  AnyInt groups = 1;
  // What either kind of padding holds.
  PadMode padding_mode = PadMode::kZeros;
};

// Slides `kernel`, `[window..., channels / groups, filters]` with a static
// window, over `x` without flipping it. The result is `[batch, space...,
// filters]`.
Expr Conv(const Operand& x, const Operand& kernel,
          const ConvOptions& options = {});

struct PoolOptions {
  PerAxis window = {};
  // Empty for the same as `window`.
  PerAxis strides = {};
  Padding padding = Padding::kValid;
  // Less than the window's span on each side. An empty row stays empty.
  ExplicitPadding explicit_padding = {};
  // For MaxPool. Empty for ones.
  PerAxis dilations = {};
  // With Padding::kValid, keeps a last window that runs over the end, if it
  // starts on a real element.
  bool ceil_mode = false;
  // For AveragePool: whether padding counts, as zeros. What `ceil_mode` adds
  // never does.
  bool count_include_pad = false;
  // For AveragePool: if not 0, it divides each sum in place of the count.
  AnyInt divisor_override = 0;
};

// Padding never wins, and the first maximum of a window gets its gradient.
Expr MaxPool(const Operand& x, const PoolOptions& options);
// By default, padding is not counted.
Expr AveragePool(const Operand& x, const PoolOptions& options);

// ---- Normalisation.
//
// Masked elements do not count, whatever they hold. The axes of a ragged value
// include either none of those up to its last ragged one, or all.

struct NormalizeOptions {
  double epsilon = 1e-5;
  // Each is empty, or broadcasts to the uniform axes that end `x`.
  Expr scale = {};
  Expr offset = {};
};

// (x - mean) / sqrt(variance + epsilon) * scale + offset, with the statistics
// taken over `axes`. A large mean costs no accuracy, and equal values give
// exactly `offset`. Masked elements give zeros, and keep their mask.
Expr Normalize(const Expr& x, const Axes& axes,
               const NormalizeOptions& options = {},
               Location loc = Location::current());

struct MomentsResult {
  Expr mean;
  Expr variance;
};

// The statistics of Normalize, without `axes`. Beside a Normalize they cost
// nothing more. Of no elements, both are 0.
MomentsResult Moments(const Expr& x, const Axes& axes,
                      Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_NN_OPS_H_
