#include "compiler/masks/batches.h"

#include "compiler/masks/steps.h"

namespace lithe::masked {

using namespace internal;  // NOLINT: the algebra of masks.

Operand BatchMask::Take(const Operand& x, int own_axes, bool identity) {
  if (!HasMask(x)) return x;
  const Expr bare = Bare(*x.expr());
  const int rank = bare.rank();
  // The op refuses these.
  if (rank < own_axes || !IsFloat(bare.dtype())) return bare;
  const MaskParts parts = PartsOf(*x.expr());
  if (!Touching(parts, Span(rank - own_axes, rank)).empty()) {
    return FailTrace("the mask of " + bare.ToString() +
                     " must hide whole items of the batch, but it hides parts "
                     "of them; use FillPadding, or Map over ragged rows");
  }
  if (!TraceOk()) return Expr();
  for (const MaskPart& part : parts) {
    parts_.push_back(Remap(part, Splicing(rank, rank - own_axes, own_axes, 0),
                           rank - own_axes));
  }
  const Expr fill = identity ? lithe::Cast(Positions(bare.dim(-2), 0, 2) ==
                                               Positions(bare.dim(-1), 1, 2),
                                           bare.dtype())
                             : Constant(0, bare.dtype());
  return {Select(AllReal(parts), bare, fill), x.location()};
}

Expr BatchMask::Give(const Expr& y, int own_axes) const {
  if (parts_.empty() || !TraceOk()) return y;
  MaskParts parts;
  for (const MaskPart& part : parts_) {
    const int rank = part.real.rank();
    parts.push_back(Remap(
        part, Splicing(rank, 0, 0, y.rank() - own_axes - rank), y.rank()));
  }
  return Attach(y, parts);
}

}  // namespace lithe::masked
