// Code that runs between the steps of Fit.

#ifndef LITHE_CALLBACKS_H_
#define LITHE_CALLBACKS_H_

#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/history.h"
#include "lithe/metrics.h"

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
  // during validation and after an epoch, validation figures are there too.
  Figures figures;
  // Set it to end the fit, with a checkpoint if those are on. Validation
  // that has begun is finished first.
  bool stop = false;
  // As `batch` and `batches`, for the validation under way or just ended.
  int64_t validation_batch = 0;
  std::optional<int64_t> validation_batches = {};
  // For each figure that the history will have, which values are better.
  std::map<std::string, Better> better = {};
};

// An error from any of these ends the fit, which returns it. State that a
// resumed run needs goes in ListState().
class Callback : public Stateful {
 public:
  // After the restore, if the fit resumes.
  virtual absl::Status OnFitBegin(FitState&) { return absl::OkStatus(); }
  virtual absl::Status OnBatchEnd(FitState&) { return absl::OkStatus(); }
  // Between an epoch's last batch and its end, if there is validation data.
  virtual absl::Status OnValidationBegin(FitState&) { return absl::OkStatus(); }
  virtual absl::Status OnValidationBatchEnd(FitState&) {
    return absl::OkStatus();
  }
  virtual absl::Status OnValidationEnd(FitState&) { return absl::OkStatus(); }
  virtual absl::Status OnEpochEnd(FitState&) { return absl::OkStatus(); }
  // An error or an interrupt skips it. The last checkpoint gets any change that
  // it makes to the model, and keeps the weights to resume from too.
  virtual absl::Status OnFitEnd(FitState&) { return absl::OkStatus(); }

  void ListState(StateList&) override {}
};

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  // Stops after this many epochs in a row, and at least one, with no gain.
  AnyInt patience = 0;
  // A smaller gain than this does not count.
  double min_delta = 0;
  // By default, what the metric states. It is an error if neither says.
  std::optional<bool> higher_is_better = {};
  // Ends the fit with the model as it was after the best epoch, in memory and
  // in the last checkpoint.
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
  absl::Status Judge(FitState& state);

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
  absl::Status OnValidationBegin(FitState& state) override;
  absl::Status OnValidationBatchEnd(FitState& state) override;
  absl::Status OnEpochEnd(FitState& state) override;

 private:
  enum class Phase { kTraining, kValidating, kEnded };

  // Unless the last line is too recent.
  void Refresh(const FitState& state, Phase phase);
  void Show(const FitState& state, Phase phase);

  std::FILE* out_;
  bool terminal_;
  bool line_is_open_ = false;
  double epoch_start_ = 0;
  double last_shown_ = 0;
};

}  // namespace lithe

#endif  // LITHE_CALLBACKS_H_
