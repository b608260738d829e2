#include "lithe/fit.h"

#include <signal.h>

#include <cmath>

#include "lithe/layers.h"
#include "lithe/ops.h"
#include "tests/files/scratch.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

// y = w * x, from w = 0.
struct Line : nn::Module {
  nn::Dense dense{
      this,
      "dense",
      {.units = 1, .use_bias = false, .kernel_initializer = init::Zeros()}};
  Expr operator()(Expr x) { return dense(x); }
  float w() const { return *variables()[0].Read().Item<float>(); }
};

Dataset Points(const Tensor& x, const Tensor& y) {
  return Dataset::FromTensors(
      {{"x", *x.Reshape({-1, 1})}, {"label", *y.Reshape({-1, 1})}});
}

Dataset Doubling() { return Points(List({1, 2, 3}), List({2, 4, 6})); }

struct Tagger : nn::Module {
  nn::Embedding embedding{this, "embedding", {.rows = 6, .width = 4}};
  nn::Dropout dropout{this, "dropout", {.rate = 0.25}};
  nn::Dense logits{this, "logits", {.units = 2}};
  Expr operator()(Expr words) { return logits(dropout(embedding(words))); }
};

// Eleven sentences of 0 to 4 words, whose tags say which words are odd.
Dataset Sentences() {
  std::vector<std::vector<int32_t>> words(11), tags(11);
  for (int s = 0; s < 11; ++s) {
    for (int i = 0; i < (s + 1) % 5; ++i) {
      words[s].push_back((s + 5 * i) % 6);
      tags[s].push_back(words[s].back() % 2);
    }
  }
  return Dataset::FromTensors({{"words", RaggedList<int32_t>(words)},
                               {"label", RaggedList<int32_t>(tags)}});
}

TEST(Fit, MatchesStepsWorkedOutByHand) {
  Line model;
  Sgd sgd({.learning_rate = 0.1});
  MeanMetric mae("mae", MeanAbsoluteError);
  std::vector<double> batch_losses;
  const auto history =
      Fit(model, sgd, MeanSquaredError, Doubling(),
          {.batch_size = 2,
           .metrics = {&mae},
           .shuffle = false,
           .validation = Points(List({1}), List({2})),
           .on_batch_end =
               [&](FitState& state) {
                 batch_losses.push_back(state.figures["batch_loss"]);
               },
           .progress = false});
  ASSERT_EQ(history.status(), absl::OkStatus());
  EXPECT_THAT(batch_losses,
              ElementsAre(DoubleNear(10, 1e-5), DoubleNear(9, 1e-5)));
  EXPECT_NEAR(model.w(), 2.8, 1e-5);
  const Figures& figures = history->epochs.at(0);
  EXPECT_NEAR(figures.at("loss"), (2 * 10 + 9) / 3.0, 1e-5);
  EXPECT_NEAR(figures.at("mae"), (2 + 4 + 3) / 3.0, 1e-5);
  EXPECT_NEAR(figures.at("val_loss"), 0.64, 1e-5);
  EXPECT_NEAR(figures.at("val_mae"), 0.8, 1e-5);
  EXPECT_EQ(history->distinct_batch_shapes, 2);
}

TEST(Fit, AppliesWeightsAndARegularizer) {
  Line model;
  Sgd sgd({.learning_rate = 0.1});
  const Dataset weighted = Dataset::Zip(
      {Doubling(), Dataset::FromTensors({{"w", List({3, 0, 0})}})});
  const auto history =
      Fit(model, sgd, MeanSquaredError, weighted,
          {.weights = "w",
           .batch_size = 3,
           .regularizer = [&] { return ReduceSum(model.variables()[0]) + 1; },
           .progress = false});
  EXPECT_NEAR(history.value().epochs[0].at("loss"), 4 + 1, 1e-5);
  EXPECT_NEAR(model.w(), 0.1 * (4 - 1), 1e-5);
}

TEST(Fit, LearnsRaggedBatchesAndScoresPaddedOnesAlike) {
  Tagger model;
  Adam adam({.learning_rate = 0.1});
  Accuracy accuracy;
  const History history =
      Fit(model, adam, SparseCrossEntropy, Sentences(),
          {.batch_size = 3, .epochs = 10, .progress = false})
          .value();
  EXPECT_EQ(history.steps, 40);
  EXPECT_EQ(history.traces, 1);
  EXPECT_EQ(history.compiles, 1);
  EXPECT_GT(history.distinct_batch_shapes, 4);

  const Dataset padded =
      Sentences().PaddedBatch(4, {.padding = {{"label", 99}}});
  const Figures from_ragged =
      Evaluate(model, SparseCrossEntropy, Sentences(),
               {.batch_size = 11, .metrics = {&accuracy}})
          .value();
  const Figures from_padded =
      Evaluate(model, SparseCrossEntropy, padded, {.metrics = {&accuracy}})
          .value();
  EXPECT_EQ(from_ragged.at("accuracy"), 1);
  EXPECT_EQ(from_padded.at("accuracy"), 1);
  EXPECT_NEAR(from_padded.at("loss"), from_ragged.at("loss"), 1e-6);

  const auto tags =
      *Sentences().RaggedBatch(11).ToVector()->at(0).Get<RaggedTensor>("label");
  for (const Dataset& batches : {Sentences().RaggedBatch(4), padded}) {
    const auto logits =
        Predict(model, batches).value().As<RaggedTensor>().value();
    EXPECT_EQ(logits.WithValues(logits.values().ArgMax()->Cast(kInt32)).value(),
              tags);
  }
}

