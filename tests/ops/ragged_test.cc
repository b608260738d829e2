// Ops on ragged values, with several ragged axes and uniform axes among them.

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class RaggedOps : public OpTest {};
LITHE_ON_BOTH_BACKENDS(RaggedOps);

RaggedTensor Partitioned(const Tensor& values,
                         std::vector<RaggedTensor::Partition> partitions) {
  return Must(RaggedTensor::FromPartitions(values, std::move(partitions)));
}

const RaggedTensor kRows = Rows({{1, 2, 3}, {}, {4, 5}});
const RaggedTensor kNested = Rows({{{1, 2}, {3}}, {}, {{}, {4, 5, 6}}}, 2);
const Tensor kSix = F32({1, 2, 3, 4, 5, 6});
// [2, 2, ragged]: [[[1], [2, 3]], [[], [4, 5, 6]]].
const RaggedTensor kGrid = Partitioned(kSix, {{{2, 2}, I32({0, 1, 3, 3, 6})}});
// [2, ragged, 2, ragged]: [[[[1], [2]], [[3, 4], []]], [[[], [5, 6]]]].
const RaggedTensor kBetween = Partitioned(
    kSix, {{{2}, I32({0, 2, 3})}, {{2}, I32({0, 1, 2, 4, 4, 4, 6})}});
// [3, ragged, 2].
const RaggedTensor kPoints = Rows({{{1, 2}, {3, 4}}, {}, {{5, 6}}});

TEST_P(RaggedOps, BuildsFromLengthsSplitsPaddingAndMasks) {
  EXPECT_EQ(
      Show({kSix, I32({{1, 2}, {0, 3}})}, FORMULA(RaggedFromLengths(x, y))),
      kGrid.ToString());
  EXPECT_EQ(Show({kRows, I32({0, 1, 1, 3})}, FORMULA(RaggedFromSplits(x, y))),
            "[[[1, 2, 3]], [], [[], [4, 5]]]");
  EXPECT_EQ(
      Show({kGrid}, FORMULA(RaggedFromPadded(ToPadded(x), RowLengths(x)))),
      kGrid.ToString());
  EXPECT_EQ(
      Show({I32({{1, 0, 2}, {0, 0, 0}})}, FORMULA(RaggedFromMask(x, x != 0))),
      "[[1, 2], []]");
  EXPECT_EQ(Show({kNested}, FORMULA(RaggedFromMask(x, x != 2 && x != 5))),
            "[[[1], [3]], [], [[], [4, 6]]]");
}

TEST_P(RaggedOps, DescribesRows) {
  EXPECT_EQ(Show({kNested}, FORMULA(RowLengths(x))), "[[2, 1], [], [0, 3]]");
  EXPECT_EQ(Show({kRows}, FORMULA(RowSplits(x))), "[0, 3, 3, 5]");
  EXPECT_EQ(Show({kRows}, FORMULA(RowIds(x))), "[[0, 0, 0], [], [2, 2]]");
  EXPECT_EQ(Show({kGrid}, FORMULA(RowPositions(x))),
            "[[[0], [0, 1]], [[], [0, 1, 2]]]");
  EXPECT_EQ(Show({kBetween}, FORMULA(ToPadded(x, 9)[1])),
            "[[[9, 9], [5, 6]], [[9, 9], [9, 9]]]");
  EXPECT_EQ(Show({kRows}, FORMULA(ToPadded(x > 2)[2])), "[true, true, false]");
}

TEST_P(RaggedOps, BroadcastsAlongAnyUniformAxis) {
  EXPECT_EQ(Show({kGrid, F32({{10}, {20}})}, FORMULA(x + y)),
            "[[[11], [22, 23]], [[], [24, 25, 26]]]");
  EXPECT_EQ(Show({kGrid, F32({{{10}}, {{20}}})}, FORMULA(y + x)),
            "[[[11], [12, 13]], [[], [24, 25, 26]]]");
  EXPECT_EQ(Show({kBetween, F32({{10}, {20}})}, FORMULA(x + y)),
            "[[[[11], [22]], [[13, 14], []]], [[[], [25, 26]]]]");
  EXPECT_EQ(Show({kNested}, FORMULA(x - ReduceMin(x, 2, {.keepdims = true}))),
            "[[[0, 1], [0]], [], [[], [0, 1, 2]]]");
}

