#include "runtime/files/stored_tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "lithe/status_macros.h"
#include "runtime/values/format.h"

namespace lithe::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Half {
  operator float() const {
    const uint32_t exponent = bits >> 10 & 31;
    const uint32_t fraction = bits & 1023;
    const float magnitude =
        exponent == 0 ? static_cast<float>(fraction) * 0x1p-24f
                      : std::bit_cast<float>(
                            (exponent == 31 ? 255 : exponent + 112) << 23 |
                            fraction << 13);
    return bits >> 15 ? -magnitude : magnitude;
  }
  uint16_t bits;
};

template <typename From, typename To>
void Widen(const char* from, int64_t count, void* to) {
  for (int64_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, from + i * sizeof(From), sizeof(From));
    static_cast<To*>(to)[i] = static_cast<To>(element);
  }
}

// Lithe's own types come first, in the order of DType.
constexpr StoredType kTypes[] = {
    {"F32", "f4", 4, kFloat32, nullptr},
    {"F64", "f8", 8, kFloat64, nullptr},
    {"I32", "i4", 4, kInt32, nullptr},
    {"I64", "i8", 8, kInt64, nullptr},
    {"BOOL", "b1", 1, kBool, Widen<uint8_t, bool>},
    {"BF16", "bfloat16", 2, kBFloat16, nullptr},
    {"F16", "f2", 2, kFloat32, Widen<Half, float>},
    {"I8", "i1", 1, kInt32, Widen<int8_t, int32_t>},
    {"U8", "u1", 1, kInt32, Widen<uint8_t, int32_t>},
    {"I16", "i2", 2, kInt32, Widen<int16_t, int32_t>},
    {"U16", "u2", 2, kInt32, Widen<uint16_t, int32_t>},
    {"U32", "u4", 4, kInt64, Widen<uint32_t, int64_t>},
};

const StoredType* FindType(std::string_view StoredType::* field,
                           std::string_view name) {
  for (const StoredType& type : kTypes) {
    if (type.*field == name) return &type;
  }
  return nullptr;
}

}  // namespace

const StoredType* FindSafetensorsType(std::string_view name) {
  return FindType(&StoredType::safetensors_name, name);
}

const StoredType* FindNumpyType(std::string_view name) {
  return FindType(&StoredType::numpy_name, name);
}

StoredTensor StoredTensor::Of(const Tensor& tensor) {
  return {&kTypes[static_cast<int>(tensor.dtype())],
          {tensor.shape().begin(), tensor.shape().end()},
          {static_cast<const char*>(tensor.data()),
           static_cast<size_t>(tensor.byte_size())}};
}

StoredTensor StoredTensor::Widened() const {
  static constexpr StoredType kWidened = {"BF16", "bfloat16", 2, kFloat32,
                                          Widen<BFloat16, float>};
  return {type->dtype == kBFloat16 ? &kWidened : type, shape, data};
}

StoredTensor StoredTensor::OfBytes(std::string_view bytes) {
  return {FindSafetensorsType("U8"), {std::ssize(bytes)}, bytes};
}

absl::Status StoredTensor::CheckSize() const {
  int64_t bytes = type->size;
  for (int64_t dim : shape) {
    if (dim < 0 || __builtin_mul_overflow(bytes, dim, &bytes)) {
      return absl::DataLossError("the shape " + FormatShape(shape) +
                                 " is impossible");
    }
  }
  if (bytes == std::ssize(data)) return absl::OkStatus();
  return absl::DataLossError("the shape " + FormatShape(shape) + " needs " +
                             std::to_string(bytes) + " bytes, but there are " +
                             std::to_string(data.size()) +
                             "; the file is cut short or damaged");
}

absl::StatusOr<Tensor> StoredTensor::Decode(
    std::shared_ptr<const void> owner) const {
  if (type->widen != nullptr) {
    LITHE_ASSIGN_OR_RETURN(Tensor tensor,
                           Tensor::Uninitialized(type->dtype, shape));
    type->widen(data.data(), tensor.size(), tensor.mutable_data());
    return tensor;
  }
  if (owner && reinterpret_cast<uintptr_t>(data.data()) % type->size == 0) {
    return Tensor::BorrowBytes(type->dtype, shape, data.data(), data.size(),
                               std::move(owner));
  }
  return Tensor::FromBytes(type->dtype, shape, data.data(), data.size());
}

}  // namespace lithe::internal
