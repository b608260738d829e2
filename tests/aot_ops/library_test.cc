// Ops that no reference case covers, through an export and a compiled library.

#include "tests/conformance/ahead_of_time.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

TEST(OpsAheadOfTime, SortsAndTheirGradient) {
  const auto call = Must(conformance::CompileAheadOfTime(Must(Trace(
      {RaggedTensorSpec(kFloat32, {None, Ragged}),
       TensorSpec(kFloat32, {None, 2})},
      [](Expr rows, Expr matrix) {
        const Expr sorted = Sort(rows, 1, {.descending = true});
        return std::tuple(
            sorted, Gradient(sorted * Cast(RowPositions(rows), kFloat32), rows),
            ArgSort(matrix, 0));
      }))));
  const auto results =
      Must(call({Rows({{2, 3, 2}, {}, {1, 5}}), F32({{NAN, 1}, {0, 1}})}));
  EXPECT_EQ(results[0].ragged()->ToString(), "[[3, 2, 2], [], [5, 1]]");
  EXPECT_EQ(results[1].ragged()->ToString(), "[[1, 0, 2], [], [1, 0]]");
  EXPECT_EQ(results[2].tensor()->ToString(), "[[1, 0], [0, 1]]");
}

TEST(OpsAheadOfTime, ChoicesAndOneHot) {
  const auto call = Must(conformance::CompileAheadOfTime(
      Must(Trace({TensorSpec(kFloat32, {None}), TensorSpec(kInt32, {None})},
                 [](Expr x, Expr ids) {
                   return std::pair(Gradient(Select(x > 0, Sqrt(x), 0), x),
                                    OneHot(ids, 3));
                 }))));
  EXPECT_EQ(*Must(call({F32({-1, 4}), I32({2})}))[0].tensor(), F32({0, 0.25}));
  EXPECT_TRUE(Fails(call({F32({-1, 4}), I32({1, 3})}), {"OneHot: index 3"}));
}

TEST(OpsAheadOfTime, DepthwiseWindowsAndTheirGradients) {
  const auto call = Must(conformance::CompileAheadOfTime(Must(Trace(
      {TensorSpec(kFloat32, {None, None, 2}), TensorSpec(kFloat32, {2, 1, 2})},
      [](Expr x, Expr w) {
        const Expr y = MaxPool(Conv(x, w, {.groups = 2}), {.window = {2}});
        return std::tuple(y, Gradient(y, x), Gradient(y, w));
      }))));
  const auto results = Must(
      call({F32({{{1, 2}, {3, 4}, {5, 9}}}), F32({{{10, 1}}, {{1, -1}}})}));
  EXPECT_EQ(results[0].ToString(), "[[[35, -2]]]");
  EXPECT_EQ(results[1].ToString(), "[[[0, 1], [10, -1], [1, 0]]]");
  EXPECT_EQ(results[2].ToString(), "[[[3, 2]], [[5, 4]]]");
}

TEST(OpsAheadOfTime, PlainAttentionAndItsGradient) {
  const auto call = Must(conformance::CompileAheadOfTime(Must(
      Trace({TensorSpec(kFloat32, {"n", 1}), TensorSpec(kFloat32, {"n", 1})},
            [](Expr x, Expr v) {
              const Expr steps = Range(x.dim(0));
              const Expr scores = Select(ExpandDims(steps, 1) >= steps,
                                         Tanh(Matmul(x, Transpose(x))), -1e9);
              const Expr y = Matmul(Softmax(scores), v);
              return std::tuple(y, Gradient(y, v));
            }))));
  const auto results = Must(call(
      {Must(F32({0, 0}).Reshape({2, 1})), Must(F32({2, 6}).Reshape({2, 1}))}));
  EXPECT_EQ(results[0].ToString(), "[[2], [4]]");
  EXPECT_EQ(results[1].ToString(), "[[1.5], [0.5]]");
}

TEST(OpsAheadOfTime, AMapOfRaggedRowsWithTheirGradients) {
  const auto call = Must(conformance::CompileAheadOfTime(Must(Trace(
      {RaggedTensorSpec(kFloat32, {None, Ragged}), TensorSpec(kFloat32, {})},
      [](Expr rows, Expr w) {
        return Map(rows, [&](Expr x) {
          Assert(ReduceAll(x > 0), "a value is not positive");
          const Expr y = Cond(
              x.dim(0) > 1, [&] { return Cumsum(x) * w; },
              [&] { return x * w * w; });
          return std::pair(y, Gradient(y, w));
        });
      }))));
  const Tensor w = Tensor::Scalar(3.0f);
  const auto results = Must(call({Rows({{1, 2}, {}, {4}}), w}));
  EXPECT_EQ(results[0].ToString(), "[[3, 9], [], [36]]");
  EXPECT_EQ(results[1].ToString(), "[4, 0, 24]");
  EXPECT_TRUE(Fails(call({Rows({{1}, {2, -1}}), w}), {"in row 1 of the Map"}));
}

TEST(OpsAheadOfTime, DecodingWithBeams) {
  const auto call = Must(conformance::CompileAheadOfTime(Must(Trace(
      {TensorSpec(kFloat32, {None, 2}), TensorSpec(kInt32, {None, None})},
      [](Expr p, Expr prompts) {
        const auto bigrams = [&](const Expr& tokens, const std::vector<Expr>&) {
          return DecodeStep{Gather(Log(p), tokens), {}};
        };
        return std::pair(
            CtcBeamSearch(ExpandDims(Log(p), 0)).labels,
            Generate(prompts, 2, bigrams, {.beam_width = 2}).tokens);
      }))));
  const auto results =
      Must(call({F32({{0.6, 0.4}, {0.55, 0.45}}), I32({{0}, {1}})}));
  EXPECT_EQ(results[0].ToString(), "[[[1]]]");
  EXPECT_EQ(results[1].ToString(), "[[0, 0], [0, 0]]");
}

}  // namespace
}  // namespace lithe::harness
