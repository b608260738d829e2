// The metrics of classifiers, and the options of losses for classes.

#include <cmath>
#include <limits>

#include "tests/training/support.h"

namespace lithe {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The arguments are labels, predictions, and perhaps weights.
std::vector<double> Scores(const std::vector<Metric*>& metrics,
                           const Values& arguments,
                           const std::function<Expr(Expr)>& on_labels = {}) {
  for (Metric* metric : metrics) metric->Reset();
  Results(arguments, [&](const Exprs& in) {
    for (Metric* metric : metrics) {
      metric->Update(on_labels ? on_labels(in[0]) : in[0], in[1],
                     in.size() > 2 ? in[2] : Expr());
    }
    return Exprs();
  });
  std::vector<double> scores;
  scores.reserve(metrics.size());
  for (Metric* metric : metrics) scores.push_back(metric->Result());
  return scores;
}

std::string Refusal(Metric&& metric, const Values& arguments) {
  return ErrorOf(arguments, [&](const Exprs& in) {
    metric.Update(in[0], in[1]);
    return Exprs();
  });
}

// From pytorch/generate_metrics.py.
TEST(ClassMetrics, MatchScikitLearn) {
  const std::map<std::string, Tensor> file =
      Ok(ReadSafetensors(FIXTURES "/expected_metrics.safetensors")).tensors;
  const auto weighted = [&](const char* labels, const char* predictions) {
    return Values{file.at(labels), file.at(predictions), file.at("weights")};
  };
  const auto expected = [&](const char* name) {
    return Near(Elements(file.at(name)));
  };
  const auto figures = [](ClassMetricOptions options, const Values& arguments,
                          const std::vector<Average>& averages) {
    std::vector<double> all;
    for (const Average average : averages) {
      options.average = average;
      PrecisionScore precision(options);
      RecallScore recall(options);
      F1Score f1(options);
      std::ranges::copy(Scores({&precision, &recall, &f1}, arguments),
                        std::back_inserter(all));
    }
    return all;
  };
  const auto areas = [](AucOptions options, const Values& arguments) {
    Auc roc(options);
    options.curve = AucCurve::kPrecisionRecall;
    Auc precision(options);
    return Scores({&roc, &precision}, arguments);
  };

  const Values binary = weighted("first_tags", "first_scores");
  EXPECT_THAT(figures({}, binary, {Average::kBinary}), expected("binary"));
  EXPECT_THAT(areas({}, binary), expected("binary_areas"));

  const std::vector averages = {Average::kMicro, Average::kMacro,
                                Average::kWeighted};
  const Values tags = weighted("tags", "scores");
  EXPECT_THAT(figures({.classes = 5, .multi_label = true}, tags, averages),
              expected("multi_label"));
  EXPECT_THAT(areas({.classes = 5, .multi_label = true}, tags),
              expected("multi_label_areas"));

  const Values ids = weighted("ids", "logits");
  EXPECT_THAT(figures({.classes = 5}, ids, averages), expected("classes"));
  // Close scores would tie in the default bins.
  EXPECT_THAT(areas({.classes = 5, .bins = 1 << 18}, ids),
              expected("class_areas"));
  TopKAccuracy top({.k = 2});
  ConfusionMatrix confusion({.classes = 5});
  Scores({&top, &confusion}, ids);
  EXPECT_THAT(std::vector{top.Result()}, expected("top_2"));
  EXPECT_THAT(Elements(confusion.Counts()), expected("confusion"));
  Perplexity perplexity;
  EXPECT_THAT(Scores({&perplexity}, {ids[0], ids[1]}), expected("perplexity"));
}

TEST(ClassMetrics, CountAYesOrNo) {
  PrecisionScore precision({.ignore_index = -1});
  RecallScore recall({.ignore_index = -1});
  F1Score f1({.ignore_index = -1});
  ConfusionMatrix confusion({.ignore_index = -1});
  const std::vector<Metric*> all = {&precision, &recall, &f1, &confusion};
  const Tensor labels = Ints({1, 1, 1, 0, 0, -1});
  EXPECT_THAT(Scores(all, {labels, Floats({2, -1, -1, 3, -2, 5})}),
              Near({.5, 1. / 3, .4, .4}));
  EXPECT_THAT(Elements(confusion.Counts()), ElementsAre(1, 1, 2, 1));
  const Tensor pairs = Floats({{0, 2}, {1, 0}, {1, 0}, {0, 3}, {2, 0}, {0, 5}});
  EXPECT_THAT(Scores(all, {labels, pairs, Floats({3, 1, 1, 1, 1, 1})}),
              Near({.75, .6, 2. / 3, 4. / 7}));
  EXPECT_THAT(Scores(all, {Ints({}), Floats({})}), ElementsAre(0, 0, 0, 0));
}

TEST(ClassMetrics, AverageClassesOnRaggedAndMaskedRows) {
  F1Score micro({.average = Average::kMicro, .classes = 4});
  F1Score macro({.average = Average::kMacro, .classes = 4});
  PrecisionScore weighted({.average = Average::kWeighted, .classes = 4});
  ConfusionMatrix confusion({.classes = 4});
  TopKAccuracy top({.k = 2});
  const std::vector<Metric*> all = {&micro, &macro, &weighted, &confusion,
                                    &top};
  // The labels 0, 0, 1, 0 are taken for 0, 1, 1, 2. Class 3 does not occur.
  const auto expected = Near({.5, (.5 + 2. / 3) / 3, 3.5 / 4, .5, .75});
  EXPECT_THAT(
      Scores(all, {RaggedInts({{0, 0, 1}, {0}}),
                   RaggedFloats({{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 1, 0, 0}},
                                 {{0, 1, 2, 0}}})}),
      expected);
  EXPECT_THAT(
      Scores(all,
             {Ints({{0, 0, 1}, {-7, 0, -7}}),
              Floats({{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 1, 0, 0}},
                      {{kNan, 0, 0, 0}, {0, 1, 2, 0}, {0, 0, 0, 9}}})},
             [](const Expr& labels) { return labels.WithMask(labels >= 0); }),
      expected);
  EXPECT_THAT(macro.PerClass(), Near({.5, 2. / 3, 0, 0}));
  EXPECT_THAT(Elements(confusion.Counts()),
              ElementsAre(1, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  EXPECT_EQ(top.name(), "top_2_accuracy");
}

TEST(ClassMetrics, TakeSeveralLabelsOrOneHot) {
  const Values arguments = {Floats({{1, 0}, {0, 1}, {1, 0}}),
                            Floats({{2, 1}, {-2, -1}, {-2, -1}})};
  RecallScore several(
      {.average = Average::kMacro, .classes = 2, .multi_label = true});
  PrecisionScore one_hot({.classes = 2});
  Auc auc({.classes = 2, .multi_label = true});
  EXPECT_THAT(Scores({&several, &one_hot, &auc}, arguments),
              Near({.25, .5, .5}));
  EXPECT_THAT(Refusal(PrecisionScore(), arguments),
              Says({"one-hot", "multi_label"}));
}

TEST(ClassMetrics, CountPastWhatAFloatHoldsAndAreRestored) {
  RecallScore recall, restored;
  const Function step = Ok(Trace({TensorSpec(kFloat32, {})}, [&](Expr weight) {
    recall.Update(Ints({1, 1}), Floats({1, -1}),
                  Stack({weight, weight * 0 + 1}));
  }));
  ASSERT_EQ(step.Call(0x1p24f), absl::OkStatus());
  ASSERT_EQ(step.Call(1.f), absl::OkStatus());
  Ok(Checkpoint().Add(restored).RestoreFromBuffer(
      Ok(Checkpoint().Add(recall).SaveToBuffer())));
  EXPECT_EQ(restored.Result(), (0x1p24 + 1) / (0x1p24 + 3));
}

TEST(ClassMetrics, SayWhatIsWrong) {
  const Values three = {Ints({0, 3}), Noise({2, 3})};
  EXPECT_THAT(Refusal(F1Score(), three), Says({"set `classes`", "kMacro"}));
  EXPECT_THAT(Refusal(Auc(), three), Says({"set `classes`"}));
  EXPECT_THAT(Refusal(ConfusionMatrix({.classes = 4}), three),
              Says({"`classes` is 4", "have 3 classes"}));
  EXPECT_THAT(Refusal(ConfusionMatrix({.classes = 3}), three),
              Says({"a label is 3"}));
  EXPECT_THAT(Refusal(ConfusionMatrix({.classes = 1 << 30}), three),
              Says({"more than"}));
  EXPECT_THAT(Refusal(TopKAccuracy({.k = 0}), three), Says({"`k`"}));
}

TEST(Auc, IsCloseToTheExactAreaAtAnyScale) {
  constexpr int kCount = 2000;
  const std::vector<double> noise = Elements(Noise({2 * kCount}));
  std::vector<float> labels(kCount), logits(kCount);
  for (int i = 0; i < kCount; ++i) {
    logits[i] = static_cast<float>(noise[i]);
    labels[i] = noise[i] + noise[kCount + i] > 0.5;
  }
  double wins = 0, pairs = 0;
  for (int i = 0; i < kCount; ++i) {
    for (int j = 0; j < kCount; ++j) {
      if (labels[i] <= labels[j]) continue;
      ++pairs;
      wins += logits[i] > logits[j];
    }
  }
  Auc small, large, probabilities({.from_logits = false}), unstated, two;
  Results({Tensor::Vector(labels), Tensor::Vector(logits)},
          [&](const Exprs& in) {
            small.Update(in[0], in[1] * 0.01);
            large.Update(in[0], in[1] * 500);
            probabilities.Update(in[0], Sigmoid(in[1] * 8) * 1);
            unstated.Update(in[0], Sigmoid(in[1] * 100));
            two.Update(Cast(in[0], kInt32), Stack({-in[1], in[1]}, 1));
            return Exprs();
          });
  for (const Auc* auc : {&small, &large, &probabilities, &unstated, &two}) {
    EXPECT_THAT(auc->Result(), DoubleNear(wins / pairs, 5e-5));
  }
}

TEST(Auc, TakesTiesClassesAndNan) {
  Auc roc, precision({.curve = AucCurve::kPrecisionRecall});
  EXPECT_THAT(
      Scores({&roc, &precision},
             {Ints({0, 0, 1, 1}), Floats({-kInfinity, 2, 2, kInfinity})}),
      Near({.875, 5. / 6}));
  EXPECT_THAT(Scores({&roc}, {Ints({1}), Floats({2})}), ElementsAre(0));
  EXPECT_TRUE(std::isnan(Scores({&roc}, {Ints({0, 1}), Floats({kNan, 2})})[0]));
  Auc classes({.classes = 3, .ignore_index = 9});
  EXPECT_THAT(Scores({&classes},
                     {Ints({0, 1, 1, 9}),
                      Floats({{1, 0, 0}, {0, 1, 0}, {2, 0, 0}, {kNan, 0, 0}})}),
              Near({.5}));
}

TEST(Perplexity, IsOverAllTokens) {
  Perplexity perplexity({.from_logits = false, .ignore_index = -100});
  Accuracy accuracy("accuracy", -100);
  MeanMetric weighted("loss", Loss(SparseCrossEntropy, {.from_logits = false,
                                                        .class_weights = {1, 3},
                                                        .ignore_index = -100}));
  EXPECT_THAT(
      Scores({&perplexity, &accuracy, &weighted},
             {Ints({0, 1, -100}), Floats({{.5, .5}, {.875, .125}, {1, 0}})}),
      Near({4, .5, 2.5 * std::log(2)}));
}

TEST(Losses, AreFiniteWhereAPredictionIsCertain) {
  const Values results =
      Results({Floats({{1, 0, 0}}), Floats({{200, 0, -kInfinity}})},
              [](const Exprs& in) {
                const LossOptions root = {.gamma = 0.5};
                const Expr loss =
                    KlDivergence(in[0], in[1]) + FocalLoss(in[0], in[1], root) +
                    SparseFocalLoss(ArgMax(in[0]), in[1], root) +
                    BinaryFocalLoss(in[0][{0, 0}], in[1][{0, 0}], root);
                const Expr zeros = in[0] * 0;
                const Expr cosine = CosineLoss(zeros, zeros);
                return Exprs{loss, Gradient(loss, in[1]), cosine,
                             Gradient(cosine, zeros)};
              });
  EXPECT_THAT(Elements(results[0]), Near({0}));
  EXPECT_THAT(Elements(results[1]), Near({0, 0, 0}));
  EXPECT_THAT(Elements(results[2]), Near({1}));
  EXPECT_THAT(Elements(results[3]), Near({0, 0, 0}));
}

TEST(Losses, LeaveOutMaskedAndIgnoredElements) {
  const Values results = Results(
      {Ints({{1, -100}, {0, 5}}),
       Floats({{{0, 1}, {kNan, 1}}, {{2, 0}, {kNan, 0}}})},
      [](const Exprs& in) {
        const Expr real = in[0] == 0 || in[0] == 1;
        Exprs differences;
        const auto compare = [&](const Loss& loss, const Expr& labels,
                                 const Expr& mask) {
          const Expr found = loss(labels.WithMask(mask), in[1]);
          const Expr wanted =
              loss(BooleanMask(labels, real), BooleanMask(in[1], real));
          differences.push_back(
              Abs(found - wanted) +
              ReduceSum(Abs(Gradient(found - wanted, in[1]))));
        };
        const LossOptions options = {.label_smoothing = 0.1,
                                     .class_weights = {1, 3},
                                     .ignore_index = -100};
        for (Loss::Supplied* loss : {SparseCrossEntropy, SparseFocalLoss}) {
          compare(Loss(loss, options), in[0], in[0] != 5);
        }
        const Expr one_hot = OneHot(Clip(in[0], 0, 1), 2);
        for (Loss::Supplied* loss : {HuberLoss, KlDivergence, FocalLoss,
                                     BinaryFocalLoss, CosineLoss}) {
          compare(loss, one_hot, real);
        }
        compare(Loss(BinaryCrossEntropy, options),
                Select(ExpandDims(real, -1), one_hot, -100), {});
        return Exprs{Stack(differences)};
      });
  EXPECT_THAT(Elements(results[0]), Near(std::vector<double>(8)));
}

TEST(Losses, RefuseOptionsThatTheyWouldNotUse) {
  const auto error = [](const Loss& loss,
                        const Tensor& labels = Noise({1, 2})) {
    return ErrorOf({labels, Noise({1, 2})},
                   [&](const Exprs& in) { return Exprs{loss(in[0], in[1])}; });
  };
  EXPECT_THAT(error({HuberLoss, {.class_weights = {1, 2}}}),
              Says({"`class_weights` is for"}));
  EXPECT_THAT(error({CrossEntropy, {.ignore_index = 0}}), Says({"`mask`"}));
  EXPECT_THAT(error({HuberLoss, {.delta = 0}}), Says({"`delta`"}));
  EXPECT_THAT(error({FocalLoss, {.gamma = -1}}), Says({"`gamma`"}));
  EXPECT_THAT(error(KlDivergence, Floats({{3, -1}})), Says({"Softmax"}));
  EXPECT_THAT(
      error({SparseCrossEntropy, {.class_weights = {1, 2, 3}}}, Ints({0})),
      Says({"`class_weights` is 3", "have 2 classes"}));
  EXPECT_THAT(error({SparseCrossEntropy, {.class_weights = {1, 2}}}, Ints({2})),
              Says({"label", "2"}));
}

}  // namespace
}  // namespace lithe
