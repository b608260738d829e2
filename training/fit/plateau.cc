#include "lithe/plateau.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"
#include "training/fit/monitor.h"

namespace lithe {
namespace {

constexpr double kNoFigure = std::numeric_limits<double>::quiet_NaN();

absl::Status Validate(const ReduceOnPlateauOptions& options) {
  if (!(options.factor > 0 && options.factor < 1)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "ReduceOnPlateau's factor must be above 0 and below 1, not %g",
        options.factor));
  }
  if (options.patience < 0 || options.cooldown < 0 ||
      !(options.min_delta >= 0 && options.min_learning_rate >= 0)) {
    return absl::InvalidArgumentError(
        "ReduceOnPlateau's patience, min_delta, cooldown and min_learning_rate "
        "must be 0 or more");
  }
  return absl::OkStatus();
}

internal::Monitor MonitorOf(const ReduceOnPlateauOptions& options) {
  return {"ReduceOnPlateau", options.monitor, options.higher_is_better};
}

}  // namespace

ReduceOnPlateau::ReduceOnPlateau(Optimizer& optimizer,
                                 ReduceOnPlateauOptions options)
    : optimizer_(optimizer), options_(std::move(options)), best_(kNoFigure) {}

absl::Status ReduceOnPlateau::Judge(double figure, bool higher_is_better) {
  LITHE_RETURN_IF_ERROR(Validate(options_));
  const bool is_cooling = cooldown_left_ > 0;
  if (is_cooling) --cooldown_left_;
  const double gain = higher_is_better ? figure - best_ : best_ - figure;
  if (gain > options_.min_delta || (std::isnan(best_) && !std::isnan(figure))) {
    best_ = figure;
    epochs_with_no_gain_ = 0;
    return absl::OkStatus();
  }
  if (is_cooling || ++epochs_with_no_gain_ < options_.patience) {
    return absl::OkStatus();
  }
  epochs_with_no_gain_ = 0;
  cooldown_left_ = options_.cooldown;
  const double rate = optimizer_.learning_rate();
  if (rate <= options_.min_learning_rate) return absl::OkStatus();
  return optimizer_.set_learning_rate(
      std::max(rate * options_.factor, options_.min_learning_rate));
}

absl::Status ReduceOnPlateau::Observe(double figure) {
  return Judge(figure, options_.higher_is_better.value_or(false));
}

absl::Status ReduceOnPlateau::OnFitBegin(FitState& state) {
  LITHE_RETURN_IF_ERROR(Validate(options_));
  if (state.history.epochs.empty()) {
    best_ = kNoFigure;
    epochs_with_no_gain_ = cooldown_left_ = 0;
  }
  LITHE_RETURN_IF_ERROR(MonitorOf(options_).RequireExpected(state));
  return MonitorOf(options_).IsHigherBetter(state).status();
}

absl::Status ReduceOnPlateau::OnEpochEnd(FitState& state) {
  const internal::Monitor monitor = MonitorOf(options_);
  LITHE_ASSIGN_OR_RETURN(const double figure, monitor.Read(state));
  LITHE_ASSIGN_OR_RETURN(const bool higher, monitor.IsHigherBetter(state));
  return Judge(figure, higher);
}

void ReduceOnPlateau::ListState(StateList& state) {
  const std::string path = optimizer_.name() + "_plateau/";
  state.AddTensor(
      path + "best", Tensor::Scalar(best_),
      [this](const Tensor& saved) -> absl::StatusOr<StateList::Install> {
        LITHE_ASSIGN_OR_RETURN(const double best, saved.Item<double>());
        return [this, best] { best_ = best; };
      });
  state.AddCount(path + "epochs_with_no_gain", epochs_with_no_gain_);
  state.AddCount(path + "cooldown_left", cooldown_left_);
}

}  // namespace lithe
