// Pooling and resizing layers.

#include <algorithm>
#include <limits>

#include "lithe/image_layers.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

bool RequireSpace(std::string_view layer, const Expr& x) {
  return RequireBatchOf(layer, x, std::max(x.rank() - 2, 1));
}

// `x` must have a space axis for each of `sizes`, or any number for one.
bool RequireSizes(std::string_view layer, const Expr& x,
                  std::string_view option, const PerAxis& sizes) {
  const int count = static_cast<int>(sizes.size());
  return RequirePositive(option, count == 0 ? 0 : std::ranges::min(sizes)) &&
         (count == 1 ? RequireSpace(layer, x)
                     : RequireBatchOf(layer, x, count));
}

Expr Pool(std::string_view layer, const Expr& x, const PoolOptions& options,
          Expr pool(const Operand&, const PoolOptions&)) {
  if (!RequireSizes(layer, x, "window", options.window)) return {};
  return pool(x, options);
}

Expr PoolTo(std::string_view layer, const Expr& x,
            const AdaptivePoolingOptions& options,
            Expr pool(const Operand&, const ShapeExpr&)) {
  const PerAxis& size = options.output_size;
  if (!RequireSizes(layer, x, "output_size", size)) return {};
  return pool(x, ShapeExpr(size.begin(), size.end()));
}

// The number of real places in each row of `x`, as [batch, 1].
Expr RealPlaces(const Expr& x) {
  const Expr mask = StepMask(x);
  if (mask.empty() && x.rank() == 3) {
    return x.is_ragged() ? ExpandDims(RowLengths(x), 1) : Expr(x.dim(1));
  }
  const Expr first = x.mask().rank() == x.rank()
                         ? x
                         : ReduceSum(x.WithMask({}), -1, {.keepdims = true});
  return ReduceSum(FillMasked(OnesLike(first, kInt64), mask),
                   AxisRange(1, x.rank() - 1));
}

}  // namespace

Expr MaxPooling::Forward(const Expr& x) {
  return Pool("MaxPooling", x, options(), MaxPool);
}

Expr AveragePooling::Forward(const Expr& x) {
  return Pool("AveragePooling", x, options(), AveragePool);
}

Expr AdaptiveAveragePooling::Forward(const Expr& x) {
  return PoolTo("AdaptiveAveragePooling", x, options(), AdaptiveAveragePool);
}

Expr AdaptiveMaxPooling::Forward(const Expr& x) {
  return PoolTo("AdaptiveMaxPooling", x, options(), AdaptiveMaxPool);
}

Expr UpSampling::Forward(const Expr& x) {
  const PerAxis& size = options().size;
  if (!RequireSizes("UpSampling", x, "size", size)) return {};
  return ResizeBy(x, {size.begin(), size.end()},
                  {options().interpolation, options().align_corners});
}

Expr GlobalMaxPooling::Forward(const Expr& x) {
  if (!RequireSpace("GlobalMaxPooling", x)) return {};
  const std::vector<int> space = AxisRange(1, x.rank() - 1);
  const Expr real = FillPadding(x, -std::numeric_limits<double>::infinity());
  return WithPooledMask(Select(RealPlaces(x) > 0, ReduceMax(real, space), 0), x,
                        space);
}

Expr GlobalAveragePooling::Forward(const Expr& x) {
  if (!RequireSpace("GlobalAveragePooling", x)) return {};
  const Expr wide = internal::Widened(x);
  return ReduceSum(wide, AxisRange(1, x.rank() - 1)) /
         Cast(Maximum(RealPlaces(x), 1), wide.dtype());
}

}  // namespace lithe::nn
