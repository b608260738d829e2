// Tracing, calling, retracing, and calls between functions.

#include <filesystem>
#include <thread>

#include "tests/files/scratch.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Functions : public OnBackend {};
LITHE_ON_BOTH_BACKENDS(Functions);

const TensorSpec kX("x", kFloat32, {"n"});
const TensorSpec kY("y", kFloat32, {"n"});

TEST_P(Functions, CallsByPositionAndByName) {
  Function f = Traced({kX, kY}, [](Expr x, Expr y) {
    return std::tuple(x - y, ReduceSum(x), x.dim(0));
  });
  const Fields batch = {
      {"extra", I32(1)}, {"y", F32({1, 1})}, {"x", F32({3, 4})}};
  const auto wanted = std::tuple(F32({2, 3}), 7.0f, int64_t{2});
  EXPECT_EQ(Must(f.Call<Tensor, float, int64_t>(batch)), wanted);
  EXPECT_EQ(Must(f.Call<Tensor, float, int64_t>(F32({3, 4}), F32({1, 1}))),
            wanted);
  EXPECT_EQ(ToString(f.result_specs()), "(f32[n], f32[], i64[])");
}

TEST_P(Functions, ANumberTakesTheDeclaredTypeIfItFits) {
  Function f = Traced(
      {TensorSpec("rate", kFloat32, {}), TensorSpec("count", kInt32, {})},
      [](Expr rate, Expr count) { return std::tuple(rate, count); });
  EXPECT_EQ(Must(f.Call<float, int32_t>(0.1, size_t{7})), std::tuple(0.1f, 7));
  EXPECT_EQ(Must(f.Call<float, int32_t>(2, I32(7))), std::tuple(2.0f, 7));
  EXPECT_TRUE(Fails(f.Call(0.1, 7.0), {"count", "f64, not i32"}));
  EXPECT_TRUE(Fails(f.Call(0.1, int64_t{1} << 31), {"count", "i64, not i32"}));
  EXPECT_TRUE(Fails(f.Call(0.1, ~size_t{0}), {"count", "not i32"}));
  EXPECT_TRUE(Fails(f.Call(true, 7), {"rate", "bool, not f32"}));
  EXPECT_TRUE(Fails(f.Call(Tensor::Scalar(0.1), 7), {"rate", "f64, not f32"}));
  EXPECT_TRUE(Fails(f.Call(0.1, 7, 8), {"expected 2 arguments"}));
}

TEST(DumpDirectory, IsMadeIfItIsMissing) {
  const Scratch scratch;
  const std::string dumps = scratch / "new/dumps";
  const Function f =
      Must(Trace({kX}, [](Expr x) { return -x; }, {.dump_directory = dumps}));
  ASSERT_TRUE(f.Compile().ok());
  EXPECT_FALSE(std::filesystem::is_empty(dumps));
}

TEST_P(Functions, AWrongResultTypeIsRefusedBeforeTheCallRuns) {
  Variable count("count", I32(0));
  Function f = Traced({kX}, [&](Expr x) { return AssignAdd(count, 1), x; });
  EXPECT_TRUE(Fails(f.Call<float>(F32({1})), {"result 0", "scalar"}));
  EXPECT_TRUE(Fails(f.Call<RaggedTensor>(F32({1})), {"RaggedTensor"}));
  EXPECT_TRUE(Fails(f.Call<Tensor, Tensor>(F32({1})), {"2 results"}));
  EXPECT_EQ(count.Read(), I32(0));
  EXPECT_TRUE(Fails(Function().Call(), {"empty"}));
}

TEST_P(Functions, TakesAndReturnsLists) {
  Function f = Traced({kX, kY}, [](const std::vector<Expr>& all) {
    return std::vector{all[1], all[0], all[0]};
  });
  EXPECT_TRUE(Gives(f, {F32({1}), F32({2})}, {F32({2}), F32({1}), F32({1})}));
}

