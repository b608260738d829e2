// The real steps along a padded axis, as the elements of a ragged row. Each
// Expr here has the rank of the value, with a static 1 where it does not vary.

#ifndef LITHE_COMPILER_MASKS_STEPS_H_
#define LITHE_COMPILER_MASKS_STEPS_H_

#include "compiler/masks/rules.h"

namespace lithe::masked {

using internal::AxisSet;
using internal::MaskPart;
using internal::MaskParts;

// Whether any part is padded on `axis`.
bool IsPaddedOn(const MaskParts& parts, int axis);

// Which steps of `axis` hold anything, by the parts that are padded on it.
// Their padded axes among `inner` lie within a step.
Expr RealSteps(const Expr& x, const MaskParts& parts, int axis, AxisSet inner);
// The same, where later axes lie within a step.
Expr RealSteps(const Expr& x, const MaskParts& parts, int axis);

// In int64: 0 up to `count` along `axis` of `rank`.
Expr Positions(const SizeExpr& count, int axis, int rank);
// The number of real steps before each, and in all.
Expr RanksOf(const Expr& real, int axis);
Expr CountOf(const Expr& real, int axis);
// The positions of the real steps in order, then those of the others.
Expr RealFirst(const Expr& real, int axis);

// result[..., j, ...] = x[..., sources[..., j, ...], ...] of a dense value.
Expr TakeAlong(const Expr& x, const Expr& sources, int axis);
// The same for the parts of `x`.
MaskParts TakeAlong(MaskParts parts, const Expr& x, const Expr& sources,
                    int axis);
// `x` with its real steps first along a padded axis. Its mask moves too.
Expr Compact(const Expr& x, int axis);

// `x`, with its steps along `axes` at the places of those of `other`. Rows of
// unequal length stay as they are.
Expr LineUpWith(const Expr& x, const Expr& other, AxisSet axes);
// The same among values of one rank.
void LineUp(std::vector<Expr>& values, AxisSet axes);

// `rule(x)`, unless `x` holds probabilities: those go through `op`, which must
// capture by value.
Expr Move(const Operand& x, std::function<Expr(const Expr&)> op,
          const std::function<Expr(const Expr& x, const Expr& plain)>& rule);

// `axis` counted from the start. The plain op has checked it.
inline int FromStart(int axis, int rank) {
  return axis < 0 ? axis + rank : axis;
}
AxisSet SetOf(const Axes& axes, int rank);

// A scalar that leaves a reduction of `dtype` alone.
Operand ValueOf(Neutral neutral, DType dtype);

}  // namespace lithe::masked

#endif  // LITHE_COMPILER_MASKS_STEPS_H_
