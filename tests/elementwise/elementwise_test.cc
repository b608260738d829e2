// The generated code of elementwise ops, over the whole range of their inputs.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "lithe/activations.h"
#include "lithe/function.h"
#include "lithe/math_ops.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Compiles `body` for two vectors of T, and calls it.
template <typename Result, typename T, typename Body>
std::vector<Result> Evaluate(Body body, const std::vector<T>& x,
                             const std::vector<T>& y) {
  const absl::StatusOr<Function> function =
      Trace({TensorSpec("x", kDTypeOf<T>, {"n"}),
             TensorSpec("y", kDTypeOf<T>, {"n"})},
            body, {.backend = Backend::kJit});
  const absl::StatusOr<Tensor> result =
      function.ok()
          ? function->Call<Tensor>(Tensor::Vector(x), Tensor::Vector(y))
          : function.status();
  EXPECT_TRUE(result.ok()) << result.status();
  return result.ok() ? result->ToVector<Result>() : std::vector<Result>();
}

// Normal floats of every size, and those where a formula is most strained.
std::vector<float> SampleFloats() {
  std::vector<float> sample = {0, 1, -1, kInfinity, -kInfinity, kNan,
                               std::numeric_limits<float>::max(),
                               // Either side of the overflow of exp.
                               88.7228317f, 88.7228394f,
                               // Very near multiples of pi / 2.
                               0x1.921fb6p+1f, 0x1.f9cbe2p+7f, 0x1.f37c8ap+95f};
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 20'011) {
    const float x = std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (std::isnormal(x)) sample.push_back(x);
  }
  return sample;
}

double UlpsApart(float actual, double expected) {
  const float rounded = static_cast<float>(expected);
  if (std::isnan(rounded)) return std::isnan(actual) ? 0 : kInfinity;
  if (std::isinf(rounded)) return actual == rounded ? 0 : kInfinity;
  if (actual == 0 && std::abs(expected) < 0x1p-125) return 0;
  return std::abs(actual - expected) /
         std::ldexp(1.0, std::max(std::ilogb(expected), -126) - 23);
}

struct MathCase {
  const char* name;
  Expr (*op)(const Operand&);
  double (*exact)(double);
  double ulps;
  bool within_one = false;
};

class MathTest : public testing::TestWithParam<MathCase> {
 protected:
  template <typename T>
  static std::vector<T> Apply(const std::vector<T>& x) {
    return Evaluate<T>([](Expr x, Expr) { return GetParam().op(x); }, x, x);
  }
};

