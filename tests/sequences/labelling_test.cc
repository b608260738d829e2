// CTC and the CRF, where the reference cases do not reach.

#include "lithe/crf.h"
#include "tests/sequences/support.h"

namespace lithe::harness {
namespace {

class Labelling : public SequenceTest {};
LITHE_ON_BOTH_BACKENDS(Labelling);

constexpr double kInf = HUGE_VAL;
constexpr float kNever = -HUGE_VALF;

Tensor Holes() {
  return I32({{0, 1, 1, 0, 1}, {0, 0, 0, 0, 0}, {1, 1, 1, 1, 0}});
}

// The sum of the first and the second derivative of the sum of `y`.
Expr TwoDerivatives(const Expr& y, const Expr& x) {
  const Expr first = Gradient(y, x);
  return first + Gradient(Square(first), x);
}

TEST_P(Labelling, CtcIsTwiceDifferentiable) {
  ExpectDerivatives(
      {Noise({3, 4, 3}, kFloat64), IdRows({{1, 1}, {}, {2, 1, 2}})},
      FORMULA(CtcLoss(y, x)));
}

TEST_P(Labelling, CtcWithNoAlignmentIsInfiniteAndHasNoGradient) {
  const std::vector<Value> rows = {Rows({{{0, 0}, {0, 0}},
                                         {{0, kNever}},
                                         {},
                                         {},
                                         {{kNever, 0}, {0, kNever}}}),
                                   IdRows({{1, 1}, {1}, {1}, {}, {1}})};
  EXPECT_EQ(Show(rows, FORMULA(CtcLoss(y, x))),
            F64({kInf, kInf, kInf, 0, 0}).ToString());
  EXPECT_EQ(Largest(rows, FORMULA(TwoDerivatives(CtcLoss(y, x), x))), 0);
  EXPECT_EQ(Show({Rows({{{NAN, 0}}}), IdRows({{1}})},
                 FORMULA(IsNan(CtcLoss(y, x, {.zero_infinity = true})))),
            "[true]");
}

TEST_P(Labelling, CtcTakesLogProbabilitiesAsTheyAre) {
  const std::vector<Value> row = {F32({{{-1, -2}, {-4, -8}}}), IdRows({{}})};
  auto loss = FORMULA(CtcLoss(y, x, {.blank = -1, .from_logits = false}));
  EXPECT_EQ(Show(row, loss), "[10]");
  EXPECT_EQ(Show(row, FORMULA(Gradient(loss(in), x) == -1)),
            "[[[false, true], [false, true]]]");
}

TEST_P(Labelling, MasksGiveTheNumbersOfRaggedRows) {
  const std::vector<Value> padded = {Noise({3, 5, 3}), Holes(), Noise({3, 3})};
  const Tensor labels = I32({{-1, 2, 1}, {-1, -1, -1}, {1, -1, 1}});
  const Tensor tags = I32({{9, 0, 2, 9, 1}, {9, 9, 9, 9, 9}, {2, 2, 0, 1, 9}});
  EXPECT_LT(Largest(padded,
                    [&](In in) {
                      const Expr real = in[1] > 0;
                      const Expr masked = WithNanPadding(in[0], in[1]),
                                 rows = RaggedFromMask(in[0], real);
                      const Expr gap =
                          CtcLoss(Expr(labels).WithMask(labels > 0), masked) -
                          CtcLoss(RaggedFromMask(labels, labels > 0), rows) +
                          CrfLogLikelihood(tags, masked, in[2]) -
                          CrfLogLikelihood(RaggedFromMask(tags, real), rows,
                                           in[2]);
                      const Expr marginals =
                          RaggedFromMask(CrfMarginals(masked, in[2]), real) -
                          CrfMarginals(rows, in[2]);
                      const Expr best =
                          RaggedFromMask(CrfDecode(masked, in[2]).tags, real) -
                          CrfDecode(rows, in[2]).tags;
                      return ReduceMax(Abs(gap)) +
                             ReduceMax(Abs(Gradient(gap, in[0]))) +
                             ReduceMax(Abs(marginals)) +
                             Cast(ReduceMax(Abs(best)), kFloat32);
                    }),
            1e-5);
}

TEST_P(Labelling, LongRowsKeepTheAccuracyOfTheirGradients) {
  const int64_t steps = GetParam() == Backend::kJit ? 20000 : 500;
  auto error = [](const Formula& loss) {
    return [=](In in) {
      const Expr wide = Cast(in[0], kFloat64);
      return Cast(Gradient(loss({in[0] * 4}), in[0]), kFloat64) -
             Gradient(loss({wide * 4}), wide);
    };
  };
  const Tensor labels = I32({{1, 2, 2, 3, 1, 3, 2, 1}}),
               transitions = Noise({4, 4});
  EXPECT_LT(Largest({Noise({1, steps, 4})}, error(FORMULA(CtcLoss(labels, x)))),
            1e-4);
  EXPECT_LT(
      Largest({Noise({1, steps, 4})},
              error(FORMULA(CrfLogPartition(x, Cast(transitions, x.dtype()))))),
      1e-5);
}

TEST_P(Labelling, GreedyDecodingMergesRepeatsWithinEachRow) {
  const RaggedTensor best = IdRows({{1, 1, 0, 1, 2, 2}, {2, 0}, {}, {0}});
  EXPECT_EQ(Show({best}, FORMULA(CtcGreedyDecode(OneHot(x, 3)).labels)),
            "[[1, 1, 2], [2], [], []]");
  EXPECT_EQ(Show({best}, FORMULA(CtcGreedyDecode(OneHot(x, 3) - 2,
                                                 {.from_logits = false})
                                     .log_probabilities)),
            "[-6, -2, 0, -1]");
}

TEST_P(Labelling, AWideBeamHasEveryLabellingWithItsProbability) {
  // Four frames can spell 15 sequences of two labels.
  auto search =
      FORMULA(CtcBeamSearch(x, {.beam_width = 15, .top_paths = 15, .blank = -1})
                  .log_probabilities);
  EXPECT_LT(
      Largest({Noise({2, 4, 3})}, FORMULA(ReduceLogSumExp(search(in), 1))),
      1e-6);
  EXPECT_LT(Largest({Noise({1, 4, 3})},
                    [](In in) {
                      const CtcDecodeResult found =
                          CtcBeamSearch(in[0], {.top_paths = 15});
                      return CtcLoss(found.labels[0], Tile(in[0], {15, 1, 1})) +
                             found.log_probabilities[0];
                    }),
            1e-5);
}

TEST_P(Labelling, ABeamSumsAlignmentsAndMarksMissingPaths) {
  // The likeliest alignment is two blanks, but those of one label add up to
  // more.
  const RaggedTensor p = Rows({{{0.6, 0.4}, {0.6, 0.4}}, {}, {{NAN, 1}}});
  const CtcBeamSearchOptions options = {.top_paths = 2, .from_logits = false};
  EXPECT_EQ(Show({p}, FORMULA(CtcBeamSearch(Log(x), options).labels)),
            "[[[1], []], [[], []], [[], []]]");
  EXPECT_EQ(
      Show({p},
           FORMULA(Round(
               100 * Exp(CtcBeamSearch(Log(x), options).log_probabilities)))),
      F32({{64, 36}, {100, 0}, {NAN, NAN}}).ToString());
}

TEST(CtcBeams, NarrowBeamsAgreeOnBothBackends) {
  auto search = [](Backend backend, int width) {
    const Function function = Must(Trace(
        {TensorSpec(kFloat64, {None, None, None})},
        [&](Expr x) {
          const CtcDecodeResult found = CtcBeamSearch(
              Round(2 * x),
              {.beam_width = width, .top_paths = width, .from_logits = false});
          return std::vector{found.labels, found.log_probabilities};
        },
        {.backend = backend}));
    return Must(function.Call<std::vector<Value>>(Noise({6, 40, 3}, kFloat64)));
  };
  for (int width : {1, 4}) {
    EXPECT_TRUE(search(Backend::kJit, width) ==
                search(Backend::kInterpreter, width));
  }
}

TEST_P(Labelling, CtcSaysWhatIsWrong) {
  const Tensor logits = Noise({2, 4, 3}), labels = I32({{1, 2}, {1, 0}});
  EXPECT_TRUE(Refuses({labels, logits}, FORMULA(CtcLoss(x, y)),
                      {"CtcLoss: label 0 in row 1", "label_lengths"}));
  EXPECT_TRUE(Refuses({labels, logits}, FORMULA(CtcLoss(x, y, {.blank = 3})),
                      {"the blank 3 is not among the 3 classes"}));
  EXPECT_TRUE(Refuses({labels, logits, I32({4, 5})},
                      FORMULA(CtcLoss(x, y, {.logit_lengths = z})),
                      {"logit_lengths has 5 for row 1, which has 4 steps"}));
  EXPECT_TRUE(Refuses({I32({{1}}), logits}, FORMULA(CtcLoss(x, y)),
                      {"CtcLoss: ", "rows"}));
  EXPECT_TRUE(
      Refuses({labels, logits}, FORMULA(CtcLoss(x, Softmax(y))), {"Softmax"}));
  EXPECT_TRUE(Refuses({labels, logits}, FORMULA(CtcLoss(x, y[0])),
                      {"[batch, steps, classes]"}));
  EXPECT_TRUE(Refuses({logits},
                      FORMULA(CtcBeamSearch(x, {.beam_width = 0}).labels),
                      {"beam_width"}));
}

TEST_P(Labelling, ForbiddenTransitionsGiveNoNan) {
  // Tag 0 follows nothing, so the second row has no path at all.
  const std::vector<Value> chain = {
      Rows({{{1, 2}, {3, 0}, {0, 1}}, {{0, 0}, {0, kNever}, {0, 0}}}),
      F32({{kNever, 1}, {kNever, 0}}), IdRows({{0, 1, 1}, {0, 0, 1}})};
  EXPECT_EQ(Show(chain, FORMULA(Round(100 * Exp(CrfLogLikelihood(z, x, y))))),
            "[50, 0]");
  EXPECT_EQ(Show(chain, FORMULA(Round(100 * CrfMarginals(x, y)))),
            "[[[50, 50], [0, 100], [0, 100]], [[0, 0], [0, 0], [0, 0]]]");
  EXPECT_EQ(Show(chain, FORMULA(CrfDecode(x, y).scores)),
            F32({3, kNever}).ToString());
  for (size_t source : {0, 1}) {
    EXPECT_LT(Largest(chain, FORMULA(TwoDerivatives(CrfLogLikelihood(z, x, y),
                                                    in[source]))),
              2);
  }
  EXPECT_LT(
      Largest(chain, FORMULA(TwoDerivatives(Square(CrfMarginals(x, y)), x))),
      2);
}

TEST_P(Labelling, TheCrfTakesLengthsAndEmptyBatches) {
  const std::vector<Value> chain = {
      F32({{{0, 1}, {5, 0}}, {{0, 1}, {NAN, NAN}}}), F32({{0, 0}, {-3, 0}}),
      I32({2, 1})};
  EXPECT_EQ(Show(chain, FORMULA(CrfDecode(x, y, {.lengths = z}).tags)),
            "[[0, 0], [1, 0]]");
  EXPECT_EQ(
      Show({HostZeros({0, 3, 2}), chain[1]}, FORMULA(CrfLogPartition(x, y))),
      "[]");
  EXPECT_EQ(
      Show({HostZeros({2, 0, 2}), chain[1]}, FORMULA(CrfDecode(x, y).tags)),
      "[[], []]");
  EXPECT_TRUE(
      Refuses({chain[0], HostZeros({2, 3})}, FORMULA(CrfMarginals(x, y)),
              {"CrfMarginals: transitions must have a score for each pair"}));
  EXPECT_TRUE(Refuses({chain[0], chain[1], I32({{0, 1}, {2, 0}})},
                      FORMULA(CrfLogLikelihood(z, x, y)), {"tag 2 in row 1"}));
}

TEST_P(Labelling, TheCrfLayerLearnsTransitionsAndKeepsItsConstraints) {
  nn::Crf crf(nullptr, "crf", {.allowed_starts = {false, true, false}});
  const Function step =
      Traced({RaggedTensorSpec(kInt32, {None, Ragged})}, [&](Expr tags) {
        const Expr emissions = OneHot(tags, 3) * 0;
        const Expr best = crf(emissions);
        const Expr fit = ReduceMean(crf.LogLikelihood(tags, emissions));
        for (const Variable& weight : crf.variables()) {
          AssignAdd(weight, 0.5 * Gradient(fit, weight));
        }
        return best;
      });
  const RaggedTensor cycles = IdRows({{1, 2, 0, 1, 2}, {1}, {}, {1, 2, 0}});
  EXPECT_EQ(Must(step.Call<Value>(cycles)).ToString(),
            "[[1, 0, 0, 0, 0], [1], [], [1, 0, 0]]");
  for (int i = 0; i < 10; ++i) Must(step.Call<Value>(cycles));
  EXPECT_EQ(Must(step.Call<Value>(cycles)).ToString(), cycles.ToString());
  EXPECT_EQ(crf.parameter_count(), 15);
  nn::Crf narrow(nullptr, "", {.allowed_starts = {true}});
  EXPECT_TRUE(
      Fails(Evaluate({Noise({1, 2, 4})}, FORMULA(narrow.Marginals(x)), true),
            {"`allowed_starts` must cover the 4 tags"}));
}

}  // namespace
}  // namespace lithe::harness
