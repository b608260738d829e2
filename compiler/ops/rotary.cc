#include "lithe/rotary.h"

#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "compiler/ops/attention_steps.h"
#include "compiler/ops/operands.h"
#include "lithe/gradients.h"
#include "lithe/tensor.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::Named;
using internal::OpContext;

// The number of features that turn.
int64_t CheckedDims(OpContext& op, const Expr& x,
                    const RotaryOptions& options) {
  const Named input = GetOperand(op, x.WithMask({}), "x", Elements::kFloats);
  if (!op.ok()) return 0;
  if (x.rank() < 3 || input.value.flat_axis() > x.rank() - 3 ||
      !x.dim(-1).static_value()) {
    return op.Fail(
        "needs [batch..., steps, heads, width] with a static width, but " +
        Describe(input) + "; for one head, use ExpandDims(x, -2)");
  }
  const int64_t width = x.dim(-1).RequireStatic();
  const int64_t dims = options.dims == 0 ? width : options.dims.value();
  if (dims < 0 || dims > width || dims % 2 != 0) {
    return op.Fail(absl::StrFormat(
        "turns pairs of features, but %d of %d are to turn; set the option "
        "`dims` to an even number up to the width",
        dims, width));
  }
  if (!(options.base > 0 && std::isfinite(options.base))) {
    return op.Fail(
        absl::StrFormat("the base must be positive, but is %g", options.base));
  }
  if (!options.frequencies.empty() &&
      std::ssize(options.frequencies) != dims / 2) {
    return op.Fail(absl::StrFormat(
        "needs a frequency for each of the %d pairs, but there are %d",
        dims / 2, options.frequencies.size()));
  }
  return dims;
}

// For each feature; the first of a pair has the negative of its frequency.
Tensor SignedFrequencies(int64_t dims, const RotaryOptions& options) {
  std::vector<double> all(dims);
  for (int64_t pair = 0; pair < dims / 2; ++pair) {
    const double frequency =
        options.frequencies.empty()
            ? std::pow(options.base, -2.0 * static_cast<double>(pair) /
                                         static_cast<double>(dims))
            : options.frequencies[pair];
    all[options.interleaved ? 2 * pair : pair] = -frequency;
    all[options.interleaved ? 2 * pair + 1 : pair + dims / 2] = frequency;
  }
  return Tensor::Vector(all);
}

// Whole turns are taken off in float64, so late positions lose no accuracy.
Expr Angles(const Expr& positions, const Tensor& frequencies, DType dtype) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const Expr angles =
      ExpandDims(ExpandDims(Cast(positions, kFloat64), -1), -1) * frequencies;
  if (dtype == kFloat64) return angles;
  return Cast(angles - StopGradient(Round(angles * (1 / kTurn))) * kTurn,
              dtype);
}

// Each feature in the place of its partner.
Expr Swapped(const Expr& x, int64_t dims, bool interleaved) {
  if (interleaved) {
    const Expr pairs = ReshapeTrailing(x, 1, {dims / 2, 2});
    return ReshapeTrailing(Reverse(pairs, -1), 2, {dims});
  }
  const std::vector<Expr> halves = SplitEvenly(x, 2, -1);
  return Concat({halves[1], halves[0]}, -1);
}

Expr Rotate(const Expr& x, const Expr& positions, int64_t dims,
            const RotaryOptions& options) {
  if (dims < x.dim(-1).RequireStatic()) {
    const std::vector<Expr> parts = Split(x, {dims, -1}, -1);
    return Concat({Rotate(parts[0], positions, dims, options), parts[1]}, -1);
  }
  const Expr angles =
      Angles(positions, SignedFrequencies(dims, options), x.dtype());
  return x * Cos(angles) + Swapped(x, dims, options.interleaved) * Sin(angles);
}

Expr CountedPositions(const Expr& x) {
  const Expr places =
      x.is_ragged_axis(x.rank() - 3) ? RowPositions(x) : Range(x.dim(-3));
  const Expr real = internal::RealSteps(x);
  if (real.empty()) return places;
  return Cumsum(OnesLike(places) * Cast(real, kInt64), -1, {.exclusive = true});
}

}  // namespace

Expr RotaryEmbedding(const Expr& x, const RotaryOptions& options,
                     Location loc) {
  OpContext op("RotaryEmbedding", loc);
  const int64_t dims = CheckedDims(op, x, options);
  if (!op.ok()) return {};
  return internal::RoundedFor(
      {x}, Rotate(internal::Wide(x), CountedPositions(x), dims, options));
}

Expr RotaryEmbedding(const Expr& x, const Expr& positions,
                     const RotaryOptions& options, Location loc) {
  OpContext op("RotaryEmbedding", loc);
  const int64_t dims = CheckedDims(op, x, options);
  const Named given =
      GetOperand(op, positions.WithMask({}), "positions", Elements::kNumbers);
  if (!op.ok()) return {};
  if (positions.rank() > x.rank() - 2) {
    return op.Fail("needs at most a position for each step, but " +
                   Describe(given) + " and x is " + x.ToString());
  }
  return internal::RoundedFor(
      {x}, Rotate(internal::Wide(x), positions, dims, options));
}

}  // namespace lithe
