#include "compiler/tracer/masks.h"

#include <algorithm>
#include <bit>

#include "compiler/tracer/nodes.h"
#include "lithe/gradients.h"
#include "lithe/masks.h"

namespace lithe {
namespace internal {
namespace {

bool Covers(const Expr& real, const Expr& x) {
  if (real.rank() > x.rank()) return false;
  for (int axis = 0; axis < real.rank(); ++axis) {
    if (real.is_ragged_axis(axis) || x.is_ragged_axis(axis)) continue;
    if (!IsOne(real, axis) && ProvablyDifferent(real.dim(axis), x.dim(axis))) {
      return false;
    }
  }
  return true;
}

// A mask that the user gives is padded on all its axes but the first.
MaskPart GivenPart(const Expr& mask, const Expr& x) {
  MaskPart part{mask};
  for (int axis = 1; axis < std::min(mask.rank(), x.rank()); ++axis) {
    if (!IsOne(mask, axis) || IsOne(x, axis)) part.padded |= Bit(axis);
  }
  if (part.padded == 0 && x.rank() > 0) part.padded = Bit(0);
  return part;
}

int LastRaggedAxis(const Expr& x) {
  int axis = x.rank() - 1;
  while (axis >= 0 && !x.is_ragged_axis(axis)) --axis;
  return axis;
}

}  // namespace

std::vector<int> ListOf(AxisSet axes) {
  std::vector<int> list;
  for (; axes != 0; axes &= axes - 1) list.push_back(std::countr_zero(axes));
  return list;
}

AxisSet MaskPart::axes() const {
  AxisSet all = padded;
  for (int axis = 0; axis < real.rank(); ++axis) {
    if (!IsOne(real, axis)) all |= Bit(axis);
  }
  return all;
}

bool IsPadded(const Operand& x) {
  return x.expr() != nullptr && !x.expr()->mask().empty();
}

bool MaskIsLost(const Operand& x) {
  return IsPadded(x) && ExprNode::Of(x.expr()->mask())->birth.lost_mask;
}

bool HasMask(const Operand& x) { return IsPadded(x) && !MaskIsLost(x); }

bool HaveMasks(const std::vector<Operand>& operands) {
  return std::ranges::any_of(operands, IsPadded) &&
         std::ranges::none_of(operands, MaskIsLost);
}

bool AnyHasMask(const std::vector<Expr>& operands) {
  return HaveMasks(std::vector<Operand>(operands.begin(), operands.end()));
}

Operand Bare(const Operand& x) {
  return x.expr() ? Operand(Bare(*x.expr()), x.location()) : x;
}

MaskParts PartsOf(const Expr& x) {
  const Expr mask = x.mask();
  if (mask.empty()) return {};
  OpContext op("", Location());
  op.Get(mask);
  if (!op.ok()) return {};
  if (mask.dtype() != kBool) {
    return op.Fail("a mask must be bool, but this one is " + mask.ToString() +
                   ": compare it with 0");
  }
  if (!Covers(mask, x)) {
    return op.Fail("the mask must cover the leading axes of " + x.ToString() +
                   ", but is " + mask.ToString());
  }
  MaskParts parts = ExprNode::Of(mask)->parts;
  if (parts.empty()) parts = {GivenPart(mask, x)};
  for (MaskPart& part : parts) {
    part.real = WithRank(part.real, x.rank());
    if (x.is_ragged()) continue;
    // Rules tell dims apart by their symbols, so these must be those of `x`.
    for (int axis : ListOf(part.axes())) {
      if (!op.ok() || IsOne(part.real, axis) ||
          ProvablyEqual(part.real.dim(axis), x.dim(axis))) {
        continue;
      }
      part.real = Spread(part.real, x, Bit(axis));
    }
  }
  return op.ok() ? parts : MaskParts();
}

Expr Attach(const Expr& x, const MaskParts& parts) {
  if (!TraceOk()) return {};
  MaskParts merged;
  for (MaskPart part : parts) {
    if (part.padded == 0 && !part.of_loop && x.rank() > 0) {
      part.padded = Bit(part.axes() ? std::countr_zero(part.axes()) : 0);
    }
    auto same = std::ranges::find_if(merged, [&](const MaskPart& other) {
      return other.padded == part.padded && other.of_loop == part.of_loop;
    });
    if (same == merged.end()) {
      merged.push_back(part);
      continue;
    }
    same->real = same->real && part.real;
    same->displaced &= part.displaced;
  }
  if (merged.empty()) return Bare(x);
  AxisSet axes = 0;
  for (const MaskPart& part : merged) axes |= part.axes();
  const Expr mask = WithRank(AllReal(merged), std::bit_width(axes));
  for (MaskPart& part : merged) part.real = WithRank(part.real, mask.rank());
  if (!TraceOk()) return {};
  ExprNode node = *ExprNode::Of(mask);
  node.parts = std::move(merged);
  return x.WithMask(ExprNode::Wrap(std::move(node)));
}

Expr LoseMask(const Expr& x) {
  OpContext op("", Location());
  if (!op.ok()) return {};
  op.LoseMask();
  return x.WithMask(ExprNode::LostMask(Birth::Here(op)));
}

Expr AllReal(const MaskParts& parts) {
  Expr all;
  for (const MaskPart& part : parts) {
    all = all.empty() ? part.real : all && part.real;
  }
  return all;
}

MaskParts Touching(const MaskParts& parts, AxisSet axes) {
  MaskParts touching = parts;
  std::erase_if(touching,
                [&](const MaskPart& part) { return !(part.axes() & axes); });
  return touching;
}

bool IsOne(const Expr& x, int axis) {
  return axis >= x.rank() ||
         (!x.is_ragged_axis(axis) && x.dim(axis).static_value() == 1);
}

Expr WithRank(Expr x, int rank) {
  while (TraceOk() && x.rank() < rank) x = ExpandDims(x, -1);
  while (TraceOk() && x.rank() > rank) x = Squeeze(x, -1);
  return x;
}

Expr Spread(const Expr& real, const Expr& x, AxisSet axes) {
  if (axes == 0 || !TraceOk()) return real;
  const int last = LastRaggedAxis(x);
  bool by_rows = real.is_ragged();
  for (int axis : ListOf(axes)) by_rows |= x.is_ragged_axis(axis);
  ShapeExpr dims;
  const Expr rows = Bare(x);
  if (by_rows && last >= 0) dims.push_back(rows.flat_values().dim(0));
  for (int axis = by_rows ? last + 1 : 0; axis < x.rank(); ++axis) {
    dims.push_back(Has(axes, axis) ? x.dim(axis) : real.dim(axis));
  }
  if (!by_rows) return BroadcastTo(real, dims);
  return BroadcastLike(real, rows.WithFlatValues(Zeros(dims, kBool)));
}

MaskPart Remap(const MaskPart& part, const std::vector<int>& to, int rank) {
  MaskPart moved = part;
  moved.padded = 0;
  std::vector<int> kept;
  AxisSet taken = 0;
  for (int axis = std::ssize(to) - 1; axis >= 0; --axis) {
    if (to[axis] < 0) {
      moved.real = Squeeze(moved.real, axis);
      continue;
    }
    kept.insert(kept.begin(), to[axis]);
    taken |= Bit(to[axis]);
    if (Has(part.padded, axis)) moved.padded |= Bit(to[axis]);
  }
  if (!std::ranges::is_sorted(kept)) {
    std::vector<int> permutation;
    for (int axis : ListOf(taken)) {
      permutation.push_back(std::ranges::find(kept, axis) - kept.begin());
    }
    moved.real = Transpose(moved.real, permutation);
  }
  for (int axis : ListOf(Span(0, rank) & ~taken)) {
    moved.real = ExpandDims(moved.real, axis);
  }
  return moved;
}

MaskParts Remap(const MaskParts& parts, const std::vector<int>& to, int rank) {
  MaskParts moved;
  for (const MaskPart& part : parts) moved.push_back(Remap(part, to, rank));
  return moved;
}

std::vector<int> Splicing(int rank, int axis, int removed, int added) {
  std::vector<int> to;
  for (int from = 0; from < rank; ++from) {
    to.push_back(from < axis             ? from
                 : from < axis + removed ? -1
                                         : from - removed + added);
  }
  return to;
}

MaskParts Reduced(const MaskParts& parts, AxisSet axes, bool keepdims) {
  MaskParts left;
  for (MaskPart part : parts) {
    if (!part.of_loop && part.padded != 0 && !(part.padded & ~axes)) continue;
    std::vector<int> to;
    int rank = 0;
    for (int axis = 0; axis < part.real.rank(); ++axis) {
      to.push_back(keepdims || !Has(axes, axis) ? rank++ : -1);
    }
    if (const AxisSet varying = part.axes() & axes) {
      part.real = ReduceAny(part.real, ListOf(varying), {.keepdims = true});
    }
    part.padded &= ~axes;
    left.push_back(Remap(part, to, rank));
  }
  return left;
}

Expr FlattenMasked(const Expr& x) {
  const int last = LastRaggedAxis(x);
  MaskParts parts = PartsOf(x);
  for (MaskPart& part : parts) {
    part.real = Spread(part.real, x, Bit(last)).flat_values();
    part.padded = part.padded >> last | ((part.padded & Span(0, last)) != 0);
  }
  return Attach(Bare(x).flat_values(), parts);
}

Expr UnflattenMasked(const Expr& rows, const Expr& values) {
  MaskParts parts = PartsOf(values);
  for (MaskPart& part : parts) {
    part.real = rows.WithFlatValues(Spread(part.real, values, Bit(0)));
    part.padded <<= LastRaggedAxis(rows);
  }
  return Attach(rows.WithFlatValues(Bare(values)), parts);
}

Expr Gate(const Expr& x, const Expr& real) {
  if (!IsFloat(x.dtype())) return x;
  // Rows are matched here, so that the rule stays elementwise.
  const Expr keep = x.is_ragged()
                        ? x.WithFlatValues(BroadcastLike(real, x).flat_values())
                        : real;
  // From a cotangent of 0, a gradient is 0 or NaN. Any other comes from a
  // program that has dropped the mask, and means to count the padding.
  return CustomGradient({x}, x, [&](const Expr& g) {
    return std::vector{Select(keep || g == g, g, 0)};
  });
}

}  // namespace internal

using internal::Bare;
using internal::IsPadded;
using internal::MaskIsLost;
using internal::MaskParts;
using internal::OpContext;
using internal::PartsOf;

Expr AddMask(const Expr& x, const Expr& mask, Location loc) {
  using internal::ExprNode;
  if (mask.empty() || MaskIsLost(x)) return x;
  const Expr other = x.WithMask(mask);
  if (!IsPadded(x) || MaskIsLost(other) ||
      ExprNode::Of(x.mask()) == ExprNode::Of(mask)) {
    return other;
  }
  OpContext op("AddMask", loc);
  MaskParts parts = PartsOf(x);
  llvm::append_range(parts, PartsOf(other));
  return Attach(x, parts);
}

Expr FillPadding(const Expr& x, const Operand& fill, Location loc) {
  if (!IsPadded(x)) return x;
  OpContext op("", loc);
  return Select(AllReal(PartsOf(x)), Bare(x), fill);
}

Expr CleanPadding(const Expr& x, Location loc) {
  if (!IsPadded(x) || !IsFloat(x.dtype())) return Bare(x);
  OpContext op("", loc);
  return Select(AllReal(PartsOf(x)) || IsFinite(Bare(x)), Bare(x), 0);
}

}  // namespace lithe
