// Early returns for functions that return absl::Status or absl::StatusOr.

#ifndef LITHE_STATUS_MACROS_H_
#define LITHE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns the status of an absl::Status or absl::StatusOr, unless it is OK.
#define LITHE_RETURN_IF_ERROR(...)                                       \
  do {                                                                   \
    if (const auto lithe_outcome = (__VA_ARGS__); !lithe_outcome.ok()) { \
      return ::lithe::internal::StatusOf(lithe_outcome);                 \
    }                                                                    \
  } while (false)

// Returns the error of an absl::StatusOr, or moves its value into `target`,
// which may be a declaration. Put one that has a comma in parentheses:
//   LITHE_ASSIGN_OR_RETURN(Tensor x, Tensor::Zeros(kFloat32, {2, 3}));
//   LITHE_ASSIGN_OR_RETURN((auto [y, loss]), f.Call<Tensor, float>(x));
#define LITHE_ASSIGN_OR_RETURN(target, ...)                                    \
  LITHE_INTERNAL_ASSIGN_OR_RETURN(LITHE_INTERNAL_JOIN(lithe_or_, __COUNTER__), \
                                  target, __VA_ARGS__)

#define LITHE_INTERNAL_ASSIGN_OR_RETURN(name, target, ...) \
  auto name = (__VA_ARGS__);                               \
  if (!name.ok()) return std::move(name).status();         \
  LITHE_INTERNAL_UNWRAP(target) = *std::move(name)

// Gives `x` for both `(x)` and `x`. Either way the first step leaves
// `LITHE_INTERNAL_OPEN x`, whose first word the paste turns into nothing.
#define LITHE_INTERNAL_UNWRAP(x) LITHE_INTERNAL_EXPAND(LITHE_INTERNAL_OPEN x)
#define LITHE_INTERNAL_OPEN(...) LITHE_INTERNAL_OPEN __VA_ARGS__
#define LITHE_INTERNAL_EXPAND(...) LITHE_INTERNAL_DROP(__VA_ARGS__)
#define LITHE_INTERNAL_DROP(...) LITHE_INTERNAL_NO_##__VA_ARGS__
#define LITHE_INTERNAL_NO_LITHE_INTERNAL_OPEN

#define LITHE_INTERNAL_JOIN(a, b) LITHE_INTERNAL_PASTE(a, b)
#define LITHE_INTERNAL_PASTE(a, b) a##b

namespace lithe::internal {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& outcome) {
  return outcome.status();
}

}  // namespace lithe::internal

#endif  // LITHE_STATUS_MACROS_H_
