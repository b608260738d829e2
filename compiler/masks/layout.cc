// Ops that move elements by their place alone: the mask moves in the same way.

#include <algorithm>

#include "compiler/masks/steps.h"
#include "compiler/tracer/nodes.h"
#include "lithe/masks.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

// Axes of an operand that a reshape turns into axes of its result.
struct Group {
  AxisSet from;
  AxisSet to;
};

SizeExpr Product(const Expr& x, int begin, int end) {
  SizeExpr product = 1;
  for (int axis = begin; axis < end; ++axis) product = product * x.dim(axis);
  return product;
}

// The ends of the least runs of axes, from `from` and `to` on, that provably
// hold equally many elements.
std::pair<int, int> GroupEnds(const Expr& x, const Expr& y, int from, int to) {
  const bool both = from < x.rank() && to < y.rank();
  if (both && ProvablyEqual(x.dim(from), y.dim(to))) return {from + 1, to + 1};
  if (from < x.rank() && IsOne(x, from)) return {from + 1, to};
  if (to < y.rank() && IsOne(y, to)) return {from, to + 1};
  for (int x_end = from + 1; x_end <= x.rank(); ++x_end) {
    for (int y_end = to + 1; y_end <= y.rank(); ++y_end) {
      if (ProvablyEqual(Product(x, from, x_end), Product(y, to, y_end))) {
        return {x_end, y_end};
      }
    }
  }
  return {x.rank(), y.rank()};
}

// The first `kept` axes are not reshaped.
MaskPart ReshapePart(MaskPart part, const Expr& x, const Expr& y, int kept) {
  const AxisSet varying = part.axes();
  const AxisSet padded =
      std::exchange(part.padded, part.padded & Span(0, kept));
  ShapeExpr dims;
  for (int from = kept, to = kept; from < x.rank() || to < y.rank();) {
    const auto [x_end, y_end] = GroupEnds(x, y, from, to);
    Group group{Span(from, x_end), Span(to, y_end)};
    const bool varies = varying & group.from;
    if (varies) part.real = Spread(part.real, x, group.from);
    for (; to < y_end; ++to) dims.push_back(varies ? y.dim(to) : 1);
    // When steps are divided into rows again, the first axis numbers those.
    if (group.to != Bit(0)) group.to &= ~Bit(0);
    if (padded & group.from) part.padded |= group.to;
    from = x_end;
  }
  part.real = ReshapeTrailing(part.real, x.rank() - kept, dims);
  return part;
}

// Applies `op`, which rearranges `axes`, to the parts that have any of them.
MaskParts Rearranged(const Expr& x, AxisSet axes,
                     const std::function<Expr(const Expr&, AxisSet)>& op) {
  MaskParts parts = PartsOf(x);
  for (MaskPart& part : parts) {
    const AxisSet own = part.axes() & axes;
    if (own == 0) continue;
    part.real = op(Spread(part.real, x, own), own);
    part.displaced |= (part.padded & axes) != 0;
  }
  return parts;
}

// The part of `parts` that is of the kind of `like`, or one that hides nothing.
MaskPart PartLike(const MaskParts& parts, const MaskPart& like) {
  for (const MaskPart& part : parts) {
    if (part.padded == like.padded && part.of_loop == like.of_loop) return part;
  }
  return {Ones(ShapeExpr(like.real.rank(), 1), kBool)};
}

