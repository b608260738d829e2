#include <signal.h>

#include <filesystem>

#include "lithe/control_flow.h"
#include "tests/files/scratch.h"
#include "tests/fit/models.h"

namespace lithe {
namespace {

using testing::AllOf;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

float SavedWeight(const History& history) {
  Line loaded;
  EXPECT_OK(loaded.dense.Build(TensorSpec(kFloat32, {None, 1})));
  EXPECT_OK(Checkpoint()
                .Add(loaded)
                .Restore(history.last_checkpoint, {.allow_unused = true})
                .status());
  return loaded.w();
}

// Training takes w to 1, 1.5, 1.75..., and validation wants 1.5.
absl::StatusOr<History> FitPastTheBest(Line& model,
                                       const std::string& directory) {
  Sgd sgd({.learning_rate = 0.25});
  EarlyStopping stopping({.patience = 2, .restore_best_weights = true});
  return Fit(model, sgd, MeanSquaredError, Points(List({1}), List({2})),
             {.batch_size = 1,
              .epochs = 100,
              .validation = Points(List({1}), List({1.5})),
              .callbacks = {&stopping},
              .progress = false,
              .checkpoints = {.directory = directory}});
}

TEST(EarlyStopping, GoesBackToTheBestEpochAndStaysStopped) {
  const Scratch scratch;
  for (int run = 0; run < 2; ++run) {
    Line model;
    const History history = FitPastTheBest(model, scratch.path()).value();
    EXPECT_TRUE(history.stopped);
    EXPECT_EQ(history.steps, 4);
    EXPECT_EQ(model.w(), 1.5);
    EXPECT_EQ(SavedWeight(history), 1.5);
  }
}

TEST(Resume, GivesTheBitsOfAnUnbrokenFit) {
  for (int64_t steps_per_epoch : {0, 2}) {
    Session unbroken;
    const History expected =
        unbroken.Run({.steps_per_epoch = steps_per_epoch}).value();

    // Stops land inside an epoch, and on its last batch.
    const Scratch scratch;
    const FitOptions options = {.steps_per_epoch = steps_per_epoch,
                                .on_batch_end =
                                    [](FitState& state) {
                                      state.stop = state.history.steps == 2 ||
                                                   state.history.steps == 3;
                                    },
                                .checkpoints = {.directory = scratch.path()}};
    for (int64_t steps : {2, 3})
      EXPECT_EQ(Session().Run(options).value().steps, steps);
    Session last;
    const History history = last.Run(options).value();
    EXPECT_NE(history.resumed_from, "");
    EXPECT_EQ(history.steps, expected.steps);
    EXPECT_EQ(history.epochs, expected.epochs);
    EXPECT_TRUE(last.Bits() == unbroken.Bits());
  }
}

TEST(Resume, FollowsCtrlCAndACrash) {
  Session unbroken;
  const History expected = unbroken.Run({}).value();
  const Scratch scratch;
  const FitCheckpointOptions checkpoints = {.directory = scratch.path(),
                                            .every_steps = 4};

  const auto interrupted =
      Session().Run({.on_batch_end = [](FitState&) { raise(SIGINT); },
                     .checkpoints = checkpoints});
  EXPECT_TRUE(absl::IsCancelled(interrupted.status()));
  EXPECT_ERROR(interrupted,
               "after step 1; run again to go on from " + scratch.path());

  struct Crash : Callback {
    absl::Status OnBatchEnd(FitState& state) override {
      return state.history.steps == 5 ? absl::AbortedError("crash")
                                      : absl::Status();
    }
  };
  Crash crash;
  EXPECT_ERROR(
      Session().Run({.callbacks = {&crash}, .checkpoints = checkpoints}),
      "crash");

  Session last;
  int64_t steps_run = 0;
  const auto history =
      last.Run({.on_batch_end = [&](FitState&) { ++steps_run; },
                .checkpoints = checkpoints});
  EXPECT_EQ(steps_run, 9 - 4);
  EXPECT_EQ(history.value().epochs, expected.epochs);
  EXPECT_TRUE(last.Bits() == unbroken.Bits());

  Tagger for_prediction;
  EXPECT_OK(Checkpoint()
                .Add(for_prediction)
                .Restore(history->last_checkpoint, {.allow_unused = true})
                .status());
  EXPECT_EQ(Predict(for_prediction, Sentences(), {.batch_size = 4}).value(),
            Predict(last.model, Sentences(), {.batch_size = 4}).value());
  EXPECT_ERROR(Session().Run({.checkpoints = {.directory = scratch.path(),
                                              .resume = false}}),
               "from another run");
}

// A program that fits a Line, each time as a new process would.
struct Program {
  absl::StatusOr<History> Run(const Scratch& folder) {
    Line model;
    Sgd sgd({.learning_rate = rate}, {.accumulation_steps = accumulation});
    model.set_seed(model_seed);
    FitOptions all = options;
    all.checkpoints.directory = folder.path();
    if (decays) {
      all.on_epoch_end = [&](FitState&) {
        EXPECT_OK(sgd.set_learning_rate(sgd.learning_rate() / 2));
      };
    }
    const auto forward = [&](const auto& x) { return after(model(x[0])); };
    auto history = Fit(ModelRef(model, forward), sgd, loss, data, all);
    w = model.w();
    return history;
  }

