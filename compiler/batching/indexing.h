// Finds the elements of one row's value in its flat form.
//
// A value's *table* for an axis has a row for each item and each index on that
// axis, and then the other dims that do not vary. *Coordinates* give an index
// on the axis for each row of a table, as an i64 vector.

#ifndef LITHE_COMPILER_BATCHING_INDEXING_H_
#define LITHE_COMPILER_BATCHING_INDEXING_H_

#include "compiler/batching/batcher.h"

namespace lithe::batching {

// From the flat form of a value of this shape to its table, and back.
mlir::Value Table(Rows& rows, mlir::Value flat, Dims shape, int axis);
mlir::Value FromTable(Rows& rows, mlir::Value table, Dims shape, int axis);
// The splits that divide the table into rows.
Term TableSplits(Rows& rows, Dims shape, int axis);

// For each row of a table: its own index on the axis, and the value of a size.
Term OwnCoordinates(Rows& rows, Dims shape, int axis);
Term SizeCoordinates(Rows& rows, const ir::Size& size, Dims shape, int axis);

// For each item of `target`, the item of `source` that is stretched to it.
Term SourceItems(Rows& rows, Dims source, Dims target);
// For each row of the table of `target`, the row of the table of `source` at
// its coordinate. The shapes differ only on the axis.
Term SourceRows(Rows& rows, Dims source, Dims target, int axis,
                const Term& coordinates);

// The flat form of what is at the coordinates of `target` in `value`.
mlir::Value Take(Batcher& b, mlir::Value value, Dims target, int axis,
                 const Term& coordinates);

// The flat form of each element's row-major position, as i64.
Term Positions(Rows& rows, Dims shape);

// One row's `splits` as those of all rows, one after the other.
Term JoinedSplits(Batcher& b, mlir::Value splits);

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_INDEXING_H_
