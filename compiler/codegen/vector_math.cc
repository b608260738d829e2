// Each polynomial is a minimax fit of the relative error of the whole function,
// over the range that its reduction leaves.

#include "compiler/codegen/vector_math.h"

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMantissaBits = 23;
// The first part is short, so its product with an exponent is exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

// `coefficients` start with the constant term.
Lanes Polynomial(Lanes x, llvm::ArrayRef<double> coefficients) {
  Lanes sum = x.Constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back())) {
    sum = MultiplyAdd(sum, x, x.Constant(coefficient));
  }
  return sum;
}

Lanes Clamp(Lanes x, double low, double high) {
  return AtMost(AtLeast(x, x.Constant(low)), x.Constant(high));
}

// x = n * ln 2 + rest, with an integer n and |rest| <= ln 2 / 2.
struct Reduced {
  Lanes rest;
  Lanes scale;  // 2^(n + shift), or 0 if that exponent is -127.
};

Reduced ReduceByLn2(Lanes x, int shift, llvm::ArrayRef<double> ln2_parts) {
  // Adding this rounds to an integer, and leaves the biased exponent in the
  // low bits of the sum.
  const Lanes magic = x.Constant(0x1.8p23 + 127 + shift);
  const Lanes sum = MultiplyAdd(x, x.Constant(std::numbers::log2e), magic);
  const Lanes n = sum - magic;
  for (double part : ln2_parts) x = MultiplyAdd(n, x.Constant(-part), x);
  return {x, (sum.Reinterpret() << kMantissaBits).Reinterpret()};
}

// The scale is halved, because 2^128 is no float though 0.8 * 2^128 is. At the
// bounds, e^x becomes 0 and infinity with no further test.
Reduced ReduceWholeRange(Lanes x) {
  return ReduceByLn2(Clamp(x, -87.5, 89), -1, {kLn2High, kLn2Low});
}

// (e^rest - 1) * scale - (one - scale): e^x - 1, on the scale of `one`.
Lanes Expm1Of(const Reduced& x, double one) {
  const Lanes tail = Polynomial(x.rest, {0.49999997, 0.166665435, 0.0416672006,
                                         0.00836650003, 0.00138825248});
  return MultiplyAdd(MultiplyAdd(x.rest * x.rest, tail, x.rest), x.scale,
                     -(x.rest.Constant(one) - x.scale));
}

// tanh(x / 2), for |x| <= 20. It reaches 1 exactly, and never passes it.
Lanes TanhOfHalf(Lanes x) {
  // Where the error of a one-part ln 2 grows, tanh is flat.
  const Lanes e = Expm1Of(ReduceByLn2(x, 0, {std::numbers::ln2}), 1);
  return e / (e + x.Constant(2));
}

// For a positive normal x.
Lanes LogOfNormal(Lanes x) {
  // x = 2^n * (1 + f), with 1 + f from sqrt(1/2) to sqrt(2).
  const Lanes bits = x.Reinterpret();
  const Lanes exponent =
      (bits - bits.Integer(std::bit_cast<int32_t>(0.70710678f))) >>
      kMantissaBits;
  const Lanes f =
      (bits - (exponent << kMantissaBits)).Reinterpret() - x.Constant(1);
  const Lanes tail =
      Polynomial(f, {-0.499999911, 0.333339483, -0.250017434, 0.199621618,
                     -0.165708676, 0.149173126, -0.143043488, 0.0873272121});
  return MultiplyAdd(exponent.Convert<LLVM::SIToFPOp>(x.element()),
                     x.Constant(std::numbers::ln2),
                     MultiplyAdd(f * f, tail, f));
}

// `log` where x is positive and normal, else the logarithm that IEEE gives x.
Lanes WithLogLimits(Lanes x, Lanes log) {
  log = Select(Less(x, x.Constant(kInfinity)), log, x);
  log = Select(Less(x, x.Constant(std::numeric_limits<float>::min())),
               x.Constant(-kInfinity), log);
  return Select(Less(x, x.Constant(0)),
                x.Constant(std::numeric_limits<double>::quiet_NaN()), log);
}

