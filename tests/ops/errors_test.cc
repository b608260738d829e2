// Each mistake is refused in the user's terms, while tracing or at the call.

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class OpErrors : public OpTest {};
LITHE_ON_BOTH_BACKENDS(OpErrors);

const Tensor kMatrix = F32({{1, 2, 3}, {4, 5, 6}});
const Tensor kPair = F32({1, 2});
const RaggedTensor kRows = Rows({{1, 2, 3}, {}, {4, 5}});

TEST_P(OpErrors, NameTheLineAndTheOp) {
  EXPECT_TRUE(Refuses({kPair}, FORMULA(x + 1 && x), {Here() + "LogicalAnd: "}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(x[2]), {Here() + "Index: index 2"}));
}

TEST_P(OpErrors, ElementTypes) {
  EXPECT_TRUE(Refuses({kPair, I32({1, 2})}, FORMULA(x * y),
                      {"lhs is f32[", "rhs is i32[", "Cast"}));
  EXPECT_TRUE(Refuses({I32({1})}, FORMULA(x / 2), {"FloorDiv"}));
  EXPECT_TRUE(Refuses({I32({1})}, FORMULA(x * 0.5), {"0.5"}));
  EXPECT_TRUE(Refuses({I32({1})}, FORMULA(Relu(x)), {"needs floats"}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(Gather(x, x)), {"needs integers"}));
}

TEST_P(OpErrors, Shapes) {
  EXPECT_TRUE(Refuses({kMatrix, kPair}, FORMULA(x + y),
                      {"axis 1 must match", "2 against 3"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Matmul(x, x)), {"inner dims"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Reshape(x, {4, -1})), {"6 elements"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Reshape(x, {-1, -1})), {"only one"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Squeeze(x, 0)), {"but has 2"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Concat({x, Transpose(x)})),
                      {"axis 1 must match", "value 1"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Split(x, {4, -1}, 1)[1]),
                      {"add up to 4", "size 3"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(SplitEvenly(x, 2, 1)[1]), {"size 3"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Zeros({x.dim(0) - 5})),
                      {"must not be negative, but is -3"}));
  EXPECT_TRUE(
      Refuses({kMatrix}, FORMULA(TopK(x, 4).values), {"k is 4", "only 3"}));
  EXPECT_TRUE(Refuses({HostZeros({2, 0})}, FORMULA(ArgMax(x)), {"is empty"}));
}

TEST_P(OpErrors, Axes) {
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(ReduceSum(x, 2)), {"axis 2"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(ReduceSum(x, {1, -1})), {"twice"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Transpose(x, {0, 0})), {"twice"}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(x[{0, 0}]), {"too many"}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(x[Slice({}, {}, 0)]), {"step"}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(Einsum("ij->i", {x})), {"each axis"}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(Einsum("i->j", {x})), {"'j'"}));
  EXPECT_TRUE(Refuses({kPair}, FORMULA(Einsum("{0}", {x})), {"look like"}));
  EXPECT_TRUE(Refuses({kMatrix}, FORMULA(Einsum("ij,jk", {x, x})), {"'j' is"}));
}

TEST_P(OpErrors, IndicesAndDivisors) {
  EXPECT_TRUE(Refuses({kPair, I32({0, 2, 7})}, FORMULA(Gather(x, y)),
                      {"index 2 at position 1", "size 2"}));
  EXPECT_TRUE(
      Refuses({kPair, I32({-1})}, FORMULA(ScatterAdd(x, y, 1)), {"index -1"}));
  EXPECT_TRUE(Refuses({kPair, I32(-3)}, FORMULA(x[y]), {"index -3", "size 2"}));
  EXPECT_TRUE(Refuses({kPair, I32({0, 4})}, FORMULA(SegmentSum(x, y, 4)),
                      {"id 4", "4 segments"}));
  EXPECT_TRUE(Refuses({I32({1, 0})}, FORMULA(7 % x), {"by 0, at position 1"}));
  EXPECT_TRUE(Refuses({I32(0)}, FORMULA(Range(0, 5, x)), {"delta"}));
  EXPECT_TRUE(Refuses({F32(INFINITY)}, FORMULA(Range(x)), {"no finite range"}));
}

TEST_P(OpErrors, Labels) {
  EXPECT_TRUE(Refuses({I32({3, 10206}), HostZeros({2, 10})},
                      FORMULA(SparseSoftmaxCrossEntropy(x, y)),
                      {"label 10206 at position 1", "10 classes"}));
  EXPECT_TRUE(Refuses({I32({{0}, {1}}), kMatrix},
                      FORMULA(SparseSoftmaxCrossEntropy(x, y)),
                      {"without its last axis"}));
  EXPECT_TRUE(Refuses({F32({{0}, {1}}), kMatrix},
                      FORMULA(SoftmaxCrossEntropy(x, y)), {"1 against 3"}));
}

TEST_P(OpErrors, Windows) {
  const Tensor steps = HostZeros({2, 3, 4});
  EXPECT_TRUE(Refuses({steps}, FORMULA(MaxPool(x, {.window = {5}})),
                      {"spans 5 steps", "only 3", "kSame"}));
  EXPECT_TRUE(Refuses({steps}, FORMULA(AveragePool(x, {.window = {2, 2}})),
                      {"[batch, space..., channels]"}));
  EXPECT_TRUE(
      Refuses({steps}, FORMULA(MaxPool(x, {.window = {0}})), {"window size"}));
  EXPECT_TRUE(Refuses({steps}, FORMULA(Conv(x, Ones({2, 5, 6}))),
                      {"4 channels and the kernel 5"}));
}

