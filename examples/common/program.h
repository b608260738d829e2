// The flags and the report that the example programs share.

#ifndef LITHE_EXAMPLES_COMMON_PROGRAM_H_
#define LITHE_EXAMPLES_COMMON_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "lithe/fit.h"

namespace lithe::example {

// The shared flags. A path is empty if its flag was not given.
struct Settings {
  // With neither `train` nor `load`, an example generates its data.
  std::string train;
  std::string test;
  int64_t epochs = 0;
  int64_t batch = 0;
  uint64_t seed = 0;
  // Where to write the trained model.
  std::string save;
  // A saved model, which is used in place of training.
  std::string load;
  // A file to print predictions for.
  std::string predict;
  std::string metrics_json;
  std::string curves;
  std::string tensorboard;
  std::string checkpoints;
  // One rank of a job. Only rank 0 is given outputs to write.
  bool distributed = false;
  // Of training and of the score.
  Precision precision = Precision::kFloat32;
};

struct Program {
  // One sentence, for --help.
  std::string purpose;
  // The defaults of --epochs and --batch.
  int64_t epochs = 0;
  int64_t batch = 0;
  std::function<absl::Status(const Settings&)> run;
  // Whether it takes --distributed.
  bool can_distribute = false;
};

// Parses and checks the flags, the example's own too, runs the program, and
// gives the exit status. A flag's words may be joined by '-' or by '_'.
int Main(int argc, char** argv, const Program& program);

// The options of Fit() that come from flags.
FitOptions FitOptionsFrom(const Settings& settings);

// Moves a random tenth of the examples out of `data`.
Dataset HoldOut(Dataset& data, uint64_t seed);

// Puts "`path`: " before the message of an error.
absl::Status InFile(const std::string& path, const absl::Status& status);

// What did not happen, such as training after --load, is left empty.
struct Report {
  // What the score is, for people.
  std::string score_name = "accuracy";
  std::optional<double> test_score;
  // The mean over the last epoch.
  std::optional<double> train_loss;
  double train_seconds = 0;
  int64_t batch_shapes = 0;
  // Of the training step.
  int64_t traces = 0;
  int64_t compiles = 0;
};

Report ReportOf(const History& history);

// Prints the report, on standard error if predictions take standard output,
// and writes it to --metrics-json.
absl::Status Publish(const Report& report, const Settings& settings);

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_COMMON_PROGRAM_H_
