// The manual's samples of host values, tracing and ops.

#include <cmath>
#include <iostream>

#include "gmock/gmock.h"
#include "lithe/export.h"
#include "lithe/profiler.h"
#include "tests/manual/sample.h"

namespace lithe {

#include "custom-ops/the-shape-rule-and-the-gradient.inc"

namespace {

using ::testing::HasSubstr;

Function Doubling() {
  return *Trace({TensorSpec("x", kFloat32, {None})},
                [](Expr x) { return 2 * x; });
}

Fields Batch() { return {{"x", Tensor::Vector<float>({1, 2})}}; }

SAMPLE(HostValues, Tensors) {
#include "host-values/tensor.inc"
  EXPECT_EQ(best.ToString(), "[1, 0]");
#include "host-values/raggedtensor.inc"
  const Tensor y = best;
#include "host-values/tensorarray-value-and-fields.inc"
  EXPECT_EQ(labels.ToString(), y.ToString());
#include "host-values/variable.inc"
  EXPECT_EQ(now.ToString(), "0.05");
  return absl::OkStatus();
}

SAMPLE(Settings, Cancelling) {
  const Function step = Doubling();
  const Fields batch = Batch();
#include "settings/cancelling-a-call.inc"
  token.Cancel();
  EXPECT_TRUE(absl::IsCancelled(step.Call(batch)));
  return loss.status();
}

SAMPLE(Signatures, Top) {
#include "signatures-and-tracing/top.inc"
  EXPECT_EQ(loss, 10);
  return absl::OkStatus();
}

SAMPLE(Signatures, Calls) {
  LITHE_ASSIGN_OR_RETURN(
      Function f, Trace({TensorSpec(kFloat32, {2}), TensorSpec(kFloat32, {})},
                        [](Expr x, Expr k) { return std::pair(k * x, k); }));
  const Tensor x = Tensor::Vector<float>({2, 4});
#include "signatures-and-tracing/calls.inc"
  EXPECT_EQ(y.ToString(), "[1, 2]");
  return absl::OkStatus();
}

TEST(ControlFlow, CondAndWhile) {
  auto sample = [] {
    const Expr x = Floats({-1, -2}, {2});
    const int k = 2;
#include "control-flow-and-gradients/cond.inc"
#include "control-flow-and-gradients/while.inc"
    return std::tuple(y, count, grown);
  };
  EXPECT_EQ(Shown(sample), "f32[2] [1, 4]; i32[] 2; f32[4] [-1, -2, -4, -8]");
}

TEST(ControlFlow, ScanAndMap) {
  auto sample = [] {
    const Expr xs = RaggedFromLengths(Floats({50, -90}, {2, 1}), Ids({2, 0}));
    const Expr w = Ones({1, 1}), u = w, queries = xs, keys = xs;
    const int units = 1;
#include "control-flow-and-gradients/map.inc"
#include "control-flow-and-gradients/scan-and-raggedscan.inc"
    return std::pair(last, attended);
  };
  EXPECT_EQ(Shown(sample),
            "f32[2, 1] [[-1], [0]]; f32[2, ragged, 1] [[[50], [-90]], []]");
}

TEST(ControlFlow, Gradients) {
  nn::Dense critic(nullptr, "critic", {.units = 1});
  Adam adam;
  auto sample = [&] {
    const Expr x = Floats({0.75}, {1, 1}), loss = ReduceSum(critic(x));
#include "control-flow-and-gradients/gradients.inc"
    return std::pair(y, Gradient(y, x));
  };
  EXPECT_EQ(Shown(sample), "f32[1, 1] [[1]]; f32[1, 1] [[1]]");
}

TEST(ControlFlow, Hessians) {
  nn::Dense model(
      nullptr, "model",
      {.units = 1, .use_bias = false, .kernel_initializer = init::Zeros()});
  auto sample = [&] {
    const Expr x = Ones({1, 1}), y = x;
#include "control-flow-and-gradients/forward-mode-jacobians-and-hessians.inc"
    return curvature;
  };
  EXPECT_EQ(Shown(sample), "f32[1, 1] [[-4]]");
}

TEST(ControlFlow, AssertAndPrint) {
  auto sample = [] {
    const Expr x = Floats({1, -3}, {2}), loss = ReduceSum(x);
#include "control-flow-and-gradients/assert-and-print.inc"
  };
  EXPECT_THAT(Shown(sample), HasSubstr("x must be positive, but is -3"));
}

SAMPLE(RaggedAndArrays, Both) {
  LITHE_ASSIGN_OR_RETURN(Tensor query, Tensor::Zeros(kFloat32, {3, 1}));
#include "ragged-and-arrays/ops-on-ragged-values.inc"
#include "ragged-and-arrays/tensor-arrays.inc"
  LITHE_RETURN_IF_ERROR(pool.status());
  LITHE_RETURN_IF_ERROR(squares.status());
  LITHE_ASSIGN_OR_RETURN(Tensor points,
                         Tensor::FromList<float>({{{0, 2, 4}, {2, 2, 2}}}));
  LITHE_ASSIGN_OR_RETURN(Tensor pooled, pool->Call<Tensor>(points));
  EXPECT_EQ(pooled.ToString(), "[[1, 2, 3]]");
  LITHE_ASSIGN_OR_RETURN(Tensor below, squares->Call<Tensor>(10));
  EXPECT_EQ(below.ToString(), "[0, 1, 4, 9]");
  return absl::OkStatus();
}

TEST(Masks, Top) {
  auto sample = [] {
    const Expr padded = Floats({1, 2, NAN}, {1, 3, 1}), w = Ones({1, 1});
    const Expr real = SequenceMask(Ids({2}), 3);
#include "masks/top.inc"
    return mean;
  };
  EXPECT_EQ(Shown(sample), "f32[1, 1] [[3]]");
}

SAMPLE(Ops, ChoicesAndDraws) {
  auto sample = [] {
    const Expr x = Floats({-1, 4}, {2});
#include "ops/functions-of-several-elements.inc"
    return Gradient(root, x);
  };
  EXPECT_EQ(Shown(sample), "f32[2] [0, 0.25]");
#include "ops/random-draws.inc"
  LITHE_RETURN_IF_ERROR(dropout.status());
  return dropout->Call(*Tensor::Ones(kFloat32, {2, 64}));
}

TEST(Indexing, Both) {
  auto taking = [] {
    const Expr logits = Floats({1, 2, 3, 4}, {2, 2}), labels = Ids({1, 0});
    const Expr nodes = logits, messages = -logits, receivers = Ids({1, 1});
#include "indexing/taking-and-putting.inc"
    return std::pair(picked, pooled);
  };
  EXPECT_EQ(Shown(taking),
            "f32[2, 1] [[2], [3]]; f32[2, 2] [[0, 0], [-1, -2]]");
  auto graphs = [] {
    const Expr nodes = Floats({0, 2, 4}, {3, 1});
    const Expr senders = Ids({1, 2}), receivers = Ids({0, 0});
#include "indexing/graphs.inc"
    return next;
  };
  EXPECT_EQ(Shown(graphs), "f32[3, 1] [[3], [0], [0]]");
}

TEST(Images, Resizing) {
  auto sample = [] {
    const Expr coarse = Ones({1, 1, 1, 1}), skip = Ones({1, 2, 2, 1});
    const Expr image = skip;
#include "images/resizing.inc"
    return std::pair(ReduceSum(up), Round(half));
  };
  EXPECT_EQ(Shown(sample), "f32[] 4; f32[1, 1, 1, 1] [[[[1]]]]");
}

TEST(LinearAlgebra, Top) {
  auto sample = [] {
    const Expr k = 0.5 * Eye(2), y = Floats({2, 4}, {2});
    const double noise = 0.5;
#include "linear-algebra/top.inc"
    return loss;
  };
  EXPECT_EQ(Shown(sample), "f32[] 10");
}

TEST(Signals, Top) {
  auto sample = [] {
    const Expr waves = RaggedFromLengths(Ones({800}), Ids({800, 0}));
#include "signals/top.inc"
    return std::pair(RowLengths(features), Expr(features.dim(-1)));
  };
  EXPECT_EQ(Shown(sample), "i64[2] [6, 0]; i64[] 80");
}

TEST(SequenceLabelling, Ctc) {
  auto sample = [] {
    const Expr labels = RaggedFromLengths(Ids({2, 1}), Ids({2}));
    const Expr logits = ExpandDims(99 * OneHot(Ids({2, 2, 0, 1}), 3), 0);
#include "sequence-labelling/ctc.inc"
    return std::pair(loss < 1e-6, Cast(heard, kInt32));
  };
  EXPECT_EQ(Shown(sample), "bool[] true; i32[1, ragged] [[2, 1]]");
}

TEST(SequenceLabelling, Crf) {
  struct Model : nn::Module {
    Expr operator()(const Expr& tags, const Expr& emissions) {
#include "sequence-labelling/the-linear-chain-crf.inc"
      return Cast(best, kInt32);
    }
  } model;
  auto sample = [&] {
    const Expr tags = ExpandDims(Ids({2, 0}), 0);
    return model(tags, 99 * OneHot(tags, 3));
  };
  EXPECT_EQ(Shown(sample), "i32[1, 2] [[2, 0]]");
}

TEST(CustomOps, CubeRoot) {
  ASSERT_EQ(registered, absl::OkStatus());
  auto sample = [] {
    const Expr x = Floats({8}, {1}), y = CubeRoot(x);
    return std::pair(y, Round(12 * Gradient(y, x)));
  };
  EXPECT_EQ(Shown(sample), "f32[1] [2]; f32[1] [1]");
}

SAMPLE(Tuning, Profiles) {
  const Function step = Doubling();
  const Fields batch = Batch();
  const std::vector<Fields> batches = {batch};
  {
#include "tuning/where-the-time-goes.inc"
  }
  EXPECT_TRUE(std::filesystem::exists("step.json"));
#include "tuning/predicting-more-threads.inc"
  EXPECT_EQ(predictions.size(), 2);
  return absl::OkStatus();
}

SAMPLE(Tuning, Updates) {
  const Variable table("table", *Tensor::Zeros(kFloat32, {2, 1}));
  const Variable keys("keys", *Tensor::Zeros(kFloat32, {1, 2, 1}));
  auto sample = [&] {
    const Expr ids = Ids({1}), rows = Ones({1, 1}), key = Ones({1, 1, 1});
    const Expr loss = ReduceSum(Gather(table, Ids({0})));
    const int rate = 2, position = 1;
#include "tuning/updates-of-a-part.inc"
    return std::pair(Expr(table), Expr(keys));
  };
  EXPECT_EQ(Shown(sample), "f32[2, 1] [[-2], [1]]; f32[1, 2, 1] [[[0], [1]]]");
  return absl::OkStatus();
}

TEST(Tuning, Edges) {
  auto sample = [] {
    const int nodes = 2;
    const Expr x = Floats({1, 2}, {2, 1}), table = x;
    const Expr query = ExpandDims(x, 1), key = query, value = query;
    const Expr source = Ids({0, 1}), target = Ids({1, 0}), ids = source;
    const Expr weights = Ones({2});
#include "tuning/edges-of-graphs.inc"
    return scores;
  };
  EXPECT_EQ(Shown(sample), "f32[2, 1] [[2], [2]]");
}

SAMPLE(AheadOfTime, FromCpp) {
  const Function step = Doubling(), predict = Doubling();
  Vocabulary vocabulary = Vocabulary::FromLabels(std::vector<std::string>{"a"});
#include "ahead-of-time/in-a-c-program.inc"
  LITHE_ASSIGN_OR_RETURN(auto loaded, LoadedExport::Load("tagger.lithe"));
  return loaded.GetFunction("predict").status();
}

SAMPLE(Architecture, OneFunction) {
#include "architecture/one-function-stage-by-stage.inc"
  LITHE_RETURN_IF_ERROR(step.status());
  EXPECT_THAT(step->IrText(), HasSubstr("lithe.gradient of("));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lithe
