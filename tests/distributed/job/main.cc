// distributed-job FOLDER none|kill|leave: a fit with checkpoints, in which rank
// 1 may be killed after step 5, or leave at the start. Prints the weights.

#include <csignal>
#include <cstdio>
#include <string>

#include "lithe/mpi.h"
#include "tests/distributed/sentences.h"

int main(int argc, char** argv) {
  using namespace lithe;  // NOLINT: a program of a few lines.
  if (argc != 3) return 2;
  const MpiJob job;
  const std::string mishap = ThisRank() == 1 ? argv[2] : "none";
  if (mishap == "leave") return 0;

  Tagger model;
  Sgd sgd({.learning_rate = 0.1, .momentum = 0.9});
  const auto maybe_die = [&](FitState& state) {
    if (mishap == "kill" && state.history.steps == 5) std::raise(SIGKILL);
  };
  const absl::StatusOr<History> history =
      Fit(model, sgd, SparseCrossEntropy, Sentences(13),
          {.batch_size = 5,
           .epochs = 3,
           .on_batch_end = maybe_die,
           .checkpoints = {.directory = argv[1], .every_steps = 4},
           .distributed = true});
  if (!history.ok()) {
    std::fprintf(stderr, "%s\n", history.status().ToString().c_str());
    return 1;
  }
  if (ThisRank() != RankCount() - 1) return 0;
  for (const Variable& variable : model.variables()) {
    for (double value : variable.Read().ToVector<double>()) {
      std::printf("%.9g\n", value);
    }
  }
  return 0;
}
