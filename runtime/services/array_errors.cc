#include "runtime/services/array_errors.h"

#include "runtime/values/errors.h"
#include "runtime/values/format.h"

namespace lithe::core {

using internal::Invalid;

absl::Status BadArrayLength(int64_t length) {
  return Invalid("a tensor array can have up to ", kMaxArrayLength,
                 " elements, but this one would have ", length);
}

absl::Status MissingElement(absl::string_view where, int64_t index,
                            int64_t length) {
  if (index >= 0 && index < length) {
    return Invalid(where, ": element ", index, " was never written");
  }
  return Invalid(where, ": index ", index, " is out of range for an array of ",
                 length);
}

absl::Status UnequalElements(absl::string_view where, int64_t index,
                             ShapeView shape, ShapeView first) {
  return Invalid(where, ": element ", index, " has shape ",
                 internal::FormatShape(shape), ", but element 0 has shape ",
                 internal::FormatShape(first));
}

}  // namespace lithe::core
