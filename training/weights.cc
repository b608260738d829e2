#include "training/weights.h"

#include <algorithm>
#include <cmath>

#include "lithe/norm_ops.h"
#include "training/variable_store.h"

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

namespace {

// The modules whose variables are in the store of `module`, as owners there.
std::vector<int64_t> MakersIn(const nn::Module& module) {
  std::vector<int64_t> makers = {reinterpret_cast<intptr_t>(&module)};
  for (const nn::Module* child : module.children()) {
    if (!child->name().empty()) continue;
    for (const int64_t maker : MakersIn(*child)) makers.push_back(maker);
  }
  return makers;
}

}  // namespace

absl::StatusOr<std::vector<Weights::Held>> Weights::List(
    const nn::Module& module) {
  for (const nn::Module* at = &module; at != nullptr; at = at->parent_) {
    if (at->store_->has_waiting_values()) {
      return absl::FailedPreconditionError(
          "this module has restored values for weights that are not made yet; "
          "build it or trace it before it is copied");
    }
    for (const auto& adapter : at->store_->adapters) {
      if (adapter.expired()) continue;
      return absl::FailedPreconditionError(
          "a module with a Lora cannot be copied; make another of each, and "
          "move their state with a Checkpoint");
    }
  }
  std::vector<Held> all;
  const std::vector<int64_t> makers = MakersIn(module);
  for (const VariableStore::Entry& entry : module.store_->entries()) {
    const size_t maker =
        std::ranges::find(makers, entry.owner) - makers.begin();
    all.push_back({Rebased(entry.name, module.path(), ""), entry.variable,
                   entry.is_weight, entry.shared, entry.fan_in,
                   maker < makers.size() ? maker : 0});
  }
  return all;
}

void Weights::Hold(nn::Module& module, const Held& held) {
  const std::string path = module.PathOf(held.name);
  if (!held.shared) held.variable.set_name(path);
  const std::vector<int64_t> makers = MakersIn(module);
  module.store_->Remove(path);
  module.store_->Add({held.variable, held.is_weight,
                      makers[held.maker < makers.size() ? held.maker : 0], path,
                      held.shared, held.fan_in});
}

std::vector<Variable> Weights::GeneratorStates(const nn::Module& module) {
  std::vector<Variable> states;
  states.reserve(module.generators_.size());
  for (const Generator& each : module.generators_) {
    states.push_back(each.state());
  }
  return states;
}

void Weights::SetOwnOptions(nn::Module& module, bool trainable, uint64_t seed) {
  module.trainable_ = trainable;
  module.seed_ = seed;
}

}  // namespace lithe::internal
