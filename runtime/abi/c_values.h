// Values and types, to and from their forms in the C ABI.

#ifndef LITHE_RUNTIME_ABI_C_VALUES_H_
#define LITHE_RUNTIME_ABI_C_VALUES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/c_api.h"
#include "lithe/value.h"

namespace lithe::abi {

// Libraries and export files hold these numbers too. Those from C must be
// valid, and not LITHE_BYTE.
constexpr lithe_dtype ToC(DType dtype) {
  if (dtype == kBFloat16) return LITHE_BFLOAT16;
  return LITHE_FLOAT32 + static_cast<lithe_dtype>(dtype);
}
constexpr DType FromC(lithe_dtype dtype) {
  if (dtype == LITHE_BFLOAT16) return kBFloat16;
  return static_cast<DType>(dtype - LITHE_FLOAT32);
}
constexpr bool IsDType(int64_t dtype) {
  return (dtype >= LITHE_FLOAT32 && dtype <= LITHE_BOOL) ||
         dtype == LITHE_BFLOAT16;
}
constexpr lithe_kind ToC(lithe::Spec::Kind kind) {
  return LITHE_TENSOR + static_cast<lithe_kind>(kind);
}
constexpr lithe::Spec::Kind KindFromC(lithe_kind kind) {
  return static_cast<lithe::Spec::Kind>(kind - LITHE_TENSOR);
}
// The size, kRaggedDim or kUnknownDim.
int64_t ToC(const lithe::Dim& dim);
lithe::Dim DimFromC(int64_t size, std::string name);

// Each checks what it can, and borrows the elements.
absl::StatusOr<Tensor> FromC(const lithe_tensor& tensor);
absl::StatusOr<Value> FromC(const lithe_value& value);

// What the `owner` of a result points to.
class Owner {
 public:
  // Each result points into this object, and has it as its owner.
  lithe_value Hold(Value value);
  lithe_tensor Hold(std::string bytes);

 private:
  Value value_;
  std::string bytes_;
  // The splits or the elements.
  std::vector<lithe_tensor> parts_;
};

}  // namespace lithe::abi

#endif  // LITHE_RUNTIME_ABI_C_VALUES_H_
