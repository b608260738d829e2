#include "compiler/masks/steps.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/tracer/nodes.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

AxisSet VaryingAxes(const Expr& x) { return MaskPart{x}.axes(); }

std::vector<int> Inverse(const std::vector<int>& permutation) {
  std::vector<int> inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

bool HasOneRaggedAxis(const Expr& x) {
  return x.ragged_rank() == 1 && x.is_ragged_axis(1);
}

// LineUpWith for two values that have the same ragged rows.
Expr LineUpRows(const Expr& x, const Expr& other, AxisSet axes) {
  if (!HasOneRaggedAxis(x) || !HasOneRaggedAxis(other)) return x;
  const Expr moved =
      LineUpWith(lithe::ToPadded(x), lithe::ToPadded(other), axes);
  const Expr lengths = RowLengths(x);
  auto to_rows = [&](const Expr& dense) {
    return Bare(x).WithFlatValues(
        lithe::RaggedFromPadded(dense, lengths).flat_values());
  };
  MaskParts parts = PartsOf(moved);
  for (MaskPart& part : parts) {
    part.real = to_rows(Spread(part.real, moved, Span(0, 2)));
  }
  return Attach(to_rows(Bare(moved)), parts);
}

}  // namespace

Expr LineUpWith(const Expr& x, const Expr& other, AxisSet axes) {
  if (!HasMask(x) || !HasMask(other) ||
      ExprNode::Of(x.mask()) == ExprNode::Of(other.mask())) {
    return x;
  }
  auto displaced = [](const Expr& value) {
    return std::ranges::any_of(ExprNode::Of(value.mask())->parts,
                               &MaskPart::displaced);
  };
  if (!displaced(x) && !displaced(other)) return x;
  if (x.is_ragged() || other.is_ragged()) return LineUpRows(x, other, axes);
  MaskParts parts = PartsOf(x);
  Expr moved = Bare(x);
  for (const MaskPart& model : PartsOf(other)) {
    if (!std::has_single_bit(model.padded & axes) ||
        (model.axes() & ~VaryingAxes(x))) {
      continue;
    }
    const int axis = std::countr_zero(model.padded);
    auto own = std::ranges::find(parts, model.padded, &MaskPart::padded);
    if (own == parts.end() || !(own->displaced || model.displaced) ||
        Touching(parts, Bit(axis)).size() > 1) {
      continue;
    }
    const Expr places = WithRank(model.real, x.rank());
    const AxisSet varying = own->axes() | model.axes();
    const Expr wanted = Spread(places, x, varying);
    const Expr real = Spread(own->real, x, varying);
    const Expr equal = CountOf(real, axis) == CountOf(wanted, axis);
    const Expr sources =
        Select(equal && wanted,
               TakeAlong(RealFirst(real, axis), RanksOf(wanted, axis), axis),
               Positions(x.dim(axis), axis, x.rank()));
    moved = TakeAlong(moved, sources, axis);
    own->real = Select(equal, wanted, real);
    own->displaced = model.displaced;
  }
  return Attach(moved, parts);
}

bool IsPaddedOn(const MaskParts& parts, int axis) {
  return std::ranges::any_of(
      parts, [&](const MaskPart& part) { return Has(part.padded, axis); });
}

Expr RealSteps(const Expr& x, const MaskParts& parts, int axis, AxisSet inner) {
  MaskParts lines;
  for (const MaskPart& part : parts) {
    if (!Has(part.padded, axis)) continue;
    lines.push_back(
        {ReduceAny(part.real, ListOf(part.padded & inner & ~Bit(axis)),
                   {.keepdims = true})});
  }
  return Spread(AllReal(lines), x, Bit(axis));
}

Expr RealSteps(const Expr& x, const MaskParts& parts, int axis) {
  return RealSteps(x, parts, axis, Span(axis, x.rank()));
}

Expr Positions(const SizeExpr& count, int axis, int rank) {
  ShapeExpr dims(std::max(rank, axis + 1), 1);
  dims[axis] = count;
  return lithe::Reshape(Range(count), dims);
}

Expr RanksOf(const Expr& real, int axis) {
  return lithe::Cumsum(lithe::Cast(real, kInt64), axis, {.exclusive = true});
}

Expr CountOf(const Expr& real, int axis) {
  return ReduceSum(lithe::Cast(real, kInt64), axis, {.keepdims = true});
}

