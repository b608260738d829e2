#include "training/variable_store.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"
#include "training/inputs.h"

namespace lithe::internal {
namespace {

absl::StatusOr<Tensor> Initialize(const init::Request& request,
                                  const init::Initializer& initializer) {
  if (!initializer) return absl::InvalidArgumentError("it has no initialiser");
  LITHE_ASSIGN_OR_RETURN(Tensor value, initializer(request));
  if (value.dtype() != request.dtype ||
      value.shape() != ShapeView(request.shape)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "it is %s, but its initialiser gave %s",
        TypeString(request.dtype, request.shape), value.TypeString()));
  }
  return value;
}

}  // namespace

const VariableStore::Entry* VariableStore::Find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.variable.name() == name) return &entry;
  }
  return nullptr;
}

std::optional<Variable> VariableStore::Make(
    const std::string& name, const init::Request& request,
    const init::Initializer& initializer, bool is_weight, int64_t owner,
    Location loc) {
  // An initialiser runs once, so it may read other variables.
  const VariableCreationScope creation;
  const auto value = [&]() -> absl::StatusOr<Tensor> {
    LITHE_ASSIGN_OR_RETURN(std::optional<Tensor> restored,
                           restored_.Find(name, request.dtype, request.shape));
    if (restored) return *restored;
    return Initialize(request, initializer);
  }();
  if (!value.ok()) {
    FailTrace(absl::StrFormat("cannot make the variable \"%s\": %s", name,
                              value.status().message()),
              loc);
    return std::nullopt;
  }
  UndoOnFailure();
  Variable variable(name, *value, {.trainable = is_weight}, loc);
  entries_.push_back({variable, is_weight, owner});
  restored_.Release(name);
  return variable;
}

void VariableStore::Finish() {
  if (finished_ || !TraceOk()) return;
  UndoOnFailure();
  finished_ = true;
  if (absl::Status status = restored_.Finish(); !status.ok()) {
    FailTrace(std::string(status.message()));
  }
}

void VariableStore::ListState(StateList& state, std::string_view path,
                              bool may_grow, bool nested) {
  for (const Entry& entry : entries_) state.Add(entry.variable);
  if (!finished_ && (may_grow || !restored_.empty())) {
    state.AddDeferred(path, restored_, nested);
  }
}

void VariableStore::UndoOnFailure() {
  OnTraceFailure([weak = weak_from_this(), count = entries_.size(),
                  restored = restored_, finished = finished_] {
    const std::shared_ptr<VariableStore> store = weak.lock();
    if (!store) return;
    while (store->entries_.size() > count) store->entries_.pop_back();
    store->restored_ = restored;
    store->finished_ = finished;
  });
}

}  // namespace lithe::internal
