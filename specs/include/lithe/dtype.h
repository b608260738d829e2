// The types of a tensor's elements.

#ifndef LITHE_DTYPE_H_
#define LITHE_DTYPE_H_

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "lithe/bfloat16.h"

namespace lithe {

// Later releases may add types, so give a switch over it a default.
enum class DType { kFloat32, kFloat64, kInt32, kInt64, kBool, kBFloat16 };

inline constexpr DType kFloat32 = DType::kFloat32;
inline constexpr DType kFloat64 = DType::kFloat64;
inline constexpr DType kInt32 = DType::kInt32;
inline constexpr DType kInt64 = DType::kInt64;
inline constexpr DType kBool = DType::kBool;
// For storage: an op computes in float32, and rounds its result once.
inline constexpr DType kBFloat16 = DType::kBFloat16;

// The C++ types that a tensor can hold.
template <typename T>
concept ElementType = std::same_as<T, float> || std::same_as<T, double> ||
                      std::same_as<T, int32_t> || std::same_as<T, int64_t> ||
                      std::same_as<T, bool> || std::same_as<T, BFloat16>;

template <ElementType T>
inline constexpr DType kDTypeOf = std::same_as<T, float>     ? kFloat32
                                  : std::same_as<T, double>  ? kFloat64
                                  : std::same_as<T, int32_t> ? kInt32
                                  : std::same_as<T, int64_t> ? kInt64
                                  : std::same_as<T, bool>    ? kBool
                                                             : kBFloat16;

// "f32", "f64", "i32", "i64", "bool" or "bf16".
const char* DTypeName(DType dtype);

// Calls `visitor` with a zero of the C++ type of `dtype`:
//   VisitDType(dtype, [&]<typename T>(T) { ... });
template <typename Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case kFloat32:
      return visitor(float{});
    case kFloat64:
      return visitor(double{});
    case kInt32:
      return visitor(int32_t{});
    case kInt64:
      return visitor(int64_t{});
    case kBFloat16:
      return visitor(BFloat16{});
    case kBool:
      break;
  }
  return visitor(bool{});
}

// The size of one element in bytes.
constexpr int64_t SizeOf(DType dtype) {
  return VisitDType(dtype, []<typename T>(T) { return int64_t{sizeof(T)}; });
}

constexpr bool IsFloat(DType dtype) {
  return VisitDType(dtype, []<typename T>(T) { return !std::integral<T>; });
}
constexpr bool IsInteger(DType dtype) {
  return !IsFloat(dtype) && dtype != kBool;
}

}  // namespace lithe

#endif  // LITHE_DTYPE_H_
