// Shorthand for the commonest error.

#ifndef LITHE_RUNTIME_VALUES_ERRORS_H_
#define LITHE_RUNTIME_VALUES_ERRORS_H_

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace lithe::internal {

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_ERRORS_H_
