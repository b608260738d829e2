// What a trace refuses, and how it says so.

#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

const TensorSpec kX("x", kFloat32, {"n"});
const RaggedTensorSpec kRows("rows", kFloat32, {"n", Ragged});

template <typename Body>
absl::Status TraceOfX(Body body) {
  return Trace({kX}, body).status();
}

TEST(Errors, TheFirstHasLineScopeOpAndNotes) {
  std::string line;
  absl::Status status = TraceOfX([&](Expr x) {
    Scope outer("decoder");
    Scope inner("1");
    Expr bad = (line = Here(), x + Concat({x, Zeros({1})}));
    EXPECT_FALSE(TraceOk());
    return Tanh(bad) + Cast(x, kInt32);
  });
  EXPECT_TRUE(Fails(status, {line + "in decoder/1: Add: ", "n + 1",
                             "note: n is axis 0 of argument \"x\""}));
}

TEST(Errors, TheBodyMustFitTheSignature) {
  EXPECT_TRUE(Fails(TraceOfX([](Expr, Expr) {}), {"2 parameters"}));
  EXPECT_TRUE(Fails(TraceOfX([](TensorArrayExpr) {}), {"as an Expr"}));
  EXPECT_TRUE(Fails(Trace({kX, kX}, [](Expr, Expr) {}), {"\"x\""}));
  EXPECT_TRUE(Fails(TraceOfX([](Expr) { return Expr(); }), {"empty"}));
}

TEST(Errors, ValuesStayInTheirTraceAndRegion) {
  Expr kept;
  SizeExpr size;
  ASSERT_TRUE(TraceOfX([&](Expr x) { kept = x, size = x.dim(0); }).ok());
  EXPECT_EQ(kept.ToString(), "f32[n]");
  EXPECT_TRUE((kept + 1).empty());
  EXPECT_TRUE(
      Fails(TraceOfX([&](Expr x) { return x + kept; }), {"another trace"}));
  EXPECT_TRUE(
      Fails(TraceOfX([&](Expr) { return Zeros({size}); }), {"another trace"}));
  auto leak = [&](Expr x) {
    Cond(true, [&] { size = (kept = BooleanMask(x, x > 0)).dim(0); }, [] {});
  };
  EXPECT_TRUE(Fails(TraceOfX([&](Expr x) { return leak(x), kept; }),
                    {"BooleanMask", "inside a branch"}));
  EXPECT_TRUE(Fails(TraceOfX([&](Expr x) { return leak(x), Zeros({size}); }),
                    {"only inside"}));
}

TEST(Errors, NumbersMustFitTheValuesTheyMeet) {
  EXPECT_TRUE(Fails(TraceOfX([](Expr x) { return Cast(x, kInt32) * 0.5; }),
                    {"0.5", "i32"}));
  EXPECT_TRUE(
      Fails(TraceOfX([](Expr x) { return Cast(x, kInt32) + 5'000'000'000; }),
            {"does not fit"}));
  EXPECT_TRUE(
      Fails(TraceOfX([](Expr x) { return x * 1e300; }), {"does not fit"}));
  EXPECT_TRUE(
      Fails(TraceOfX([](Expr x) { return x.dim(0) / 0; }), {"divided by 0"}));
  EXPECT_TRUE(
      Fails(TraceOfX([](Expr x) { return x.dim(1); }), {"out of range"}));
}

TEST(Errors, ABareVariableIsRefusedAtItsLine) {
  std::string line;
  absl::Status status =
      TraceOfX([&](Expr) { line = Here(), Variable("w", F32(1)); });
  EXPECT_TRUE(Fails(status, {line, "\"w\""}));
  EXPECT_TRUE(TraceOfX([](Expr) {
                VariableCreationScope creating;
                return Variable("w", F32(1));
              }).ok());
}

TEST(Errors, AnAssignKeepsTheVariablesType) {
  Variable v("v", F32({1, 2}));
  EXPECT_TRUE(Fails(TraceOfX([&](Expr) { Assign(v, Zeros({3})); }),
                    {"\"v\"", "needs [2], but found [3]"}));
  EXPECT_TRUE(Fails(TraceOfX([&](Expr) { Assign(v, Zeros({2}, kInt32)); }),
                    {"i32[2]"}));
}

TEST(Errors, ControlFlowSaysWhatToChange) {
  auto always = [](Expr) { return Constant(true, kBool); };
  EXPECT_TRUE(Fails(TraceOfX([&](Expr x) {
                      While(x, always,
                            [](Expr y) { return Concat({y, Zeros({1})}); });
                    }),
                    {"While", "{.changing = {{0, 0}}}"}));
  EXPECT_TRUE(Fails(TraceOfX([&](Expr x) {
                      While(x, always, [](Expr y) { return y; },
                            {.changing = {{1, 0}}});
                    }),
                    {"names value 1"}));
  EXPECT_TRUE(Fails(TraceOfX([](Expr x) { Cond(x > 0, [] {}, [] {}); }),
                    {"bool scalar", "bool[n]"}));
  EXPECT_TRUE(Fails(TraceOfX([](Expr x) {
                      Cond(true, [&] { return x; }, [&] { return x > 0; });
                    }),
                    {"true branch", "bool[n]"}));
  EXPECT_TRUE(Fails(Trace({kRows, kX},
                          [](Expr rows, Expr x) {
                            RaggedScan(x, rows, [&](Expr h, Expr) {
                              return std::pair(h + x, h);
                            });
                          }),
                    {"per-row"}));
}

TEST(Errors, ListsKeepTheirLengthAfterAFailure) {
  std::vector<int> undone;
  absl::Status status = TraceOfX([&](Expr x) {
    OnTraceFailure([&] { undone.push_back(1); });
    OnTraceFailure([&] { undone.push_back(2); });
    FailTrace("stop");
    auto two = [&] { return std::vector{x, x}; };
    EXPECT_EQ(Cond(true, two, two).size(), 2u);
    EXPECT_EQ(Recompute(two).size(), 2u);
    EXPECT_EQ(Map(x, [&](Expr) { return two(); }).size(), 2u);
    EXPECT_EQ(Gradients(x, two()).size(), 2u);
  });
  EXPECT_TRUE(Fails(status, {"stop"}));
  EXPECT_THAT(undone, testing::ElementsAre(2, 1));
}

TEST(Errors, ModesNestAndWarningsAreKeptOnce) {
  auto body = [] {
    EXPECT_EQ(CurrentMode(), Mode::kTraining);
    {
      ModeScope scope(Mode::kInference);
      EXPECT_EQ(CurrentMode(), Mode::kInference);
    }
    EXPECT_EQ(CurrentMode(), Mode::kTraining);
    for (int i = 0; i < 2; ++i) WarnTrace("expected by this test");
  };
  EXPECT_THAT(Must(Trace({}, body, {.mode = Mode::kTraining})).warnings(),
              testing::ElementsAre(testing::EndsWith("by this test")));
}

}  // namespace
}  // namespace lithe::harness
