// Tensors as files hold them: in more element types than Lithe computes with.

#ifndef LITHE_RUNTIME_FILES_STORED_TENSOR_H_
#define LITHE_RUNTIME_FILES_STORED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe::internal {

struct StoredType {
  std::string_view safetensors_name;
  std::string_view numpy_name;  // Without the byte order.
  int size;
  DType dtype;
  // Null if the bytes are already those of `dtype`.
  void (*widen)(const char* from, int64_t count, void* to);
};

// Each is null if Lithe cannot read the type.
const StoredType* FindSafetensorsType(std::string_view name);
const StoredType* FindNumpyType(std::string_view name);

// Little-endian, row-major elements that something else owns.
struct StoredTensor {
  static StoredTensor Of(const Tensor& tensor);
  // As a vector of uint8.
  static StoredTensor OfBytes(std::string_view bytes);

  // The same, except that bfloat16 decodes to float32.
  StoredTensor Widened() const;

  // Fails unless `data` has exactly the size that the shape calls for.
  absl::Status CheckSize() const;
  // Given an `owner` of `data`, avoids a copy where it can.
  absl::StatusOr<Tensor> Decode(std::shared_ptr<const void> owner = {}) const;

  const StoredType* type;
  std::vector<int64_t> shape;
  std::string_view data;
};

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_FILES_STORED_TENSOR_H_
