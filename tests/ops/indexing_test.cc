// What the reference cases cannot show of indexing_ops.h and table_ops.h:
// errors, masks, nested rows and repeated indices.

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class Indexing : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Indexing);

RaggedTensor IntRows(const NestedList<int32_t>& list, int ragged_rank = 1) {
  return Must(RaggedTensor::FromList(list, ragged_rank));
}

TEST_P(Indexing, Int32WidensWhereItMeetsInt64) {
  const Tensor three = F32({0, 0, 0});
  EXPECT_EQ(Show({three}, FORMULA(Cast(Range(5) < x.dim(0), kInt32))),
            "[1, 1, 1, 0, 0]");
  EXPECT_EQ(
      Show({three}, FORMULA(Cast(Range(3) < 2 - Range(x.dim(0)), kInt32))),
      "[1, 0, 0]");
  EXPECT_EQ(Show({three},
                 FORMULA(Concat({Range(2), Range(x.dim(0)) * 3'000'000'000}))),
            "[0, 1, 0, 3000000000, 6000000000]");
  EXPECT_EQ(Show({three}, FORMULA(Select(x == 0, Range(3), Range(x.dim(0))) +
                                  3'000'000'000)),
            "[3000000000, 3000000001, 3000000002]");
  EXPECT_TRUE(Refuses({three}, FORMULA(x + Range(3)), {"types must match"}));
  EXPECT_TRUE(
      Refuses({three}, FORMULA(x + Cast(x, kFloat64)), {"types must match"}));
}

TEST_P(Indexing, GatherSharesRaggedAxes) {
  const RaggedTensor scores = Rows({{{1, 2, 3}, {4, 5, 6}}, {}, {{7, 8, 9}}});
  const GatherOptions per_step = {.axis = 2, .batch_dims = 2};
  EXPECT_EQ(Show({scores, IntRows({{2, 0}, {}, {1}})},
                 FORMULA(Gather(x, y, per_step))),
            "[[3, 4], [], [8]]");
  EXPECT_EQ(Show({scores, IntRows({{{2, 2}, {}}, {}, {{1}}}, 2)},
                 FORMULA(Gather(x, y, per_step))),
            "[[[3, 3], []], [], [[8]]]");
  EXPECT_EQ(
      Show({Rows({{{1, 2}, {3}}, {{4, 5, 6}}}, 2), IntRows({{1, 0}, {2}})},
           FORMULA(Gather(x, y, per_step))),
      "[[2, 3], [6]]");
  EXPECT_EQ(Show({scores, I32({{2, 0}, {0, 0}, {1, 1}})},
                 FORMULA(Gather(x, y, {.axis = 2, .batch_dims = 1}))),
            "[[[3, 1], [6, 4]], [], [[8, 8]]]");
  EXPECT_TRUE(Refuses({scores, IntRows({{2}, {0}, {1}})},
                      FORMULA(Gather(x, y, per_step)), {"Gather: ", "row 0"}));
  EXPECT_TRUE(Refuses({scores, I32({{2}, {0}, {1}})},
                      FORMULA(Gather(x, y, per_step)), {"ragged alike"}));
}

TEST_P(Indexing, GatherSharesABatchOfRaggedRows) {
  const std::vector<Value> in = {F32({1, 2, 3, 4, 5, 6, 7}),
                                 I32({{2, 1}, {1, 3}})};
  EXPECT_EQ(Show(in, FORMULA(Gather(RaggedFromLengths(x, y), y % 2,
                                    {.axis = 1, .batch_dims = 1}))),
            "[[[1, 2], [3]], [[5, 6, 7], [5, 6, 7]]]");
  EXPECT_EQ(
      Show(in, FORMULA(Gather(RaggedFromLengths(x, y), y[{Slice(), 0}] * 0,
                              {.axis = 2, .batch_dims = 1}))),
      "[[1, 3], [4, 5]]");
}

TEST_P(Indexing, TakesFromRaggedRows) {
  const RaggedTensor rows = Rows({{{1, 2}, {3, 4}}, {{5, 6}}});
  EXPECT_EQ(Show({rows, I32({{{1}}, {{0}}})}, FORMULA(TakeAlongAxis(x, y, 1))),
            "[[[3, 4]], [[5, 6]]]");
  EXPECT_EQ(Show({rows}, FORMULA(TakeAlongAxis(x, ArgSort(-x)))),
            "[[[2, 1], [4, 3]], [[6, 5]]]");
  EXPECT_EQ(Show({F32({{1, 2}, {3, 4}}), IntRows({{1, 1, 0}, {}})},
                 FORMULA(TakeAlongAxis(x, y))),
            "[[2, 2, 1], []]");
  EXPECT_EQ(Show({rows}, FORMULA(Nonzero(x > 3))),
            "[[0, 1, 1], [1, 0, 0], [1, 0, 1]]");
  EXPECT_EQ(Show({rows}, FORMULA(GatherNd(x, Nonzero(x > 3)))), "[4, 5, 6]");
  EXPECT_EQ(Show({rows}, FORMULA(ScatterNd(x, Nonzero(x > 3), 0))),
            "[[[1, 2], [3, 0]], [[0, 0]]]");
  EXPECT_EQ(Show({rows, I32({1, 0})}, FORMULA(GatherNd(x, Reshape(y, {2})))),
            "[5, 6]");
}

TEST_P(Indexing, BadIndicesSayWhatIsWrong) {
  const Tensor matrix = F32({{1, 2, 3}, {4, 5, 6}});
  const Tensor bad = I32({{0, 1}, {1, 3}});
  const std::string past =
      "index 3 at position 3 is out of range for size 3 on axis 1";
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(TakeAlongAxis(x, y)),
                      {"TakeAlongAxis: " + past}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(PutAlongAxis(x, y, 0)),
                      {"PutAlongAxis: " + past}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(Scatter(x, y, 0, 1)),
                      {"Scatter: " + past}));
  EXPECT_TRUE(Refuses({matrix, bad},
                      FORMULA(GatherNd(x, Reshape(y - 1, {4, 1}))),
                      {"GatherNd: index -1"}));
  EXPECT_TRUE(Refuses({matrix, bad},
                      FORMULA(ScatterNd(x, Reshape(y, {2, 2}), 0)),
                      {"index 3", "axis 1"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(GatherNd(x, Reshape(y, {4}))),
                      {"from 0 to 2"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(TakeAlongAxis(x, y[0])),
                      {"ranks must match"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(TakeAlongAxis(x, y * 0, 0)),
                      {"axis 1 must match"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(Scatter(x, y[0], Ones({2, 2}))),
                      {"updates is f32[2, 2]"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(Scatter(x, y, 0, 2)),
                      {"axis 2 is out of range"}));
  EXPECT_TRUE(Refuses({Rows({{1}, {}}), I32({{0}})},
                      FORMULA(TakeAlongAxis(x, y)), {"a row of length 0"}));
  EXPECT_TRUE(
      Refuses({bad}, FORMULA(Bincount(x - 1)), {"Bincount: ", "holds -1"}));
  EXPECT_TRUE(Refuses({bad}, FORMULA(Bincount(x, {.length = 3})),
                      {"Bincount: ", "3 at position 3"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(Repeat(x, y[0] - 1)),
                      {"Repeat: count -1 at position 0"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(Repeat(x, y[0], 1)),
                      {"Repeat: axis 0 must match"}));
  EXPECT_TRUE(
      Refuses({matrix}, FORMULA(Repeat(x, -1)), {"must not be negative"}));
  EXPECT_TRUE(Refuses({matrix}, FORMULA(Diagonal(x, {.axis1 = 1})),
                      {"two different axes"}));
  EXPECT_TRUE(Refuses({matrix, bad}, FORMULA(EmbeddingBag(x, y)),
                      {"EmbeddingBag: index 3"}));
  EXPECT_TRUE(Refuses({matrix}, FORMULA(SearchSorted(x, x[Slice(1, {})])),
                      {"all axes but the last"}));
}

// After the first error every operand is empty, and no op may trip on that.
TEST_P(Indexing, LaterOpsDoNothing) {
  auto everything = [](In in) {
    const Expr x = in[0] + Cast(in[0], kInt32);
    return Stack({TakeAlongAxis(x, x),
                  PutAlongAxis(x, x, x),
                  GatherNd(x, x),
                  ScatterNd(x, x, x),
                  Scatter(x, x, x),
                  Nonzero(x),
                  Unique(x).values,
                  SearchSorted(x, x),
                  Bincount(x),
                  Repeat(x, x),
                  Roll(x, x),
                  MatrixTrace(x),
                  DiagonalEmbed(x),
                  Eye(2),
                  EmbeddingBag(x, x),
                  SegmentSoftmax(x, x, 2),
                  Cumprod(x),
                  Cummax(x).values,
                  Glu(x),
                  Fmod(x, x),
                  BitwiseNot(x),
                  Lgamma(x)});
  };
  EXPECT_TRUE(Refuses({F32({1})}, everything, {"Add: "}));
}

TEST_P(Indexing, TheLastUpdateWinsAndGetsTheGradient) {
  const std::vector<Value> in = {F32({1, 2, 3}), I32({2, 0, 2}),
                                 F32({7, 8, 9})};
  EXPECT_EQ(Show(in, FORMULA(Scatter(x, y, z))), "[8, 2, 9]");
  EXPECT_EQ(Show(in, FORMULA(Gradient(Scatter(x, y, z) * x, z))), "[0, 1, 3]");
  EXPECT_EQ(Show(in, FORMULA(Cast(Scatter(x > 1, y, z < 9), kInt32))),
            "[1, 1, 0]");

  // Enough wide rows to be sorted, and shared between threads.
  auto last_turns = [](In) {
    const Expr turns = Range(20'000);
    const Expr table = Scatter(Zeros({1000, 40}, kInt32), turns * 7 % 1000,
                               ExpandDims(turns, 1));
    return Cast(ReduceAll(table >= 19'000 &&
                          table * 7 % 1000 == ExpandDims(Range(1000), 1)),
                kInt32);
  };
  EXPECT_EQ(Show({}, last_turns), "1");
}

TEST_P(Indexing, ProductsAreDifferentiableTwiceAtZeros) {
  const Tensor factors = F64({0.3, 0, -0.5, 0, 0, 1.5});
  const Tensor at = I32({0, 0, 0, 3, 3, 3});
  ExpectDerivatives({factors, at},
                    FORMULA(Scatter(x + 1, y, x, 0, {ScatterMode::kProd})));
  ExpectDerivatives({factors, I32({3, 0, 3})},
                    FORMULA(ReduceProd(RaggedFromLengths(x, y), 1)));
  EXPECT_EQ(Show({Rows({{2, 3}, {}, {5}})}, FORMULA(ReduceProd(x, 1))),
            "[6, 1, 5]");
  EXPECT_EQ(Show({I32({1, -9}), I32({1, 1})},
                 FORMULA(Scatter(x, y, y, 0, {ScatterMode::kMean}))),
            "[1, -3]");
}

TEST_P(Indexing, FindsAndCounts) {
  const Tensor values = F32({2, NAN, -1, 2, NAN});
  EXPECT_EQ(Show({values}, FORMULA(Unique(x).counts)), "[1, 2, 1, 1]");
  EXPECT_EQ(Show({values}, FORMULA(Gradient(Unique(x).values, x))),
            "[1, 1, 1, 0, 1]");
  EXPECT_EQ(Show({Rows({{5, 3}, {}, {5}})}, FORMULA(Unique(x).inverse)),
            "[[1, 0], [], [1]]");
  EXPECT_EQ(Show({values}, FORMULA(SearchSorted(Sort(x), x))),
            "[1, 3, 0, 1, 3]");
  EXPECT_EQ(Show({values}, FORMULA(SearchSorted(Sort(x), x, {.right = true}))),
            "[3, 5, 1, 3, 5]");
  EXPECT_EQ(Show({values}, FORMULA(SearchSorted(Sort(x), 0))), "1");
  EXPECT_EQ(Show({Rows({{1, 3, 5}, {}, {2}}), Rows({{4}, {1, 9}, {0, 3}})},
                 FORMULA(SearchSorted(x, y))),
            "[[2], [0, 0], [0, 1]]");
  EXPECT_EQ(Show({IntRows({{3, 1}, {3}}), Rows({{1, 2}, {4}})},
                 FORMULA(Bincount(x, {.weights = y}))),
            "[0, 2, 0, 5]");
  EXPECT_EQ(Show({F32(1)}, FORMULA(Nonzero(x))), "[[]]");
  EXPECT_EQ(Show({values}, FORMULA(Eye(2, {x.dim(0) - 2, 1, kInt32}))),
            "[[0, 1, 0], [0, 0, 1]]");
}

TEST_P(Indexing, MovesWholeRaggedRows) {
  const std::vector<Value> in = {Rows({{1, 2}, {}, {3}}), I32({0, 2, 2})};
  EXPECT_EQ(Show(in, FORMULA(Repeat(x, y))), "[[], [], [3], [3]]");
  EXPECT_EQ(Show(in, FORMULA(Repeat(x, y[1], 1))),
            "[[1, 1, 2, 2], [], [3, 3]]");
  EXPECT_EQ(Show(in, FORMULA(Roll(x, y[1]))), "[[], [3], [1, 2]]");
  EXPECT_EQ(Show(in, FORMULA(MatrixTrace(DiagonalEmbed(Stack({x, x}, -1))))),
            "[[2, 4], [], [6]]");
}

TEST_P(Indexing, LeavesPaddingOut) {
  const std::vector<Value> in = {F32({{3, NAN, 1, 2}, {NAN, 5, 3, NAN}}),
                                 I32({{2, -1, 0}, {1, 0, -1}})};
  auto show = [&](const std::function<Expr(Expr, Expr)>& op) {
    return Show(in, FORMULA(FillPadding(
                        op(x.WithMask(!IsNan(x)), y.WithMask(y >= 0)), -7)));
  };
  EXPECT_EQ(show([](Expr x, Expr y) { return TakeAlongAxis(x, y); }),
            "[[2, -7, 3], [3, 5, -7]]");
  EXPECT_EQ(show([](Expr x, Expr) { return Roll(x, 1, 1); }),
            "[[2, -7, 3, 1], [-7, 3, 5, -7]]");
  EXPECT_EQ(show([](Expr, Expr y) { return Repeat(y, 2, 1); }),
            "[[2, 2, -7, -7, 0, 0], [1, 1, 0, 0, -7, -7]]");
  EXPECT_EQ(show([](Expr x, Expr) { return Unique(x).inverse; }),
            "[[2, -7, 0, 1], [-7, 3, 2, -7]]");
  EXPECT_EQ(show([](Expr x, Expr) { return SearchSorted(Sort(x), x); }),
            "[[2, -7, 0, 1], [-7, 1, 0, -7]]");
  EXPECT_EQ(show([](Expr, Expr y) { return Bincount(y); }), "[2, 1, 1]");
  EXPECT_EQ(show([](Expr, Expr y) { return Scatter(Full({4}, 9), y, y + 1); }),
            "[1, 2, 3, 9]");
  EXPECT_EQ(show([](Expr, Expr y) {
              return PutAlongAxis(Full({y.dim(0), 3}, 9), y, 0);
            }),
            "[[0, 9, 0], [0, 0, 9]]");
  EXPECT_EQ(show([](Expr, Expr y) { return EmbeddingBag(4 * Eye(3), y); }),
            "[[2, 0, 2], [2, 2, 0]]");
  EXPECT_EQ(show([](Expr, Expr y) {
              return SegmentSoftmax(ZerosLike(y, kFloat32), y, 3);
            }),
            "[[1, -7, 0.5], [1, 0.5, -7]]");
  EXPECT_EQ(show([](Expr x, Expr) { return Cumprod(x, 1); }),
            "[[3, -7, 3, 6], [-7, 5, 15, -7]]");
  EXPECT_EQ(show([](Expr x, Expr) { return Cummin(x, 1).indices; }),
            "[[0, -7, 1, 1], [-7, 0, 1, -7]]");
}

TEST_P(Indexing, BagsOfAnyShape) {
  const Tensor table = F64({{1, -2}, {3, -4}, {0.5, 7}});
  const EmbeddingBagOptions highest = {.mode = BagMode::kMax};
  EXPECT_EQ(Show({table, I32({0, 1})}, FORMULA(EmbeddingBag(x, y, highest))),
            "[3, -2]");
  EXPECT_EQ(Show({table, I32({{0, 1}})},
                 FORMULA(EmbeddingBag(x, y[{Slice(), Slice(2, {})}], highest))),
            "[[0, 0]]");
  EXPECT_EQ(Show({table, IntRows({{{0}, {}}, {{0, 1}}}, 2)},
                 FORMULA(EmbeddingBag(x, y))),
            "[[[1, -2], [0, 0]], [[2, -3]]]");
  EXPECT_EQ(
      Show({table, I32({{0, 1, -1}, {2, -1, -1}}), F64({{3, 1, 9}, {0, 9, 9}})},
           FORMULA(EmbeddingBag(x, y, {.weights = z, .padding_id = -1}))),
      "[[1.5, -2.5], [0, 0]]");
  const RaggedTensor bags = IntRows({{0, 2}, {}, {1, 2, 0}});
  ExpectDerivatives({table, bags}, FORMULA(Sin(EmbeddingBag(x, y, highest))));
  ExpectDerivatives(
      {table, bags},
      FORMULA(EmbeddingBag(x, y, {.weights = Gather(x[{Slice(), 0}], y)})));
  EXPECT_EQ(Show({F32({-INFINITY, 0, -INFINITY}), I32({0, 0, 1})},
                 FORMULA(SegmentSoftmax(x, y, 2))),
            "[0, 1, 0]");
}

}  // namespace
}  // namespace lithe::harness
