// Ops that choose elements. Along a padded axis, an index counts real steps.

#include <algorithm>
#include <bit>

#include "compiler/masks/steps.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

Expr At(const Expr& x, int axis, const Subscript& subscript) {
  std::vector<Subscript> subscripts(axis, Slice());
  subscripts.push_back(subscript);
  return x[subscripts];
}

Expr FromEitherEnd(const Expr& position, const Expr& count) {
  return Select(position < 0, position + count, position);
}

// The real steps that a slice takes from each row.
Expr InSlice(const Expr& real, int axis, const Slice& slice) {
  const Expr count = CountOf(real, axis);
  const Expr ranks = RanksOf(real, axis);
  const bool forward = slice.step > 0;
  Expr first = forward ? ZerosLike(count) : count - 1;
  if (slice.start) {
    const Expr start = FromEitherEnd(*slice.start, count);
    first = forward ? Maximum(start, first) : Minimum(start, first);
  }
  Expr taken = real && (forward ? ranks >= first : ranks <= first);
  if (slice.stop) {
    const Expr stop = FromEitherEnd(*slice.stop, count);
    taken = taken && (forward ? ranks < stop : ranks > stop);
  }
  if (slice.step == 1 || slice.step == -1) return taken;
  return taken && (ranks - first) % slice.step == 0;
}

// A row whose steps all fall within the plain slice keeps their places.
Expr SliceSteps(const Expr& x, MaskParts parts, int axis, const Slice& slice) {
  const Expr taken = InSlice(RealSteps(x, parts, axis), axis, slice);
  const Expr places = At(Positions(x.dim(axis), axis, x.rank()), axis, slice);
  const SizeExpr width = places.dim(axis);
  const Expr count = CountOf(taken, axis);
  Assert(count <= width,
         "the slice takes {} steps of a row, which is more than of the padded "
         "axis; count both bounds from one end",
         {count});
  const Expr order =
      slice.step > 0
          ? RealFirst(taken, axis)
          : x.dim(axis) - 1 - RealFirst(lithe::Reverse(taken, axis), axis);
  const Expr sources =
      Select(CountOf(At(taken, axis, slice), axis) == count, places,
             lithe::Gather(order, Range(width), {.axis = axis}));
  for (MaskPart& part : parts) {
    if (Has(part.padded, axis)) part.real = part.real && taken;
  }
  return Attach(TakeAlong(Bare(x), sources, axis),
                TakeAlong(parts, x, sources, axis));
}

// A row with no real step is masked. To mask one that is only too short would
// take its example out of the loss.
Expr TakeStep(const Expr& x, MaskParts parts, int axis, const Expr& index) {
  const Expr real = RealSteps(x, parts, axis);
  const Expr count = CountOf(real, axis);
  const Expr rank = FromEitherEnd(lithe::Cast(index, kInt64), count);
  Assert(count == 0 || (rank >= 0 && rank < count),
         "index {} counts real steps, but a row has only {}; to count the "
         "padding too, drop the mask first with WithMask(Expr())",
         {index, count});
  const Expr taken = real && RanksOf(real, axis) == rank;
  const Expr source =
      ReduceSum(Select(taken, Positions(x.dim(axis), axis, x.rank()), 0), axis,
                {.keepdims = true});
  for (MaskPart& part : parts) {
    if (Has(part.padded, axis)) part.real = part.real && taken;
  }
  parts = TakeAlong(parts, x, source, axis);
  for (MaskPart& part : parts) part.displaced = false;
  return lithe::Squeeze(Attach(TakeAlong(Bare(x), source, axis), parts), axis);
}

Expr Subscripted(const Expr& x, int axis, const Subscript& subscript) {
  const Slice* slice = std::get_if<Slice>(&subscript);
  if (slice && !slice->start && !slice->stop && slice->step == 1) return x;
  const Expr y = At(Bare(x), axis, subscript);
  if (MaskIsLost(x)) return y.WithMask(x.mask());
  MaskParts parts = PartsOf(x);
  if (!TraceOk()) return {};
  if (IsPaddedOn(parts, axis)) {
    if (x.is_ragged()) {
      const bool hides_steps = axis == 1 && x.ragged_rank() == 1 &&
                               x.is_ragged_axis(1) && x.mask().rank() == 2;
      return hides_steps
                 ? At(RaggedFromMask(x, OnesLike(x.mask())), axis, subscript)
                 : LoseMask(y);
    }
    if (slice) return SliceSteps(x, parts, axis, *slice);
    const SizeExpr* size = std::get_if<SizeExpr>(&subscript);
    return TakeStep(x, parts, axis,
                    size ? Expr(*size) : Bare(std::get<Expr>(subscript)));
  }
  const auto to = Splicing(x.rank(), axis, 1, 0);
  for (MaskPart& part : parts) {
    if (x.is_ragged_axis(axis)) part.real = Spread(part.real, x, Bit(axis));
    if (IsOne(part.real, axis)) {
      if (!slice) part = Remap(part, to, y.rank());
      continue;
    }
    part.real = At(part.real, axis, subscript);
    if (slice) continue;
    part.real = lithe::ExpandDims(part.real, axis);
    part = Remap(part, to, y.rank());
  }
  return Attach(y, parts);
}

