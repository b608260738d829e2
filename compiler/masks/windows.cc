// Windows slide over the real steps of each row, and the real lines of each
// image. Those are laid out with the padding that their own length needs, and a
// kValid window slides over that.

#include "compiler/masks/windows.h"

#include <algorithm>

#include "compiler/masks/steps.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

using formulas::Window;

bool KeepsSteps(const Window& window) {
  return window.stride == 1 && window.shortest() == 1;
}

SizeExpr OutputsOf(const Window& window, const SizeExpr& length) {
  return MaxSize(length + (window.stride - window.shortest()), 0) /
         window.stride;
}

Expr OutputsOf(const Window& window, const Expr& lengths, bool is_pool) {
  const Expr count = FloorDiv(
      Maximum(lengths + (window.stride - window.shortest()), 0), window.stride);
  return is_pool && window.shortest() < 1 ? Select(lengths > 0, count, 0)
                                          : count;
}

Expr SlideDense(const Expr& x, const Sliding& sliding, double fill,
                const Slide& slide) {
  const std::vector<Window>& windows = sliding.windows;
  const int rank = x.rank();
  const AxisSet space = Span(1, rank - 1);
  MaskParts parts = PartsOf(x);
  if (!Touching(parts, Bit(rank - 1)).empty()) {
    return FailTrace("a window cannot follow the mask " + x.mask().ToString() +
                     ", which differs among channels; use FillPadding");
  }
  const MaskParts own = Touching(parts, space);
  if (!TraceOk()) return {};
  const Expr all =
      Spread(own.empty() ? Ones(ShapeExpr(rank, 1), kBool) : AllReal(own), x,
             Span(0, rank - 1));
  Expr real = all;
  Expr padded = Ones(ShapeExpr(rank, 1), kBool);
  Expr values = CleanPadding(x);
  std::vector<Expr> lines;
  for (int axis : ListOf(space)) {
    const Window& window = windows[axis - 1];
    const Expr line = lines.emplace_back(
        ReduceAny(all, ListOf(space & ~Bit(axis)), {.keepdims = true}));
    const SizeExpr length = x.dim(axis);
    const Expr count = CountOf(line, axis);
    // At least one window wide, and one step longer, so that none is empty.
    const SizeExpr width =
        MaxSize(OutputsOf(window, length) - 1, 0) * window.stride +
        window.span();
    std::vector<std::pair<SizeExpr, SizeExpr>> one_more(rank);
    one_more[axis].second = 1;
    const auto [before, after] = SidesOf(window, count);
    const Expr places = Positions(width, axis, rank) - before;
    padded = padded && places < count + after - sliding.overhangs[axis - 1];
    const Expr ranks = PaddingSource(places, count, sliding.mode);
    const Expr sources =
        TakeAlong(lithe::Pad(RealFirst(line, axis), one_more, Expr(length)),
                  Select(ranks >= 0 && ranks < count, ranks, length), axis);
    values = TakeAlong(lithe::Pad(values, one_more), sources, axis);
    real = TakeAlong(lithe::Pad(real, one_more), sources, axis);
  }
  Expr y = slide(Select(real, values, fill), real, padded);

  const bool in_place = std::ranges::all_of(windows, KeepsSteps);
  MaskPart outputs{.displaced = true};
  for (int axis : ListOf(space)) {
    const Window& window = windows[axis - 1];
    const Expr& line = lines[axis - 1];
    const SizeExpr count = OutputsOf(window, x.dim(axis));
    if (in_place) {
      y = TakeAlong(y, RanksOf(line, axis), axis);
      continue;
    }
    y = lithe::Gather(y, Range(count), {.axis = axis});
    const Expr first = Positions(count, axis, rank) <
                       OutputsOf(window, CountOf(line, axis), sliding.is_pool);
    outputs.real = outputs.real.empty() ? first : outputs.real && first;
    outputs.padded |= Bit(axis);
  }
  if (!in_place && !own.empty()) {
    std::erase_if(parts, [&](const MaskPart& p) { return p.axes() & space; });
    parts.push_back(outputs);
  }
  y = in_place ? Like(x, y) : Attach(y, parts);
  return Like(y, FillPadding(y));
}

}  // namespace

Expr SlideOver(const Expr& x, const Sliding& sliding, double fill,
               const Slide& slide) {
  if (!x.is_ragged()) return SlideDense(x, sliding, fill, slide);
  const Expr rows = AddMask(x, RowPositions(Bare(x)) >= 0);
  const Expr y = SlideDense(lithe::ToPadded(rows), sliding, fill, slide);
  if (!KeepsSteps(sliding.windows[0])) return RaggedFromMask(y, y.mask());
  const Expr flat =
      lithe::RaggedFromPadded(Bare(y), RowLengths(Bare(x))).flat_values();
  return Like(x, Bare(x).WithFlatValues(flat));
}

std::pair<Expr, Expr> SidesOf(const Window& window, const Expr& lengths) {
  if (!window.same) {
    return {FullLike(lengths, window.before), FullLike(lengths, window.after)};
  }
  const Expr total = Maximum(OutputsOf(window, lengths, false) * window.stride -
                                 lengths + (window.span() - window.stride),
                             0);
  const Expr before = FloorDiv(total, 2);
  return {before, total - before};
}

Expr PaddingSource(const Expr& place, const Expr& length, PadMode mode) {
  switch (mode) {
    case PadMode::kZeros:
      break;
    case PadMode::kReflect: {
      const Expr period = Maximum(2 * (length - 1), 1);
      const Expr phase = place % period;
      return Minimum(phase, period - phase);
    }
    case PadMode::kReplicate:
      return Maximum(Minimum(place, length - 1), 0);
    case PadMode::kCircular:
      return place % Maximum(length, 1);
  }
  return place;
}

}  // namespace lithe::masked
