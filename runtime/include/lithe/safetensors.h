// Named tensors in the safetensors format, which PyTorch and Python read.

#ifndef LITHE_SAFETENSORS_H_
#define LITHE_SAFETENSORS_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe {

struct Safetensors {
  std::map<std::string, Tensor> tensors = {};
  std::map<std::string, std::string> metadata = {};
};

struct SafetensorsOptions {
  // Whether bfloat16 stays bfloat16, in half the memory.
  bool keep_bfloat16 = false;
};

// Narrow types are widened exactly: float16 and bfloat16 to float32, 8-bit and
// 16-bit integers to int32, and uint32 to int64. A damaged file gives DataLoss.
absl::StatusOr<Safetensors> ReadSafetensors(
    const std::string& path, const SafetensorsOptions& options = {});
absl::StatusOr<Safetensors> ParseSafetensors(
    std::string_view bytes, const SafetensorsOptions& options = {});

// Replaces `path` atomically. Names and metadata must be UTF-8.
absl::Status WriteSafetensors(const std::string& path,
                              const Safetensors& contents);
absl::StatusOr<std::string> SerializeSafetensors(const Safetensors& contents);

}  // namespace lithe

#endif  // LITHE_SAFETENSORS_H_
