#include "runtime/abi/exported_state.h"

#include "lithe/seed.h"
#include "lithe/status_macros.h"
#include "runtime/executable/job_variable.h"
#include "runtime/system/fork.h"

namespace lithe {
namespace internal {

absl::Status NoSuch(const char* what, std::string_view name,
                    const std::vector<std::string>& names) {
  constexpr size_t kMaxShown = 20;
  std::string text = std::string("there is no ") + what + " \"" +
                     std::string(name) + "\"; there are ";
  if (names.empty()) text += "none";
  for (size_t i = 0; i < std::min(names.size(), kMaxShown); ++i) {
    text += (i == 0 ? "\"" : ", \"") + names[i] + "\"";
  }
  if (names.size() > kMaxShown) {
    text += " and " + std::to_string(names.size() - kMaxShown) + " more";
  }
  return absl::NotFoundError(text);
}

void ExportedState::ListExtras(StateList& state) {
  const core::BriefLock lock(extras_mutex);
  for (auto& [name, extra] : extras) {
    const auto loader = [this, place = &extra](const auto& saved) {
      return StateList::Install([this, place, saved]() mutable {
        const core::BriefLock replacing(extras_mutex);
        *place = std::move(saved);
      });
    };
    if (const Tensor* tensor = std::get_if<Tensor>(&extra)) {
      state.AddTensor(name, *tensor, loader);
    } else {
      state.AddBytes(name, std::get<std::string>(extra), loader);
    }
  }
}

absl::StatusOr<ExportedState::Extra> ExportedState::ReadExtra(
    const std::string& name) const {
  const core::BriefLock lock(extras_mutex);
  std::vector<std::string> names;
  for (const auto& [each, extra] : extras) {
    if (each == name) return extra;
    names.push_back(each);
  }
  return NoSuch("extra", name, names);
}

}  // namespace internal

const std::vector<Variable>& ProgramState::variables() const {
  return state_->variables;
}

absl::StatusOr<Variable> ProgramState::GetVariable(
    std::string_view name) const {
  const auto found = std::ranges::find(variables(), name, &Variable::name);
  if (found != variables().end()) return *found;
  std::vector<std::string> names;
  for (const Variable& variable : variables()) names.push_back(variable.name());
  return internal::NoSuch("variable", name, names);
}

void ProgramState::Seed(uint64_t seed) const {
  std::vector<Variable> streams;
  std::vector<Tensor> starts;
  for (const auto& [variable, seed_name] : state_->generators) {
    streams.push_back(variables()[variable]);
    starts.push_back(
        Tensor::Scalar(static_cast<int64_t>(SeedFor(seed, seed_name))));
  }
  // Each is an int64 scalar, so this cannot fail.
  AssignVariables(streams, starts).IgnoreError();
}

absl::Status ProgramState::ReadExtras(Checkpoint parts) const {
  struct Extras : Stateful {
    void ListState(StateList& list) override { state->ListExtras(list); }
    internal::ExportedState* state = nullptr;
  } extras;
  extras.state = state_.get();
  LITHE_ASSIGN_OR_RETURN(const std::string bytes,
                         Checkpoint().Add(extras).SaveToBuffer());
  return parts.RestoreFromBuffer(bytes, {.allow_unused = true}).status();
}

void ProgramState::ListState(StateList& state) {
  for (const Variable& variable : variables()) {
    if (!core::IsJobVariable(variable)) state.Add(variable);
  }
  state_->ListExtras(state);
}

}  // namespace lithe
