// Each function works in a wider type than its result, whose spare digits pay
// for the sums. A recurrence moves x up to where an asymptotic series is exact.

#include "runtime/routines/polygamma.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"

namespace lithe::core {
namespace {

// B(2k) / (2k)!, from k = 1.
constexpr long double kBernoulli[] = {1.L / 12,
                                      -1.L / 720,
                                      1.L / 30240,
                                      -1.L / 1209600,
                                      1.L / 47900160,
                                      -691.L / 1307674368000,
                                      1.L / 74724249600,
                                      -3617.L / 10670622842880000,
                                      43867.L / 5109094217170944000,
                                      -174611.L / 802857662698291200000.L};

// Where the series for the sum of (x + k)^-s starts to be exact.
template <typename Wide>
Wide SeriesStart(int s) {
  return Wide(s) * Wide(1.25) + (std::is_same_v<Wide, double> ? 5 : 13);
}

// What Euler and Maclaurin add to the integral of that sum, over x^(1 - s).
template <typename Wide>
Wide Corrections(int s, Wide x) {
  const Wide step = 1 / (x * x);
  Wide term = s * step;
  Wide sum = 0;
  for (long double bernoulli : kBernoulli) {
    sum += static_cast<Wide>(bernoulli) * term;
    term *= (s + 1) * (s + 2) * step;
    s += 2;
  }
  return sum + 1 / (2 * x);
}

template <typename Wide>
Wide InversePower(Wide x, int exponent) {
  Wide power = 1;
  for (x = 1 / x; exponent > 0; exponent /= 2, x *= x) {
    if (exponent % 2 != 0) power *= x;
  }
  return power;
}

// The sum of (x + k)^-s over k from 0, for s > 1.
template <typename Wide>
Wide Zeta(int s, Wide x) {
  if (x <= 0) {
    if (std::isinf(x)) return std::numeric_limits<Wide>::quiet_NaN();
    if (x == std::floor(x)) return std::numeric_limits<Wide>::infinity();
    // The negative terms are the start of another such sum.
    const Wide sign = s % 2 == 0 ? 1 : -1;
    return Zeta(s, x - std::floor(x)) + sign * Zeta(s, std::ceil(x) - x) -
           sign * Zeta(s, 1 - x);
  }
  Wide sum = 0;
  while (x < SeriesStart<Wide>(s)) sum += InversePower(x++, s);
  return sum + InversePower(x, s - 1) * (1 / Wide(s - 1) + Corrections(s, x));
}

template <typename Wide>
Wide Digamma(Wide x) {
  if (x == 0) return -1 / x;
  if (x < 0) {
    constexpr Wide kPi = std::numbers::pi_v<Wide>;
    const Wide part = x - std::round(x);
    if (part == 0) return std::numeric_limits<Wide>::quiet_NaN();
    return Digamma(1 - x) - kPi / std::tan(kPi * part);
  }
  // Near its positive root the sums would cancel, so there it is Taylor's.
  const Wide past_root =
      x - Wide(1.4616321449683622) - Wide(9.549995429965697e-17);
  Wide sum = 0;
  if (std::fabs(past_root) < Wide(1) / 64) {
    constexpr double kTaylor[] = {
        0.9676722454476212,   -0.4427631689835921,  0.258499760955651,
        -0.16394270544240652, 0.10782405069126237,  -0.07219956125645471,
        0.04880428816414311,  -0.03316112647484736, 0.022597648232218104};
    for (size_t i = std::size(kTaylor); i-- > 0;) {
      sum = (sum + kTaylor[i]) * past_root;
    }
    return sum;
  }
  while (x < SeriesStart<Wide>(1)) sum += 1 / x++;
  return std::log(x) - Corrections(1, x) - sum;
}

template <typename Wide>
Wide Derivative(int order, Wide x) {
  if (order < 0) {
    int sign = 0;  // std::lgamma would write it to a global.
    return lgamma_r(static_cast<double>(x), &sign);
  }
  if (order == 0) return Digamma(x);
  Wide value = Zeta(order + 1, x);
  for (int factor = 2; factor <= order; ++factor) value *= -factor;
  return value;
}

template <typename T>
void MapElements(Context* context, const RoutineCall& call) {
  constexpr int64_t kBlock = kMinParallelCost / 64;
  const auto* in = static_cast<const T*>(call.operands[0].data);
  auto* out = static_cast<T*>(call.results[0].data);
  const int order = static_cast<int>(call.parameters[0]);
  const int64_t count = internal::Count(ShapeOf(call.operands[0]));
  if (count == 0) return;
  ParallelFor(context, (count + kBlock - 1) / kBlock, [&](int64_t block, int) {
    const int64_t end = std::min(count, (block + 1) * kBlock);
    for (int64_t i = block * kBlock; i < end; ++i) {
      out[i] = PolygammaOf(order, in[i]);
    }
  });
}

}  // namespace

float PolygammaOf(int order, float x) {
  return static_cast<float>(Derivative<double>(order, x));
}

double PolygammaOf(int order, double x) {
  return static_cast<double>(Derivative<long double>(order, x));
}

void routines::Polygamma(Context* context, const RoutineCall& call) {
  if (call.operands[0].element == Element::kF32) {
    MapElements<float>(context, call);
  } else {
    MapElements<double>(context, call);
  }
}

}  // namespace lithe::core
