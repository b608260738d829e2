#include "training/weights.h"

#include <cmath>

#include "lithe/norm_ops.h"

namespace lithe::internal {

Tensor SliceLengths(const Tensor& weight) {
  std::vector<double> lengths(weight.dim(-1));
  size_t place = 0;
  for (double element : weight.ToVector<double>()) {
    lengths[place++ % lengths.size()] += element * element;
  }
  for (double& length : lengths) length = std::sqrt(length);
  return Tensor::Vector(lengths).Cast(weight.dtype());
}

Expr Weights::Kernel(nn::Module& layer, const ShapeExpr& shape,
                     const nn::WeightOptions& options, bool weight_norm) {
  const Expr kernel = Of(layer, "kernel", shape, options);
  if (!weight_norm || !TraceOk()) return kernel;
  auto as_they_are = [&](const init::Request&) {
    return SliceLengths(layer.FindVariable("kernel")->Read());
  };
  return WeightNormalize(
      kernel, Of(layer, "gain", {shape.back()}, {as_they_are, options.dtype}));
}

}  // namespace lithe::internal
