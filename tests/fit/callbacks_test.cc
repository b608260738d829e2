#include <thread>

#include "lithe/recurrent.h"
#include "tests/fit/models.h"

namespace lithe {
namespace {

using testing::ElementsAre;

// Training takes w to 0.5, 0.75, 0.875...
absl::StatusOr<History> FitToOne(Line& model, FitOptions options) {
  Sgd sgd({.learning_rate = 0.25});
  options.batch_size = 1;
  options.progress = false;
  options.backend = Backend::kInterpreter;
  return Fit(model, sgd, MeanSquaredError, Points(List({1}), List({1})),
             options);
}

TEST(EarlyStopping, AsksTheMetricWhichWayIsBetter) {
  const auto steps =
      [](Metric&& metric,
         std::optional<bool> higher = {}) -> absl::StatusOr<int64_t> {
    Line model;
    EarlyStopping stopping(
        {.monitor = metric.name(), .higher_is_better = higher});
    const auto history = FitToOne(
        model, {.metrics = {&metric}, .epochs = 5, .callbacks = {&stopping}});
    if (history.ok()) return history->steps;
    EXPECT_EQ(model.w(), 0);
    return history.status();
  };
  const auto rises = [](const Expr&, const Expr& y) { return y; };
  EXPECT_EQ(steps(MeanMetric("score", rises, Better::kHigher)).value(), 5);
  EXPECT_EQ(steps(MeanMetric("score", rises, Better::kLower)).value(), 2);
  EXPECT_EQ(steps(MeanMetric("score", rises), true).value(), 5);
  EXPECT_EQ(steps(MeanMetric("inaccuracy", MeanAbsoluteError)).value(), 5);
  EXPECT_EQ(steps(BinaryAccuracy("hits")).value(), 3);
  EXPECT_ERROR(steps(MeanMetric("score", rises)), "Better::kHigher");
}

TEST(EarlyStopping, FindsAMissingFigureBeforeTraining) {
  Line model;
  EarlyStopping stopping;
  EXPECT_ERROR(FitToOne(model, {.callbacks = {&stopping}}), "validation data");
  EXPECT_EQ(model.w(), 0);
}

TEST(Callbacks, FollowValidationAndMayEvaluate) {
  struct Watcher : Callback {
    absl::Status Note(const std::string& event) {
      events.push_back(event);
      return Evaluate(model, MeanSquaredError, Points(List({1}), List({99})),
                      {.batch_size = 1, .metrics = {&mae}})
          .status();
    }
    absl::Status OnBatchEnd(FitState&) override { return Note("batch"); }
    absl::Status OnValidationBegin(FitState& state) override {
      return Note("begin " + std::to_string(*state.validation_batches));
    }
    absl::Status OnValidationBatchEnd(FitState& state) override {
      running.push_back(state.figures.at("val_mae"));
      return Note(std::to_string(state.validation_batch));
    }
    absl::Status OnValidationEnd(FitState&) override { return Note("end"); }
    absl::Status OnEpochEnd(FitState&) override { return Note("epoch"); }

    Line model;
    MeanMetric mae{"mae", MeanAbsoluteError};
    std::vector<std::string> events;
    std::vector<double> running;
  } watcher;
  const History history =
      FitToOne(watcher.model, {.metrics = {&watcher.mae},
                               .epochs = 2,
                               .validation = Points(List({1, 1}), List({1, 2})),
                               .callbacks = {&watcher}})
          .value();
  watcher.events.resize(7);
  EXPECT_THAT(watcher.events, ElementsAre("batch", "begin 2", "1", "2", "end",
                                          "epoch", "batch"));
  EXPECT_THAT(watcher.running, ElementsAre(0.5, 1, 0.25, 0.75));
  EXPECT_THAT(history.Curve("mae").value(), ElementsAre(1, 0.5));
  EXPECT_THAT(history.Curve("val_mae").value(), ElementsAre(1, 0.75));
  EXPECT_EQ(history.Curve("mea").status(),
            absl::NotFoundError("the history has no figure \"mea\"; it has "
                                "loss, mae, val_loss, val_mae"));
}

TEST(Callbacks, InferenceLeavesTheStateOfTrainingAlone) {
  const Dataset data =
      Dataset::FromTensors({{"x", List({{{1}}, {{-2}}, {{0.5}}})},
                            {"label", List({{0.5}, {0}, {-0.5}})}})
          .Batch(1, {.drop_remainder = true});
  constexpr Backend kBackend = Backend::kInterpreter;
  const auto fit = [&](bool infers, bool resets) {
    nn::Gru model(nullptr, "gru", {.units = 1, .stateful = true});
    Sgd sgd({.learning_rate = 0.5});
    const auto predict = [&] {
      return Predict(model, data.Take(1), {.backend = kBackend}).value();
    };
    FitOptions options = {.epochs = 2, .progress = false, .backend = kBackend};
    options.on_epoch_end = [&](FitState&) {
      // Within a callback the state moves on, as sampling needs.
      if (infers) {
        EXPECT_NE(predict(), predict());
      }
      if (resets) model.ResetState();
    };
    if (infers) {
      options.validation = data;
      options.on_batch_end = [&](FitState&) {
        EXPECT_OK(Evaluate(model, MeanSquaredError, data, {.backend = kBackend})
                      .status());
      };
    }
    EXPECT_OK(Fit(model, sgd, MeanSquaredError, data, options).status());
    return Checkpoint().Add(model).SaveToBuffer().value();
  };
  const std::string carried = fit(/*infers=*/false, /*resets=*/false);
  const std::string reset = fit(/*infers=*/false, /*resets=*/true);
  EXPECT_TRUE(carried != reset);
  EXPECT_TRUE(fit(/*infers=*/true, /*resets=*/false) == carried);
  EXPECT_TRUE(fit(/*infers=*/true, /*resets=*/true) == reset);
}

TEST(Callbacks, AnotherThreadCannotShareAMetric) {
  Line model;
  MeanMetric mae("mae", MeanAbsoluteError);
  const auto evaluate = [&] {
    return Evaluate(model, MeanSquaredError, Doubling().Batch(3),
                    {.metrics = {&mae}})
        .status();
  };
  absl::Status status;
  const auto elsewhere = [&](FitState&) {
    std::thread([&] { status = evaluate(); }).join();
  };
  EXPECT_OK(
      FitToOne(model, {.metrics = {&mae}, .on_batch_end = elsewhere}).status());
  EXPECT_ERROR(status, "on another thread");
  std::thread([&] { status = evaluate(); }).join();
  EXPECT_OK(status);
  EXPECT_EQ(mae.Result(), 3);
}

}  // namespace
}  // namespace lithe
