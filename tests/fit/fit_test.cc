#include "lithe/fit.h"

#include <cmath>

#include "lithe/gradients.h"
#include "tests/fit/models.h"

namespace lithe {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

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

// One epoch of batches of the points (1, label), from w = 0 at a rate of 0.1.
float Accumulated(const std::vector<float>& labels, int batch, int steps,
                  const Loss& loss = MeanSquaredError, bool penalty = false) {
  Line model;
  Sgd sgd({.learning_rate = 0.1}, {.accumulation_steps = steps});
  FitOptions options = {
      .batch_size = batch, .shuffle = false, .progress = false};
  if (penalty) {
    options.regularizer = [&] { return ReduceSum(model.variables()[0]); };
  }
  const Tensor y = Tensor::Vector(labels);
  EXPECT_OK(Fit(model, sgd, loss, Points(*Tensor::Ones(kFloat32, y.shape()), y),
                options)
                .status());
  EXPECT_EQ(sgd.iterations(), 1);
  return model.w();
}

TEST(Fit, AccumulatesToWhatOneBatchWouldGive) {
  const Loss sum(MeanSquaredError, {.reduction = Reduction::kSum});
  for (int steps : {2, 4}) {
    EXPECT_NEAR(Accumulated({0, 0, 0, 4}, 3, steps), 0.2, 1e-6);
    EXPECT_NEAR(Accumulated({1, 2, 3, 4}, 3, steps, sum, /*penalty=*/true),
                0.1 * (20 - 1), 1e-6);
  }
  EXPECT_NEAR(
      Accumulated({1, 2, 3, 4, 5}, 2, 3, MeanSquaredError, /*penalty=*/true),
      0.1 * (6 - 1), 1e-6);
}

TEST(Fit, AccumulatesByRealTokens) {
  // The fifth sentence is empty, so one step has no tokens at all.
  std::vector<float> weights[3];
  const Dataset batches[] = {Sentences().RaggedBatch(11),
                             Sentences().RaggedBatch(1),
                             Sentences().PaddedBatch(3)};
  for (int i = 0; i < 3; ++i) {
    Tagger model;
    const ModelRef plain(model, [&](const auto& x) {
      return model.logits(model.embedding(x[0]));
    });
    Sgd sgd({.learning_rate = 1}, {.accumulation_steps = i == 0 ? 1 : 11});
    EXPECT_OK(
        Fit(plain, sgd, SparseCrossEntropy, batches[i],
            {.epochs = 2, .progress = false, .backend = Backend::kInterpreter})
            .status());
    weights[i] = model.variables()[0].Read().ToVector<float>();
    EXPECT_THAT(weights[i], Pointwise(FloatNear(1e-6f), weights[0]));
  }
}

TEST(Fit, EachCallGoesOnToANewOrder) {
  const auto losses = [](int calls, int epochs) {
    Line model;
    std::vector<double> seen;
    for (int call = 0; call < calls; ++call) {
      Sgd still({.learning_rate = 0});
      EXPECT_OK(Fit(model, still, MeanSquaredError,
                    Points(List({1, 1, 1, 1, 1, 1}), List({1, 2, 3, 4, 5, 6})),
                    {.batch_size = 1,
                     .epochs = epochs,
                     .on_batch_end =
                         [&](FitState& state) {
                           seen.push_back(state.figures["batch_loss"]);
                         },
                     .progress = false,
                     .backend = Backend::kInterpreter})
                    .status());
    }
    return seen;
  };
  const std::vector<double> seen = losses(3, 1);
  EXPECT_EQ(seen, losses(1, 3));
  EXPECT_FALSE(std::equal(seen.begin(), seen.begin() + 6, seen.begin() + 6));
}

TEST(Fit, ALaterCallCannotHoldOutWhatWasTrainedOn) {
  Line model;
  Sgd sgd;
  const auto fit = [&](int seed) {
    return Fit(model, sgd, MeanSquaredError, Doubling(),
               {.batch_size = 1,
                .seed = seed,
                .validation_fraction = 0.3,
                .progress = false,
                .backend = Backend::kInterpreter})
        .status();
  };
  EXPECT_OK(fit(1));
  EXPECT_OK(fit(1));
  EXPECT_ERROR(fit(2), "examples that it trained on");
}

TEST(Fit, RefusesALayerThatNothingWouldTrain) {
  Line model;
  nn::Dense stray(nullptr, "stray", {.units = 1});
  Sgd sgd;
  const auto fit = [&](bool cut) {
    const ModelRef both(model, [&](const auto& x) {
      return model(x[0]) + (cut ? StopGradient(stray(x[0])) : stray(x[0]));
    });
    return Fit(both, sgd, MeanSquaredError, Doubling().Batch(3),
               {.progress = false, .backend = Backend::kInterpreter})
        .status();
  };
  EXPECT_ERROR(fit(/*cut=*/false), "\"stray/kernel\", \"stray/bias\"");
  EXPECT_EQ(model.w(), 0);
  EXPECT_OK(fit(/*cut=*/true));
  {
    Sgd other;
    EXPECT_OK(Trace({TensorSpec(kFloat32, {None, 1})}, [&](Expr x) {
                other.Minimize(ReduceSum(stray(x)), stray);
              }).status());
    EXPECT_OK(fit(/*cut=*/false));
  }
  EXPECT_ERROR(fit(/*cut=*/false), "stray/kernel");
  stray.set_trainable(false);
  EXPECT_OK(fit(/*cut=*/false));
}

TEST(Minimize, RefusesALayerThatTheModelCallsButDoesNotOwn) {
  struct Block : nn::Layer {
    Expr Forward(const Expr& x) override { return own(stray(x)); }
    nn::Dense stray{nullptr, "stray", {.units = 1}};
    nn::Dense own{this, "own", {.units = 1}};
  };
  Block model;
  nn::Dense critic(nullptr, "critic", {.units = 1});
  const auto minimize = [&](const auto& what) {
    Sgd sgd;
    return Trace({TensorSpec(kFloat32, {None, 1})}, [&](Expr x) {
      sgd.Minimize(ReduceSum(critic(model(x))), what);
    });
  };
  EXPECT_ERROR(minimize(model), "train \"stray/kernel\", \"stray/bias\". Give");
  EXPECT_OK(minimize(model.own).status());
  EXPECT_OK(minimize(model.variables()).status());
  EXPECT_OK(minimize(critic).status());
  model.stray.set_trainable(false);
  EXPECT_OK(minimize(model).status());
}

TEST(Fit, BindsInputsByName) {
  struct Difference : Line {
    Expr operator()(Expr a, Expr b) { return dense(a - b); }
  };
  const auto data = [](const char* first, float x, const char* second,
                       float y) {
    return Dataset::FromTensors({{first, List({{x}})},
                                 {second, List({{y}})},
                                 {"label", List({{2}})}})
        .Batch(1);
  };
  const Dataset swapped = data("b", 1, "a", 3);
  Difference model;
  Sgd sgd({.learning_rate = 0.125});
  const auto history = Fit(model, sgd, MeanSquaredError, data("a", 3, "b", 1),
                           {.validation = swapped, .progress = false});
  EXPECT_EQ(history.value().epochs[0].at("val_loss"), 0);
  EXPECT_EQ(Evaluate(model, MeanSquaredError, swapped).value().at("loss"), 0);
  EXPECT_OK(
      Fit(model, sgd, MeanSquaredError, swapped, {.progress = false}).status());
  EXPECT_EQ(model.w(), 1);

  Difference loaded;
  EXPECT_OK(Checkpoint()
                .Add(loaded)
                .RestoreFromBuffer(*Checkpoint().Add(model).SaveToBuffer())
                .status());
  EXPECT_EQ(Predict(loaded, swapped).value(), Value(List({{2}})));
  const Dataset renamed = data("q", 1, "p", 3);
  EXPECT_ERROR(Predict(loaded, renamed),
               "inputs (a, b), but this data has (q, p)");
  EXPECT_EQ(Predict(loaded, renamed, {.inputs = {"p", "q"}}).value(),
            Value(List({{2}})));
}

TEST(Fit, ALoneInputIsNotTakenForAFieldBeforeIt) {
  Line model;
  Sgd sgd({.learning_rate = 0.5});
  constexpr Backend kBackend = Backend::kInterpreter;
  EXPECT_OK(Fit(model, sgd, MeanSquaredError,
                Points(List({1}), List({2})).Batch(1),
                {.progress = false, .backend = kBackend})
                .status());
  const Dataset wider =
      Dataset::FromTensors({{"id", List({{7}})}, {"x", List({{3}})}}).Batch(1);
  EXPECT_EQ(Predict(model, wider, {.backend = kBackend}).value(),
            Value(List({{6}})));
  const ModelRef first(model, [&](const auto& x) { return model(x[0]); });
  EXPECT_ERROR(Predict(first, wider), "inputs (x), but this data has (id, x)");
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

}  // namespace
}  // namespace lithe