  Dataset data = Points(List({1}), List({1}));
  Loss loss = MeanSquaredError;
  std::function<Expr(Expr)> after = [](Expr y) { return y; };
  double rate = 0.25;
  int64_t accumulation = 1;
  uint64_t model_seed = 0;
  bool decays = false;
  FitOptions options = {
      .batch_size = 1, .progress = false, .backend = Backend::kInterpreter};
  float w = 0;
};

Dataset Ramp(int count, float last_label = 1) {
  std::vector<float> x, y(count, 1);
  for (int i = 0; i < count; ++i) x.push_back(0.1f * static_cast<float>(i));
  y.back() = last_label;
  return Points(Tensor::Vector(x), Tensor::Vector(y));
}

TEST(Resume, RefusesAnotherRunAndSaysHowItDiffers) {
  const Scratch folder;
  Program first = {.data = Ramp(9)};
  first.options.validation = Ramp(3);
  EXPECT_OK(first.Run(folder).status());
  const std::pair<const char*, std::function<void(Program&)>> changes[] = {
      {"training data has other", [](Program& p) { p.data = Ramp(9, 2); }},
      {"was 9, but is 10", [](Program& p) { p.data = Ramp(10); }},
      {"training data has other",
       [](Program& p) {
         p.data = Ramp(10).Filter([](auto&) { return true; });
       }},
      {"validation data has",
       [](Program& p) { p.options.validation = Ramp(3, 2); }},
      {"the loss", [](Program& p) { p.loss = MeanAbsoluteError; }},
      {"the loss",
       [](Program& p) {
         p.loss = {MeanSquaredError, {.reduction = Reduction::kSum}};
       }},
      {"the loss",
       [](Program& p) {
         p.options.regularizer = [] { return Constant(1, kFloat32); };
       }},
      {"the model has",
       [](Program& p) { p.after = [](Expr y) { return Tanh(y); }; }},
      {"choice of fields", [](Program& p) { p.options.label = "x"; }},
  };
  for (const auto& [words, change] : changes) {
    for (int epochs : {1, 2}) {
      Program other = first;
      other.options.epochs = epochs;
      change(other);
      EXPECT_THAT(ErrorOf(other.Run(folder)),
                  AllOf(HasSubstr(words), HasSubstr("start afresh"),
                        HasSubstr("allow_changes")));
      EXPECT_EQ(other.w, 0);
    }
  }
  Program regardless = {.data = Ramp(10), .loss = MeanAbsoluteError};
  regardless.options.epochs = 2;
  regardless.options.checkpoints.allow_changes = true;
  EXPECT_EQ(regardless.Run(folder).value().steps, 9 + 10);
  regardless.options.checkpoints.allow_changes = false;
  EXPECT_OK(regardless.Run(folder).status());
}

TEST(Resume, LetsTheOrderChangeOnlyBetweenEpochsOfAnUnfinishedRun) {
  const Scratch folder;
  Program program = {.data = Ramp(6)};
  EXPECT_OK(program.Run(folder).status());
  program.model_seed = 1;
  EXPECT_ERROR(program.Run(folder), "seed was 0, but is 1");
  program.options.seed = 7;
  program.options.batch_size = 2;
  EXPECT_ERROR(program.Run(folder), "but is batch_size 2, seed 7");
  program.options.epochs = 2;
  program.options.on_batch_end = [](FitState& state) { state.stop = true; };
  EXPECT_EQ(program.Run(folder).value().steps, 6 + 1);
  program.options.seed = 8;
  EXPECT_ERROR(program.Run(folder), "the order of the data");
}

TEST(Resume, RefusesToHoldOutOtherExamples) {
  const Scratch folder;
  Program program = {.data = Ramp(8)};
  program.options.validation_fraction = 0.25;
  EXPECT_OK(program.Run(folder).status());
  program.options.epochs = 2;
  Program other = program;
  other.options.seed = 1;
  EXPECT_ERROR(other.Run(folder), "with seed 1");
  other = program;
  other.options.validation_fraction = 0.5;
  EXPECT_ERROR(other.Run(folder), "held-out data");
  EXPECT_EQ(program.Run(folder).value().steps, 12);
}

TEST(Resume, IgnoresSourceLinesAndDataThatNeverRepeats) {
  const Scratch folder;
  float noise = 0;
  Program program = {.data = Ramp(3).Map([&](Fields example) {
    return example.Set("x", List({noise += 0.01f}));
  })};
  program.after = [](Expr y) {
    Assert(IsFinite(y), "not finite");
    return y;
  };
  EXPECT_OK(program.Run(folder).status());
  program.after = [](Expr moved) {
    Assert(IsFinite(moved), "the output is not finite");
    return moved;
  };
  program.options.epochs = 2;
  EXPECT_EQ(program.Run(folder).value().steps, 6);
}

TEST(Resume, ChecksEndlessData) {
  const Scratch folder;
  Program program = {.data = Ramp(3).Batch(1).Repeat()};
  program.options.batch_size = 0;
  program.options.steps_per_epoch = 4;
  for (int epochs : {2, 3}) {
    program.options.epochs = epochs;
    EXPECT_EQ(program.Run(folder).value().steps, 4 * epochs);
  }
  program.data = Ramp(3, 2).Batch(1).Repeat();
  EXPECT_ERROR(program.Run(folder), "training data has other");
}

TEST(Resume, RefusesAFolderInWhichAFitIsRunning) {
  const Scratch folder;
  Program first;
  absl::Status second;
  first.options.on_batch_end = [&](FitState&) {
    second = Program().Run(folder).status();
  };
  EXPECT_OK(first.Run(folder).status());
  EXPECT_ERROR(second, "another fit is running");
}

TEST(Resume, AFinishedRunIsNotTakenForOneAtAnotherRate) {
  const Scratch folder;
  Program program;
  EXPECT_OK(program.Run(folder).status());
  Program second_phase = {.rate = 0.01};
  EXPECT_ERROR(second_phase.Run(folder), "rate was 0.25, but is 0.01");
  second_phase.options.epochs = 2;
  for (int run = 0; run < 2; ++run) {
    EXPECT_OK(program.Run(folder).status());
    EXPECT_EQ(second_phase.Run(folder).value().steps, 2);
  }
}

TEST(Resume, ANewlyStatedRateWins) {
  const Scratch folder;
  Program program;
  EXPECT_OK(program.Run(folder).status());
  program.rate = 0.01;
  program.options.epochs = 2;
  EXPECT_OK(program.Run(folder).status());
  EXPECT_NEAR(program.w, 0.51, 1e-6);
}

TEST(Resume, ARateSetBetweenFitsWins) {
  const Scratch folder;
  Line model;
  Sgd sgd({.learning_rate = 0.25});
  for (int epochs : {1, 2}) {
    EXPECT_OK(Fit(model, sgd, MeanSquaredError, Points(List({1}), List({1})),
                  {.batch_size = 1,
                   .epochs = epochs,
                   .progress = false,
                   .checkpoints = {.directory = folder.path()}})
                  .status());
    EXPECT_OK(sgd.set_learning_rate(0.01));
  }
  EXPECT_NEAR(model.w(), 0.51, 1e-6);
}

TEST(Resume, AWarmRestartGoesBackToTheFirstRate) {
  // Each phase has two epochs: one at 0.25, and one at 0.125.
  const auto run = [](const Scratch& folder, int64_t last_epoch) {
    Line model;
    Sgd sgd({.learning_rate = 0.25});
    const auto decay = [&](FitState&) {
      EXPECT_OK(sgd.set_learning_rate(sgd.learning_rate() / 2));
    };
    for (int64_t epochs : {int64_t{2}, last_epoch}) {
      EXPECT_OK(sgd.set_learning_rate(0.25));
      EXPECT_OK(Fit(model, sgd, MeanSquaredError, Points(List({1}), List({1})),
                    {.batch_size = 1,
                     .epochs = epochs,
                     .on_epoch_end = decay,
                     .progress = false,
                     .checkpoints = {.directory = folder.path()},
                     .backend = Backend::kInterpreter})
                    .status());
    }
    return model.w();
  };
  for (int64_t broken_after : {2, 3, 4}) {
    const Scratch folder;
    run(folder, broken_after);
    EXPECT_EQ(run(folder, 4), 1 - 0.5 * 0.75 * 0.5 * 0.75) << broken_after;
  }
}

TEST(Resume, ACallbacksRateSurvivesAnUnchangedProgram) {
  const Scratch folder;
  Program program = {.decays = true};
  for (int epochs : {1, 2, 3}) {
    program.options.epochs = epochs;
    EXPECT_OK(program.Run(folder).status());
  }
  EXPECT_EQ(program.w, 1 - 0.5 * 0.75 * 0.875);
}

TEST(Resume, GoesOnFromTheLastWeightsWhenTheBestWereSaved) {
  // Training takes w to 0.5, 0.75, 0.875..., and validation wants 0.5.
  const Scratch folder;
  for (int epochs : {2, 2, 3}) {
    EarlyStopping stopping({.patience = 9, .restore_best_weights = true});
    Program program;
    program.options.epochs = epochs;
    program.options.validation = Points(List({1}), List({0.5}));
    program.options.callbacks = {&stopping};
    program.options.checkpoints.keep = 1;
    const History history = program.Run(folder).value();
    EXPECT_EQ(SavedWeight(history), 0.5);
    EXPECT_EQ(history.epochs.back().at("loss"), epochs == 2 ? 0.25 : 0.0625);
  }
}

TEST(Resume, FollowsSigtermWithinAnAccumulation) {
  Program program = {.data = Ramp(7), .accumulation = 3};
  program.options.batch_size = 2;
  program.options.epochs = 2;
  EXPECT_OK(program.Run(Scratch()).status());
  const float expected = program.w;
  const Scratch folder;
  program.options.on_batch_end = [](FitState&) { raise(SIGTERM); };
  for (int step = 0; step < 8; ++step) {
    EXPECT_TRUE(absl::IsCancelled(program.Run(folder).status()));
  }
  EXPECT_EQ(program.Run(folder).value().steps, 8);
  EXPECT_EQ(program.w, expected);
  EXPECT_EQ(signal(SIGTERM, SIG_DFL), SIG_DFL);
}

// Lithe 0.1 wrote these, with no record of their runs.
void CopyFrozen(const std::string& name, const Scratch& folder) {
  std::filesystem::copy(LITHE_FROZEN_RUNS "/" + name + ".safetensors",
                        folder / "checkpoint-1.safetensors");
}

TEST(FrozenRun, GoesOnWithinAnEpoch) {
  // A Session with this callback, stopped after step 4.
  const Scratch folder;
  CopyFrozen("session", folder);
  EarlyStopping stopping({.patience = 5, .restore_best_weights = true});
  Session unbroken, resumed;
  const History expected = unbroken.Run({.callbacks = {&stopping}}).value();
  int steps = 0;
  const History history =
      resumed
          .Run({.callbacks = {&stopping},
                .on_batch_end = [&](FitState&) { ++steps; },
                .checkpoints = {.directory = folder.path()}})
          .value();
  EXPECT_EQ(steps, 9 - 4);
  EXPECT_NEAR(history.epochs.at(2).at("loss"), expected.epochs[2].at("loss"),
              1e-5);
  EXPECT_THAT(
      resumed.model.logits.variables()[0].Read().ToVector<float>(),
      Pointwise(FloatNear(1e-5f),
                unbroken.model.logits.variables()[0].Read().ToVector<float>()));
}

TEST(FrozenRun, FinishesAnAccumulationAtTheStatedRate) {
  // A Program on these points at a rate of 0.25, stopped after its first step.
  const Scratch folder;
  CopyFrozen("accumulating", folder);
  Program program = {.data = Points(List({1, 1}), List({1, 3})),
                     .rate = 0.1,
                     .accumulation = 2};
  program.options.shuffle = false;
  EXPECT_EQ(program.Run(folder).value().steps, 2);
  EXPECT_NEAR(program.w, 0.4, 1e-6);
}

}  // namespace
}  // namespace lithe
