// The inverse functions of vector_math.h. Each polynomial is a minimax fit of
// the relative error of the whole function.

#include <limits>
#include <numbers>

#include "compiler/codegen/vector_math.h"

namespace lithe::codegen {
namespace {

using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// From here on, 1 + x^2 is x^2 and 1 + x is x, and the square is still finite.
constexpr double kLarge = 0x1p30;

Lanes Sqrt(Lanes x) { return x.Create<mlir::LLVM::SqrtOp>(x.value()); }

// `angle` - x, with the digits of `angle` that an f32 lacks.
Lanes Complement(double angle, Lanes x) {
  const double high = static_cast<float>(angle);
  return x.Constant(high) - (x - x.Constant(angle - high));
}

// For |x| <= 1/2 it is asin |x|. Beyond, where asin grows steep, it is half of
// acos |x|.
struct Arc {
  explicit Arc(Lanes x) : is_far(Less(x.Constant(0.5), Abs(x))), angle(x) {
    const Lanes square =
        Select(is_far, (x.Constant(1) - Abs(x)) * x.Constant(0.5), x * x);
    const Lanes sine = Select(is_far, Sqrt(square), Abs(x));
    const Lanes tail = Polynomial(
        square,
        {0.166667539, 0.0749524178, 0.0454770971, 0.0241476119, 0.0422185462});
    angle = MultiplyAdd(sine * square, tail, sine);
  }

  Lanes is_far;
  Lanes angle;
};

// atan(rise / run), for two that are not negative, nor both zero or infinite.
Lanes AngleInQuadrant(Lanes rise, Lanes run) {
  const Lanes is_steep = Less(run, rise);
  const Lanes slope = Select(is_steep, run, rise) / Select(is_steep, rise, run);
  const Lanes square = slope * slope;
  const Lanes tail = Polynomial(
      square, {-0.333331527, 0.199937725, -0.142110524, 0.106659931,
               -0.0755218928, 0.0432115632, -0.0163677439, 0.00292064605});
  const Lanes angle = MultiplyAdd(slope * square, tail, slope);
  return Select(is_steep, Complement(pi / 2, angle), angle);
}

// log(1 + excess), or for a large x log(2 x).
Lanes Area(Lanes x, Lanes excess) {
  const Lanes is_large = Less(x.Constant(kLarge), x);
  return Log1p(Select(is_large, x, excess)) +
         Select(is_large, x.Constant(std::numbers::ln2), x.Constant(0));
}

// For an f64 `size` from 0 to 1, given a guess that is within a hundredth.
Lanes RefineErfinv(Lanes size, Lanes root) {
  const Lanes one = size.Constant(1);
  const Lanes is_small = Less(size, size.Constant(0.5));
  // Each of Halley's steps triples the digits.
  for (int step = 0; step < 3; ++step) {
    const Lanes miss =
        Select(is_small, Erf(root) - size, (one - size) - Erfc(root));
    const Lanes newton =
        miss * Exp(root * root) * size.Constant(0.5 / std::numbers::inv_sqrtpi);
    root = root - newton / MultiplyAdd(root, newton, one);
  }
  return root;
}

}  // namespace

Lanes Asin(Lanes x) {
  if (x.width() == 64) return CallLibm("asin", x);
  const auto [is_far, angle] = Arc(x);
  return CopySign(Select(is_far, Complement(pi / 2, angle + angle), angle), x);
}

Lanes Acos(Lanes x) {
  if (x.width() == 64) return CallLibm("acos", x);
  const auto [is_far, angle] = Arc(x);
  const Lanes twice = angle + angle;
  return Select(is_far,
                Select(Less(x, x.Constant(0)), Complement(pi, twice), twice),
                Complement(pi / 2, CopySign(angle, x)));
}

Lanes Atan(Lanes x) {
  if (x.width() == 64) return CallLibm("atan", x);
  return CopySign(AngleInQuadrant(Abs(x), x.Constant(1)), x);
}

Lanes Atan2(Lanes y, Lanes x) {
  if (x.width() == 64) return CallLibm("atan2", {y, x});
  const Lanes zero = x.Constant(0);
  const Lanes on_diagonal = Select(Equal(x, zero), zero, x.Constant(pi / 4));
  const Lanes angle = Select(Equal(Abs(y), Abs(x)), on_diagonal,
                             AngleInQuadrant(Abs(y), Abs(x)));
  const Lanes bits = x.Reinterpret();  // -0 is on the left too.
  return CopySign(
      Select(Less(bits, bits.Integer(0)), Complement(pi, angle), angle), y);
}

Lanes Asinh(Lanes x) {
  if (x.width() == 64) return CallLibm("asinh", x);
  const Lanes one = x.Constant(1);
  const Lanes excess = Abs(x) + x * x / (one + Sqrt(MultiplyAdd(x, x, one)));
  return CopySign(Area(Abs(x), excess), x);
}

Lanes Acosh(Lanes x) {
  if (x.width() == 64) return CallLibm("acosh", x);
  // Below 1, the bound leaves the root of a negative number.
  const Lanes t = AtLeast(x, x.Constant(0)) - x.Constant(1);
  return Area(x, t + Sqrt(MultiplyAdd(t, t, t + t)));
}

Lanes Atanh(Lanes x) {
  if (x.width() == 64) return CallLibm("atanh", x);
  const Lanes size = Abs(x);
  return CopySign(
      Log1p((size + size) / (x.Constant(1) - size)) * x.Constant(0.5), x);
}

Lanes Erfinv(Lanes x) {
  // erfinv(x) / x is smooth in w = -log(1 - x^2), and further out in its root.
  const Lanes one = x.Constant(1);
  const Lanes size = Abs(x);
  const Lanes w = -Log((one - size) * (one + size));
  const Lanes near =
      Polynomial(w - x.Constant(2.5),
                 {1.50140936, 0.246640286, -0.00417738678, -0.00125274188,
                  0.000218344436, -4.96334416e-06, -3.46270359e-06,
                  4.66169723e-07, 2.3232534e-08, -8.79097826e-09});
  const Lanes beyond = Sqrt(w) - x.Constant(3);
  // The fit ends where an f32 does. From there on the slope is close to 1.
  const Lanes fitted = AtMost(beyond, one);
  const Lanes far =
      Polynomial(fitted, {2.8329768, 1.00167509, 0.00944568424, -0.00763941006,
                          0.00568317187, -0.00358698744, 0.00149585807,
                          -7.66201384e-05, -0.000318724367, 0.000128964847}) +
      (beyond - fitted) * x.Constant(1.01);
  Lanes root = size * Select(Less(w, x.Constant(5)), near, far);
  if (x.width() == 64) root = RefineErfinv(size, root);
  return CopySign(Select(Equal(size, one), x.Constant(kInfinity), root), x);
}

}  // namespace lithe::codegen
