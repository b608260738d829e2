#include "lithe/checkpoint.h"

#include <memory>
#include <utility>

#include "lithe/status_macros.h"
#include "runtime/files/crc32c.h"
#include "runtime/files/file.h"
#include "runtime/files/state_codec.h"
#include "runtime/values/format.h"

namespace lithe {
namespace {

using internal::SafetensorsLayout;
using internal::StateCodec;

constexpr char kVersionKey[] = "lithe.format_version";
constexpr char kChecksumKey[] = "lithe.crc32c";
constexpr char kVersion[] = "1";

// Covers what the file means, not how it is laid out, so a copy that another
// safetensors writer made still verifies.
std::string Checksum(const SafetensorsLayout& layout) {
  uint32_t crc = 0;
  const auto add = [&crc](std::string_view bytes) {
    crc = internal::Crc32c(std::to_string(bytes.size()) + ":", crc);
    crc = internal::Crc32c(bytes, crc);
  };
  for (const auto& [key, value] : layout.metadata) {
    if (key == kChecksumKey) continue;
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : layout.tensors) {
    add(name);
    add(tensor.type->safetensors_name);
    add(internal::FormatShape(tensor.shape));
    add(tensor.data);
  }
  return std::to_string(crc);
}

// `base` has entries to keep, where the state has none of their names.
absl::StatusOr<SafetensorsLayout> Seal(StateCodec& codec,
                                       SafetensorsLayout base = {}) {
  LITHE_ASSIGN_OR_RETURN(SafetensorsLayout layout, codec.Capture());
  layout.tensors.merge(base.tensors);
  layout.metadata.merge(base.metadata);
  layout.metadata[kVersionKey] = kVersion;
  layout.metadata[kChecksumKey] = Checksum(layout);
  return layout;
}

absl::StatusOr<SafetensorsLayout> Unseal(std::string_view bytes) {
  LITHE_ASSIGN_OR_RETURN(SafetensorsLayout layout,
                         SafetensorsLayout::Parse(bytes));
  const auto version = layout.metadata.find(kVersionKey);
  const auto checksum = layout.metadata.find(kChecksumKey);
  const auto none = layout.metadata.end();
  if (version == none && checksum == none) return layout;  // Plain weights.
  if (version != none && version->second != kVersion) {
    return absl::FailedPreconditionError(
        "the checkpoint has format version " + version->second +
        ", but this Lithe reads version " + kVersion);
  }
  if (checksum == none || checksum->second != Checksum(layout)) {
    return absl::DataLossError(
        "the checkpoint is damaged: its contents do not match its checksum");
  }
  return layout;
}

absl::StatusOr<RestoreReport> RestoreBytes(
    StateList state, std::string_view bytes,
    const std::shared_ptr<const void>& owner, std::string_view source,
    const RestoreOptions& options) {
  const absl::StatusOr<SafetensorsLayout> layout = Unseal(bytes);
  LITHE_RETURN_IF_ERROR(internal::WithContext(source, layout.status()));
  return StateCodec(std::move(state)).Restore(*layout, owner, source, options);
}

}  // namespace

void StateList::Add(const Variable& variable) {
  Add(variable.name(), variable);
}

void StateList::Add(std::string_view name, const Variable& variable) {
  entries_.push_back(
      {.name = scope_ + std::string(name), .variable = variable});
}

void StateList::AddCount(std::string_view name, int64_t& count) {
  AddTensor(name, Tensor::Scalar(count),
            [&count](const Tensor& saved) -> absl::StatusOr<Install> {
              LITHE_ASSIGN_OR_RETURN(const int64_t value,
                                     saved.Item<int64_t>());
              return [&count, value] { count = value; };
            });
}

void StateList::AddTensor(std::string_view name, Tensor value,
                          Loader<Tensor> loader) {
  entries_.push_back({.name = scope_ + std::string(name),
                      .tensor = std::move(value),
                      .tensor_loader = std::move(loader)});
}

void StateList::AddBytes(std::string_view name, std::string value,
                         Loader<std::string> loader) {
  entries_.push_back({.name = scope_ + std::string(name),
                      .bytes = std::move(value),
                      .bytes_loader = std::move(loader)});
}

void StateList::MarkOptional(std::string_view name, bool in_use) {
  optional_in_use_[scope_ + std::string(name)] |= in_use;
}

void StateList::AddNote(std::string_view name, std::string text,
                        std::function<void(const std::string& saved)> take) {
  notes_.push_back(
      {scope_ + std::string(name), std::move(text), std::move(take)});
}

void StateList::AddDeferred(std::string_view path, DeferredValues& values,
                            bool nested) {
  deferred_.push_back({scope_, std::string(path), &values, nested});
}

std::string RestoreReport::ToString() const {
  std::string text = "loaded " + std::to_string(loaded.size());
  if (!deferred.empty()) {
    text += ", and " + std::to_string(deferred.size()) + " more on first use";
  }
  for (const auto& [label, names] :
       {std::pair("missing", &missing), std::pair("unused", &unused),
        std::pair("mismatched", &mismatched)}) {
    for (const std::string& name : *names) {
      text += std::string("\n") + label + ": " + name;
    }
  }
  return text;
}

Checkpoint& Checkpoint::Add(Stateful& part) { return Add("", part); }

Checkpoint& Checkpoint::Add(std::string scope, Stateful& part) {
  if (!scope.empty()) scope += '/';
  parts_.push_back([scope = std::move(scope), &part](StateList& state) {
    const std::string outer = std::exchange(state.scope_, state.scope_ + scope);
    part.ListState(state);
    state.scope_ = outer;
  });
  return *this;
}

Checkpoint& Checkpoint::Add(const Variable& variable) {
  parts_.push_back([variable](StateList& state) { state.Add(variable); });
  return *this;
}

Checkpoint& Checkpoint::Add(const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) Add(variable);
  return *this;
}

