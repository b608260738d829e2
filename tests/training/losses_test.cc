#include <cmath>

#include "tests/training/support.h"

namespace lithe {
namespace {

const double kLn2 = std::log(2.0), kLn3 = std::log(3.0);

std::vector<double> LossOf(const Loss& loss, Value labels, Value predictions) {
  return Elements(Results({labels, predictions}, [&](const Exprs& in) {
    return Exprs{loss(in[0], in[1])};
  })[0]);
}

std::string LossError(const Loss& loss, Value labels, Value predictions) {
  return ErrorOf({labels, predictions},
                 [&](const Exprs& in) { return Exprs{loss(in[0], in[1])}; });
}

TEST(Losses, FormsOfCrossEntropyAgree) {
  const Tensor logits = Floats({{0, kLn3}, {0, 0}});
  const Tensor probabilities = Floats({{.25, .75}, {.5, .5}});
  const Tensor ids = Ints({1, 0}), one_hot = Floats({{0, 1}, {1, 0}});
  for (double smoothing : {0.0, 0.2}) {
    const auto expected = Near({(-(1 - smoothing / 2) * std::log(.75) -
                                 smoothing / 2 * std::log(.25) + kLn2) /
                                2});
    const LossOptions raw = {.label_smoothing = smoothing};
    const LossOptions scaled = {false, smoothing};
    EXPECT_THAT(LossOf({SparseCrossEntropy, raw}, ids, logits), expected);
    EXPECT_THAT(LossOf({CrossEntropy, raw}, one_hot, logits), expected);
    EXPECT_THAT(LossOf({BinaryCrossEntropy, raw}, ids, Floats({kLn3, 0})),
                expected);
    EXPECT_THAT(LossOf({SparseCrossEntropy, scaled}, ids, probabilities),
                expected);
    EXPECT_THAT(LossOf({CrossEntropy, scaled}, one_hot, probabilities),
                expected);
    EXPECT_THAT(LossOf({BinaryCrossEntropy, scaled}, ids, Floats({.75, .5})),
                expected);
  }
}

TEST(Losses, LabelsTakeTheTypeOfThePredictions) {
  const Tensor predictions = Floats({3, 0});
  for (const Tensor& labels : {Ints({0, 4}), Ints({0, 4}).Cast(kFloat64)}) {
    EXPECT_THAT(LossOf(MeanSquaredError, labels, predictions), Near({12.5}));
    EXPECT_THAT(LossOf(CosineLoss, labels, predictions), Near({1.0}));
  }
}

TEST(Losses, MasksWeightsAndReductions) {
  const Loss own = [](Expr y, Expr predicted) {
    return Abs(y - predicted) * 2;
  };
  const Values results = Results(
      {Floats({{1, 2}, {4, NAN}}), Floats({{0, 0}, {0, 0}}), Floats({1, 10})},
      [&](const Exprs& in) {
        const Expr real = IsFinite(in[0]), y = in[0].WithMask(real);
        const Expr squared = MeanSquaredError(y, in[1]);
        return Exprs{
            squared,
            Gradient(squared, in[1]),
            MeanAbsoluteError(in[0], in[1], {.mask = real, .weights = in[2]}),
            MeanAbsoluteError(in[0], in[1].WithMask(real),
                              {.reduction = Reduction::kNone}),
            own(y, in[1], in[2]),
            SparseCrossEntropy(Select(real, 0, -1),
                               Stack({in[1], in[1]}, -1).WithMask(real))};
      });
  EXPECT_THAT(Elements(results[0]), Near({7}));
  EXPECT_THAT(Elements(results[1]), Near({-2. / 3, -4. / 3, -8. / 3, 0}));
  EXPECT_THAT(Elements(results[2]), Near({43. / 3}));
  EXPECT_THAT(Elements(results[3]), Near({1, 2, 4, 0}));
  EXPECT_THAT(Elements(results[4]), Near({86. / 3}));
  EXPECT_THAT(Elements(results[5]), Near({kLn2}));
}

TEST(Losses, MistakesNameTheCauseAndTheFix) {
  EXPECT_THAT(LossError(SparseCrossEntropy, Ints({3, 10206}), Noise({2, 10})),
              Says({"10206", "10 classes", "from 0"}));
  EXPECT_THAT(LossError(CrossEntropy, Ints({0, 1}), Noise({2, 3})),
              Says({"SparseCrossEntropy"}));
  EXPECT_THAT(LossError(SparseCrossEntropy, Floats({0, 1}), Noise({2, 3})),
              Says({"must be integers"}));
  EXPECT_THAT(LossError(SparseCrossEntropy, Ints({0, 0}), Noise({2, 1})),
              Says({"one class", "BinaryCrossEntropy"}));
  EXPECT_THAT(LossError(BinaryCrossEntropy, Ints({1, 2}), Noise({2})),
              Says({"between 0 and 1", "is 2"}));
  EXPECT_THAT(LossError({SparseCrossEntropy, {.from_logits = false}}, Ints({0}),
                        Floats({{-3, 2}})),
              Says({"-3", "no probability"}));

  nn::Dense dense(nullptr, "dense", {.units = 3, .activation = "softmax"});
  EXPECT_THAT(ErrorOf({Ints({0, 1}), Noise({2, 4})},
                      [&](const Exprs& in) {
                        return Exprs{SparseCrossEntropy(in[0], dense(in[1]))};
                      }),
              Says({"Softmax", "from_logits = false"}));

  nn::Lstm lstm(nullptr, "lstm", {.units = 5});
  EXPECT_THAT(ErrorOf({Ints({{0, 1, 2}, {2, 1, 0}}), Noise({2, 3, 4})},
                      [&](const Exprs& in) {
                        return Exprs{SparseCrossEntropy(in[0], lstm(in[1]))};
                      }),
              Says({"a label for each step", "return_sequences"}));
}

TEST(Metrics, AccumulateOverRealElementsAndReset) {
  Accuracy sparse, one_hot("one_hot");
  BinaryAccuracy binary;
  RunningMean mean;
  const Values first = {RaggedInts({{0, 1}, {1}}),
                        RaggedFloats({{{2, 1}, {2, 1}}, {{0, 1}}})};
  const Function update = Ok(TraceFor(first, [&](const Exprs& in) {
    sparse.Update(in[0], in[1]);
    one_hot.Update(OneHot(in[0], 2), in[1].WithMask(in[0] == 1));
    binary.Update(in[0],
                  Matmul(in[1], Floats({{-1}, {1}}))[{Slice(), Slice(), 0}]);
    mean.Update(in[0], RowLengths(in[0]));
    return Exprs{};
  }));
  EXPECT_EQ(sparse.Result(), 0);
  ASSERT_TRUE(update.Call(first).ok());
  EXPECT_DOUBLE_EQ(one_hot.Result(), 0.5);
  EXPECT_DOUBLE_EQ(mean.Result(), 3. / 5);
  ASSERT_TRUE(update.Call(RaggedInts({{1}}), RaggedFloats({{{0, 1}}})).ok());
  EXPECT_DOUBLE_EQ(sparse.Result(), 0.75);
  EXPECT_DOUBLE_EQ(binary.Result(), 0.75);

  EXPECT_FALSE(update.Call(RaggedInts({{2}}), RaggedFloats({{{0, 1}}})).ok());
  EXPECT_DOUBLE_EQ(sparse.Result(), 0.75);
  sparse.Reset();
  ASSERT_TRUE(update.Call(first).ok());
  EXPECT_DOUBLE_EQ(sparse.Result(), 2. / 3);
}

}  // namespace
}  // namespace lithe
