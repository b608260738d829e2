// The figures of a training run, and their curves.

#ifndef LITHE_HISTORY_H_
#define LITHE_HISTORY_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "lithe/checkpoint.h"

namespace lithe {

// "loss", and the name of each metric. Those measured on validation data start
// with kValidationPrefix.
using Figures = std::map<std::string, double>;
inline constexpr char kValidationPrefix[] = "val_";

struct History {
  // Each finished epoch's figures, those before a resume included.
  std::vector<Figures> epochs;
  // Training steps, those before a resume included.
  int64_t steps = 0;
  // Whether a callback ended the run.
  bool stopped = false;

  // The rest describes this call to Fit alone.
  // The time in training steps and reading batches, compilation included.
  double train_seconds = 0;
  // Of the training step.
  int64_t traces = 0;
  int64_t compiles = 0;
  // Ragged batches count as distinct if their rows or totals differ.
  int64_t distinct_batch_shapes = 0;
  // The checkpoint that the run went on from, and its newest one.
  std::string resumed_from;
  std::string last_checkpoint;

  // One figure for each epoch; NaN where an epoch lacks it. A name that no
  // epoch has is an error, which lists the names, unless there is no epoch yet.
  absl::StatusOr<std::vector<double>> Curve(const std::string& name) const;
};

// Puts the `epochs` and `steps` of a history, which must outlive it, in a
// Checkpoint, so that a loop of your own keeps its curves when it resumes.
class SavedHistory : public Stateful {
 public:
  explicit SavedHistory(History& history) : history_(history) {}

  void ListState(StateList& state) override;

 private:
  History& history_;
};

// A page that needs no script and no other file: a chart for each figure, with
// training and validation together, and a table.
std::string CurvesHtml(const History& history,
                       const std::string& title = "Training");
absl::Status WriteCurvesHtml(const std::string& path, const History& history,
                             const std::string& title = "Training");

// Writes event files for `tensorboard --logdir directory`, as the two runs
// "train" and "validation".
class TensorBoardWriter {
 public:
  explicit TensorBoardWriter(std::string directory);

  // Adds a point to each figure's curve. TensorBoard can read it at once.
  absl::Status Write(int64_t step, const Figures& figures);

 private:
  std::string directory_;
  std::map<std::string, std::string> files_;  // By run.
};

}  // namespace lithe

#endif  // LITHE_HISTORY_H_
