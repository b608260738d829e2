#include <algorithm>
#include <limits>

#include "absl/strings/str_format.h"
#include "lithe/callbacks.h"
#include "lithe/status_macros.h"

namespace lithe {

EarlyStopping::EarlyStopping(EarlyStoppingOptions options)
    : options_(std::move(options)) {}

// Goes by the history alone, so a resumed fit decides as an unbroken one would.
void EarlyStopping::Judge(FitState& state) {
  const bool higher = options_.higher_is_better.value_or(
      options_.monitor.find("accuracy") != std::string::npos);
  const std::vector<double> curve = state.history.Curve(options_.monitor);
  double best = -std::numeric_limits<double>::infinity();
  best_epoch_ = 0;
  for (int64_t epoch = 1; epoch <= std::ssize(curve); ++epoch) {
    const double score = higher ? curve[epoch - 1] : -curve[epoch - 1];
    if (score > best + options_.min_delta) {
      best = score;
      best_epoch_ = epoch;
    }
  }
  state.stop |= std::ssize(curve) - best_epoch_ >=
                std::max<int64_t>(options_.patience, 1);
}

absl::Status EarlyStopping::OnFitBegin(FitState& state) {
  if (state.history.epochs.empty()) best_weights_.clear();
  Judge(state);
  return absl::OkStatus();
}

absl::Status EarlyStopping::OnEpochEnd(FitState& state) {
  if (!state.figures.contains(options_.monitor)) {
    std::string names;
    for (const auto& [name, value] : state.figures) names += " " + name;
    return absl::InvalidArgumentError(absl::StrFormat(
        "early stopping monitors \"%s\", but the figures are:%s. Give Fit "
        "validation data or that metric, or set `monitor`",
        options_.monitor, names));
  }
  Judge(state);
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
