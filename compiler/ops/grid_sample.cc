// Reading images between their elements.

#include "compiler/ops/interpolation.h"
#include "compiler/ops/spaces.h"
#include "lithe/image_ops.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::Describe;
using internal::Elements;
using internal::OpContext;
using internal::Spaces;
using internal::WithRank;

// An element that a point reads. Each member has a last axis of 1. The weight
// and the test are empty where they would be 1 and true.
struct Tap {
  Expr index;
  Expr weight = {};
  Expr is_inside = {};
};

Expr Both(const Expr& a, const Expr& b,
          Expr combine(const Operand&, const Operand&)) {
  return a.empty() ? b : b.empty() ? a : combine(a, b);
}

// Brings a position into [0, last] as the padding mode says.
Expr Fold(Expr place, const Expr& last, const GridSampleOptions& options) {
  if (options.padding_mode == PadMode::kZeros) return place;
  if (options.padding_mode == PadMode::kReflect) {
    const double edge = options.align_corners ? 0 : -0.5;
    const Expr period = 2 * Maximum(last - 2 * edge, 1);
    const Expr distance = Abs(place - edge);
    const Expr rest = distance - Floor(distance / period) * period;
    place = Minimum(rest, period - rest) + edge;
  }
  // On the border, the gradient is 0.
  return Select(place > 0, Select(place < last, place, last), 0);
}

// Along an axis of `length`.
std::vector<Tap> TapsOf(const Expr& coordinate, const Expr& length,
                        const GridSampleOptions& options) {
  const Expr size = Cast(length, coordinate.dtype());
  const Expr last = size - 1;
  Expr place = options.align_corners ? (coordinate + 1) * (last / 2)
                                     : (coordinate + 1) * (size / 2) - 0.5;
  auto tap_at = [&](const Expr& whole, const Expr& weight) {
    return Tap{Clip(Cast(whole, kInt64), 0, Maximum(length - 1, 0)), weight,
               whole >= 0 && whole <= last};
  };
  const bool cubic = options.interpolation == Interpolation::kBicubic;
  if (!cubic) place = Fold(place, last, options);
  if (!cubic && options.interpolation != Interpolation::kBilinear) {
    return {tap_at(Round(place), {})};
  }
  const Expr below = Floor(place);
  std::vector<Tap> taps;
  for (const Expr& weight :
       internal::TapWeights(options.interpolation, place - below)) {
    const Expr whole = below + (std::ssize(taps) - (cubic ? 1 : 0));
    taps.push_back(tap_at(cubic ? Fold(whole, last, options) : whole, weight));
  }
  return taps;
}

bool RequireGrid(OpContext& op, const Operand& x, const Operand& grid,
                 int axes) {
  const Operand bare_x = internal::Bare(x), bare_grid = internal::Bare(grid);
  const auto operands = GetOperands(op, {{"x", &bare_x}, {"grid", &bare_grid}},
                                    Elements::kFloats);
  if (!op.ok()) return false;
  const ir::Shape dims = operands[1].value.shape();
  const std::string both = Describe(operands[0], operands[1]);
  constexpr int kMostAxes = 3;
  if (axes > kMostAxes || dims.size() < 2 || dims.back() != axes) {
    return op.Fail(
        "needs up to 3 space axes, and a grid [batch, points..., coordinates] "
        "whose last dim is static, with a coordinate for each, but " +
        both);
  }
  op.CheckSizes(operands[1].value.values, dims[0], ir::Predicate::kEq,
                operands[0].value.shape()[0],
                "the grid has a batch of {s0} and x one of {s1}: " + both);
  return op.ok();
}

}  // namespace

Expr GridSample(const Operand& x, const Operand& grid,
                const GridSampleOptions& options) {
  OpContext op("GridSample", x.location());
  if (internal::HasBFloat16({x, grid})) {
    return internal::RoundedFor(
        {x, grid},
        GridSample(internal::Wide(x), internal::Wide(grid), options));
  }
  const int axes = CountSpaceAxes(op, x, Elements::kFloats);
  if (!RequireGrid(op, x, grid, axes)) return {};
  if (options.padding_mode == PadMode::kCircular) {
    return op.Fail("does not take PadMode::kCircular as its padding_mode");
  }
  const Spaces spaces(op, x.ToExpr(), axes + 1);
  const Expr points = CleanPadding(grid.ToExpr());
  const std::vector<Expr> coordinates = SplitEvenly(points, axes, -1);
  const Expr& input = spaces.values();
  if (!op.ok()) return {};

  // The taps are indices of the rows of a table of all places.
  const int rank = points.rank();
  const SizeExpr batch = input.dim(0);
  std::vector<Tap> taps = {{WithRank(Range(batch), rank)}};
  SizeExpr places = batch;
  for (int axis = 1; axis <= axes; ++axis) {
    const std::vector<Tap> line = TapsOf(
        coordinates[axes - axis], WithRank(spaces.Length(axis), rank), options);
    for (const Tap& outer : std::exchange(taps, {})) {
      const Expr start = input.is_ragged()
                             ? Gather(RowSplits(input), outer.index)
                             : outer.index * input.dim(axis);
      for (const Tap& tap : line) {
        taps.push_back({start + tap.index,
                        Both(outer.weight, tap.weight, Multiply),
                        Both(outer.is_inside, tap.is_inside, LogicalAnd)});
      }
    }
    places = input.is_ragged() ? input.flat_values().dim(0)
                               : places * input.dim(axis);
  }
  const Expr table = Pad(Reshape(input.flat_values(), {places, input.dim(-1)}),
                         {{0, MaxSize(1 - places, 0)}, {0, 0}});
  Expr sum;
  for (const Tap& tap : taps) {
    const Expr row = Squeeze(Select(tap.is_inside, tap.index, 0), -1);
    const Expr term = Select(tap.is_inside,
                             Both(Gather(table, row), tap.weight, Multiply), 0);
    sum = Both(sum, term, Add);
  }
  for (const internal::MaskPart& part : spaces.row_parts()) {
    sum = AddMask(sum, WithRank(part.real, 1));
  }
  return AddMask(sum, grid.ToExpr().mask());
}

}  // namespace lithe