void Checkpoint::ListState(StateList& state) {
  for (const auto& part : parts_) part(state);
}

StateList Checkpoint::List() const {
  StateList state;
  for (const auto& part : parts_) part(state);
  return state;
}

absl::Status Checkpoint::Save(const std::string& path) const {
  StateCodec codec(List());
  LITHE_ASSIGN_OR_RETURN(const SafetensorsLayout layout, Seal(codec));
  return layout.Write(path);
}

absl::StatusOr<std::string> Checkpoint::SaveToBuffer() const {
  StateCodec codec(List());
  LITHE_ASSIGN_OR_RETURN(const SafetensorsLayout layout, Seal(codec));
  return layout.Serialize();
}

absl::Status Checkpoint::Update(const std::string& path) const {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  absl::StatusOr<SafetensorsLayout> base = Unseal(bytes);
  LITHE_RETURN_IF_ERROR(internal::WithContext(path, base.status()));
  StateCodec codec(List());
  LITHE_ASSIGN_OR_RETURN(const SafetensorsLayout layout,
                         Seal(codec, *std::move(base)));
  return layout.Write(path);
}

absl::StatusOr<RestoreReport> Checkpoint::Restore(
    const std::string& path, const RestoreOptions& options) {
  LITHE_ASSIGN_OR_RETURN(std::string bytes, internal::ReadFile(path));
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return RestoreBytes(List(), *owner, owner, path, options);
}

absl::StatusOr<RestoreReport> Checkpoint::RestoreFromBuffer(
    std::string_view bytes, const RestoreOptions& options) {
  return RestoreBytes(List(), bytes, nullptr, "the buffer", options);
}

absl::StatusOr<RestoreReport> Checkpoint::RestoreFromTensors(
    const std::map<std::string, Tensor>& tensors, std::string_view source,
    const RestoreOptions& options) {
  SafetensorsLayout layout;
  for (const auto& [name, tensor] : tensors) {
    layout.tensors.emplace(name, internal::StoredTensor::Of(tensor));
  }
  return StateCodec(List()).Restore(layout, nullptr, source, options);
}

absl::Status Checkpoint::CheckRestoreComplete() const {
  return StateCodec(List()).CheckNothingDeferred();
}

}  // namespace lithe
