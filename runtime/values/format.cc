#include "runtime/values/format.h"

#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/values/tensor_access.h"

namespace lithe::internal {
namespace {

// With the fewest digits that tell it from its neighbours, as for other floats.
std::string FormatBFloat16(BFloat16 value) {
  char text[32];
  float shown = value;
  // Whole numbers look wrong without their last digits.
  const bool is_exact = std::abs(shown) >= 256 && std::abs(shown) < 1e7f;
  for (int digits = 0; digits < 4 && !is_exact; ++digits) {
    const char* end = std::to_chars(text, std::end(text), float{value},
                                    std::chars_format::scientific, digits)
                          .ptr;
    std::from_chars(text, end, shown);
    if (BFloat16(shown).bits() == value.bits()) break;
  }
  return {text, std::to_chars(text, std::end(text), shown).ptr};
}

}  // namespace

std::string FormatShape(ShapeView shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

std::string FormatType(DType dtype, ShapeView shape, const char* negative) {
  std::string dims = FormatItems(std::ssize(shape), false, [&](int64_t axis) {
    return shape[axis] < 0 ? negative : absl::StrCat(shape[axis]);
  });
  return absl::StrCat(DTypeName(dtype), "[", dims, "]");
}

std::string FormatElement(DType dtype, const void* data, int64_t index) {
  return VisitDType(dtype, [&]<typename T>(T) -> std::string {
    T value = static_cast<const T*>(data)[index];
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else {
      // The sign of a NaN means nothing, and differs between processors.
      if (std::isnan(value)) return "nan";
      if constexpr (std::is_same_v<T, BFloat16>) return FormatBFloat16(value);
      char text[32];
      return {text, std::to_chars(text, std::end(text), value).ptr};
    }
  });
}

std::string FormatItems(int64_t count, bool abridge,
                        absl::FunctionRef<std::string(int64_t)> item) {
  constexpr int64_t kEdge = 3;
  std::string text;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) text += ", ";
    if (abridge && i == kEdge && count > 2 * kEdge) {
      text += "..., ";
      i = count - kEdge;
    }
    text += item(i);
  }
  return text;
}

std::string FormatElements(DType dtype, ShapeView shape, const void* data,
                           int64_t first, bool abridge) {
  if (shape.empty()) return FormatElement(dtype, data, first);
  ShapeView inner = shape.subspan(1);
  auto row = [&](int64_t i) {
    return FormatElements(dtype, inner, data, first + i * Count(inner),
                          abridge);
  };
  return absl::StrCat("[", FormatItems(shape[0], abridge, row), "]");
}

bool IsLong(ShapeView shape) {
  int64_t items = 1;
  for (int64_t dim : shape) {
    items *= dim;
    if (items > kMaxPrintedInFull) return true;
  }
  return false;
}

}  // namespace lithe::internal
