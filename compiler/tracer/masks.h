// How a mask is held, and the algebra that the rules of ops are written in.
//
// An op needs no rule to be safe: if it takes a masked operand and says
// nothing, OpContext marks the mask of its result as lost. That passes from op
// to op, and fails the trace where the mask is needed. A rule runs the op on
// Bare() operands, and gives the result its parts with Attach().
//
// Every rule keeps this true: a cotangent that is 0 in the padding of the
// result gives exactly 0 to the padding of the operands, and nothing to any
// weight, whatever the padding holds.

#ifndef LITHE_COMPILER_TRACER_MASKS_H_
#define LITHE_COMPILER_TRACER_MASKS_H_

#include <cstdint>
#include <vector>

#include "lithe/expr.h"
#include "lithe/ops.h"

namespace lithe::internal {

// A bit for each axis.
using AxisSet = uint64_t;

inline AxisSet Bit(int axis) { return AxisSet{1} << axis; }
inline bool Has(AxisSet axes, int axis) { return (axes & Bit(axis)) != 0; }
// The axes from `begin` up to `end`.
inline AxisSet Span(int begin, int end) { return Bit(end) - Bit(begin); }
std::vector<int> ListOf(AxisSet axes);

// A mask is the conjunction of parts, such as one for the queries and one for
// the keys of attention scores. A reduction uses up the parts of its axes, and
// leaves the others as they are.
struct MaskPart {
  // Has the rank of its value, with a static 1 where it does not vary.
  Expr real;
  // The axes that would be ragged. Other axes that it varies on number rows.
  AxisSet padded = 0;
  // Whether it hides steps of the enclosing loop.
  bool of_loop = false;
  // Whether its real steps may lie elsewhere than those of an equal row.
  bool displaced = false;

  // The axes that it is padded on or varies on.
  AxisSet axes() const;
};
using MaskParts = std::vector<MaskPart>;

// Whether `x` has a mask, be it lost or not.
bool IsPadded(const Operand& x);
bool MaskIsLost(const Operand& x);
// Whether a rule has work: some operand has a mask, and none has lost it.
bool HasMask(const Operand& x);
bool HaveMasks(const std::vector<Operand>& operands);
bool AnyHasMask(const std::vector<Expr>& operands);

// The same value with no mask.
inline Expr Bare(const Expr& x) { return x.WithMask({}); }
Operand Bare(const Operand& x);

// Fails the trace if the mask is lost or does not fit.
MaskParts PartsOf(const Expr& x);
// `x` under exactly these parts.
Expr Attach(const Expr& x, const MaskParts& parts);
// `x` with its mask lost by the current op.
Expr LoseMask(const Expr& x);

// True where all are. There is at least one.
Expr AllReal(const MaskParts& parts);
// Those that have any of `axes`.
MaskParts Touching(const MaskParts& parts, AxisSet axes);

// Whether the dim is a static 1.
bool IsOne(const Expr& x, int axis);
// `x` with axes of 1 added or removed at its end.
Expr WithRank(Expr x, int rank);
// `real`, of the rank of `x`, stretched to the dims and rows of `x` on `axes`.
Expr Spread(const Expr& real, const Expr& x, AxisSet axes);
// Moves axis a of a part to axis to[a] of `rank`. -1 removes an axis of 1.
MaskPart Remap(const MaskPart& part, const std::vector<int>& to, int rank);
MaskParts Remap(const MaskParts& parts, const std::vector<int>& to, int rank);
// The `to` that replaces `removed` axes, from `axis` on, by `added` new ones.
std::vector<int> Splicing(int rank, int axis, int removed, int added);
// The parts that are left once `axes` are reduced.
MaskParts Reduced(const MaskParts& parts, AxisSet axes, bool keepdims);

// The rules of flat_values() and WithFlatValues().
Expr FlattenMasked(const Expr& x);
Expr UnflattenMasked(const Expr& rows, const Expr& values);

// `x`, through which no NaN gradient passes where `real` is false.
Expr Gate(const Expr& x, const Expr& real);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_MASKS_H_
