// Code that runs between the steps of Fit.

#ifndef LITHE_CALLBACKS_H_
#define LITHE_CALLBACKS_H_

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/history.h"

namespace lithe {

// Where a fit has got to.
struct FitState {
  Stateful& model;
  // When an epoch ends, it is already in here.
  const History& history;
  // The epoch under way or just ended, counted from 1, and how many are wanted.
  int64_t epoch = 0;
  int64_t epochs = 0;
  // The batches done in this epoch, and how many it has, if that is known.
  int64_t batch = 0;
  std::optional<int64_t> batches;
  // Over the epoch so far. After a batch, "batch_loss" is that batch's alone;
  // after an epoch, validation figures are there too.
  Figures figures;
  // Set it to end the fit, with a checkpoint if those are on.
  bool stop = false;
};

// An error from any of these ends the fit, which returns it. State that a
// resumed run needs goes in ListState().
class Callback : public Stateful {
 public:
  // After the restore, if the fit resumes.
  virtual absl::Status OnFitBegin(FitState&) { return absl::OkStatus(); }
  virtual absl::Status OnBatchEnd(FitState&) { return absl::OkStatus(); }
  virtual absl::Status OnEpochEnd(FitState&) { return absl::OkStatus(); }
  // After the last checkpoint. An error or Ctrl-C skips it.
  virtual absl::Status OnFitEnd(FitState&) { return absl::OkStatus(); }

  void ListState(StateList&) override {}
};

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  // Stops after this many epochs in a row, and at least one, with no gain.
  AnyInt patience = 0;
  // A smaller gain than this does not count.
  double min_delta = 0;
  // By default, true if the figure's name contains "accuracy".
  std::optional<bool> higher_is_better = {};
  // Ends the fit with the model as it was after the best epoch.
  bool restore_best_weights = false;
};

class EarlyStopping : public Callback {
 public:
  explicit EarlyStopping(EarlyStoppingOptions options = {});

  // Counted from 1; 0 before there is one.
  int64_t best_epoch() const { return best_epoch_; }

  absl::Status OnFitBegin(FitState& state) override;
  absl::Status OnEpochEnd(FitState& state) override;
  absl::Status OnFitEnd(FitState& state) override;
  void ListState(StateList& state) override;

 private:
  void Judge(FitState& state);

  EarlyStoppingOptions options_;
  int64_t best_epoch_ = 0;
  std::string best_weights_;
};

// On a terminal, a bar that is redrawn in place. Elsewhere, a plain line for
// each epoch, and one every half minute within a long epoch.
class ProgressBar : public Callback {
 public:
  explicit ProgressBar(std::FILE* out = stderr);
  ~ProgressBar() override;

  absl::Status OnFitBegin(FitState& state) override;
  absl::Status OnBatchEnd(FitState& state) override;
  absl::Status OnEpochEnd(FitState& state) override;

 private:
  void Show(const FitState& state, bool epoch_ended);

  std::FILE* out_;
  bool terminal_;
  bool line_is_open_ = false;
  double epoch_start_ = 0;
  double last_shown_ = 0;
};

}  // namespace lithe

#endif  // LITHE_CALLBACKS_H_
