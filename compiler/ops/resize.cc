// Resizing, one axis at a time.

#include <cmath>
#include <numeric>

#include "compiler/ops/interpolation.h"
#include "compiler/ops/spaces.h"
#include "lithe/image_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::NewLength;
using internal::OpContext;
using internal::Outputs;
using internal::Real;
using internal::Spaces;
using internal::Weigh;
using internal::WithRank;

constexpr double kLargestFactor = 1 << 30;

bool IsNearest(Interpolation mode) {
  return mode == Interpolation::kNearest ||
         mode == Interpolation::kNearestExact;
}

// The outputs along one axis.
class Resampler {
 public:
  // A `scale` of 0 follows from the lengths.
  Resampler(const Outputs& out, const ResizeOptions& options, double scale,
            bool in_image)
      : out_(out), options_(options) {
    const Expr from = Real(out.old_length), to = Real(out.new_length);
    step_ = options.align_corners
                ? Select(to > 1, (from - 1) / Maximum(to - 1, 1), 0)
            : scale > 0 ? FullLike(from, 1 / scale)
                        : from / to;
    // PyTorch leaves an axis that keeps its length as it is, in these modes.
    if (options.interpolation == Interpolation::kBilinear ||
        options.antialias) {
      step_ = Select(from == to, 1, step_);
    }
    // Nor does it let a scale shift the pixels of an image that keeps or
    // doubles its size.
    if (options.interpolation == Interpolation::kNearest && in_image &&
        scale > 0) {
      step_ = Select(from == to || 2 * from == to, from / to, step_);
    }
    copies_ = from == to && (step_ == 1 || to == 1);
  }

  Expr Values() const {
    if (IsNearest(options_.interpolation)) return Nearest();
    return options_.antialias ? Filtered() : Interpolated();
  }

 private:
  Expr Centre() const { return (Real(out_.position) + 0.5) * step_; }

  // The inputs at `index` times their weights. An axis that is only copied
  // takes nothing of its neighbours, since 0 times an infinity is NaN.
  Expr Terms(const Expr& index, const Expr& weights) const {
    const Expr inputs = out_.take(index);
    const Expr unused = WithRank(copies_, weights.rank()) && weights == 0;
    return Weigh(Select(WithRank(unused, inputs.rank()), 0, inputs), weights);
  }

  // PyTorch finds these positions in float32, and its rounding picks elements.
  Expr Nearest() const {
    const double offset =
        options_.interpolation == Interpolation::kNearest ? 0 : 0.5;
    const Expr place =
        (Real(out_.position) + offset) * Real(Cast(step_, kFloat32));
    // Further on, float32 would skip elements.
    constexpr double kLastExact = 1 << 22;
    const Expr exact = (Real(out_.position) + offset) * step_ + 1e-7;
    return out_.take(Select(place < kLastExact,
                            Cast(Cast(place, kFloat32), kInt64),
                            Cast(exact, kInt64)));
  }

  Expr Interpolated() const {
    const bool linear = options_.interpolation == Interpolation::kBilinear;
    Expr place =
        options_.align_corners ? Real(out_.position) * step_ : Centre() - 0.5;
    if (linear) place = Maximum(place, 0);
    const Expr below = Minimum(Floor(place), Real(out_.old_length - 1));
    const std::vector<Expr> weights =
        internal::TapWeights(options_.interpolation, Minimum(place - below, 1));
    const Expr first = Cast(below, kInt64) - (linear ? 0 : 1);
    Expr sum;
    for (int tap = 0; tap < std::ssize(weights); ++tap) {
      const Expr term = Terms(first + tap, weights[tap]);
      sum = tap == 0 ? term : sum + term;
    }
    return sum;
  }

  Expr Filtered() const {
    const bool linear = options_.interpolation == Interpolation::kBilinear;
    const Expr width = Maximum(step_, 1);
    const Expr reach = linear ? width : 2 * width;
    const Expr centre = Centre();
    const Expr index = Outputs::Between(
        Maximum(Cast(centre - reach + 0.5, kInt64), 0),
        Minimum(Cast(centre + reach + 0.5, kInt64), out_.old_length));
    const Expr distance =
        Abs(Real(index) + 0.5 - ExpandDims(centre, 1)) / ExpandDims(width, 1);
    constexpr double kPillow = -0.5;
    const Expr weights =
        linear ? Maximum(1 - distance, 0)
               : Select(distance < 1, internal::CubicWithin(distance, kPillow),
                        internal::CubicBeyond(Minimum(distance, 2), kPillow));
    const Expr total = ReduceSum(weights, 1, {.keepdims = true});
    return ReduceSum(Terms(index, weights / Select(total == 0, 1, total)), 1);
  }

  const Outputs& out_;
  const ResizeOptions& options_;
  // The inputs for each output, in float64.
  Expr step_;
  // Whether each output is just the input at its place.
  Expr copies_;
};

// The number of copies that a nearest mode makes of each element, if that is
// one whole number.
std::optional<int64_t> CopiesOfEach(const SizeExpr& from, const SizeExpr& to,
                                    double scale) {
  // PyTorch's rounding agrees with exact division up to here.
  constexpr int64_t kMostCopies = 32;
  for (int64_t copies = 1; copies <= kMostCopies; ++copies) {
    if ((scale == 0 || scale == static_cast<double>(copies)) &&
        ProvablyEqual(from * copies, to)) {
      return copies;
    }
  }
  return std::nullopt;
}

