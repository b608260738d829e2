#include <algorithm>
#include <limits>

#include "lithe/callbacks.h"
#include "lithe/status_macros.h"
#include "training/fit/monitor.h"

namespace lithe {
namespace {

internal::Monitor MonitorOf(const EarlyStoppingOptions& options) {
  return {"early stopping", options.monitor, options.higher_is_better};
}

}  // namespace

EarlyStopping::EarlyStopping(EarlyStoppingOptions options)
    : options_(std::move(options)) {}

// Goes by the history alone, so a resumed fit decides as an unbroken one would.
absl::Status EarlyStopping::Judge(FitState& state) {
  LITHE_ASSIGN_OR_RETURN(const bool higher,
                         MonitorOf(options_).IsHigherBetter(state));
  const std::vector<Figures>& epochs = state.history.epochs;
  double best = -std::numeric_limits<double>::infinity();
  int64_t epochs_with_no_gain = 0;
  best_epoch_ = 0;
  for (int64_t epoch = 1; epoch <= std::ssize(epochs); ++epoch) {
    // A run may have begun without this figure.
    const auto figure = epochs[epoch - 1].find(options_.monitor);
    if (figure == epochs[epoch - 1].end()) continue;
    ++epochs_with_no_gain;
    const double score = higher ? figure->second : -figure->second;
    if (score > best + options_.min_delta) {
      best = score;
      best_epoch_ = epoch;
      epochs_with_no_gain = 0;
    }
  }
  state.stop |= epochs_with_no_gain >= std::max<int64_t>(options_.patience, 1);
  return absl::OkStatus();
}

absl::Status EarlyStopping::OnFitBegin(FitState& state) {
  if (state.history.epochs.empty()) best_weights_.clear();
  LITHE_RETURN_IF_ERROR(MonitorOf(options_).RequireExpected(state));
  return Judge(state);
}

absl::Status EarlyStopping::OnEpochEnd(FitState& state) {
  LITHE_RETURN_IF_ERROR(MonitorOf(options_).Read(state).status());
  LITHE_RETURN_IF_ERROR(Judge(state));
  if (options_.restore_best_weights && best_epoch_ == state.epoch) {
    LITHE_ASSIGN_OR_RETURN(best_weights_,
                           Checkpoint().Add(state.model).SaveToBuffer());
  }
  return absl::OkStatus();
}

absl::Status EarlyStopping::OnFitEnd(FitState& state) {
  if (best_weights_.empty()) return absl::OkStatus();
  return Checkpoint()
      .Add(state.model)
      .RestoreFromBuffer(best_weights_)
      .status();
}

void EarlyStopping::ListState(StateList& state) {
  if (!options_.restore_best_weights) return;
  state.AddBytes("best_weights", best_weights_,
                 [this](const std::string& saved) -> StateList::Install {
                   return [this, saved] { best_weights_ = saved; };
                 });
}

}  // namespace lithe
