// The safetensors container, without copies of the elements.

#ifndef LITHE_RUNTIME_FILES_SAFETENSORS_LAYOUT_H_
#define LITHE_RUNTIME_FILES_SAFETENSORS_LAYOUT_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/files/stored_tensor.h"

namespace lithe::internal {

struct SafetensorsLayout {
  // The result points into `bytes`.
  static absl::StatusOr<SafetensorsLayout> Parse(std::string_view bytes);

  absl::Status Write(const std::string& path) const;
  absl::StatusOr<std::string> Serialize() const;

  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
};

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_FILES_SAFETENSORS_LAYOUT_H_