TEST_P(RaggedOps, ReducesAnyAxesThatLeaveRowsWhole) {
  EXPECT_EQ(Show({kGrid}, FORMULA(ReduceSum(x, 2))), "[[1, 5], [0, 15]]");
  EXPECT_EQ(Show({kGrid}, FORMULA(ReduceSum(x, {1, 2}))), "[6, 15]");
  EXPECT_EQ(Show({kGrid}, FORMULA(ReduceMean(x, {0, 2}))), "[1, 4]");
  EXPECT_EQ(Show({kGrid}, FORMULA(ReduceAny(x > 1, {0, 2}))), "[false, true]");
  EXPECT_EQ(Show({kBetween}, FORMULA(ReduceSum(x, 3))),
            "[[[1, 2], [7, 0]], [[0, 11]]]");
  EXPECT_EQ(Show({kBetween}, FORMULA(ReduceSum(x, {2, 3}))), "[[3, 7], [11]]");
  EXPECT_EQ(Show({kBetween}, FORMULA(ReduceSum(x, {1, 3}))),
            "[[8, 2], [0, 11]]");
  EXPECT_EQ(Show({kBetween}, FORMULA(ReduceMean(x, {1, 2, 3}))), "[2.5, 5.5]");
  EXPECT_EQ(Show({kPoints}, FORMULA(ReduceMean(x, {0, 1}))), "[3, 4]");
  EXPECT_EQ(Show({kRows}, FORMULA(ReduceAll(x > 1, 1))), "[false, true, true]");
  EXPECT_EQ(Show({Rows({{1, 7, 7}, {3}})}, FORMULA(ArgMax(x))), "[1, 0]");
}

TEST_P(RaggedOps, TiesAcrossRaggedAndUniformAxesShareEqually) {
  EXPECT_EQ(Show({Rows({{{7, 7, 7}, {7, 0, 0}}, {}})},
                 FORMULA(Gradient(ReduceMax(x, {1, 2}), x))),
            "[[[0.25, 0.25, 0.25], [0.25, 0, 0]], []]");
}

TEST_P(RaggedOps, SumsRunWithinRows) {
  EXPECT_EQ(Show({kRows}, FORMULA(Cumsum(x, 1))), "[[1, 3, 6], [], [4, 9]]");
  EXPECT_EQ(Show({kNested},
                 FORMULA(Cumsum(x, 2, {.exclusive = true, .reverse = true}))),
            "[[[2, 0], [0]], [], [[], [11, 6, 0]]]");
}

TEST_P(RaggedOps, IndexesAndSlicesEachAxis) {
  EXPECT_EQ(Show({kRows}, FORMULA(x[{Slice(), Slice({}, -1)}])),
            "[[1, 2], [], [4]]");
  EXPECT_EQ(Show({kRows}, FORMULA(x[{Slice(), Slice({}, {}, -2)}])),
            "[[3, 1], [], [5]]");
  EXPECT_EQ(Show({kRows}, FORMULA(x[{Slice({}, {}, 2), -1}])), "[3, 5]");
  EXPECT_EQ(Show({kRows, I32(2)}, FORMULA(x[y])), "[4, 5]");
  EXPECT_EQ(Show({kNested}, FORMULA(x[0])), "[[1, 2], [3]]");
  EXPECT_EQ(Show({kNested}, FORMULA(x[{2, 1, 0}])), "4");
  EXPECT_EQ(Show({kNested}, FORMULA(x[{Slice(), Slice(1, {})}])),
            "[[[3]], [], [[4, 5, 6]]]");
  EXPECT_EQ(Show({kGrid}, FORMULA(x[{Slice(), 1}])), "[[2, 3], [4, 5, 6]]");
  EXPECT_EQ(Show({kBetween}, FORMULA(x[{Slice(), -1}])),
            "[[[3, 4], []], [[], [5, 6]]]");
  EXPECT_EQ(Show({kBetween}, FORMULA(x[{Slice(), Slice(), 0}])),
            "[[[1], [3, 4]], [[]]]");
}

