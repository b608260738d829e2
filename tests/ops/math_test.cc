// The limits and the errors of math_ops.h and activations.h.

#include <limits>

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class Math : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Math);

constexpr float kInf = std::numeric_limits<float>::infinity();

TEST_P(Math, ActivationsAreRightAtInfinities) {
  const Tensor ends = F32({-kInf, kInf});
  EXPECT_EQ(Show({ends}, FORMULA(Abs(Concat({HardSwish(x), Mish(x),
                                             HardSigmoid(x), Relu6(x)})))),
            "[0, inf, 0, inf, 0, 1, 0, 6]");
  EXPECT_EQ(
      Show({ends}, FORMULA(Gradient(
                       HardSwish(x) + Mish(x) + HardSigmoid(x) + Relu6(x), x))),
      "[0, 2]");
  EXPECT_EQ(
      Show({F32({NAN})},
           FORMULA(Cast(IsNan(Concat({HardSwish(x), Mish(x), HardSigmoid(x),
                                      Relu6(x), Selu(x)})),
                        kInt32))),
      "[1, 1, 1, 1, 1]");
  EXPECT_TRUE(
      Refuses({F32({1, 2, 3})}, FORMULA(Glu(x)), {"Glu: ", "even size"}));
}

TEST_P(Math, GammaFunctionsHaveTheirPoles) {
  const Tensor poles = F32({0.0f, -0.0f, kInf});
  EXPECT_EQ(Show({poles}, FORMULA(Lgamma(x))), "[inf, inf, inf]");
  EXPECT_EQ(Show({poles}, FORMULA(Digamma(x))), "[-inf, inf, inf]");
  EXPECT_EQ(Show({poles}, FORMULA(Polygamma(x, 1))), "[inf, inf, 0]");
  EXPECT_TRUE(Refuses({poles}, FORMULA(Polygamma(x, -1)), {"from 0 to 100"}));
}

TEST_P(Math, SpecialFunctionsKeepTheDigitsOfFloat64) {
  auto expect = [&](const Formula& formula, double x, double exact) {
    EXPECT_DOUBLE_EQ(
        Must(Evaluate({F64(x)}, formula)).tensor()->ToVector<double>()[0],
        exact)
        << x;
  };
  // From mpmath.
  expect(FORMULA(Digamma(x)), 1e-09, -1000000000.5772156);
  expect(FORMULA(Digamma(x)), 1.4616321449683622, -9.241265521729427e-17);
  expect(FORMULA(Digamma(x)), 1.48, 0.017626268388849453);
  expect(FORMULA(Digamma(x)), -7.25, 5.189977214956288);
  expect(FORMULA(Digamma(x)), 1000000000.0, 20.723265836446412);
  expect(FORMULA(Polygamma(x, 1)), 0.7, 2.834049156694611);
  expect(FORMULA(Polygamma(x, 1)), -30.2, 28.534280932028608);
  expect(FORMULA(Polygamma(x, 40)), 62.5, -4.0386295267058573e-26);
  expect(FORMULA(Erfinv(x)), 1e-200, 8.86226925452758e-201);
  expect(FORMULA(Erfinv(x)), -0.4, -0.37080715859355795);
  expect(FORMULA(Erfinv(x)), 0.99, 1.8213863677184494);
  expect(FORMULA(Erfinv(x)), 0.9999999999999999, 5.8635847487551676);
}

TEST_P(Math, Atan2HasAGradientAtEverySize) {
  EXPECT_EQ(Show({F32({0, 0, 0}), F32({0, 0x1p-100f, 0x1p100f})},
                 FORMULA(Gradient(Atan2(x, y), x) * y)),
            "[0, 1, 1]");
}

TEST_P(Math, DividesFloatsWithARemainder) {
  const std::vector<Value> in = {F32({1, -1, 5, 1}), F32({0.1f, kInf, -2, 0})};
  EXPECT_EQ(Show(in, FORMULA(FloorDiv(x, y))), "[9, -1, -3, inf]");
  EXPECT_EQ(Show(in, FORMULA((x % y)[Slice(1, 3)])), "[inf, -1]");
  EXPECT_TRUE(
      Refuses({I32({1, 0})}, FORMULA(Fmod(x, x)), {"Fmod: division by 0"}));
  EXPECT_TRUE(Refuses({I32({1, 0})}, FORMULA(x % 1.5), {"1.5 meets"}));
}

TEST_P(Math, BitOpsTakeBoolsButNoFloats) {
  const Tensor numbers = I32({0, 1, 2, 3});
  EXPECT_EQ(
      Show({numbers},
           FORMULA(Cast(BitwiseNot(BitwiseXor(x > 1, BitwiseAnd(x, 1) == 1)),
                        kInt32))),
      "[1, 0, 0, 1]");
  EXPECT_TRUE(Refuses({F32({1, 2})}, FORMULA(BitwiseOr(x, x)),
                      {"BitwiseOr: needs integers"}));
}

TEST_P(Math, RunningOpsPassInfinitiesAndNan) {
  const Tensor logs = F32({-kInf, -kInf, 1000, -kInf});
  EXPECT_EQ(Show({logs}, FORMULA(LogCumsumExp(x))), "[-inf, -inf, 1000, 1000]");
  EXPECT_EQ(Show({logs}, FORMULA(Gradient(LogCumsumExp(x), x))),
            "[0, 0, 2, 0]");
  EXPECT_EQ(Show({logs}, FORMULA(LogCumsumExp(x, 0, {.exclusive = true}))),
            "[-inf, -inf, -inf, 1000]");
  EXPECT_EQ(Show({F32({1, NAN, 5})}, FORMULA(Cummax(x).indices)), "[0, 1, 1]");
  EXPECT_EQ(Show({I32({-3, 65536, 65536})}, FORMULA(Cumprod(x))),
            "[-3, -196608, 0]");
  EXPECT_TRUE(Refuses({Rows({{1}, {}})}, FORMULA(Cumprod(x)),
                      {"Cumprod: axis 0 stands before a ragged axis"}));
}

TEST_P(Math, RunningOpsTakeManyLinesAtOnce) {
  auto doubles = [](In) {
    const Expr columns = Cast(Range(300) + 1, kFloat32);
    const Expr factors =
        Select(Reshape(Range(9), {9, 1}) == 0, columns, Full({20, 1, 1}, 2.0));
    const Expr powers = Exp2(Reshape(Cast(Range(9), kFloat32), {9, 1}));
    return Cast(ReduceAll(Cumprod(factors, 1) == powers * columns), kInt32);
  };
  EXPECT_EQ(Show({}, doubles), "1");
}

}  // namespace
}  // namespace lithe::harness