TEST_P(Functions, ReturnsRaggedValuesOfAnyStructure) {
  Function f = Traced({RaggedTensorSpec(kFloat32, {None, 2, Ragged, Ragged})},
                      [](Expr x) { return x + x; });
  auto make = [](const Tensor& values) {
    return Must(RaggedTensor::FromPartitions(
        values, {{{1, 2}, I32({0, 2, 3})}, {{}, I32({0, 1, 1, 3})}}));
  };
  EXPECT_TRUE(Gives(f, {make(F32({1, 2, 3}))}, {make(F32({2, 4, 6}))}));
}

TEST_P(Functions, CompilesOnceUnderConcurrentFirstCalls) {
  Variable total("total", I32(0));
  Function add = Traced({}, [&] { AssignAdd(total, 1); });
  EXPECT_EQ(add.compile_count(), 0);
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] { EXPECT_TRUE(add.Call().ok()); });
    }
  }
  EXPECT_EQ(add.compile_count(), 1);
  EXPECT_EQ(total.Read(), I32(4));
}

TEST_P(Functions, ReadsSeeTheLatestAssign) {
  Variable v("v", F32({1, 2}));
  Function f = Traced({}, [&] {
    Expr before = v;
    Assign(v, 5);
    AssignAdd(v, before);
    return std::pair(before, v);
  });
  EXPECT_TRUE(Gives(f, {}, {F32({1, 2}), F32({6, 7})}));
  EXPECT_THAT(f.variables(), ElementsAre(v));
}

TEST_P(Functions, FreezingMakesOnlyATrainingFunctionStale) {
  Variable w("w", F32(1));
  Function train = Traced({}, [&] { AssignSub(w, Gradient(w * w, w)); });
  Function predict = Traced({}, [&] { return w; });
  w.set_trainable(false);
  EXPECT_TRUE(Fails(train.Call(), {"\"w\""}));
  EXPECT_TRUE(Gives(predict, {}, {F32(1)}));
}

TEST_P(Functions, DimsRelaxSoRetracesStop) {
  Function f = TraceOnCall([](Expr x) { return ReduceSum(x, 0); }, Options());
  for (int rows : {2, 3, 4, 1, 0, 2}) {
    EXPECT_TRUE(Gives(f, {HostZeros({rows, 3})}, {HostZeros({3})}));
  }
  EXPECT_EQ(ToString(f.signature()), "(f32[?, 3])");
  EXPECT_THAT(f.retrace_reasons(),
              ElementsAre("argument 0: f32[2, 3] to f32[3, 3]"));
}

TEST_P(Functions, RelaxingKeepsABroadcastWorking) {
  Function f = TraceOnCall([](Expr x, Expr y) { return x + y; }, Options());
  EXPECT_TRUE(Gives(f, {F32({1, 2}), F32({1})}, {F32({2, 3})}));
  EXPECT_TRUE(Gives(f, {F32({1, 2, 3}), F32({1, 2, 3})}, {F32({2, 4, 6})}));
  EXPECT_TRUE(Gives(f, {F32({1, 2, 3}), F32({1})}, {F32({2, 3, 4})}));
  EXPECT_TRUE(Gives(f, {F32({0, 0, 0, 0}), F32({1})}, {F32({1, 1, 1, 1})}));
  EXPECT_EQ(f.trace_count(), 3);
}

TEST_P(Functions, ADimThatMustBeStaticIsNotRelaxed) {
  Function f = TraceOnCall([](Expr x) { return x * x.dim(0).RequireStatic(); },
                           Options());
  EXPECT_TRUE(Gives(f, {F32({1, 1})}, {F32({2, 2})}));
  EXPECT_TRUE(Gives(f, {F32({1, 1, 1})}, {F32({3, 3, 3})}));
}

