#include "lithe/norm_layers.h"

#include "lithe/norm_ops.h"
#include "training/inputs.h"
#include "training/weights.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

GroupNormalizeOptions Prepare(Module& layer, std::string_view kind,
                              const Expr& x, double epsilon, bool affine) {
  if (!RequireFeatures(kind, x) || !RequirePositive("epsilon", epsilon) ||
      !affine) {
    return {epsilon};
  }
  return {epsilon,
          Weights::Of(layer, "gamma", {x.dim(-1)},
                      {init::Ones(), internal::WeightType(x)}),
          Weights::Of(layer, "beta", {x.dim(-1)},
                      {init::Zeros(), internal::WeightType(x)})};
}

}  // namespace

Expr RmsNorm::Forward(const Expr& x) {
  if (!RequireFeatures("RmsNorm", x) ||
      !RequirePositive("epsilon", options().epsilon)) {
    return {};
  }
  return RmsNormalize(
      x, {.epsilon = options().epsilon,
          .scale = Weight("scale", {x.dim(-1)},
                          {init::Ones(), internal::WeightType(x)})});
}

Expr GroupNorm::Forward(const Expr& x) {
  if (!RequirePositive("groups", options().groups)) return {};
  return GroupNormalize(
      x, options().groups,
      Prepare(*this, "GroupNorm", x, options().epsilon, options().affine));
}

Expr InstanceNorm::Forward(const Expr& x) {
  return InstanceNormalize(x, Prepare(*this, "InstanceNorm", x,
                                      options().epsilon, options().affine));
}

Expr L2Norm::Forward(const Expr& x) {
  if (!RequirePositive("epsilon", options().epsilon)) return {};
  return L2Normalize(x, {.epsilon = options().epsilon});
}

}  // namespace lithe::nn