TEST_P(MathTest, Float32IsWithinAFewUlps) {
  const std::vector<float> x = SampleFloats();
  const std::vector<float> y = Apply(x);
  ASSERT_EQ(y.size(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_LE(UlpsApart(y[i], GetParam().exact(x[i])), GetParam().ulps)
        << x[i] << " gave " << y[i];
    ASSERT_FALSE(GetParam().within_one && std::abs(y[i]) > 1) << x[i];
  }
}

TEST_P(MathTest, Float64IsLibm) {
  const std::vector<double> x = {1e-200, 1e-9, 0.3, 1, 2.5, 17, 400};
  const std::vector<double> y = Apply(x);
  ASSERT_EQ(y.size(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    const double exact = GetParam().exact(x[i]);
    if (std::isnan(exact)) {
      EXPECT_TRUE(std::isnan(y[i])) << x[i];
    } else {
      EXPECT_DOUBLE_EQ(y[i], exact) << x[i];
    }
  }
}

double ExactSigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Newton's steps rise towards the root from 0.
double ExactErfinv(double y) {
  if (!(std::abs(y) < 1)) return std::abs(y) == 1 ? y * kInfinity : kNan;
  long double x = 0;
  for (int step = 0; step < (std::abs(y) < 1e-3 ? 3 : 30); ++step) {
    x += (y - std::erf(x)) * std::exp(x * x) /
         (2 * std::numbers::inv_sqrtpi_v<long double>);
  }
  return static_cast<double>(x);
}

double ExactMish(double x) {
  return x == -HUGE_VAL ? 0 : x * std::tanh(std::log1p(std::exp(x)));
}

INSTANTIATE_TEST_SUITE_P(
    , MathTest,
    testing::Values(
        MathCase{"Exp", Exp, exp, 3}, MathCase{"Expm1", Expm1, expm1, 2},
        MathCase{"Log", Log, log, 2}, MathCase{"Log1p", Log1p, log1p, 2},
        MathCase{"Sin", Sin, sin, 2, true}, MathCase{"Cos", Cos, cos, 2, true},
        MathCase{"Tanh", Tanh, tanh, 3, true},
        MathCase{"Sigmoid", Sigmoid, ExactSigmoid, 4, true},
        MathCase{"Erf", Erf, erf, 6, true}, MathCase{"Erfc", Erfc, erfc, 4},
        MathCase{"Exp2", Exp2, exp2, 3}, MathCase{"Log2", Log2, log2, 2},
        MathCase{"Log10", Log10, log10, 2}, MathCase{"Tan", Tan, tan, 2},
        MathCase{"Asin", Asin, asin, 3}, MathCase{"Acos", Acos, acos, 2},
        MathCase{"Atan", Atan, atan, 2}, MathCase{"Sinh", Sinh, sinh, 4},
        MathCase{"Cosh", Cosh, cosh, 4}, MathCase{"Asinh", Asinh, asinh, 3},
        MathCase{"Acosh", Acosh, acosh, 3}, MathCase{"Atanh", Atanh, atanh, 3},
        MathCase{"Lgamma", Lgamma, lgamma, 1},
        MathCase{"Trunc", Trunc, trunc, 0},
        MathCase{"Erfinv", Erfinv, ExactErfinv, 4},
        MathCase{"Mish", Mish, ExactMish, 6}),
    [](const auto& info) { return info.param.name; });

TEST(ElementwiseTest, Atan2AndFmodHoldInEveryQuadrant) {
  std::vector<float> y = SampleFloats();
  std::vector<float> x(y.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = y[(i * 7919 + i % 3) % y.size()];
  for (float rise : {0.0f, -0.0f, 0.7f, -1.0f, kInfinity, -kInfinity, kNan}) {
    for (float run : {0.0f, -0.0f, 1.0f, -0.7f, kInfinity, -kInfinity, kNan}) {
      y.push_back(rise);
      x.push_back(run);
    }
  }
  const std::vector<float> angles =
      Evaluate<float>([](Expr y, Expr x) { return Atan2(y, x); }, y, x);
  const std::vector<float> rests =
      Evaluate<float>([](Expr y, Expr x) { return Fmod(y, x); }, y, x);
  ASSERT_EQ(angles.size(), x.size());
  ASSERT_EQ(rests.size(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_EQ(UlpsApart(rests[i], std::fmod(y[i], x[i])), 0)
        << y[i] << ", " << x[i];
    ASSERT_LE(UlpsApart(angles[i], std::atan2(double{y[i]}, double{x[i]})), 3)
        << y[i] << ", " << x[i];
  }
}

TEST(ElementwiseTest, LogarithmsOfPowersAreIntegers) {
  const std::vector<float> n = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  const std::vector<float> tens = {1,   10,  1e2, 1e3, 1e4, 1e5,
                                   1e6, 1e7, 1e8, 1e9, 1e10};
  EXPECT_EQ(Evaluate<float>([](Expr x, Expr) { return Log10(x); }, tens, n), n);
  EXPECT_EQ(Evaluate<float>([](Expr x, Expr) { return Log2(Exp2(x)); }, n, n),
            n);
}

TEST(ElementwiseTest, CastToIntegerSaturates) {
  using Limits = std::numeric_limits<int32_t>;
  const std::vector<float> x = {-1.9f,          1.9f,      kNan,
                                0x1.fffffep30f, 0x1p31f,   -0x1p31f,
                                -3e9f,          kInfinity, -kInfinity};
  EXPECT_EQ(
      Evaluate<int32_t>([](Expr x, Expr) { return Cast(x, kInt32); }, x, x),
      (std::vector<int32_t>{-1, 1, 0, 2147483520, Limits::max(), Limits::min(),
                            Limits::min(), Limits::max(), Limits::min()}));
}

TEST(ElementwiseTest, IntegerDivisionRoundsDownAndWraps) {
  constexpr int32_t kLowest = std::numeric_limits<int32_t>::min();
  const std::vector<int32_t> x = {7, -7, 7, -7, -6, 5, kLowest};
  const std::vector<int32_t> y = {2, 2, -2, -2, 3, -1, -1};
  EXPECT_EQ(
      Evaluate<int32_t>([](Expr x, Expr y) { return FloorDiv(x, y); }, x, y),
      (std::vector<int32_t>{3, -4, -4, 3, -2, -5, kLowest}));
  EXPECT_EQ(
      Evaluate<int32_t>([](Expr x, Expr y) { return FloorMod(x, y); }, x, y),
      (std::vector<int32_t>{1, 1, -1, -1, 0, 0, 0}));
}

TEST(ElementwiseTest, ExtremesPropagateNanFromEitherSide) {
  const std::vector<float> x = {kNan, 1, kInfinity}, y = {1, kNan, -kInfinity};
  for (Expr (*op)(const Operand&, const Operand&) : {&Maximum, &Minimum}) {
    EXPECT_EQ(Evaluate<int32_t>([&](Expr x, Expr y) { return IsNan(op(x, y)); },
                                x, y),
              (std::vector<int32_t>{1, 1, 0}));
  }
}

}  // namespace
}  // namespace lithe
