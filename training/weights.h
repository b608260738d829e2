// A module's weights, for functions that several layers share and for copies.

#ifndef LITHE_TRAINING_WEIGHTS_H_
#define LITHE_TRAINING_WEIGHTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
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

  // An entry of a module's own VariableStore.
  struct Held {
    // From that module.
    std::string name;
    Variable variable;
    bool is_weight = true;
    bool shared = false;
    int64_t fan_in = 0;
    // Who made it: 0 for the module, and then its children with no name.
    size_t maker = 0;
  };
  // An error if they do not tell what the module computes.
  static absl::StatusOr<std::vector<Held>> List(const nn::Module& module);
  static void Hold(nn::Module& module, const Held& held);
  static std::vector<Variable> GeneratorStates(const nn::Module& module);
  // Leaves its variables and children as they are.
  static void SetOwnOptions(nn::Module& module, bool trainable, uint64_t seed);
};

// The Euclidean length of each slice of `weight` along its last axis.
Tensor SliceLengths(const Tensor& weight);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_WEIGHTS_H_
