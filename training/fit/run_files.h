// The checkpoints of a fit.

#ifndef LITHE_TRAINING_FIT_RUN_FILES_H_
#define LITHE_TRAINING_FIT_RUN_FILES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "training/fit/run_record.h"

namespace lithe::internal {

class RunFiles {
 public:
  // `state` is all that a resumed fit needs, and includes the other two.
  RunFiles(Checkpoint state, RunRecord record, nn::Module& model,
           Optimizer& optimizer, const FitOptions& options);
  RunFiles(const RunFiles&) = delete;
  RunFiles& operator=(const RunFiles&) = delete;
  ~RunFiles();

  RunRecord& record() { return record_; }

  // Restores the newest checkpoint and returns its path, or else "". If that is
  // of another run, nothing changes.
  absl::StatusOr<std::string> Resume();

  // Returns the new checkpoint's path.
  absl::StatusOr<std::string> Save(const Progress& progress);

  // Runs `work`, after the last save. If that changes the model, the newest
  // checkpoint gets the new weights, and keeps the old ones to resume from.
  absl::Status KeepChangesToModel(absl::FunctionRef<absl::Status()> work);

 private:
  // The model's state as a checkpoint of its own, or empty.
  struct ResumeWeights : Stateful {
    void ListState(StateList& state) override;
    std::string bytes;
  };

  absl::Status LockDirectory();
  absl::Status RefuseAnotherRun(const RunFacts& saved);
  absl::Status Restore();
  CheckpointManager Manager(Checkpoint checkpoint) const;

  Checkpoint state_;
  RunRecord record_;
  nn::Module& model_;
  Optimizer& optimizer_;
  const FitOptions& options_;
  int locked_directory_ = -1;
  std::string newest_;
  bool newest_has_resume_weights_ = false;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_RUN_FILES_H_
