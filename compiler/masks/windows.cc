// Windows slide over the real steps of each row, and the real lines of each
// image. Those are laid out with the padding that their own length needs, and a
// kValid window slides over that.

#include <algorithm>
#include <cmath>

#include "compiler/masks/steps.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

// The window on one space axis.
struct Window {
  int64_t span;
  int64_t stride;
  Padding padding;
  std::pair<int64_t, int64_t> sides;  // Explicit padding.
  bool is_pool;

  int64_t lost() const {
    return padding == Padding::kValid ? span - 1 - sides.first - sides.second
                                      : 0;
  }
  bool keeps_steps() const { return stride == 1 && lost() == 0; }
  SizeExpr Outputs(const SizeExpr& length) const {
    return MaxSize(length + (stride - 1 - lost()), 0) / stride;
  }
  Expr Outputs(const Expr& length) const {
    const Expr count =
        FloorDiv(Maximum(length + (stride - 1 - lost()), 0), stride);
    return is_pool && lost() < 0 ? Select(length > 0, count, 0) : count;
  }
  Expr PaddingBefore(const Expr& length) const {
    if (padding != Padding::kSame) {
      return FullLike(length,
                      padding == Padding::kCausal ? span - 1 : sides.first);
    }
    return FloorDiv(
        Maximum(Outputs(length) * stride - length + (span - stride), 0), 2);
  }
};

// Empty if the op will refuse them.
std::vector<Window> WindowsOf(const Expr& x, const std::vector<int64_t>& sizes,
                              const std::vector<int64_t>& strides,
                              const std::vector<int64_t>& dilations,
                              Padding padding, const ExplicitPadding& sides,
                              bool is_pool) {
  if (!sides.empty() &&
      (padding != Padding::kValid || sides.size() != sizes.size()))
    return {};
  for (const std::vector<int64_t>* steps : {&sizes, &strides, &dilations}) {
    if ((!steps->empty() && std::ssize(*steps) != x.rank() - 2) ||
        std::ranges::any_of(*steps, [](int64_t step) {
          return step < 1 || step > int64_t{1} << 30;
        })) {
      return {};
    }
  }
  if (!IsFloat(x.dtype()) || (x.is_ragged() && x.flat_values().rank() != 2)) {
    return {};
  }
  std::vector<Window> windows;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto [before, after] =
        sides.empty() ? std::pair<int64_t, int64_t>() : sides[i];
    if (std::min(before, after) < 0 ||
        std::max(before, after) > (is_pool ? sizes[i] - 1 : int64_t{1} << 30)) {
      return {};
    }
    windows.push_back(
        {(sizes[i] - 1) * (dilations.empty() ? 1 : dilations[i]) + 1,
         strides.empty() ? 1 : strides[i],
         padding,
         {before, after},
         is_pool});
  }
  return windows;
}

// Takes the laid out values, with `fill` between them, and where they are real.
using Slide = std::function<Expr(const Expr& values, const Expr& real)>;

Expr SlideDense(const Expr& x, const std::vector<Window>& windows, double fill,
                const Slide& slide) {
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
        MaxSize(window.Outputs(length) - 1, 0) * window.stride + window.span;
    std::vector<std::pair<SizeExpr, SizeExpr>> one_more(rank);
    one_more[axis].second = 1;
    const Expr ranks =
        Positions(width, axis, rank) - window.PaddingBefore(count);
    const Expr sources =
        TakeAlong(lithe::Pad(RealFirst(line, axis), one_more, Expr(length)),
                  Select(ranks >= 0 && ranks < count, ranks, length), axis);
    values = TakeAlong(lithe::Pad(values, one_more), sources, axis);
    real = TakeAlong(lithe::Pad(real, one_more), sources, axis);
  }
  Expr y = slide(Select(real, values, fill), real);

  const bool in_place = std::ranges::all_of(windows, &Window::keeps_steps);
  MaskPart outputs{.displaced = true};
  for (int axis : ListOf(space)) {
    const Window& window = windows[axis - 1];
    const Expr& line = lines[axis - 1];
    const SizeExpr count = window.Outputs(x.dim(axis));
    if (in_place) {
      y = TakeAlong(y, RanksOf(line, axis), axis);
      continue;
    }
    y = lithe::Gather(y, Range(count), {.axis = axis});
    const Expr first =
        Positions(count, axis, rank) < window.Outputs(CountOf(line, axis));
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

Expr SlideOver(const Expr& x, const std::vector<Window>& windows, double fill,
               const Slide& slide) {
  if (!x.is_ragged()) return SlideDense(x, windows, fill, slide);
  const Expr rows = AddMask(x, RowPositions(Bare(x)) >= 0);
  const Expr y = SlideDense(lithe::ToPadded(rows), windows, fill, slide);
  if (!windows[0].keeps_steps()) return RaggedFromMask(y, y.mask());
  const Expr flat =
      lithe::RaggedFromPadded(Bare(y), RowLengths(Bare(x))).flat_values();
  return Like(x, Bare(x).WithFlatValues(flat));
}

}  // namespace

Expr Conv(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  const Expr weights = kernel.ToExpr();
  std::vector<int64_t> sizes;
  for (int axis = 0; axis + 2 < weights.rank(); ++axis) {
    sizes.push_back(
        weights.is_ragged() ? 0 : weights.dim(axis).static_value().value_or(0));
  }
  const std::vector<Window> windows =
      WindowsOf(*x.expr(), sizes, options.strides, options.dilations,
                options.padding, options.explicit_padding, /*is_pool=*/false);
  if (windows.empty()) return lithe::Conv(Bare(x), kernel, options);
  ConvOptions valid = options;
  valid.padding = Padding::kValid;
  valid.explicit_padding = {};
  return SlideOver(*x.expr(), windows, 0, [&](const Expr& values, const Expr&) {
    return lithe::Conv(values, FillPadding(weights), valid);
  });
}

Expr Pool(bool max, const Operand& x, const PoolOptions& options) {
  const std::vector<Window> windows =
      WindowsOf(*x.expr(), options.window,
                options.strides.empty() ? options.window : options.strides, {},
                options.padding, options.explicit_padding, /*is_pool=*/true);
  if (windows.empty()) return (max ? MaxPool : AveragePool)(Bare(x), options);
  PoolOptions valid = options;
  valid.padding = Padding::kValid;
  valid.explicit_padding = {};
  auto slide = [&](const Expr& values, const Expr& real) {
    if (max) return MaxPool(values, valid);
    const Expr share = AveragePool(lithe::Cast(real, values.dtype()), valid);
    return AveragePool(values, valid) / Select(share > 0, share, 1);
  };
  return SlideOver(*x.expr(), windows, max ? -HUGE_VAL : 0, slide);
}

}  // namespace lithe::masked