TEST_P(Functions, ApplyCopiesOpsVariablesAndGradients) {
  Variable unused("unused", F32(0));
  Variable scale("scale", F32(3));
  Function positive = Traced({kX}, [&](Expr x) {
    AssignAdd(scale, 1);
    return scale * BooleanMask(x, x > 0);
  });
  Function f = Traced({kX}, [&](Expr x) {
    Assign(unused, 1);
    Expr y = Concat({positive.Apply({x}), positive.Apply({Concat({-x, x})})});
    return std::pair(y, Gradient(y, x));
  });
  EXPECT_TRUE(Gives(f, {F32({1, -2})}, {F32({4, 10, 5}), F32({9, -5})}));
  EXPECT_EQ(scale.Read(), F32(5));
}

TEST_P(Functions, ACalleeTellsItsParametersApart) {
  Function partial =
      Traced({kX, kY}, [](Expr x, Expr y) { return Gradient(x * y, x); });
  Function f = Traced({kX}, [&](Expr x) {
    return std::pair(partial.Apply({x, x}), partial.Apply({x, x * x}));
  });
  EXPECT_TRUE(Gives(f, {F32({3})}, {F32({3}), F32({9})}));
}

TEST_P(Functions, ApplyChecksTheCalleesSignature) {
  const RaggedTensorSpec named(kFloat32, {None, Ragged("length")});
  const RaggedTensorSpec any(kFloat32, {None, Ragged});
  Function add = Traced({named, named}, [](Expr a, Expr b) { return a + b; });
  EXPECT_THAT(add.IrText(), Not(HasSubstr("check")));
  Function f = Traced({any, TensorSpec(kFloat32, {None, 2})},
                      [&](Expr a, Expr b) { return add.Apply({a, b}); });
  const Tensor dense = F32({{1, 2}, {3, 4}});
  EXPECT_TRUE(
      Gives(f, {Rows({{1, 1}, {1, 1}}), dense}, {Rows({{2, 3}, {4, 5}})}));
  EXPECT_TRUE(Fails(f.Call(Rows({{1}, {1, 1, 1}}), dense), {"row 0"}));
  EXPECT_TRUE(Fails(Trace({kX}, [&](Expr x) { return add.Apply({x, x}); }),
                    {"Apply", "argument 0", "f32[n]"}));
}

TEST_P(Functions, ApplyPassesArrays) {
  Function grow =
      Traced({TensorArraySpec(kFloat32, {None})},
             [](TensorArrayExpr a) { return a.Append(a.Concat()); });
  Function open = TraceOnCall([](TensorArrayExpr a) { return a.Concat(); });
  Function f = Traced({TensorSpec(kFloat32, {None, 2})}, [&](Expr x) {
    return open.Apply(
        {grow.Apply<TensorArrayExpr>({TensorArrayExpr::Unstack(x)})});
  });
  EXPECT_TRUE(Gives(f, {F32({{1, 2}})}, {F32({1, 2, 1, 2})}));
}

TEST_P(Functions, PrintAndAssertShowValues) {
  std::vector<std::string> lines;
  SetPrintSink([&](std::string_view line) { lines.emplace_back(line); });
  Function f = Traced({kX}, [](Expr x) {
    Print("{x} is {} of", {x, x.dim(0)});
    Assert(x > 0, "{s0} {} is not positive", {x});
  });
  EXPECT_TRUE(f.Call(F32({1, 2})).ok());
  EXPECT_THAT(lines, ElementsAre("{x} is [1, 2] of 2"));
  EXPECT_TRUE(
      Fails(f.Call(F32({1, -2})), {"{s0} -2 is not positive (at element 1)"}));
  SetPrintSink(nullptr);
}

TEST(FiniteInterpreter, NamesTheOpAndTheLine) {
  std::string line;
  Function f = Must(
      Trace({kX}, [&](Expr x) { return line = Here(), Gradient(Sqrt(x), x); },
            {.backend = Backend::kFiniteInterpreter}));
  EXPECT_TRUE(Gives(f, {F32({4})}, {F32({0.25})}));
  EXPECT_TRUE(Fails(f.Call(F32({0})), {line, "Sqrt"}));
}

}  // namespace
}  // namespace lithe::harness
