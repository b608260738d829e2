#ifndef LITHE_TRAINING_FIT_MONITOR_H_
#define LITHE_TRAINING_FIT_MONITOR_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/callbacks.h"

namespace lithe::internal {

// The figure that a callback watches.
struct Monitor {
  // Fails if the fit says which figures it will have, and this is not one.
  absl::Status RequireExpected(const FitState& state) const;
  // Its value at the end of an epoch.
  absl::StatusOr<double> Read(const FitState& state) const;
  absl::StatusOr<bool> IsHigherBetter(const FitState& state) const;

  std::string watcher;  // For messages.
  std::string figure;
  std::optional<bool> higher_is_better;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_MONITOR_H_
