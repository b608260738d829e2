#include <signal.h>

#include <filesystem>

#include "tests/distributed/support.h"
#include "tests/files/scratch.h"

namespace lithe {
namespace {

// The last batch has one sentence, so every other rank's is empty.
FitOptions Options() {
  return {.batch_size = 4,
          .epochs = 2,
          .progress = false,
          .backend = Backend::kInterpreter,
          .distributed = true};
}

absl::StatusOr<History> FitTagger(const FitOptions& options,
                                  const Dataset& data = Sentences(13)) {
  Tagger model;
  Sgd sgd;
  return Fit(model, sgd, SparseCrossEntropy, data, options);
}

TEST(Fit, MatchesOneProcess) {
  Numbers figures[2], weights[2];
  for (bool distributed : {false, true}) {
    Tagger model;
    model.set_seed(distributed ? ThisRank() : 0);
    Sgd sgd({.learning_rate = 0.5},
            {.global_clipnorm = 0.5, .accumulation_steps = 2});
    Accuracy accuracy;
    FitOptions options = Options();
    options.metrics = {&accuracy};
    options.validation = Sentences(5);
    options.regularizer = [&] {
      return ReduceSum(Square(model.embedding.variables()[0]));
    };
    options.backend = Backend::kDefault;
    options.distributed = distributed;
    const auto history =
        Fit(model, sgd, SparseCrossEntropy, Sentences(13), options);
    ASSERT_EQ(history.status(), absl::OkStatus());
    EXPECT_EQ(history->steps, 8);
    const auto tested = Evaluate(
        model, SparseCrossEntropy, Sentences(9),
        {.batch_size = 4, .metrics = {&accuracy}, .distributed = distributed});
    ASSERT_EQ(tested.status(), absl::OkStatus());
    for (const Figures& each :
         {history->epochs[0], history->epochs[1], *tested}) {
      for (const auto& [name, value] : each) {
        figures[distributed].push_back(value);
      }
    }
    weights[distributed] = Elements(model.variables());
  }
  EXPECT_THAT(figures[1], Near(figures[0]));
  EXPECT_THAT(weights[1], Near(weights[0]));
  EXPECT_THAT(figures[1], IsTheSameOnEveryRank());
  EXPECT_THAT(weights[1], IsTheSameOnEveryRank());
}

TEST(Fit, OnlyRankZeroHasFiles) {
  const Scratch own;
  FitOptions options = Options();
  options.curves_html = own / "curves.html";
  options.tensorboard_directory = own / "events";
  options.checkpoints.directory = own / "checkpoints";
  EXPECT_EQ(FitTagger(options).status(), absl::OkStatus());
  EXPECT_EQ(std::filesystem::is_empty(own.path()), ThisRank() != 0);

  int steps = 0;
  options.epochs = 3;
  options.on_batch_end = [&](FitState&) { ++steps; };
  EXPECT_EQ(FitTagger(options).status(), absl::OkStatus());
  EXPECT_EQ(steps, 4);
}

TEST(Fit, AStopOrAnInterruptOnOneRankStopsAll) {
  FitOptions options = Options();
  options.on_batch_end = [](FitState& state) {
    state.stop = IsLastRank() && state.batch == 2;
  };
  EXPECT_EQ(FitTagger(options).value_or(History()).steps, 2);
  options.on_batch_end = [](FitState&) {
    if (IsLastRank()) raise(SIGINT);
  };
  EXPECT_THAT(FitTagger(options).status(),
              FailsWith({"CANCELLED", "interrupted after step 1"}));
}

TEST(Fit, AnErrorBetweenStepsOnOneRankFailsAll) {
  int read = 0;
  const Dataset flaky =
      Sentences(13).Map([&](Fields example) -> absl::StatusOr<Fields> {
        if (IsLastRank() && read > 0 && ++read > 3) {
          return absl::DataLossError("the disk is gone");
        }
        return example;
      });
  FitOptions options = Options();
  options.on_batch_end = [&](FitState&) { ++read; };
  EXPECT_THAT(FitTagger(options, flaky).status(),
              FailsWith({"DATA_LOSS", LastRank(), "the disk is gone"}));

  options = Options();
  options.checkpoints.directory = "/dev/null/checkpoints";
  EXPECT_THAT(FitTagger(options).status(),
              FailsWith({"rank 0: ", "/dev/null"}));
}

TEST(Fit, RefusesDataThatDiffersBetweenRanks) {
  EXPECT_THAT(FitTagger(Options(), Sentences(13).Shard(RankCount(), ThisRank()))
                  .status(),
              FailsWith({"rank 1: ", "the whole dataset"}));
}

}  // namespace
}  // namespace lithe
