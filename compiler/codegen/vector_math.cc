// Each polynomial is a minimax fit of the relative error of the whole function,
// over the range that its reduction leaves.

#include "compiler/codegen/vector_math.h"

#include <bit>
#include <cmath>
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

Lanes Widen(Lanes x) {
  return x.Convert<LLVM::FPExtOp>(x.builder().getF64Type());
}

Lanes Narrow(Lanes x) {
  return x.Convert<LLVM::FPTruncOp>(x.builder().getF32Type());
}

Lanes Clamp(Lanes x, double low, double high) {
  return AtMost(AtLeast(x, x.Constant(low)), x.Constant(high));
}

// x = n * ln 2 + rest, with an integer n and |rest| <= ln 2 / 2.
struct Reduced {
  Lanes rest;
  Lanes scale;  // 2^(n + shift), or 0 if that exponent is -127.
};

// Adding this rounds to an integer, and leaves the biased exponent in the low
// bits of the sum.
constexpr double kRoundingBias = 0x1.8p23 + 127;

Reduced ReduceByLn2(Lanes x, int shift, llvm::ArrayRef<double> ln2_parts) {
  const Lanes magic = x.Constant(kRoundingBias + shift);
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

// 2 * e^rest * scale.
Lanes TwiceExpOf(const Reduced& x) {
  return x.scale * Polynomial(x.rest, {2, 1.9999994, 0.999983013, 0.333352715,
                                       0.0837956667, 0.0165806673});
}

// e^|x| / 2, which is finite a little further than e^|x|.
Lanes HalfExpOfSize(Lanes x) {
  return TwiceExpOf(
      ReduceByLn2(AtMost(Abs(x), x.Constant(90)), -2, {kLn2High, kLn2Low}));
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

// log(x) = exponent * ln 2 + rest.
struct Logarithm {
  Lanes exponent;
  Lanes rest;
};

// For a positive normal x.
Logarithm SplitLog(Lanes x) {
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
  return {exponent.Convert<LLVM::SIToFPOp>(x.element()),
          MultiplyAdd(f * f, tail, f)};
}

Lanes LogOfNormal(Lanes x) {
  const auto [exponent, rest] = SplitLog(x);
  return MultiplyAdd(exponent, x.Constant(std::numbers::ln2), rest);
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
  x = Widen(x);
  Lanes turns = x.Constant(0);
  for (double piece : kPieces) {
    turns = MultiplyAdd(x, x.Constant(piece), turns);
    turns = turns - Round(turns);
  }
  return MultiplyAdd(x, x.Constant(kRest), turns);
}

// sin(2 pi turns) to the digits of an f32, for f64 |turns| <= 1/4.
Lanes SinOfQuarter(Lanes turns) {
  return turns * Polynomial(turns * turns, {6.28318527387724, -41.3416775291609,
                                            81.6022358462312, -76.5751241597927,
                                            39.7120881428846});
}

// The same for |turns| <= 1/2.
Lanes SinOfTurns(Lanes turns) {
  // Reflects the outer quarters about the peaks.
  const Lanes below_peak = AtMost(turns, turns.Constant(0.5) - turns);
  return SinOfQuarter(AtLeast(below_peak, turns.Constant(-0.5) - turns));
}

Lanes CosOfTurns(Lanes turns) {
  return SinOfQuarter(turns.Constant(0.25) - Abs(turns));
}

}  // namespace

Lanes Exp(Lanes x) {
  if (x.width() == 64) return CallLibm("exp", x);
  return TwiceExpOf(ReduceWholeRange(x));
}

Lanes Exp2(Lanes x) {
  if (x.width() == 64) return CallLibm("exp2", x);
  x = Clamp(x, -126, 129);
  const Lanes magic = x.Constant(kRoundingBias - 1);
  const Lanes sum = x + magic;
  return TwiceExpOf({(x - (sum - magic)) * x.Constant(std::numbers::ln2),
                     (sum.Reinterpret() << kMantissaBits).Reinterpret()});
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

Lanes Log2(Lanes x) {
  if (x.width() == 64) return CallLibm("log2", x);
  const auto [exponent, rest] = SplitLog(x);
  return WithLogLimits(
      x, MultiplyAdd(rest, x.Constant(std::numbers::log2e), exponent));
}

Lanes Log10(Lanes x) {
  if (x.width() == 64) return CallLibm("log10", x);
  // With one rounding, powers of ten give integers.
  const auto [exponent, rest] = SplitLog(x);
  const Lanes wide = Widen(rest);
  const Lanes log =
      MultiplyAdd(Widen(exponent), wide.Constant(std::numbers::ln2), wide);
  return WithLogLimits(x, Narrow(log * log.Constant(std::numbers::log10e)));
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
  return Narrow(SinOfTurns(FractionOfTurn(x)));
}

Lanes Cos(Lanes x) {
  if (x.width() == 64) return CallLibm("cos", x);
  return Narrow(CosOfTurns(FractionOfTurn(x)));
}

Lanes Tan(Lanes x) {
  if (x.width() == 64) return CallLibm("tan", x);
  const Lanes turns = FractionOfTurn(x);
  return Narrow(SinOfTurns(turns) / CosOfTurns(turns));
}

Lanes Sinh(Lanes x) {
  if (x.width() == 64) return CallLibm("sinh", x);
  // Below 1 the difference would cancel, and Taylor's series is short.
  const Lanes half = HalfExpOfSize(x);
  const Lanes square = x * x;
  const Lanes tail =
      Polynomial(square, {1. / 6, 1. / 120, 1. / 5040, 1. / 362880});
  return CopySign(
      Select(Less(square, x.Constant(1)), MultiplyAdd(x * square, tail, x),
             half - x.Constant(0.25) / half),
      x);
}

Lanes Cosh(Lanes x) {
  if (x.width() == 64) return CallLibm("cosh", x);
  const Lanes half = HalfExpOfSize(x);
  return AtLeast(half + x.Constant(0.25) / half, x.Constant(1));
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

Lanes Erfc(Lanes x) {
  if (x.width() == 64) return CallLibm("erfc", x);
  // e^(-x^2) times a smooth factor. What rounding takes from the square would
  // be a hundred ulp of the result, so it goes into that factor.
  const Lanes size = Widen(AtMost(Abs(x), x.Constant(10.1)));
  const Lanes square = Narrow(size * size);
  const Lanes lost = size * size - Widen(square);
  const Lanes t = size.Constant(3) / (size + size.Constant(3));
  const Lanes factor =
      t * Polynomial(t, {0.1880359930559, 0.1886807418392, 0.1714738521479,
                         0.1919071366844, -0.001228249141616, 0.4022212339449,
                         -0.4396363808882, 0.5345820725251, -0.2916658753131,
                         0.05562947315416});
  const Lanes tail = Exp(-square) * Narrow(factor - factor * lost);
  return Select(Less(x, x.Constant(0)), x.Constant(2) - tail, tail);
}

Lanes Fmod(Lanes x, Lanes y) {
  if (x.width() == 64) return CallLibm("fmod", {x, y});
  // Long division in f64, where a digit of 29 bits times an f32 is exact. Nine
  // such digits hold any quotient.
  const Lanes divisor = Widen(Abs(y));
  const Lanes inverse = divisor.Constant(1) / divisor;
  Lanes rest = Widen(Abs(x));
  for (int place = 8 * 29; place >= 0; place -= 29) {
    const double unit = std::ldexp(1.0, place);
    const Lanes digit = Round(rest * (inverse * rest.Constant(1 / unit)));
    rest = MultiplyAdd(digit, divisor * rest.Constant(-unit), rest);
  }
  rest = Select(Less(rest, rest.Constant(0)), rest + divisor, rest);
  return Select(Less(Abs(x), Abs(y)), x, CopySign(Narrow(rest), x));
}

}  // namespace lithe::codegen
