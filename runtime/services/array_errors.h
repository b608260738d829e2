// How tensor arrays fail, in compiled code and in the interpreter alike.

#ifndef LITHE_RUNTIME_SERVICES_ARRAY_ERRORS_H_
#define LITHE_RUNTIME_SERVICES_ARRAY_ERRORS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "lithe/tensor.h"

namespace lithe::core {

inline constexpr int64_t kMaxArrayLength = int64_t{1} << 60;

absl::Status BadArrayLength(int64_t length);

// For a slot that is unwritten or out of range.
absl::Status MissingElement(absl::string_view where, int64_t index,
                            int64_t length);

// For an element that cannot be joined to the first.
absl::Status UnequalElements(absl::string_view where, int64_t index,
                             ShapeView shape, ShapeView first);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_ARRAY_ERRORS_H_
