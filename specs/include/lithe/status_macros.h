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
// which may be a declaration:
//   LITHE_ASSIGN_OR_RETURN(Tensor x, Tensor::Zeros(kFloat32, {2, 3}));
#define LITHE_ASSIGN_OR_RETURN(target, ...)                                    \
  LITHE_INTERNAL_ASSIGN_OR_RETURN(LITHE_INTERNAL_JOIN(lithe_or_, __COUNTER__), \
                                  target, __VA_ARGS__)

#define LITHE_INTERNAL_ASSIGN_OR_RETURN(name, target, ...) \
  auto name = (__VA_ARGS__);                               \
  if (!name.ok()) return std::move(name).status();         \
  target = *std::move(name)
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
