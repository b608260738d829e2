// Pooling to a given size, one axis at a time.

#include <cmath>

#include "compiler/ops/interpolation.h"
#include "compiler/ops/spaces.h"
#include "lithe/image_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::OpContext;
using internal::Outputs;
using internal::Real;
using internal::Spaces;
using internal::Weigh;
using internal::WithRank;

// The inputs that each output of an adaptive pool covers.
Expr Bins(const Outputs& out) {
  const Expr start = out.position * out.old_length;
  return Outputs::Between(
      FloorDiv(start, out.new_length),
      FloorDiv(start + out.old_length + out.new_length - 1, out.new_length));
}

Expr AverageBins(OpContext& op, const Expr& x, const ShapeExpr& size) {
  Spaces spaces(op, x, x.rank() - 1);
  for (int axis = x.rank() - 2; axis > 0 && op.ok(); --axis) {
    const SizeExpr& bins = size[axis - 1];
    if (spaces.IsUniform(axis) && bins.static_value().value_or(0) > 0 &&
        ProvablyEqual(x.dim(axis) / bins * bins, x.dim(axis))) {
      const SizeExpr each = x.dim(axis) / bins;
      ShapeExpr dims = spaces.values().shape();
      dims[axis] = each;
      dims.insert(dims.begin() + axis, bins);
      spaces.Replace(ReduceSum(Reshape(spaces.values(), dims), axis + 1) /
                         Cast(MaxSize(each, 1), x.dtype()),
                     [](int, const Expr& same) { return same; });
      continue;
    }
    spaces.Resample(axis, {bins}, [](const Outputs& out) {
      const Expr index = Bins(out);
      return Weigh(ReduceSum(out.take(index), 1), 1 / Real(RowLengths(index)));
    });
  }
  return spaces.Result();
}

// Takes from each bin the first element whose `key` is the greatest. The last
// axis goes first, so that this is the first in row-major order.
Expr PickFromBins(OpContext& op, const Expr& x, const ShapeExpr& size,
                  const std::function<Expr(const Expr&)>& key) {
  const int axes = static_cast<int>(size.size());
  Spaces spaces(op, x, axes + 1, -HUGE_VAL);
  for (int axis = axes; axis > 0 && op.ok(); --axis) {
    spaces.Resample(axis, {size[axis - 1]}, [&](const Outputs& out) {
      const Expr index = Bins(out);
      const Expr bins = out.take(index);
      const Expr is_first = WithRank(RowPositions(index), bins.rank()) ==
                            ExpandDims(ArgMax(key(bins), 1), 1);
      return ReduceSum(Select(is_first, bins, 0), 1);
    });
  }
  return spaces.Result();
}

}  // namespace

Expr AdaptiveAveragePool(const Operand& x, const ShapeExpr& size) {
  OpContext op("AdaptiveAveragePool", x.location());
  if (internal::HasBFloat16({x})) {
    return internal::RoundedFor({x},
                                AdaptiveAveragePool(internal::Wide(x), size));
  }
  const int axes = CountSpaceAxes(op, x, Elements::kFloats);
  const ShapeExpr bins = GetSpaceDims(op, size, axes);
  if (!op.ok()) return {};
  const Expr input = x.ToExpr();
  const Expr means = AverageBins(op, input, bins);
  if (axes == 1 || input.mask().rank() < 3) return means;
  // The real lines of an image may have holes.
  const Expr share = AverageBins(op, OnesLike(input), bins);
  return means / Select(share > 0, share, 1);
}

Expr AdaptiveMaxPool(const Operand& x, const ShapeExpr& size) {
  OpContext op("AdaptiveMaxPool", x.location());
  const ShapeExpr bins =
      GetSpaceDims(op, size, CountSpaceAxes(op, x, Elements::kFloats));
  if (!op.ok()) return {};
  return PickFromBins(op, x.ToExpr(), bins,
                      [](const Expr& all) { return all; });
}

Expr AdaptiveMaxPoolIndices(const Operand& x, const ShapeExpr& size) {
  OpContext op("AdaptiveMaxPoolIndices", x.location());
  if (internal::HasBFloat16({x}))
    return AdaptiveMaxPoolIndices(internal::Wide(x), size);
  const ShapeExpr bins =
      GetSpaceDims(op, size, CountSpaceAxes(op, x, Elements::kFloats));
  const Expr places = internal::NumberPlaces(op, x);
  if (!op.ok()) return {};
  // Each element travels with its place, on a last axis of two.
  auto half = [](const Expr& pairs, int which) {
    return SplitEvenly(pairs, 2, -1)[which];
  };
  const Expr picked =
      PickFromBins(op, Stack({Real(x), Real(BroadcastLike(places, x))}, -1),
                   bins, [&](const Expr& pairs) { return half(pairs, 0); });
  return Cast(Squeeze(half(picked, 1), -1), kInt64);
}

}  // namespace lithe