Expr RealFirst(const Expr& real, int axis) {
  if (!TraceOk()) return {};
  const ShapeExpr dims = real.shape();
  SizeExpr stride = 1;
  for (int later = axis + 1; later < real.rank(); ++later) {
    stride = stride * dims[later];
  }
  const SizeExpr count = ElementCount(real);
  const Expr positions =
      lithe::BroadcastTo(Positions(dims[axis], axis, real.rank()), dims);
  const Expr ranks = RanksOf(real, axis);
  const Expr places =
      Select(real, ranks, CountOf(real, axis) + positions - ranks);
  const Expr flat =
      lithe::Reshape(Range(count), dims) + (places - positions) * stride;
  return lithe::Reshape(
      lithe::ScatterAdd(Zeros({count}, kInt64), flat, positions), dims);
}

Expr TakeAlong(const Expr& x, const Expr& sources, int axis) {
  if (!TraceOk()) return {};
  const AxisSet rows = VaryingAxes(sources) & ~Bit(axis);
  std::vector<int> order = ListOf(rows);
  const int batch_dims = order.size();
  order.push_back(axis);
  llvm::append_range(order, ListOf(Span(0, x.rank()) & ~rows & ~Bit(axis)));
  const Expr taken =
      lithe::Gather(lithe::Transpose(x, order),
                    WithRank(lithe::Transpose(sources, order), batch_dims + 1),
                    {.axis = batch_dims, .batch_dims = batch_dims});
  return lithe::Transpose(taken, Inverse(order));
}

MaskParts TakeAlong(MaskParts parts, const Expr& x, const Expr& sources,
                    int axis) {
  for (MaskPart& part : parts) {
    if (!Has(part.axes(), axis)) continue;
    part.real = TakeAlong(
        Spread(part.real, x, VaryingAxes(sources) | Bit(axis)), sources, axis);
    part.displaced = true;
  }
  return parts;
}

Expr Compact(const Expr& x, int axis) {
  const MaskParts parts = PartsOf(x);
  if (!IsPaddedOn(parts, axis)) return x;
  const Expr order = RealFirst(RealSteps(x, parts, axis), axis);
  return Attach(TakeAlong(Bare(x), order, axis),
                TakeAlong(parts, x, order, axis));
}

void LineUp(std::vector<Expr>& values, AxisSet axes) {
  // A value that has not moved is also in line with those that have no mask.
  const Expr* model = nullptr;
  for (const Expr& value : values) {
    if (!HasMask(value)) continue;
    if (model == nullptr) model = &value;
    if (std::ranges::none_of(ExprNode::Of(value.mask())->parts,
                             &MaskPart::displaced)) {
      model = &value;
      break;
    }
  }
  for (Expr& value : values) {
    if (model && &value != model) value = LineUpWith(value, *model, axes);
  }
}

Expr Move(const Operand& x, std::function<Expr(const Expr&)> op,
          const std::function<Expr(const Expr& x, const Expr& plain)>& rule) {
  if (ProbabilitiesOf(x)) {
    return MoveProbabilities(
        {*x.expr()}, [op = std::move(op)](const std::vector<Expr>& one) {
          return op(one[0]);
        });
  }
  const Expr plain = op(Bare(*x.expr()));
  return TraceOk() ? rule(*x.expr(), plain) : Expr();
}

AxisSet SetOf(const Axes& axes, int rank) {
  if (!axes.list()) return Span(0, rank);
  AxisSet set = 0;
  for (int axis : *axes.list()) set |= Bit(FromStart(axis, rank));
  return set;
}

Operand ValueOf(Neutral neutral, DType dtype) {
  const bool high = neutral == Neutral::kOne || neutral == Neutral::kHighest;
  if (dtype == kBool) return high;
  if (neutral == Neutral::kZero || neutral == Neutral::kOne)
    return high ? 1 : 0;
  if (IsFloat(dtype)) return high ? HUGE_VAL : -HUGE_VAL;
  const int64_t highest = dtype == kInt32 ? std::numeric_limits<int32_t>::max()
                                          : std::numeric_limits<int64_t>::max();
  return high ? highest : -highest - 1;
}

}  // namespace masked

Expr LineUpSteps(const Expr& x, const Expr& other, Location loc) {
  internal::OpContext op("", loc);
  return masked::LineUpWith(x, other, ~masked::AxisSet());
}

}  // namespace lithe
