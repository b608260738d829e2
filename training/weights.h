// Making a layer's weights from functions that several layers share.

#ifndef LITHE_TRAINING_WEIGHTS_H_
#define LITHE_TRAINING_WEIGHTS_H_

#include <string_view>

#include "lithe/module.h"

namespace lithe::internal {

struct Weights {
  // Module::Weight.
  static Expr Of(nn::Module& layer, std::string_view name,
                 const ShapeExpr& shape, const nn::WeightOptions& options) {
    return layer.Weight(name, shape, options);
  }
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_WEIGHTS_H_
