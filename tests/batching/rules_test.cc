// Each batching rule gives what a loop over the rows does.

#include "tests/batching/support.h"

namespace lithe::harness {
namespace {

Expr Places(const SizeExpr& count) { return Cast(Range(count), kFloat64); }
Expr Heads(const Expr& x) { return Reshape(x, {1, x.dim(0), 2, 2}); }
Expr Attend(const Expr& queries, const Expr& keys,
            const AttentionOptions& options = {}) {
  return Reshape(ScaledDotProductAttention(Heads(queries), Heads(keys),
                                           Heads(Sin(keys)), options),
                 queries.shape());
}

TEST(Rules, WorkOnEachToken) {
  ExpectBatched(ROW(Gelu(Matmul(ExpandDims(x, 0), Exp(w)) + w[0])[0]));
  ExpectBatched(ROW(Transpose(Matmul(w, Transpose(x)))));
  ExpectBatched(
      ROW(Normalize(x, -1, {.scale = w[1], .offset = ReduceSum(y, 0)})));
  ExpectBatched(ROW(
      SparseSoftmaxCrossEntropy(ArgMax(x), Gather(w, ArgMin(x)) * Softmax(x))));
  ExpectBatched(
      ROW(ReduceSum(Matmul(Transpose(Reshape(x, {n, 2, 2}), {1, 0, 2}),
                           Reshape(w, {2, 2, 4})),
                    0)));
  ExpectBatched(ROW(Concat({Cumsum(Sort(x), 1), Reverse(x, 1)}, 1)));
}

TEST(Rules, ReductionsOfARow) {
  ExpectBatched(ROW(Softmax(x, 0) * ReduceSum(y) + ReduceSum(x, 0)));
  ExpectBatched(ROW(ReduceMax(Round(x) + x - StopGradient(x)) +
                    ReduceMin(y, 0) + Cast(ArgMax(x, 0), kFloat64)),
                {.shortest_row = 1});
  ExpectBatched(ROW(Normalize(x, 0, {.scale = w[2]})));
  ExpectBatched(ROW(Matmul(ExpandDims(Places(n), 0), x)));
  ExpectBatched(ROW(ReduceProd(x, 0)), {.ragged_loops = 1});
}

TEST(Rules, PositionsAndSlices) {
  ExpectBatched(ROW(x * ExpandDims(Places(n), 1) + Cast(n * m / 2, kFloat64)));
  ExpectBatched(ROW(x[0] * y[-1]), {.shortest_row = 1});
  ExpectBatched(ROW(Reverse(x, 0) * x));
  ExpectBatched(
      ROW(ReduceSum(Sin(x[Slice(1, n, 2)]), 0) + ReduceSum(w[Slice(0, n)], 0)));
  ExpectBatched(ROW(Matmul(ExpandDims(Places(n + m + 6), 0),
                           Pad(Concat({x, w, y}), {{1, 1}, {0, 0}}))));
  ExpectBatched(ROW(Gather(y, Range(n) % m)), {.shortest_row = 1});
  ExpectBatched(ROW(ScatterAdd(w, ArgMax(x), x)));
  ExpectBatched(ROW(ScatterAdd(x, Range(m) % n, y)), {.shortest_row = 1});
  ExpectBatched(ROW(Softmax(Reshape(x, {4 * n}))[Slice(0, n)] * Places(n)));
}

TEST(Rules, RunningValuesAndSorts) {
  ExpectBatched(ROW(Sort(x, 0) + Cumprod(x) + LogCumsumExp(x)));
  ExpectBatched(
      ROW(x * Cast(Cumsum(Cast(x > 0, kInt64), 0, {.reverse = true}) +
                       Cumsum(Cast(x < 0, kInt64), 0, {.exclusive = true}),
                   kFloat64)));
  ExpectBatched(ROW(TopK(Transpose(x), 2).values),
                {.ragged_loops = 1, .shortest_row = 2});
  ExpectBatched(ROW(Cumsum(x) * x), {.ragged_loops = 1});
}

TEST(Rules, SizesThatDependOnData) {
  ExpectBatched(ROW(ReduceSum(
      Softmax(Matmul(BooleanMask(x, ReduceSum(x, 1) > 0), w), 0) * w[0], 0)));
  // One loop collects an output of any other length.
  ExpectBatched(ROW(BooleanMask(Matmul(x, w), ReduceSum(x, 1) > 0)),
                {.ragged_loops = 1, .dense_loops = 1});
}

TEST(Rules, Windows) {
  ExpectBatched(ROW(Conv(ExpandDims(x, 0), Reshape(w, {2, 4, 2}),
                         {.padding = Padding::kSame})[0] *
                    x[{Slice(), Slice(0, 2)}]),
                {.shortest_row = 1});
  ExpectBatched(
      ROW(ReduceSum(
          MaxPool(Conv(ExpandDims(x, 0), Reshape(w, {2, 4, 2})), {.window = 2}),
          1)),
      {.shortest_row = 3});
}

TEST(Rules, Attention) {
  ExpectBatched(ROW(Attend(Matmul(x, w), x, {.causal = true})));
  ExpectBatched(ROW(Attend(x, y) + Attend(x, w)));
  ExpectBatched(ROW(Attend(w, x, {.bias = ReduceSum(x, 1)})));
  ExpectBatched(ROW(Attend(
      x, y,
      {.bias = Abs(ExpandDims(Places(n), 1) - Places(m)),
       .mask = ExpandDims(Range(n), 1) >= Range(m) && ReduceSum(y, 1) > -1})));
  // A learned value for each pair is in memory for one row at a time.
  ExpectBatched(ROW(Attend(x, x, {.bias = Matmul(x, Transpose(Sin(x)))})),
                {.ragged_loops = 1});
}

TEST(Rules, SquareValuesStayInOneLoop) {
  ExpectBatched(
      ROW(Matmul(
          Matmul(Square(Softmax(Matmul(Matmul(x, w), Transpose(y)), 0)), y),
          w)),
      {.ragged_loops = 1});
  ExpectBatched(
      ROW(ReduceSum(Exp(-ReduceSum(Square(ExpandDims(x, 1) - y), 2)), 1)),
      {.ragged_loops = 1});
}

TEST(Rules, Matrices) {
  auto gram = [](const Expr& x) {
    return Matmul(Transpose(x), x) + OneHot(Range(4), 4, kFloat64);
  };
  ExpectBatched(ROW(Solve(gram(x), Cholesky(gram(y)))), {.ragged_loops = 2});
  ExpectBatched(ROW(Transpose(Solve(gram(w), Transpose(x)))));
  ExpectBatched(ROW(Matmul(x, w * ReduceSum(y, 0))), {.ragged_loops = 1});
}

TEST(Rules, OpsThatSteerGradients) {
  ExpectBatched(ROW(Recompute([&] { return Softmax(Matmul(x, w), 0); })));
  ExpectBatched(ROW(CustomGradient({x, w}, x * 2, [&](const Expr& g) {
    return std::vector<Expr>{g * ReduceSum(y, 0), w * ReduceSum(g)};
  })));
}

TEST(Rules, MapsNest) {
  ExpectBatched(ROW(Map(x, [&](Expr token) {
    return Softmax(Matmul(ExpandDims(token, 0), w))[0] * ReduceSum(y, 0);
  })));
}

}  // namespace
}  // namespace lithe::harness
