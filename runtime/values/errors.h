// Shorthand for the commonest error.

#ifndef LITHE_RUNTIME_VALUES_ERRORS_H_
#define LITHE_RUNTIME_VALUES_ERRORS_H_

#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "lithe/any_int.h"

namespace lithe::internal {

// StrCat takes an AnyInt only as its value.
template <typename Piece>
using Printable =
    std::conditional_t<std::is_same_v<Piece, AnyInt>, int64_t, const Piece&>;

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(
      absl::StrCat(static_cast<Printable<Pieces>>(pieces)...));
}

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_ERRORS_H_
