// How the runtime itself makes tensors.

#ifndef LITHE_RUNTIME_VALUES_TENSOR_ACCESS_H_
#define LITHE_RUNTIME_VALUES_TENSOR_ACCESS_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"
#include "runtime/system/ledger.h"

namespace lithe::internal {

inline constexpr int64_t kAlignment = 64;
// Far above any memory, and low enough that sums of sizes cannot overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << 60;

// The bytes of a tensor, or -1 if a dim is negative or the size too large.
// Dims of 0 do not excuse the others, so no partial product can overflow.
inline int64_t ByteSize(int64_t element_bytes, ShapeView shape) {
  int64_t bytes = element_bytes;
  bool empty = false;
  for (int64_t dim : shape) {
    if (dim == 0) {
      empty = true;
    } else if (dim < 0 || __builtin_mul_overflow(bytes, dim, &bytes)) {
      return -1;
    }
  }
  if (bytes > kMaxBytes) return -1;
  return empty ? 0 : bytes;
}

// The number of elements of a valid shape.
inline int64_t Count(ShapeView shape) {
  int64_t count = 1;
  for (int64_t dim : shape) count *= dim;
  return count;
}

// Says why ByteSize refused `shape`.
absl::Status BadShape(ShapeView shape);
absl::Status OutOfMemory(int64_t bytes);

// Each takes a valid shape.
struct TensorAccess {
  // With elements unset and aligned. Its data() is null if memory ran out.
  static Tensor TryAllocate(DType dtype, ShapeView shape,
                            core::OtherMemory& other);
  static Tensor TryAllocate(DType dtype, ShapeView shape) {
    core::OtherMemory other;
    return TryAllocate(dtype, shape, other);
  }
  // Like a standard container, throws std::bad_alloc if memory ran out.
  static Tensor Allocate(DType dtype, ShapeView shape) {
    return Tensor::CopyOf(dtype, shape, nullptr);
  }
  static Tensor Wrap(DType dtype, ShapeView shape, const void* data,
                     std::shared_ptr<const void> owner);
  // Shares the elements of `base`, from the one at `offset`.
  static Tensor Alias(const Tensor& base, int64_t offset, ShapeView shape);
};

// memcpy, for pointers that may be null when there is nothing to copy.
inline void CopyBytes(void* to, const void* from, int64_t bytes) {
  if (bytes > 0) __builtin_memcpy(to, from, bytes);
}

// An element of an i32 or i64 tensor.
inline int64_t IntegerAt(const Tensor& tensor, int64_t index) {
  return tensor.dtype() == kInt64 ? tensor.data<int64_t>()[index]
                                  : tensor.data<int32_t>()[index];
}

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_TENSOR_ACCESS_H_