Expr ConcatMasked(std::vector<Expr> values, int axis) {
  std::vector<Expr> bare;
  for (const Expr& value : values) bare.push_back(Bare(value));
  const int rank = lithe::Concat(bare, axis).rank();
  if (!TraceOk()) return {};
  axis = FromStart(axis, rank);
  const Expr mask = values[0].mask();
  auto all = [&](auto test) { return std::ranges::all_of(values, test); };
  if (IsOne(mask, axis) && !IsOne(values[0], axis) && all([&](const Expr& x) {
        return ExprNode::Of(x.mask()) == ExprNode::Of(mask);
      })) {
    return lithe::Concat(bare, axis).WithMask(mask);
  }
  if (all([&](const Expr& x) { return x.mask().rank() <= axis; })) {
    LineUp(values, Span(0, axis));
  }
  std::vector<MaskParts> each;
  MaskParts kinds;
  for (size_t i = 0; i < values.size(); ++i) {
    bare[i] = Bare(values[i]);
    each.push_back(PartsOf(values[i]));
    kinds.insert(kinds.end(), each.back().begin(), each.back().end());
  }
  MaskParts parts;
  for (MaskPart kind : kinds) {
    // A dim of 1 does not show that the mask numbers rows on that axis.
    if (!Has(kind.axes(), axis) && Bit(axis) > kind.padded) {
      // Features are joined: a step is real if it is in every value.
      parts.push_back(kind);
      continue;
    }
    if (PartLike(parts, kind).padded != 0) continue;
    AxisSet varying = Bit(axis);
    for (const MaskParts& own : each) varying |= PartLike(own, kind).axes();
    std::vector<Expr> pieces;
    for (size_t i = 0; i < values.size(); ++i) {
      pieces.push_back(Spread(PartLike(each[i], kind).real, bare[i], varying));
    }
    kind.real = lithe::Concat(pieces, axis);
    kind.displaced |= Has(kind.padded, axis);
    parts.push_back(kind);
  }
  return Attach(lithe::Concat(bare, axis), parts);
}

bool AreProbabilities(const std::vector<Expr>& values) {
  return !values.empty() && std::ranges::all_of(values, [](const Expr& value) {
    return ProbabilitiesOf(value) != nullptr;
  });
}

}  // namespace

bool Follows(const Operand& x) { return HasMask(x) || ProbabilitiesOf(x); }

bool Follows(const std::vector<Expr>& values) {
  return AnyHasMask(values) || AreProbabilities(values);
}

Expr Reshape(const Operand& x, int count, const ShapeExpr& dims) {
  return Move(
      x, [=](const Expr& each) { return ReshapeTrailing(each, count, dims); },
      [&](const Expr& from, const Expr& y) {
        MaskParts parts = PartsOf(from);
        for (MaskPart& part : parts) {
          part = ReshapePart(part, from, y, from.rank() - count);
        }
        return Attach(y, parts);
      });
}

Expr ExpandDims(const Operand& x, int axis) {
  return Move(
      x, [=](const Expr& each) { return lithe::ExpandDims(each, axis); },
      [&](const Expr& from, const Expr& y) {
        const auto to = Splicing(from.rank(), FromStart(axis, y.rank()), 0, 1);
        return Attach(y, Remap(PartsOf(from), to, y.rank()));
      });
}

Expr Squeeze(const Operand& x, int axis) {
  return Move(
      x, [=](const Expr& each) { return lithe::Squeeze(each, axis); },
      [&](const Expr& from, const Expr& y) {
        const auto to =
            Splicing(from.rank(), FromStart(axis, from.rank()), 1, 0);
        return Attach(y, Remap(PartsOf(from), to, y.rank()));
      });
}

Expr Transpose(const Operand& x, const std::vector<int>& permutation) {
  return Move(
      x, [=](const Expr& each) { return lithe::Transpose(each, permutation); },
      [&](const Expr& from, const Expr& y) {
        std::vector<int> to(y.rank());
        for (int axis = 0; axis < y.rank(); ++axis) {
          to[FromStart(permutation[axis], y.rank())] = axis;
        }
        return Attach(y, Remap(PartsOf(from), to, y.rank()));
      });
}

Expr TransposeMatrices(const Operand& x) {
  std::vector<int> permutation = ListOf(Span(0, x.expr()->rank()));
  std::swap(permutation.back(), permutation.end()[-2]);
  return masked::Transpose(x, permutation);
}

Expr BroadcastTo(const Operand& x, const ShapeExpr& shape) {
  return Move(
      x, [=](const Expr& each) { return lithe::BroadcastTo(each, shape); },
      [&](const Expr& from, const Expr& y) {
        const auto to = Splicing(from.rank(), 0, 0, y.rank() - from.rank());
        return Attach(y, Remap(PartsOf(from), to, y.rank()));
      });
}

Expr Concat(const std::vector<Expr>& values, int axis) {
  if (!AreProbabilities(values)) return ConcatMasked(values, axis);
  return MoveProbabilities(values, [=](const std::vector<Expr>& each) {
    return lithe::Concat(each, axis);
  });
}

