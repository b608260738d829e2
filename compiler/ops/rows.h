// The index arithmetic of ragged axes.
//
// The *leading* axes of a ragged value are those up to its last ragged one;
// together they are the first axis of its flat values. A *level* is a position
// in its list of ragged axes, and the *items* of a level are what its splits
// divide.

#ifndef LITHE_COMPILER_OPS_ROWS_H_
#define LITHE_COMPILER_OPS_ROWS_H_

#include <optional>

#include "compiler/formulas/term.h"
#include "compiler/tracer/op_context.h"

namespace lithe::internal {

using Levels = llvm::ArrayRef<RaggedAxis>;

// With Size::Varying() on each ragged axis.
ir::Shape LeadingShape(Levels levels);

// Whether the ragged axes stand at the same positions.
bool SameRaggedAxes(Levels lhs, Levels rhs);

// Where an axis is: at `index` among the outer dims of `level`, one past them
// for the ragged axis itself. An axis after the leading ones is at
// levels.size().
struct AxisPlace {
  size_t level;
  size_t index;
};
AxisPlace PlaceOf(Levels levels, int axis);

// The shape that the rows of a level make: the items of the level before, if
// there is one, then its outer dims.
ir::Shape RowGrid(Levels levels, size_t level);

// Vectors with an element for each row.
Term RowStarts(ir::Emitter& emit, mlir::Value splits);
Term RowSizes(ir::Emitter& emit, mlir::Value splits);

// 0, then the running sums of an i64 vector.
Term SplitsOf(const Term& lengths);
// The last of `splits`, as a scalar.
Term LastSplit(const Term& splits);

// The greatest of some integers, or 0 if none is positive.
ir::Size Longest(OpContext& op, const Term& lengths);

// A ragged axis with the given i64 row lengths, which are not negative. An
// unknown `total` gets a symbol.
RaggedAxis MakeRaggedAxis(OpContext& op, llvm::ArrayRef<ir::Size> outer,
                          const Term& lengths,
                          std::optional<ir::Size> total = std::nullopt);

// For each flat value, its row-major index over the first `count` axes.
Term LeadingIndex(ir::Emitter& emit, Levels levels, int count);
// For each flat value, its position on a leading axis.
Term PositionOnAxis(ir::Emitter& emit, Levels levels, int axis);
// For each flat value, its row-major index over the leading axes that are
// `kept`; null if none is. No ragged axis is kept after one that is not.
mlir::Value KeptIndex(ir::Emitter& emit, Levels levels,
                      llvm::ArrayRef<bool> kept);
// The splits that divide the flat values by their first `count` axes.
mlir::Value LeadingSplits(ir::Emitter& emit, Levels levels, int count);

// `x` as a dense value whose first `count` axes, which include every ragged
// one, have become one.
Term FlattenLeading(ir::Emitter& emit, const Traced& x, int count);

// `x` with `axis`, which is after its leading axes and not the first, ragged.
Traced MakeAxisRagged(ir::Emitter& emit, const Traced& x, int axis);
// `x` with a level and its outer axes replaced by uniform `dims`.
Traced MakeLevelUniform(ir::Emitter& emit, Traced x, size_t level,
                        llvm::ArrayRef<ir::Size> dims);

// `x` with its first axis, which is as long as the items of the last of
// `levels`, divided by them. With no levels it is `x`.
Traced NestUnder(Levels levels, Traced x);

// The row-major positions at which a bool value is true.
Term TruePositions(OpContext& op, const Term& mask);

// Whether a selection takes every element once, so that totals stay.
enum class Selection { kAny, kPermutation };

// Takes the given items of a level, with all that they hold. The caller then
// replaces that level.
Traced TakeItems(OpContext& op, Traced x, size_t level, const Term& items,
                 Selection selection);
// Makes each row r of a level from lengths[r] items, `step` apart from
// starts[r].
Traced TakeRanges(OpContext& op, const Traced& x, size_t level,
                  llvm::ArrayRef<ir::Size> outer, const Term& starts,
                  const Term& lengths, int64_t step, Selection selection);
// Takes rows of a level. The shape of `rows` is its new RowGrid.
Traced TakeRows(OpContext& op, const Traced& x, size_t level, const Term& rows,
                Selection selection);

// The number of each row of a level, from `first`, in the shape of its RowGrid.
Term NumberRows(ir::Emitter& emit, Levels levels, size_t level,
                const ir::Size& first = 0);

// Applies to a uniform axis of `x` an op that only moves elements along one
// axis of a dense value. Before a ragged axis, it moves whole rows. `move`
// returns null if it fails the trace.
using MoveAlongAxis = llvm::function_ref<mlir::Value(mlir::Value, int axis)>;
Traced Rearrange(OpContext& op, const Traced& x, int axis, MoveAlongAxis move,
                 Selection selection = Selection::kAny);

// `x` with an axis of size 1 inserted at `axis`.
Traced InsertAxis(ir::Emitter& emit, Traced x, int axis);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_ROWS_H_