// x / 2 pi less the nearest integer, in f64, for any f32 x.
Lanes FractionOfTurn(Lanes x) {
  // 1 / 2 pi in pieces of 28 bits, whose products with 24 bits are exact. So
  // whole turns drop out without error, however many there are.
  constexpr double kPieces[] = {0x1.45f3068p-3, 0x1.727220ap-29,
                                0x1.29fc274p-58, 0x1.7d1f534p-86,
                                0x1.bb81b68p-115};
  constexpr double kRest = 0x1.14acc9e21c821p-141;
  x = x.Convert<LLVM::FPExtOp>(x.builder().getF64Type());
  Lanes turns = x.Constant(0);
  for (double piece : kPieces) {
    turns = MultiplyAdd(x, x.Constant(piece), turns);
    turns = turns - Round(turns);
  }
  return MultiplyAdd(x, x.Constant(kRest), turns);
}

// sin(2 pi turns) as f32, for f64 |turns| <= 1/4.
Lanes SinOfTurns(Lanes turns) {
  const Lanes sine =
      turns * Polynomial(turns * turns,
                         {6.28318527387724, -41.3416775291609, 81.6022358462312,
                          -76.5751241597927, 39.7120881428846});
  return sine.Convert<LLVM::FPTruncOp>(turns.builder().getF32Type());
}

}  // namespace

Lanes Exp(Lanes x) {
  if (x.width() == 64) return CallLibm("exp", x);
  const auto [rest, half_scale] = ReduceWholeRange(x);
  return half_scale * Polynomial(rest, {2, 1.9999994, 0.999983013, 0.333352715,
                                        0.0837956667, 0.0165806673});
}

Lanes Expm1(Lanes x) {
  if (x.width() == 64) return CallLibm("expm1", x);
  const Lanes half = Expm1Of(ReduceWholeRange(x), 0.5);
  return half + half;
}

Lanes Log(Lanes x) {
  if (x.width() == 64) return CallLibm("log", x);
  return WithLogLimits(x, LogOfNormal(x));
}

Lanes Log1p(Lanes x) {
  if (x.width() == 64) return CallLibm("log1p", x);
  // What rounding took from the sum comes back, times the slope of log there.
  const Lanes one = x.Constant(1);
  const Lanes sum = x + one;
  const Lanes lost = x - (sum - one);
  return WithLogLimits(sum, LogOfNormal(sum) + lost / sum);
}

Lanes Sin(Lanes x) {
  if (x.width() == 64) return CallLibm("sin", x);
  // Reflects the outer quarters about the peaks.
  const Lanes turns = FractionOfTurn(x);
  const Lanes below_peak = AtMost(turns, turns.Constant(0.5) - turns);
  return SinOfTurns(AtLeast(below_peak, turns.Constant(-0.5) - turns));
}

Lanes Cos(Lanes x) {
  if (x.width() == 64) return CallLibm("cos", x);
  const Lanes turns = FractionOfTurn(x);
  const Lanes size = turns.Create<LLVM::FAbsOp>(turns.value());
  return SinOfTurns(turns.Constant(0.25) - size);
}

Lanes Tanh(Lanes x) {
  if (x.width() == 64) return CallLibm("tanh", x);
  return TanhOfHalf(Clamp(x + x, -20, 20));
}

Lanes Sigmoid(Lanes x) {
  const Lanes one = x.Constant(1);
  return one / (one + Exp(-x));
}

Lanes Erf(Lanes x) {
  if (x.width() == 64) return CallLibm("erf", x);
  // atanh(erf(x)) is close to an odd polynomial, so one formula covers all x.
  x = Clamp(x, -4, 4);
  return TanhOfHalf(x *
                    Polynomial(x * x, {2.25675845, 0.205538109, -0.000383661594,
                                       -0.00123956928, 0.000175274661,
                                       -1.13369506e-05, 2.83704338e-07}));
}

}  // namespace lithe::codegen
