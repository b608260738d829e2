// The weights of linear and cubic interpolation, and their use.

#ifndef LITHE_COMPILER_OPS_INTERPOLATION_H_
#define LITHE_COMPILER_OPS_INTERPOLATION_H_

#include <vector>

#include "compiler/ops/spaces.h"
#include "lithe/image_ops.h"

namespace lithe::internal {

inline Expr Real(const Operand& integers) { return Cast(integers, kFloat64); }

// `weights` covers the leading axes of `x`.
inline Expr Weigh(const Expr& x, const Expr& weights) {
  return x * WithRank(Cast(weights, x.dtype()), x.rank());
}

// Keys's cubic filter with the slope `a` at 1, at a distance `d` up to 1, and
// from 1 to 2.
inline Expr CubicWithin(const Expr& d, double a) {
  return ((a + 2) * d - (a + 3)) * d * d + 1;
}
inline Expr CubicBeyond(const Expr& d, double a) {
  return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

// For a point that is `fraction` past an element: those of the two or four
// elements around it.
inline std::vector<Expr> TapWeights(Interpolation mode, const Expr& fraction) {
  if (mode == Interpolation::kBilinear) return {1 - fraction, fraction};
  constexpr double kSlope = -0.75;
  return {CubicBeyond(fraction + 1, kSlope), CubicWithin(fraction, kSlope),
          CubicWithin(1 - fraction, kSlope), CubicBeyond(2 - fraction, kSlope)};
}

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_INTERPOLATION_H_
