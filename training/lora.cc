#include "lithe/lora.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lithe/function.h"
#include "lithe/ops.h"
#include "lithe/status_macros.h"
#include "training/fit_memory.h"
#include "training/inputs.h"
#include "training/lora_state.h"
#include "training/name_patterns.h"

namespace lithe {
namespace internal {
namespace {

// The factors of a frozen bfloat16 weight train in float32.
DType FactorType(const Variable& weight) {
  return weight.dtype() == kBFloat16 ? kFloat32 : weight.dtype();
}

using Entry = VariableStore::Entry;
using nn::kEveryKernel;

// PyTorch's layers call theirs "weight".
bool IsKernel(const std::string& path) {
  return IsNamed(path, kEveryKernel) || path.ends_with(".weight") ||
         path.ends_with("/weight");
}

bool Picks(const std::string& target, const std::string& path,
           const Entry& weight) {
  return weight.is_weight && !weight.shared && weight.variable.rank() >= 2 &&
         (IsNamed(path, target) || (IsUnder(path, target) && IsKernel(path)));
}

// Those of `a` and `b`. With no slash, a restore can hold them until they are
// made.
std::array<std::string, 2> FactorNames(const std::string& weight_path) {
  const std::string name = absl::StrReplaceAll(weight_path, {{"/", "."}});
  return {name + ".lora_a", name + ".lora_b"};
}

int64_t Inputs(ShapeView shape, int64_t fan_in) {
  int64_t inputs = 1;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    inputs *= shape[axis];
    if (inputs == fan_in) break;
  }
  return inputs;
}

std::string CheckTargets(const LoraState& state) {
  const std::vector<Entry> weights = FitMemory::Entries(state.base);
  std::vector<Variable> matrices;
  for (const Entry& each : weights) {
    if (each.is_weight && each.variable.rank() >= 2) {
      matrices.push_back(each.variable);
    }
  }
  for (const std::string& target : state.options.targets) {
    const auto is_picked = [&](const Entry& each) {
      return Picks(target, state.PathOf(each.variable), each);
    };
    // The default is not checked, as layers may not have made their kernels.
    if (matrices.empty() || target == kEveryKernel ||
        std::ranges::any_of(weights, is_picked))
      continue;
    return absl::StrFormat(
        "the Lora target \"%s\" names no weight of two or more axes (%s), and "
        "no module with a kernel",
        target, SomeNames(matrices));
  }
  return "";
}

// `weight` is a copy, as a Lora with no name adds variables to the same store.
std::vector<LoraState::Factors> ChangesTo(const nn::Module& module,
                                          Entry weight, Location loc) {
  std::vector<LoraState::Factors> changes;
  for (const nn::Module* base = &module; base != nullptr;
       base = FitMemory::ParentOf(*base)) {
    for (const auto& adapter : FitMemory::StoreOf(*base).adapters) {
      const std::shared_ptr<const LoraState> state = adapter.lock();
      if (!state || state->merged) continue;
      if (!state->error.empty()) FailTrace(state->error, loc);
      if (!state->IsTarget(weight)) continue;
      changes.push_back(state->FactorsOf(weight.variable, weight.fan_in, loc));
    }
  }
  return changes;
}

}  // namespace

Expr ReadAdapted(const nn::Module& module, const Entry& weight, Location loc) {
  const Variable variable = weight.variable;
  Expr value(variable, loc);
  for (const LoraState::Factors& change : ChangesTo(module, weight, loc)) {
    value += change.ProductLike(variable);
  }
  return value;
}

Expr Project(const Expr& x, const Expr& kernel, nn::Module& module,
             std::string_view name) {
  if (!TraceOk()) return {};
  const Entry weight = *FitMemory::EntryOf(module, name);
  const auto changes = ChangesTo(module, weight, Location::current());
  if (changes.empty()) return Matmul(x, kernel);
  Expr y = Matmul(x, Reshape(weight.variable, kernel.shape()));
  for (const auto& [a, b] : changes) y += Matmul(Matmul(x, a), b);
  return y;
}

Expr LoraState::Factors::ProductLike(const Variable& weight) const {
  return Reshape(Matmul(a, b), {weight.shape().begin(), weight.shape().end()});
}

std::string LoraState::PathOf(const Variable& weight) const {
  const std::string prefix = base.path() + "/";
  const std::string& name = weight.name();
  return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

bool LoraState::IsTarget(const Entry& weight) const {
  const std::string path = PathOf(weight.variable);
  if (path.ends_with(".lora_a") || path.ends_with(".lora_b")) return false;
  if (options.targets.empty()) return Picks(kEveryKernel, path, weight);
  return std::ranges::any_of(options.targets, [&](const std::string& target) {
    return Picks(target, path, weight);
  });
}

LoraState::Factors LoraState::FactorsOf(const Variable& weight, int64_t fan_in,
                                        Location loc) const {
  const int64_t rank = options.rank;
  const double alpha = options.alpha.value_or(static_cast<double>(rank));
  if (!RequirePositive("rank", options.rank) ||
      !RequireNotNegative("alpha", alpha)) {
    return {};
  }
  const int64_t inputs = Inputs(weight.shape(), fan_in);
  const int64_t outputs = inputs == 0 ? 0 : weight.size() / inputs;
  const double limit = 1 / std::sqrt(std::max<double>(inputs, 1));
  const auto [a_name, b_name] = FactorNames(PathOf(weight));
  const Expr a =
      lora.Weight(a_name, {inputs, rank},
                  {init::Uniform(-limit, limit), FactorType(weight)}, loc);
  const Expr b = lora.Weight(b_name, {rank, outputs},
                             {init::Zeros(), FactorType(weight)}, loc);
  return {a, b * (alpha / static_cast<double>(rank))};
}

}  // namespace internal

namespace nn {

using internal::LoraState;

Lora::Lora(Module& base, LoraOptions options)
    : Module(&base, options.name),
      state_(std::make_shared<LoraState>(
          LoraState{*this, base, std::move(options)})) {
  base.set_trainable(false);
  set_trainable(true);
  state_->error = internal::CheckTargets(*state_);
  internal::FitMemory::StoreOf(base).adapters.push_back(state_);
}

Expr Lora::Adapt(const Variable& weight, Location loc) {
  Scope scope("/" + path(), loc);
  if (!internal::Require(
          weight.rank() >= 2 && IsFloat(weight.dtype()),
          absl::StrFormat(
              "needs floats of two or more axes, but \"%s\" is %s",
              weight.name(),
              internal::TypeString(weight.dtype(), weight.shape())))) {
    return {};
  }
  if (state_->merged) return {weight, loc};
  std::vector<Variable>& others = state_->others;
  if (std::ranges::count(others, weight) == 0) {
    if (!internal::Require(
            std::ranges::count(others, weight.name(), &Variable::name) == 0,
            "two variables are named \"" + weight.name() + "\"")) {
      return {};
    }
    OnTraceFailure([state = state_, weight, was = weight.trainable()] {
      std::erase(state->others, weight);
      weight.set_trainable(was);
    });
    others.push_back(weight);
    weight.set_trainable(false);
  }
  return Expr(weight, loc) +
         state_->FactorsOf(weight, /*fan_in=*/0, loc).ProductLike(weight);
}

absl::Status Lora::Merge(Location loc) {
  if (state_->merged) return absl::OkStatus();
  if (const std::string error = internal::CheckTargets(*state_);
      !error.empty()) {
    return absl::InvalidArgumentError(error);
  }
  std::vector<internal::VariableStore::Entry> weights =
      internal::FitMemory::Entries(state_->base);
  std::erase_if(weights,
                [&](const auto& each) { return !state_->IsTarget(each); });
  for (const Variable& other : state_->others) weights.push_back({other});
  if (weights.empty()) {
    return absl::FailedPreconditionError(
        "there is no adapted weight to merge into: build or trace the model "
        "first, and check the Lora's targets");
  }
  std::vector<std::string> factors;
  for (const auto& each : weights) {
    const auto names = internal::FactorNames(state_->PathOf(each.variable));
    factors.insert(factors.end(), names.begin(), names.end());
  }
  const auto add_changes = [&] {
    Call call(*this, loc);
    for (const auto& each : weights) {
      const Expr change = state_->FactorsOf(each.variable, each.fan_in, loc)
                              .ProductLike(each.variable);
      Assign(each.variable,
             Cast(change + each.variable, each.variable.dtype()));
    }
    // So that functions which were traced with the adapters stay right.
    for (const std::string& name : factors) {
      if (TraceOk()) Assign(*FindVariable(name), 0);
    }
  };
  LITHE_ASSIGN_OR_RETURN(const Function merge,
                         Trace({}, add_changes, {.name = "merge"}, loc));
  LITHE_RETURN_IF_ERROR(merge.Call());
  state_->merged = true;
  set_trainable(false);
  for (const std::string& name : factors) Release(name);
  return absl::OkStatus();
}

void Lora::ListState(StateList& state) {
  if (!state_->merged) Module::ListState(state);
}

}  // namespace nn
}  // namespace lithe