TEST(Fit, HoldsOutTheSameExamplesInEveryEpoch) {
  // With a rate of 0, each loss is a mean of squared labels: powers of 4.
  Line model;
  Sgd still({.learning_rate = 0});
  const History history = Fit(model, still, MeanSquaredError,
                              Points(List({1, 1, 1, 1}), List({1, 2, 4, 8})),
                              {.batch_size = 1,
                               .epochs = 3,
                               .validation_fraction = 0.25,
                               .progress = false})
                              .value();
  for (const Figures& figures : history.epochs) {
    EXPECT_EQ(figures, history.epochs[0]);
    EXPECT_NEAR(3 * figures.at("loss") + figures.at("val_loss"), 85, 1e-5);
  }
}

TEST(Fit, ANonFiniteStepFailsAndChangesNothing) {
  Line model;
  Sgd sgd({.learning_rate = 0.1});
  const Dataset batches = Points(List({1, 2, 3}), List({2, 4, NAN})).Batch(2);
  EXPECT_ERROR(Fit(model, sgd, MeanSquaredError, batches, {.progress = false}),
               "epoch 1, batch 2: ");
  EXPECT_NEAR(model.w(), 1, 1e-6);
}

TEST(Fit, ExplainsMistakes) {
  const auto fit = [](const Dataset& data, FitOptions options) {
    Line model;
    Sgd sgd;
    options.progress = false;
    return Fit(model, sgd, MeanSquaredError, data, options);
  };
  const Dataset batches = Doubling().Batch(2);
  EXPECT_THAT(ErrorOf(fit(batches, {.label = "y"})),
              AllOf(HasSubstr("no label field \"y\""),
                    HasSubstr("label: f32[batch, 1]")));
  EXPECT_ERROR(fit(batches, {.inputs = {"z"}}), "no field \"z\"");
  EXPECT_ERROR(fit(batches, {.inputs = {"x", "x"}}), "with the 2 input fields");
  EXPECT_ERROR(fit(batches, {.batch_size = 2}), "second batch axis");
  EXPECT_ERROR(
      fit(Dataset::FromTensors({{"x", List({{1}})}, {"label", List({1})}}), {}),
      "set {.batch_size");
  EXPECT_ERROR(
      fit(Doubling().Batch(2, {.drop_remainder = true}), {.batch_size = 2}),
      "second batch axis");
  // Each element is also a valid batch, so this one can only be a warning.
  testing::internal::CaptureStderr();
  EXPECT_OK(fit(Doubling(), {}).status());
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("may have no batch axis"));
  EXPECT_ERROR(fit(batches.Repeat(), {}), "steps_per_epoch");
  EXPECT_ERROR(fit(batches.Take(0), {}), "no data to train on");
  EXPECT_ERROR(fit(batches, {.validation_fraction = 20}), "from 0 to below 1");
  EXPECT_ERROR(fit(batches, {.validation_fraction = 0.01}), "0 for validation");
  EXPECT_ERROR(fit(batches.Shuffle(), {.validation_fraction = 0.5}),
               "Split the data");
  EXPECT_ERROR(fit(batches, {.curves_html = "no/such/page.html"}),
               "cannot write");
  MeanMetric loss("loss", MeanAbsoluteError);
  EXPECT_ERROR(fit(batches, {.metrics = {&loss}}), "\"loss\" is taken");
}

TEST(Predict, JoinsBatchesAndNeedsNoLabel) {
  nn::Module module;
  const ModelRef difference(module, [](const auto& x) { return x[0] - x[1]; });
  const Dataset data =
      Dataset::FromTensors({{"a", List({1, 2, 3})}, {"b", List({10, 20, 30})}});
  EXPECT_EQ(Predict(difference, data, {.inputs = {"b", "a"}, .batch_size = 2})
                .value(),
            Value(List({9, 18, 27})));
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
  }
}

// A new model and optimiser, as a new process would have.
struct Session {
  absl::StatusOr<History> Run(FitOptions options) {
    options.batch_size = 3;
    options.metrics = {&accuracy};
    options.epochs = 3;
    options.validation_fraction = 0.2;
    options.progress = false;
    return Fit(model, adam, SparseCrossEntropy, Sentences(), options);
  }
  std::string Bits() {
    return Checkpoint().Add(model).Add(adam).SaveToBuffer().value();
  }

  Tagger model;
  Adam adam{{.learning_rate = 0.1}};
  Accuracy accuracy;
};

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

}  // namespace
}  // namespace lithe
