// Ops that make ragged values and take them apart. Most ops of ops.h and
// nn_ops.h take ragged values as they are; see also Expr::flat_values().

#ifndef LITHE_RAGGED_OPS_H_
#define LITHE_RAGGED_OPS_H_

#include "lithe/expr.h"
#include "lithe/ops.h"

namespace lithe {

// Divides the first axis of `values` into rows: `[total, ...]` and lengths
// `[rows...]` give `[rows..., ragged, ...]`. Ragged `values` gain a ragged
// axis. Lengths that are negative or do not add up to the total fail the call.
Expr RaggedFromLengths(const Operand& values, const Operand& lengths);

// The same from a vector that rises from 0 to the total: row r is
// values[splits[r]:splits[r + 1]].
Expr RaggedFromSplits(const Operand& values, const Operand& splits);

// Keeps the first lengths[r...] steps of each row of a dense
// `[rows..., steps, ...]`. A length outside [0, steps] fails the call.
Expr RaggedFromPadded(const Operand& padded, const Operand& lengths);

// Keeps the steps of each row of `x` where `mask` is true. The mask covers at
// least two leading axes of `x`, with every ragged one; its last axis becomes
// ragged.
Expr RaggedFromMask(const Operand& x, const Operand& mask);

// Fills each ragged axis with a scalar, up to its longest row. A dense value
// gives itself.
Expr ToPadded(const Operand& x, const Operand& padding = 0);

// These describe the last ragged axis of `x`, in int64. For [[a, b], [], [c]]:
//
// The length of each row, shaped like the axes before it: [2, 0, 1].
Expr RowLengths(const Operand& x);
// Where each row starts among the flat values, then their total: [0, 2, 2, 3].
Expr RowSplits(const Operand& x);
// The row of each step, counting through all rows: [[0, 0], [], [2]].
Expr RowIds(const Operand& x);
// The position of each step within its row: [[0, 1], [], [0]].
Expr RowPositions(const Operand& x);

}  // namespace lithe

#endif  // LITHE_RAGGED_OPS_H_