Expr GatherMasked(Expr x, const Expr& indices, const GatherOptions& options) {
  const int batch_dims = options.batch_dims;
  const Expr ids = FillPadding(indices);
  const Expr plain = lithe::Gather(Bare(x), ids, options);
  if (!TraceOk()) return {};
  const int axis = FromStart(options.axis, x.rank());
  const int added = ids.rank() - batch_dims;
  const int rank = plain.rank();
  MaskParts parts =
      Remap(PartsOf(indices),
            Splicing(ids.rank(), batch_dims, 0, axis - batch_dims), rank);
  if (!IsPadded(x)) return Attach(plain, parts);
  const MaskParts own = PartsOf(x);
  if (ids.is_ragged() || (x.is_ragged() && IsPaddedOn(own, axis))) {
    return LoseMask(plain);
  }
  x = Compact(x, axis);
  const auto to = Splicing(x.rank(), axis, 1, added);
  for (MaskPart part : PartsOf(x)) {
    if (!Has(part.axes(), axis) && !x.is_ragged_axis(axis)) {
      parts.push_back(Remap(part, to, rank));
      continue;
    }
    const AxisSet before = Span(0, axis);
    const AxisSet after = part.padded >> (axis + 1) << (axis + added);
    part.real = lithe::Gather(
        Spread(part.real, x, Span(0, batch_dims) | Bit(axis)), ids, options);
    part.padded = (part.padded & before) | after |
                  (Has(part.padded, axis) ? Span(axis, axis + added) : 0);
    part.displaced = false;
    parts.push_back(part);
  }
  return Attach(lithe::Gather(Bare(x), ids, options), parts);
}

}  // namespace

Expr Index(const Expr& x, const Subscripts& subscripts) {
  return Move(
      x, [=](const Expr& each) { return each[subscripts]; },
      [&](Expr y, const Expr&) {
        int axis = 0;
        for (const Subscript& subscript : subscripts.axes()) {
          y = Subscripted(y, axis, subscript);
          axis += std::holds_alternative<Slice>(subscript);
        }
        return y;
      });
}

Expr Gather(const Operand& x, const Operand& indices,
            const GatherOptions& options) {
  const Expr ids = indices.ToExpr();
  if (!ProbabilitiesOf(x)) return GatherMasked(x.ToExpr(), ids, options);
  return MoveProbabilities({*x.expr()}, [=](const std::vector<Expr>& one) {
    return lithe::Gather(one[0], ids, options);
  });
}

Expr ScatterAdd(const Operand& x, const Operand& indices,
                const Operand& updates) {
  const Expr base = x.ToExpr();
  Expr ids = indices.ToExpr();
  Expr rows = updates.ToExpr(base.dtype());
  if (IsPadded(ids)) {
    const int rank = ids.rank() + base.rank() - 1;
    rows = Select(WithRank(OnesLike(ids, kBool), rank), rows, 0);
  }
  if (IsPadded(rows) && rows.rank() == ids.rank() + base.rank() - 1 &&
      rows.mask().rank() <= ids.rank()) {
    ids = ids.WithMask(rows.mask());
  }
  const Expr sum =
      lithe::ScatterAdd(Bare(base), FillPadding(ids), FillPadding(rows));
  return IsPadded(base) ? LoseMask(sum) : sum;
}

Expr Keep(Expr op(const Operand&, const Operand&), const Operand& x,
          const Operand& keep) {
  const Expr from = x.ToExpr();
  Expr chosen = keep.ToExpr();
  const Expr plain = op(Bare(from), Bare(chosen));
  if (!TraceOk()) return {};
  const int rank = chosen.rank();
  chosen = FillPadding(chosen, false);
  MaskParts inner;
  for (MaskPart part : PartsOf(from)) {
    if (std::bit_width(part.axes()) <= static_cast<unsigned>(rank)) {
      chosen = chosen && WithRank(part.real, rank);
    } else {
      inner.push_back(part);
    }
  }
  if (!inner.empty() && from.is_ragged()) return LoseMask(plain);
  const int removed = from.rank() - plain.rank();
  for (MaskPart& part : inner) {
    part.real = op(Spread(part.real, from, Span(0, rank)), chosen);
    part.padded = (part.padded & ~Span(0, rank)) >> removed;
  }
  return Attach(op(Bare(from), chosen), inner);
}

Expr RaggedFromPadded(const Operand& x, const Operand& lengths) {
  const Expr& from = *x.expr();
  const Expr y = lithe::RaggedFromPadded(Bare(from), lengths);
  if (!TraceOk()) return {};
  const int rank = lengths.ToExpr().rank() + 1;
  MaskParts parts = PartsOf(from);
  for (MaskPart& part : parts) {
    part.real = lithe::RaggedFromPadded(Spread(part.real, from, Span(0, rank)),
                                        lengths);
  }
  const Expr padded = Attach(y, parts);
  if (padded.mask().rank() != rank) return padded;
  return RaggedFromMask(y, padded.mask());
}

Expr ToPadded(const Operand& x, const Operand& padding) {
  const Expr& from = *x.expr();
  const Expr y = lithe::ToPadded(Bare(from), padding);
  if (!from.is_ragged()) return Like(x, y);
  AxisSet ragged = 0;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from.is_ragged_axis(axis)) ragged |= Bit(axis);
  }
  MaskParts parts = PartsOf(from);
  for (MaskPart& part : parts) {
    part.real = lithe::ToPadded(part.real, false);
    part.padded |= part.axes() & ragged;
  }
  return Attach(y, parts);
}

}  // namespace lithe::masked