TEST_P(RaggedOps, Gathers) {
  const RaggedTensor ids =
      Must(RaggedTensor::FromList<int32_t>({{2, 0}, {}, {1}}));
  const GatherOptions in_rows = {.axis = 1, .batch_dims = 1};
  EXPECT_EQ(Show({kNested, I32({2, 0, 2})}, FORMULA(Gather(x, y))),
            "[[[], [4, 5, 6]], [[1, 2], [3]], [[], [4, 5, 6]]]");
  EXPECT_EQ(Show({kRows, ids}, FORMULA(Gather(x, y))),
            "[[[4, 5], [1, 2, 3]], [], [[]]]");
  EXPECT_EQ(Show({kRows, ids}, FORMULA(Gather(x, y, in_rows))),
            "[[3, 1], [], [5]]");
  EXPECT_EQ(Show({kRows, ids}, FORMULA(Gather(ToPadded(x), y, in_rows))),
            "[[3, 1], [], [5]]");
  EXPECT_EQ(Show({kBetween, I32({1, 0})}, FORMULA(Gather(x, y, in_rows))),
            "[[[3, 4], []], [[], [5, 6]]]");
  EXPECT_EQ(Show({kRows}, FORMULA(BooleanMask(x, RowLengths(x) > 0))),
            "[[1, 2, 3], [4, 5]]");
  EXPECT_EQ(Show({kRows}, FORMULA(BooleanMask(x, x > 2))), "[3, 4, 5]");
  EXPECT_EQ(Show({ids}, FORMULA(ScatterAdd(Zeros({4}, kInt32), x, x + 1))),
            "[1, 2, 3, 0]");
  EXPECT_EQ(Show({kRows}, FORMULA(SegmentSum(x, RowPositions(x), 3))),
            "[5, 7, 3]");
}

TEST_P(RaggedOps, JoinsAlongEachAxis) {
  EXPECT_EQ(Show({kRows}, FORMULA(Concat({Zeros({x.dim(0), 1}), x, x}, 1))),
            "[[0, 1, 2, 3, 1, 2, 3], [0], [0, 4, 5, 4, 5]]");
  EXPECT_EQ(Show({kNested}, FORMULA(Concat({x[Slice(2, {})], x}))),
            "[[[], [4, 5, 6]], [[1, 2], [3]], [], [[], [4, 5, 6]]]");
  EXPECT_EQ(Show({kNested}, FORMULA(Concat({x, -x}, 1)[0])),
            "[[1, 2], [3], [-1, -2], [-3]]");
  EXPECT_EQ(Show({kNested}, FORMULA(Concat({x, -x}, 2)[0])),
            "[[1, 2, -1, -2], [3, -3]]");
  EXPECT_EQ(Show({kGrid, kGrid}, FORMULA(Concat({x, -y}, 1)[0])),
            "[[1], [2, 3], [-1], [-2, -3]]");
  EXPECT_EQ(Show({kRows, kRows}, FORMULA(Stack({x, -y}, 1)[2])),
            "[[4, 5], [-4, -5]]");
  EXPECT_EQ(Show({kRows, kRows}, FORMULA(Stack({x, -y}, 2)[2])),
            "[[4, -4], [5, -5]]");
  EXPECT_EQ(Show({kGrid}, FORMULA(SplitEvenly(x, 2, 1)[1])),
            "[[[2, 3]], [[4, 5, 6]]]");
}

