// Lowers the learning rate when training stops gaining.

#ifndef LITHE_PLATEAU_H_
#define LITHE_PLATEAU_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "lithe/any_int.h"
#include "lithe/callbacks.h"
#include "lithe/optimizers.h"

namespace lithe {

struct ReduceOnPlateauOptions {
  // The figure that it watches in Fit.
  std::string monitor = "val_loss";
  // Multiplies the rate. It is above 0 and below 1.
  double factor = 0.1;
  // Acts after this many epochs in a row, and at least one, with no gain.
  AnyInt patience = 10;
  // A smaller gain than this does not count.
  double min_delta = 1e-4;
  // The epochs after a reduction that do not count against the patience.
  AnyInt cooldown = 0;
  // The rate is not lowered past this.
  double min_learning_rate = 0;
  // By default, what the metric states; outside Fit, false.
  std::optional<bool> higher_is_better = {};
};

// Give it to Fit as a callback. In a loop of your own, call Observe() and add
// it to the checkpoint.
class ReduceOnPlateau : public Callback {
 public:
  // It refers to `optimizer`.
  explicit ReduceOnPlateau(Optimizer& optimizer,
                           ReduceOnPlateauOptions options = {});

  // Takes an epoch's figure, and lowers the rate if that is due. NaN is no
  // gain.
  absl::Status Observe(double figure);

  absl::Status OnFitBegin(FitState& state) override;
  absl::Status OnEpochEnd(FitState& state) override;
  void ListState(StateList& state) override;

 private:
  absl::Status Judge(double figure, bool higher_is_better);

  Optimizer& optimizer_;
  ReduceOnPlateauOptions options_;
  // NaN before there is one.
  double best_;
  int64_t epochs_with_no_gain_ = 0;
  int64_t cooldown_left_ = 0;
};

}  // namespace lithe

#endif  // LITHE_PLATEAU_H_