Expr RepeatEach(const Expr& x, int axis, int64_t copies) {
  ShapeExpr dims = x.shape(), spread = dims;
  spread.insert(spread.begin() + axis + 1, copies);
  dims[axis] = dims[axis] * copies;
  return Reshape(BroadcastTo(ExpandDims(x, axis + 1), spread), dims);
}

// One for each axis. With none given, they are 0.
std::vector<double> GetScales(OpContext& op, const std::vector<double>& given,
                              const char* what, int axes) {
  if (given.size() > 1 && std::ssize(given) != axes) {
    return op.Fail(internal::NeedsOnePerAxis(what, axes, given.size()));
  }
  for (double scale : given) {
    if (scale >= 1 / kLargestFactor && scale <= kLargestFactor) continue;
    return op.Fail(std::string("a ") + what +
                   " must be from 2^-30 to 2^30, but is " +
                   std::to_string(scale));
  }
  return std::ssize(given) == axes
             ? given
             : std::vector<double>(axes, given.empty() ? 0 : given[0]);
}

Expr ResizeAxes(OpContext& op, const Expr& x,
                const std::vector<NewLength>& lengths,
                const std::vector<double>& scales,
                const ResizeOptions& options) {
  if (IsNearest(options.interpolation) &&
      (options.align_corners || options.antialias)) {
    return op.Fail(
        "align_corners and antialias go with Interpolation::kBilinear or "
        "kBicubic, and not with a nearest mode");
  }
  Spaces spaces(op, x, x.rank() - 1);
  for (int axis = x.rank() - 2; axis > 0 && op.ok(); --axis) {
    const NewLength& length = lengths[axis - 1];
    const double scale = scales[axis - 1];
    const std::optional<int64_t> copies =
        spaces.IsUniform(axis)
            ? CopiesOfEach(x.dim(axis), length.of_axis, scale)
            : std::nullopt;
    if (copies == 1) continue;
    if (copies && IsNearest(options.interpolation)) {
      spaces.Replace(RepeatEach(spaces.values(), axis, *copies),
                     [](int, const Expr& same) { return same; });
      continue;
    }
    spaces.Resample(axis, length, [&](const Outputs& out) {
      return Resampler(out, options, scale, x.rank() == 4).Values();
    });
  }
  return spaces.Result();
}

// floor(length * factor) in float64, as a formula where that is exact.
SizeExpr Scaled(const SizeExpr& length, double factor) {
  constexpr int64_t kDenominator = 1024;
  const double numerator = factor * kDenominator;
  if (numerator == std::floor(numerator)) {
    const int64_t whole = static_cast<int64_t>(numerator);
    const int64_t common = std::gcd(whole, kDenominator);
    return length * (whole / common) / (kDenominator / common);
  }
  if (const std::optional<int64_t> known = length.static_value()) {
    return static_cast<int64_t>(
        std::min(static_cast<double>(*known) * factor, 0x1p62));
  }
  return ToSize(Cast(Real(length) * factor, kInt64));
}

}  // namespace

Expr Resize(const Operand& x, const ShapeExpr& size,
            const ResizeOptions& options) {
  OpContext op("Resize", x.location());
  if (internal::HasBFloat16({x})) {
    return internal::RoundedFor({x}, Resize(internal::Wide(x), size, options));
  }
  const int axes = CountSpaceAxes(op, x, Elements::kFloats);
  std::vector<NewLength> lengths;
  for (const SizeExpr& dim : GetSpaceDims(op, size, axes)) {
    lengths.push_back({dim});
  }
  const std::vector<double> scales =
      GetScales(op, options.scales, "scale", axes);
  if (!op.ok()) return {};
  return ResizeAxes(op, x.ToExpr(), lengths, scales, options);
}

Expr ResizeBy(const Operand& x, const std::vector<double>& scale_factor,
              const ResizeOptions& options) {
  OpContext op("ResizeBy", x.location());
  if (internal::HasBFloat16({x})) {
    return internal::RoundedFor(
        {x}, ResizeBy(internal::Wide(x), scale_factor, options));
  }
  const int axes = CountSpaceAxes(op, x, Elements::kFloats);
  if (scale_factor.empty()) {
    op.Fail(internal::NeedsOnePerAxis("scale_factor", axes, 0));
  }
  const std::vector<double> factors =
      GetScales(op, scale_factor, "scale_factor", axes);
  const std::vector<double> scales =
      options.scales.empty() ? factors
                             : GetScales(op, options.scales, "scale", axes);
  if (!op.ok()) return {};
  const Expr input = x.ToExpr();
  std::vector<NewLength> lengths;
  for (int axis : llvm::seq(axes)) {
    const double factor = factors[axis];
    lengths.push_back(
        {input.is_ragged() ? 0 : Scaled(input.dim(axis + 1), factor),
         [factor](const Expr& rows) {
           return Cast(Real(rows) * factor, kInt64);
         }});
  }
  return ResizeAxes(op, input, lengths, scales, options);
}

}  // namespace lithe
