#ifndef LITHE_TRAINING_FIT_OPTION_CALLBACKS_H_
#define LITHE_TRAINING_FIT_OPTION_CALLBACKS_H_

#include "lithe/communicator.h"
#include "lithe/fit.h"
#include "lithe/status_macros.h"

namespace lithe::internal {

// Whether this process has the fit's files and shows its progress.
inline bool Leads(const FitOptions& options) {
  return !options.distributed || ThisRank() == 0;
}

// The options that are short forms of a callback.
class OptionCallbacks : public Callback {
 public:
  explicit OptionCallbacks(const FitOptions& options)
      : options_(options), tensorboard_(options.tensorboard_directory) {}

  // A path that cannot be written is better found before the first epoch.
  absl::Status OnFitBegin(FitState& state) override { return WritePage(state); }

  absl::Status OnBatchEnd(FitState& state) override {
    if (options_.on_batch_end) options_.on_batch_end(state);
    return absl::OkStatus();
  }

  absl::Status OnEpochEnd(FitState& state) override {
    if (options_.on_epoch_end) options_.on_epoch_end(state);
    if (!options_.tensorboard_directory.empty() && Leads(options_)) {
      LITHE_RETURN_IF_ERROR(tensorboard_.Write(state.epoch, state.figures));
    }
    return WritePage(state);
  }

 private:
  absl::Status WritePage(const FitState& state) const {
    if (options_.curves_html.empty() || !Leads(options_))
      return absl::OkStatus();
    return WriteCurvesHtml(options_.curves_html, state.history);
  }

  const FitOptions& options_;
  TensorBoardWriter tensorboard_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_OPTION_CALLBACKS_H_