Expr Stack(const std::vector<Expr>& values, int axis) {
  if (AreProbabilities(values)) {
    return MoveProbabilities(values, [=](const std::vector<Expr>& each) {
      return lithe::Stack(each, axis);
    });
  }
  std::vector<Expr> bare;
  for (const Expr& value : values) bare.push_back(Bare(value));
  if (lithe::Stack(bare, axis).empty()) return {};
  axis = FromStart(axis, values[0].rank() + 1);
  std::vector<Expr> slices;
  for (const Expr& value : values) {
    slices.push_back(lithe::ExpandDims(value, axis));
  }
  return lithe::Concat(slices, axis);
}

Expr Tile(const Operand& x, const ShapeExpr& multiples) {
  return Move(
      x, [=](const Expr& each) { return lithe::Tile(each, multiples); },
      [&](const Expr& from, const Expr& y) {
        AxisSet axes = 0;
        for (int axis = 0; axis < y.rank(); ++axis) {
          if (multiples[axis].static_value() != 1) axes |= Bit(axis);
        }
        return Attach(
            y, Rearranged(from, axes, [&](const Expr& real, AxisSet own) {
              ShapeExpr copies(y.rank(), 1);
              for (int axis : ListOf(own)) copies[axis] = multiples[axis];
              return lithe::Tile(real, copies);
            }));
      });
}

Expr Reverse(const Operand& x, const Axes& axes) {
  return Move(
      x, [=](const Expr& each) { return lithe::Reverse(each, axes); },
      [&](const Expr& from, const Expr& y) {
        return Attach(y, Rearranged(from, SetOf(axes, y.rank()),
                                    [](const Expr& real, AxisSet own) {
                                      return lithe::Reverse(real, ListOf(own));
                                    }));
      });
}

Expr Pad(const Operand& x,
         const std::vector<std::pair<SizeExpr, SizeExpr>>& paddings,
         const Operand& value) {
  const Expr y = lithe::Pad(Bare(x), paddings, value);
  if (!TraceOk()) return {};
  AxisSet axes = 0;
  for (int axis = 0; axis < y.rank(); ++axis) {
    const auto& [before, after] = paddings[axis];
    if ((before + after).static_value() != 0) axes |= Bit(axis);
  }
  // What is added is real, as if it were joined to each row.
  return Attach(y,
                Rearranged(*x.expr(), axes, [&](const Expr& real, AxisSet own) {
                  std::vector<std::pair<SizeExpr, SizeExpr>> some(y.rank());
                  for (int axis : ListOf(own)) some[axis] = paddings[axis];
                  return lithe::Pad(real, some, true);
                }));
}

std::vector<Expr> Cut(const Operand& x, int axis, const CutOp& op) {
  const Expr& from = *x.expr();
  if (ProbabilitiesOf(x)) {
    std::vector<Expr> pieces = op(NotProbabilities(from));
    for (size_t i = 0; i < pieces.size(); ++i) {
      pieces[i] = MovedFrom(
          pieces[i], {from},
          [=](const std::vector<Expr>& one) { return op(one[0])[i]; });
    }
    return pieces;
  }
  std::vector<Expr> pieces = op(Bare(from));
  if (!TraceOk()) return pieces;
  axis = FromStart(axis, from.rank());
  // A state made from single steps would have the masks of them all, and so
  // leave out every row that is short.
  bool into_steps = false;
  std::vector<MaskParts> each(pieces.size());
  for (MaskPart part : PartsOf(from)) {
    into_steps |= Has(part.padded, axis) && pieces.size() > 1 &&
                  std::ranges::all_of(pieces, [&](const Expr& piece) {
                    return internal::IsOne(piece, axis);
                  });
    const std::vector<Expr> cut = Has(part.axes(), axis)
                                      ? op(Spread(part.real, from, Bit(axis)))
                                      : std::vector(pieces.size(), part.real);
    for (size_t i = 0; i < cut.size(); ++i) {
      part.real = cut[i];
      each[i].push_back(part);
    }
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    pieces[i] =
        into_steps ? internal::LoseMask(pieces[i]) : Attach(pieces[i], each[i]);
  }
  return pieces;
}

}  // namespace lithe::masked
