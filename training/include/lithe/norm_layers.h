// Norms that keep no statistics. LayerNorm and BatchNorm are in layers.h.

#ifndef LITHE_NORM_LAYERS_H_
#define LITHE_NORM_LAYERS_H_

#include "lithe/any_int.h"
#include "lithe/layers.h"

namespace lithe::nn {

struct RmsNormOptions {
  double epsilon = 1e-6;
};

// Divides the last axis by its root mean square, and multiplies it by `scale`.
class RmsNorm : public LayerWith<RmsNormOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct GroupNormOptions {
  AnyInt groups = 32;
  double epsilon = 1e-5;
  // Whether to scale by `gamma` and add `beta`.
  bool affine = true;
};

// Normalises each run of channels of each example, over its real places.
class GroupNorm : public LayerWith<GroupNormOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct InstanceNormOptions {
  double epsilon = 1e-5;
  // Whether to scale by `gamma` and add `beta`.
  bool affine = false;
};

// Normalises each channel of each example, over its real places.
class InstanceNorm : public LayerWith<InstanceNormOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct L2NormOptions {
  double epsilon = 1e-12;
};

// Scales the last axis to a length of 1. It has no weights.
class L2Norm : public LayerWith<L2NormOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

}  // namespace lithe::nn

#endif  // LITHE_NORM_LAYERS_H_
