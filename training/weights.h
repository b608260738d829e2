// Making a layer's weights from functions that several layers share.

#ifndef LITHE_TRAINING_WEIGHTS_H_
#define LITHE_TRAINING_WEIGHTS_H_

#include <string_view>

#include "lithe/module.h"
#include "lithe/tensor.h"

namespace lithe::internal {

struct Weights {
  // Module::Weight.
  static Expr Of(nn::Module& layer, std::string_view name,
                 const ShapeExpr& shape, const nn::WeightOptions& options) {
    return layer.Weight(name, shape, options);
  }

  // The weight "kernel". With `weight_norm`, each slice of its last axis has
  // the length in the weight "gain", which starts as the one that it had.
  static Expr Kernel(nn::Module& layer, const ShapeExpr& shape,
                     const nn::WeightOptions& options, bool weight_norm);
};

// The Euclidean length of each slice of `weight` along its last axis.
Tensor SliceLengths(const Tensor& weight);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_WEIGHTS_H_
