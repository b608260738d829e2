#include "lithe/safetensors.h"

#include <memory>
#include <utility>

#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "runtime/files/safetensors_layout.h"

namespace lithe {
namespace {

using internal::SafetensorsLayout;

absl::StatusOr<Safetensors> Decode(std::string_view bytes,
                                   const std::shared_ptr<const void>& owner,
                                   const SafetensorsOptions& options) {
  LITHE_ASSIGN_OR_RETURN(SafetensorsLayout layout,
                         SafetensorsLayout::Parse(bytes));
  Safetensors contents = {.metadata = std::move(layout.metadata)};
  for (const auto& [name, stored] : layout.tensors) {
    absl::StatusOr<Tensor> tensor =
        (options.keep_bfloat16 ? stored : stored.Widened()).Decode(owner);
    LITHE_RETURN_IF_ERROR(
        internal::WithContext("tensor \"" + name + "\"", tensor.status()));
    contents.tensors.emplace(name, *std::move(tensor));
  }
  return contents;
}

SafetensorsLayout LayoutOf(const Safetensors& contents) {
  SafetensorsLayout layout = {.metadata = contents.metadata};
  for (const auto& [name, tensor] : contents.tensors) {
    layout.tensors.emplace(name, internal::StoredTensor::Of(tensor));
  }
  return layout;
}

}  // namespace

absl::StatusOr<Safetensors> ReadSafetensors(const std::string& path,
                                            const SafetensorsOptions& options) {
  LITHE_ASSIGN_OR_RETURN(std::string bytes, internal::ReadFile(path));
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  absl::StatusOr<Safetensors> contents = Decode(*owner, owner, options);
  LITHE_RETURN_IF_ERROR(internal::WithContext(path, contents.status()));
  return contents;
}

absl::StatusOr<Safetensors> ParseSafetensors(
    std::string_view bytes, const SafetensorsOptions& options) {
  return Decode(bytes, nullptr, options);
}

absl::Status WriteSafetensors(const std::string& path,
                              const Safetensors& contents) {
  return LayoutOf(contents).Write(path);
}

absl::StatusOr<std::string> SerializeSafetensors(const Safetensors& contents) {
  return LayoutOf(contents).Serialize();
}

}  // namespace lithe
