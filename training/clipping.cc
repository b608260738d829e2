// There is no branch here, so the sums fuse with the gradients, and the scaling
// with the update.

#include "training/clipping.h"

#include <algorithm>
#include <cmath>

#include "lithe/ops.h"

namespace lithe::internal {
namespace {

// Powers of two by which to scale the values before they are squared, largest
// first. For any norm from `limit` up, the first sum that is finite has lost
// nothing to underflow.
std::vector<int> Exponents(const std::vector<Expr>& values, double limit) {
  // Float64 holds the square of any narrower float.
  if (std::ranges::count(values, kFloat64, &Expr::dtype) == 0) return {0};
  // Sums are good for scaled norms from 2^-430 to 2^500, and the last exponent
  // brings the largest float64 well below that.
  constexpr int kLeast = -430, kStride = 900, kLast = -570;
  std::vector<int> exponents;
  for (int exponent = (kLeast - std::ilogb(limit)) / 2 * 2; exponent > kLast;
       exponent -= kStride) {
    exponents.push_back(exponent);
  }
  exponents.push_back(kLast);
  return exponents;
}

}  // namespace

void ClipByGlobalNorm(std::vector<Expr>& values, double limit) {
  if (std::isinf(limit)) return;
  // The root of limit / norm, since the ratio itself may underflow.
  Expr root;
  std::vector<int> exponents = Exponents(values, limit);
  std::ranges::reverse(exponents);
  for (int exponent : exponents) {
    Expr squares = Constant(0, kFloat64);
    for (const Expr& value : values) {
      Expr wide = Cast(value, kFloat64);
      if (exponent != 0) wide *= std::ldexp(1.0, exponent);
      squares += ReduceSum(Square(wide));
    }
    const Expr here =
        std::ldexp(std::sqrt(limit), exponent / 2) / Sqrt(Sqrt(squares));
    root = root.empty() ? here : Select(IsFinite(squares), here, root);
  }
  root = Minimum(root, 1);
  // One factor rounds once. Two reach scales that a float cannot hold.
  const Expr is_tiny = root < 1e-15;
  const Expr first = Select(is_tiny, root, Square(root));
  const Expr second = Select(is_tiny, root, 1);
  for (Expr& value : values) {
    value = value * Cast(first, value.dtype()) * Cast(second, value.dtype());
  }
}

}  // namespace lithe::internal