TEST_P(OpErrors, BadRows) {
  EXPECT_TRUE(Refuses({kPair, I32({2, -1, 1})},
                      FORMULA(RaggedFromLengths(x, y)),
                      {"length -1 at position 1"}));
  EXPECT_TRUE(Refuses({kPair, I32({1, 2})}, FORMULA(RaggedFromLengths(x, y)),
                      {"add up to 3", "2 values"}));
  EXPECT_TRUE(Refuses({kPair, I32({0, 2, 1, 2})},
                      FORMULA(RaggedFromSplits(x, y)), {"split 2 is 1"}));
  EXPECT_TRUE(Refuses({kPair, I32({})}, FORMULA(RaggedFromSplits(x, y)),
                      {"at least the 0"}));
  EXPECT_TRUE(Refuses({kMatrix, I32({1, 4})}, FORMULA(RaggedFromPadded(x, y)),
                      {"length 4", "3 padded steps"}));
  EXPECT_TRUE(
      Refuses({kRows}, FORMULA(x[{Slice(), 0}]), {"row 1, of length 0"}));
  EXPECT_TRUE(Refuses({kRows}, FORMULA(ArgMax(x)), {"row 1 is empty"}));
  EXPECT_TRUE(Refuses({kRows, I32({0, 0, 0})},
                      FORMULA(Gather(x, y, {.axis = 1, .batch_dims = 1})),
                      {"position 1", "length 0"}));
}

TEST_P(OpErrors, WhatRaggedValuesCannotDoHasAWayForward) {
  EXPECT_TRUE(Refuses({kRows}, FORMULA(ReduceSum(x, 0)), {"ToPadded"}));
  EXPECT_TRUE(Refuses({kRows}, FORMULA(Reshape(x, {-1})), {"flat_values"}));
  EXPECT_TRUE(Refuses({kRows}, FORMULA(Transpose(x)), {"Map"}));
  EXPECT_TRUE(Refuses({kRows, kMatrix}, FORMULA(Matmul(x, y)), {"Map"}));
  EXPECT_TRUE(Refuses({kRows, kPair}, FORMULA(x + y), {"a dim of 1"}));
  EXPECT_TRUE(Refuses({kRows}, FORMULA(x + ExpandDims(x, 2)), {"ExpandDims"}));
  EXPECT_TRUE(Refuses({kRows}, FORMULA(x + Zeros({2, 1, 1})), {"ExpandDims"}));
}

// After the first error every operand is empty, and no op may trip on that.
TEST_P(OpErrors, LaterOpsDoNothing) {
  const Generator random;
  auto everything = [&](In in) {
    Expr x = in[0] + Cast(in[0], kInt32);
    const std::vector<Expr> results = {Cast(x, kBool),
                                       x / x,
                                       x % x,
                                       Select(x, x, x),
                                       Clip(x, 0, 1),
                                       Full({2}, x),
                                       ZerosLike(x),
                                       Range(x),
                                       OneHot(x, 2),
                                       SequenceMask(x),
                                       ReduceMax(x),
                                       ReduceProd(x),
                                       ArgMax(x),
                                       TopK(x, 1).values,
                                       Cumsum(x),
                                       SegmentMean(x, x, 2),
                                       Matmul(x, x),
                                       Einsum("i", {x}),
                                       Reshape(x, {1}),
                                       ReshapeTrailing(x, 1, {1}),
                                       ExpandDims(x, 0),
                                       Squeeze(x, 0),
                                       Transpose(x),
                                       Transpose(x, {0}),
                                       BroadcastTo(x, {2}),
                                       BroadcastLike(x, x),
                                       Concat({x}),
                                       Stack({x}),
                                       Split(x, {1, 1})[1],
                                       SplitEvenly(x, 2)[1],
                                       Pad(x, {}),
                                       Tile(x, {}),
                                       Reverse(x, 0),
                                       BandPart(x, 0, 0),
                                       x[0],
                                       Gather(x, x),
                                       ScatterAdd(x, x, x),
                                       BooleanMask(x, x),
                                       RaggedFromLengths(x, x),
                                       RaggedFromSplits(x, x),
                                       RaggedFromPadded(x, x),
                                       RaggedFromMask(x, x),
                                       ToPadded(x),
                                       RowIds(x),
                                       Softmax(x),
                                       SoftmaxCrossEntropy(x, x),
                                       SparseSoftmaxCrossEntropy(x, x),
                                       SigmoidCrossEntropy(x, x),
                                       Conv(x, x),
                                       AveragePool(x, {}),
                                       random.Normal({2}),
                                       random.Integers({}, 2),
                                       random.Bernoulli({}, x),
                                       random.Categorical(x)};
    for (const Expr& result : results) EXPECT_TRUE(result.empty());
    return x;
  };
  EXPECT_TRUE(Refuses({kPair}, everything, {"Add: "}));
}

}  // namespace
}  // namespace lithe::harness
