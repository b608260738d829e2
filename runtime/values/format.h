// Shapes and elements as text.

#ifndef LITHE_RUNTIME_VALUES_FORMAT_H_
#define LITHE_RUNTIME_VALUES_FORMAT_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "lithe/tensor.h"

namespace lithe::internal {

// A value with more elements or rows than this shows only the ends of lists.
inline constexpr int64_t kMaxPrintedInFull = 1000;

// "[2, 3]". The checksum of a checkpoint covers this text, so it cannot change.
std::string FormatShape(ShapeView shape);

// "f32[2, 3]", with `negative` in place of each negative dim.
std::string FormatType(DType dtype, ShapeView shape, const char* negative = "");

// The shortest text that reads back as the same number.
std::string FormatElement(DType dtype, const void* data, int64_t index);

// "a, b, c". With `abridge`, a long list keeps three items at each end.
std::string FormatItems(int64_t count, bool abridge,
                        absl::FunctionRef<std::string(int64_t)> item);

// "[[1, 2], [3, 4]]", from the element at `first`.
std::string FormatElements(DType dtype, ShapeView shape, const void* data,
                           int64_t first, bool abridge);

// Whether a dense value of this shape is too long to print in full.
bool IsLong(ShapeView shape);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_FORMAT_H_
