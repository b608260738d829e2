// Where a function's precision comes from. python/tests/test_precision.py has
// what each op rounds.

#include "lithe/export.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

// To bfloat16 this is 1.
constexpr float kNearOne = 1 + 0x1p-10F;
constexpr float kFull = 2 * kNearOne, kRounded = 2;

const Signature kRow = {TensorSpec(kFloat32, {"n", 2})};

const auto kTotal = [](Expr x) {
  return ReduceSum(Matmul(x, Ones({2, 1}, kFloat32)));
};

float ResultOf(const Function& function) {
  return Must(function.Call<float>(F32({{kNearOne, kNearOne}})));
}

class Precisions : public OnBackend {
 protected:
  template <typename Body>
  Function In(Precision precision, Body body) const {
    return Must(
        Trace(kRow, body, {.backend = GetParam(), .precision = precision}));
  }
};
LITHE_ON_BOTH_BACKENDS(Precisions);

TEST_P(Precisions, TheDefaultIsFloat32) {
  EXPECT_EQ(ResultOf(Traced(kRow, kTotal)), kFull);
  EXPECT_EQ(ResultOf(In(Precision::kBFloat16, kTotal)), kRounded);
}

TEST_P(Precisions, AScopeHoldsWhileItLives) {
  const auto both = [](Expr x) {
    Expr inside;
    {
      const PrecisionScope full(Precision::kFloat32);
      inside = kTotal(x);
    }
    return inside + 4 * kTotal(x);
  };
  EXPECT_EQ(ResultOf(In(Precision::kBFloat16, both)), kFull + 4 * kRounded);
}

TEST_P(Precisions, AFunctionThatStatesNoneTakesItsCallers) {
  const auto applied = [&](const Function& callee) {
    return ResultOf(
        In(Precision::kBFloat16, [&](Expr x) { return callee.Apply({x}); }));
  };
  EXPECT_EQ(applied(Traced(kRow, kTotal)), kRounded);
  EXPECT_EQ(applied(TraceOnCall(kTotal)), kRounded);
  EXPECT_EQ(applied(In(Precision::kFloat32, kTotal)), kFull);
  EXPECT_EQ(applied(TraceOnCall(kTotal, {.precision = Precision::kFloat32})),
            kFull);
}

TEST_P(Precisions, AnExportKeepsOrGivesIt) {
  const std::string path = testing::TempDir() + "precision.lithe";
  const std::vector<NamedFunction> functions = {
      {"open", Traced(kRow, kTotal)},
      {"full", In(Precision::kFloat32, kTotal)},
      {"rounded", In(Precision::kBFloat16, kTotal)}};
  const auto results = [&](const ExportOptions& options) {
    EXPECT_TRUE(Export(functions, path, options).ok());
    const LoadedExport loaded =
        Must(LoadedExport::Load(path, {.backend = GetParam()}));
    std::vector<float> all;
    for (const NamedFunction& each : loaded.functions()) {
      all.push_back(ResultOf(each.function));
    }
    return all;
  };
  EXPECT_THAT(results({}), testing::ElementsAre(kFull, kFull, kRounded));
  EXPECT_THAT(results({.precision = Precision::kBFloat16}),
              testing::ElementsAre(kRounded, kFull, kRounded));
  std::remove(path.c_str());
}

TEST(PrecisionCode, APoolTellsThePrecisionsApart) {
  const CodePool pool(4);
  for (Precision precision : {Precision::kFloat32, Precision::kBFloat16}) {
    const Function function = Must(Trace(
        kRow, kTotal, {.backend = Backend::kJit, .precision = precision}));
    ASSERT_TRUE(pool.Compile(function).ok());
    EXPECT_EQ(ResultOf(function),
              precision == Precision::kFloat32 ? kFull : kRounded);
  }
}

}  // namespace
}  // namespace lithe::harness
