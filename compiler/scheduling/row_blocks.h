// Finds loops in which each row of a batch goes its own way. Threads can then
// take a block of rows through all trips, with no barrier between kernels and
// nothing to fetch from each other's caches.

#ifndef LITHE_COMPILER_SCHEDULING_ROW_BLOCKS_H_
#define LITHE_COMPILER_SCHEDULING_ROW_BLOCKS_H_

#include <optional>

#include "dialects/kernel/ops.h"

namespace lithe::scheduling {

// The axis on which a tensor would have rows: the first whose dim is not 1.
std::optional<int> RowAxis(mlir::Value value);

// The rows of the first state, if `scan` is a recurrence of a kind to split.
std::optional<ir::Size> CountOfRows(ir::ScanOp scan);

// Whether the fused body of `scan` computes the same bits for one of `rows`, a
// symbol, whichever others it is run with.
bool KeepsRows(ir::ScanOp scan, const ir::Size& rows);

// The symbol that counts the rows, if `scan` can run in blocks of them.
std::optional<ir::Size> IndependentRows(ir::ScanOp scan);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_ROW_BLOCKS_H_
