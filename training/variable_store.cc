#include "training/variable_store.h"

#include <algorithm>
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

std::string Rebased(std::string_view name, std::string_view from,
                    std::string_view to) {
  if (from == to) return std::string(name);
  if (!from.empty()) name.remove_prefix(std::min(name.size(), from.size() + 1));
  return absl::StrFormat("%s%s%s", to, to.empty() || name.empty() ? "" : "/",
                         name);
}

const VariableStore::Entry* VariableStore::Find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

std::optional<Variable> VariableStore::Make(
    const std::string& name, const init::Request& request,
    const init::Initializer& initializer, bool is_weight, int64_t owner,
    Location loc) {
  // An initialiser runs once, so it may read other variables.
  const VariableCreationScope creation;
  const std::string saved_name = Rebased(name, path_, restored_path_);
  const auto value = [&]() -> absl::StatusOr<Tensor> {
    LITHE_ASSIGN_OR_RETURN(
        std::optional<Tensor> restored,
        restored_.Find(saved_name, request.dtype, request.shape));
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
  entries_.push_back(
      {variable, is_weight, owner, name, /*shared=*/false, request.fan_in});
  restored_.Release(saved_name);
  return variable;
}

void VariableStore::Remove(std::string_view name) {
  std::erase_if(entries_,
                [&](const Entry& entry) { return entry.name == name; });
}

void VariableStore::Rename(int64_t owner, std::string_view leaf,
                           const std::string& name) {
  const std::string ending = "/" + std::string(leaf);
  for (Entry& entry : entries_) {
    if (entry.owner != owner || !entry.name.ends_with(ending)) continue;
    entry.name = name;
    entry.variable.set_name(name);
  }
}

void VariableStore::Move(std::string_view from, std::string_view to) {
  for (Entry& entry : entries_) {
    entry.name = Rebased(entry.name, from, to);
    if (!entry.shared) entry.variable.set_name(entry.name);
  }
  if (restored_.empty()) restored_path_ = to;
  path_ = to;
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
                              bool may_grow, bool nested,
                              std::optional<std::string_view> listed_path) {
  const std::string listed(listed_path.value_or(path));
  for (const Entry& entry : entries_) {
    if (!entry.shared)
      state.Add(Rebased(entry.name, path, listed), entry.variable);
  }
  if (finished_ || (!may_grow && restored_.empty())) return;
  state.AddDeferred(listed, restored_, nested);
  // An empty note is never saved, but hears of each restore.
  state.AddNote(listed + "/deferred", "",
                [this, path = std::string(path), listed](const std::string&) {
                  path_ = path;
                  restored_path_ = listed;
                });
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
