// Class weights, ignored labels, averaging and plateaus in Fit.

#include "lithe/classification_metrics.h"
#include "lithe/plateau.h"
#include "tests/files/scratch.h"
#include "tests/fit/models.h"

namespace lithe {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

struct Classifier : nn::Module {
  nn::Embedding logits{this, "logits", {.rows = 4, .width = 2}};
  Expr operator()(Expr x) { return logits(x); }
};

TEST(Fit, WeighsClassesAndIgnoresLabelsAsOneBatchWould) {
  const Dataset data =
      Dataset::FromTensors({{"x", List<int32_t>({0, 1, 2, 3, 0, 1})},
                            {"label", List<int32_t>({0, 0, -1, -1, 1, 0})}});
  std::vector<double> found[2];
  for (int parts : {1, 3}) {
    Classifier model;
    Sgd sgd({.learning_rate = 1}, {.accumulation_steps = parts});
    Accuracy accuracy;
    ConfusionMatrix confusion;
    const Loss loss(SparseCrossEntropy,
                    {.class_weights = {0.125, 0.5}, .ignore_index = -1});
    const History history = Fit(model, sgd, loss, data,
                                {.batch_size = 6 / parts,
                                 .metrics = {&accuracy},
                                 .shuffle = false,
                                 .progress = false})
                                .value();
    std::vector<double>& all = found[parts / 3];
    all = model.variables()[0].Read().ToVector<double>();
    all.push_back(history.epochs[0].at("loss"));
    all.push_back(history.epochs[0].at("accuracy"));
    EXPECT_OK(
        Evaluate(model, loss, data, {.batch_size = 4, .metrics = {&confusion}})
            .status());
    EXPECT_THAT(confusion.Counts().ToVector<double>(), ElementsAre(2, 1, 0, 1));
  }
  EXPECT_THAT(found[1], Pointwise(DoubleNear(1e-6), found[0]));
}

TEST(Fit, ValidatesAndEndsWithAveragedWeightsButResumesFromTheTrained) {
  const Scratch scratch;
  // Training takes w to 1, 1.5, 1.75 and 1.875.
  for (const auto& [epochs, average] :
       {std::pair(2, 1.25), std::pair(2, 1.25), std::pair(4, 1.53125)}) {
    Line model;
    Sgd sgd({.learning_rate = 0.25}, {.averaging = WeightAveraging::kEqual});
    const History history =
        Fit(model, sgd, MeanSquaredError, Points(List({1}), List({2})),
            {.batch_size = 1,
             .epochs = epochs,
             .validation = Points(List({1}), List({0})),
             .progress = false,
             .checkpoints = {.directory = scratch.path()}})
            .value();
    EXPECT_NEAR(model.w(), average, 1e-6);
    EXPECT_NEAR(history.epochs.back().at("val_loss"), average * average, 1e-6);
  }
}

TEST(ReduceOnPlateau, GoesOnAfterAResume) {
  const Scratch scratch;
  std::vector<double> rates;
  for (int epochs : {2, 4, 6}) {
    Line model;
    Sgd sgd({.learning_rate = 0.25});
    ReduceOnPlateau plateau(sgd, {.factor = 0.5, .patience = 2});
    // The first epoch's weight is the best for validation.
    EXPECT_OK(Fit(model, sgd, MeanSquaredError, Points(List({1}), List({2})),
                  {.batch_size = 1,
                   .epochs = epochs,
                   .validation = Points(List({1}), List({1})),
                   .callbacks = {&plateau},
                   .on_epoch_end =
                       [&](FitState&) { rates.push_back(sgd.learning_rate()); },
                   .progress = false,
                   .checkpoints = {.directory = scratch.path()}})
                  .status());
  }
  EXPECT_THAT(rates, ElementsAre(.25, .25, .25, .125, .125, .0625));
}

}  // namespace
}  // namespace lithe