TEST_P(RaggedOps, Rearranges) {
  EXPECT_EQ(Show({kNested}, FORMULA(Reverse(x, {0, 1, 2}))),
            "[[[6, 5, 4], []], [], [[3], [2, 1]]]");
  EXPECT_EQ(Show({kRows}, FORMULA(Tile(ExpandDims(x, 1), {1, 2, 1})[2])),
            "[[4, 5], [4, 5]]");
  EXPECT_EQ(Show({kRows}, FORMULA(Squeeze(ExpandDims(x, 0), 0))),
            kRows.ToString());
  EXPECT_EQ(
      Show({kPoints}, FORMULA(Transpose(ReshapeTrailing(x, 1, {1, -1}))[2])),
      "[[[5], [6]]]");
  EXPECT_EQ(Show({kPoints}, FORMULA(Pad(x, {{0, 0}, {0, 0}, {1, 0}}, 9)[2])),
            "[[9, 5, 6]]");
  EXPECT_EQ(Show({kPoints, F32({1, 10})}, FORMULA(Einsum("btd,d->bt", {x, y}))),
            "[[21, 43], [], [65]]");
}

TEST_P(RaggedOps, WindowsStayWithinRows) {
  auto on_steps = [&](auto op) {
    return Show({kRows}, FORMULA(Squeeze(op(ExpandDims(x, 2)), 2)));
  };
  auto conv = [&](ConvOptions options) {
    return on_steps([&](Expr x) {
      return Conv(x, F32({{{100}}, {{10}}, {{1}}}), options);
    });
  };
  EXPECT_EQ(conv({}), "[[123], [], []]");
  EXPECT_EQ(conv({.padding = Padding::kSame}),
            "[[12, 123, 230], [], [45, 450]]");
  EXPECT_EQ(conv({.strides = {2}, .padding = Padding::kSame}),
            "[[12, 230], [], [450]]");
  EXPECT_EQ(conv({.dilations = {2}, .padding = Padding::kCausal}),
            "[[1, 2, 13], [], [4, 5]]");
  EXPECT_EQ(on_steps([](Expr x) { return MaxPool(x, {.window = {2}}); }),
            "[[2], [], [5]]");
  EXPECT_EQ(on_steps([](Expr x) {
              return MaxPool(-x, {.window = {2}, .padding = Padding::kSame});
            }),
            "[[-1, -3], [], [-4]]");
  EXPECT_EQ(on_steps([](Expr x) {
              return AveragePool(x, {.window = {2}, .padding = Padding::kSame});
            }),
            "[[1.5, 3], [], [4.5]]");
}

TEST_P(RaggedOps, NoRowsAndOnlyEmptyRows) {
  for (const RaggedTensor& empty : {RaggedTensor(), Rows({{}, {}})}) {
    const std::string same = empty.ToString();
    EXPECT_EQ(Show({empty}, FORMULA(Softmax(Cumsum(Reverse(x, 1), 1)))), same);
    EXPECT_EQ(
        Show({empty}, FORMULA(Concat({x, x[{Slice(), Slice(1, {})}]}, 1))),
        same);
    EXPECT_EQ(Show({empty}, FORMULA(ToPadded(RaggedFromMask(x, x > 0)))), same);
  }
}

TEST_P(RaggedOps, AttentionPoolsEachSet) {
  EXPECT_EQ(Show({kPoints, HostZeros({2, 1})},
                 FORMULA(ReduceSum(Softmax(Matmul(x, y), 1) * x, 1))),
            "[[2, 3], [0, 0], [5, 6]]");
}

TEST_P(RaggedOps, Derivatives) {
  const Tensor values = F64({0.3, -1.2, 0.8, -0.5, 1.1, 0.1});
  const RaggedTensor between = Must(kBetween.WithValues(values));
  const RaggedTensor rows =
      Must(RaggedTensor::FromLengths(values, I32({4, 0, 2})));
  ExpectDerivatives({between}, FORMULA(Softmax(x) * LogSoftmax(x)));
  ExpectDerivatives({between}, FORMULA(ReduceVariance(x, {0, 1, 3})));
  ExpectDerivatives({between}, FORMULA(ToPadded(Concat({x, Square(x)}, 1))));
  ExpectDerivatives(
      {rows}, FORMULA(Cumsum(x, 1) * ReduceMean(x, 1, {.keepdims = true})));
  ExpectDerivatives(
      {rows}, FORMULA(Conv(ExpandDims(x, 2), F64({{{0.5}}, {{-0.7}}, {{0.2}}}),
                           {.padding = Padding::kSame})));
}

}  // namespace
}  // namespace lithe::harness
