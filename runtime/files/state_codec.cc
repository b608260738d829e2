#include "runtime/files/state_codec.h"

#include <algorithm>
#include <utility>

#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "runtime/values/format.h"

namespace lithe {
namespace {

// Starts the metadata key of each owner that had made no variable when it was
// saved. Its variables are not missing from the file: they start afresh.
constexpr char kUnmadeKey[] = "lithe.unmade:";

constexpr char kNoteKey[] = "lithe.note:";

constexpr char kPartialAdvice[] =
    "\n  note: to load only what fits, restore with kPartialRestore";

// A float32 variable takes saved bfloat16, which loses nothing.
Tensor WidenedFor(DType dtype, const Tensor& saved) {
  return saved.dtype() == kBFloat16 && dtype == kFloat32 ? saved.Cast(dtype)
                                                         : saved;
}

// Empty if `saved` fits.
std::string Misfit(const Tensor& saved, DType dtype, ShapeView shape) {
  if (saved.dtype() == dtype && saved.shape() == shape) return "";
  return "it is " + internal::FormatType(dtype, shape) +
         " here, but was saved as " + saved.TypeString();
}

std::string Line(std::string_view name, std::string_view problem) {
  return "\n  \"" + std::string(name) + "\": " + std::string(problem);
}

absl::Status DoesNotFit(std::string_view source, const std::string& lines) {
  return absl::FailedPreconditionError(
      std::string(source) + " does not fit:" + lines + kPartialAdvice);
}

constexpr char kMissing[] = "it is needed here, but was not saved";
constexpr char kUnused[] = "it was saved, but nothing here has that name";

std::string Folder(const std::string& path) {
  return path.empty() ? path : path + "/";
}

}  // namespace

absl::StatusOr<std::optional<Tensor>> DeferredValues::Find(
    std::string_view name, DType dtype, ShapeView shape) const {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    if (allow_missing_) return std::nullopt;
    return DoesNotFit(source_, Line(name, kMissing));
  }
  const Tensor value = WidenedFor(dtype, found->second);
  const std::string misfit = Misfit(value, dtype, shape);
  if (misfit.empty()) return value;
  if (allow_mismatched_) return std::nullopt;
  return DoesNotFit(source_, Line(name, misfit));
}

void DeferredValues::Release(std::string_view name) {
  if (auto found = values_.find(name); found != values_.end()) {
    values_.erase(found);
  }
}

absl::Status DeferredValues::Finish() {
  if (!allow_unused_ && !values_.empty()) {
    std::string lines;
    for (const auto& [name, value] : values_) lines += Line(name, kUnused);
    return DoesNotFit(source_, lines);
  }
  *this = DeferredValues();
  return absl::OkStatus();
}

