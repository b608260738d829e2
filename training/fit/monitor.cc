#include "training/fit/monitor.h"

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

template <typename ByName>
absl::Status RequireAmong(const ByName& figures, const Monitor& monitor) {
  if (figures.contains(monitor.figure)) return absl::OkStatus();
  std::string names;
  for (const auto& [name, value] : figures) names += " " + name;
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s monitors \"%s\", but the figures are:%s. Give Fit validation data or "
      "that metric, or set `monitor`",
      monitor.watcher, monitor.figure, names));
}

}  // namespace

absl::Status Monitor::RequireExpected(const FitState& state) const {
  return state.better.empty() ? absl::OkStatus()
                              : RequireAmong(state.better, *this);
}

absl::StatusOr<double> Monitor::Read(const FitState& state) const {
  LITHE_RETURN_IF_ERROR(RequireAmong(state.figures, *this));
  return state.figures.at(figure);
}

absl::StatusOr<bool> Monitor::IsHigherBetter(const FitState& state) const {
  if (higher_is_better) return *higher_is_better;
  if (figure == "loss" || figure == "val_loss") return false;
  const auto found = state.better.find(figure);
  if (found != state.better.end() && found->second != Better::kUnknown) {
    return found->second == Better::kHigher;
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s monitors \"%s\", but does not know whether higher or lower is "
      "better. Set `higher_is_better`, or make the metric with Better::kHigher "
      "or Better::kLower",
      watcher, figure));
}

}  // namespace lithe::internal