namespace internal {

// What a restore will do, once all of it is known to fit.
struct StateCodec::Plan {
  std::vector<Variable> variables;
  std::vector<Tensor> values;
  std::vector<StateList::Install> installs;
};

absl::StatusOr<StateCodec::Entries> StateCodec::EntriesByName() const {
  Entries entries;
  for (const StateList::Entry& entry : state_.entries_) {
    const auto [first, is_new] = entries.emplace(entry.name, &entry);
    if (is_new || (entry.variable && entry.variable == first->second->variable))
      continue;
    return absl::InvalidArgumentError(
        "two parts of the checkpoint are both named \"" + entry.name +
        "\"; rename one, or give it a scope with Add(\"scope\", part)");
  }
  return entries;
}

bool StateCodec::IsIdle(std::string_view name) const {
  const auto found = state_.optional_in_use_.find(name);
  return found != state_.optional_in_use_.end() && !found->second;
}

absl::StatusOr<SafetensorsLayout> StateCodec::Capture() {
  LITHE_ASSIGN_OR_RETURN(Entries entries, EntriesByName());
  std::erase_if(entries, [&](const auto& each) { return IsIdle(each.first); });
  std::vector<Variable> variables;
  for (const auto& [name, entry] : entries) {
    if (entry->variable) variables.push_back(*entry->variable);
  }
  snapshots_ = ReadVariables(variables);

  SafetensorsLayout layout;
  auto snapshot = snapshots_.begin();
  for (const auto& [name, entry] : entries) {
    layout.tensors.emplace(name, entry->variable ? StoredTensor::Of(*snapshot++)
                                 : entry->tensor
                                     ? StoredTensor::Of(*entry->tensor)
                                     : StoredTensor::OfBytes(entry->bytes));
  }
  for (const StateList::Deferred& owner : state_.deferred_) {
    for (const auto& [name, value] : owner.values->values_) {
      layout.tensors.emplace(owner.scope + name, StoredTensor::Of(value));
    }
    if (owner.values->allow_missing_) {
      layout.metadata.emplace(kUnmadeKey + owner.scope + owner.path, "");
    }
  }
  for (const StateList::Note& note : state_.notes_) {
    if (!note.text.empty()) layout.metadata[kNoteKey + note.name] = note.text;
  }
  return layout;
}

absl::Status StateCodec::PlanEntry(const StateList::Entry& entry,
                                   const StoredTensor& saved,
                                   const std::shared_ptr<const void>& owner,
                                   Plan& plan) {
  StateList::Install install;
  if (entry.variable) {
    LITHE_ASSIGN_OR_RETURN(Tensor value, saved.Decode(owner));
    value = WidenedFor(entry.variable->dtype(), value);
    const std::string misfit =
        Misfit(value, entry.variable->dtype(), entry.variable->shape());
    if (!misfit.empty()) return absl::FailedPreconditionError(misfit);
    plan.variables.push_back(*entry.variable);
    plan.values.push_back(std::move(value));
  } else if (entry.tensor) {
    LITHE_ASSIGN_OR_RETURN(const Tensor value, saved.Decode());
    LITHE_ASSIGN_OR_RETURN(install, entry.tensor_loader(value));
  } else if (saved.type == StoredTensor::OfBytes("").type) {
    LITHE_ASSIGN_OR_RETURN(install,
                           entry.bytes_loader(std::string(saved.data)));
  } else {
    return absl::FailedPreconditionError(
        "it is bytes here, but was saved as " +
        FormatType(saved.type->dtype, saved.shape));
  }
  if (install) plan.installs.push_back(std::move(install));
  return absl::OkStatus();
}

absl::StatusOr<RestoreReport> StateCodec::Restore(
    const SafetensorsLayout& saved, const std::shared_ptr<const void>& owner,
    std::string_view source, const RestoreOptions& options) const {
  LITHE_ASSIGN_OR_RETURN(const Entries entries, EntriesByName());
  RestoreReport report;
  Plan plan;
  std::string problems;

  for (const auto& [name, entry] : entries) {
    const auto found = saved.tensors.find(entry->name);
    if (found == saved.tensors.end()) {
      if (state_.optional_in_use_.contains(name)) continue;
      report.missing.push_back(entry->name);
      if (!options.allow_missing) problems += Line(name, kMissing);
      continue;
    }
    const absl::Status fit = PlanEntry(*entry, found->second, owner, plan);
    if (absl::IsResourceExhausted(fit)) return fit;
    (fit.ok() ? report.loaded : report.mismatched).push_back(entry->name);
    if (!fit.ok() && !options.allow_mismatched) {
      problems += Line(name, std::string(fit.message()));
    }
  }

  struct Waiting {
    const StateList::Deferred* owner;
    DeferredValues next;
  };
  std::map<std::string, Waiting> waiting;
  for (const StateList::Deferred& each : state_.deferred_) {
    auto [place, is_new] =
        waiting.emplace(each.scope + Folder(each.path), Waiting{&each, {}});
    if (!is_new && place->second.owner->values != each.values) {
      return absl::InvalidArgumentError(
          "two parts of the checkpoint both keep their variables under \"" +
          place->first + "\"; give one a scope with Add(\"scope\", part)");
    }
    DeferredValues& next = place->second.next;
    next.source_ = source;
    next.allow_missing_ =
        options.allow_missing ||
        saved.metadata.contains(kUnmadeKey + each.scope + each.path);
    next.allow_unused_ = options.allow_unused;
    next.allow_mismatched_ = options.allow_mismatched;
  }
  // The innermost owner that may yet make a variable of this name.
  const auto find_waiting = [&](const std::string& name) -> Waiting* {
    size_t slash = name.size();
    for (bool direct = true; slash != name.npos; direct = false) {
      slash = slash == 0 ? name.npos : name.rfind('/', slash - 1);
      const auto found = waiting.find(name.substr(0, slash + 1));
      if (found != waiting.end() && (direct || found->second.owner->nested)) {
        return &found->second;
      }
    }
    return nullptr;
  };
  for (const auto& [name, stored] : saved.tensors) {
    if (entries.contains(name)) continue;
    if (Waiting* later = find_waiting(name)) {
      LITHE_ASSIGN_OR_RETURN(
          later->next.values_[name.substr(later->owner->scope.size())],
          stored.Decode());
      report.deferred.push_back(name);
    } else {
      report.unused.push_back(name);
      if (!options.allow_unused) problems += Line(name, kUnused);
    }
  }
  if (!problems.empty()) return DoesNotFit(source, problems);

  LITHE_RETURN_IF_ERROR(AssignVariables(plan.variables, plan.values));
  for (auto& [folder, later] : waiting) {
    *later.owner->values = std::move(later.next);
  }
  for (const StateList::Install& install : plan.installs) install();
  for (const StateList::Note& note : state_.notes_) {
    const auto found = saved.metadata.find(kNoteKey + note.name);
    note.take(found == saved.metadata.end() ? "" : found->second);
  }
  return report;
}

absl::Status StateCodec::CheckNothingDeferred() const {
  std::string lines;
  std::string_view source;
  for (const StateList::Deferred& owner : state_.deferred_) {
    for (const auto& [name, value] : owner.values->values_) {
      lines += Line(owner.scope + name, "no variable of that name was made");
      source = owner.values->source_;
    }
  }
  if (lines.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(std::string(source) +
                                       " was not used in full:" + lines);
}

std::vector<std::pair<std::string, Variable>> StateCodec::NamedVariables()
    const {
  std::vector<std::pair<std::string, Variable>> variables;
  for (const StateList::Entry& entry : state_.entries_) {
    if (!entry.variable || IsIdle(entry.name)) continue;
    variables.emplace_back(entry.name, *entry.variable);
  }
  return variables;
}

}  // namespace internal
}  // namespace lithe
