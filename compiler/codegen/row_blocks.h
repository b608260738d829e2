// Finds loops in which each row of a batch goes its own way. Threads can then
// take a block of rows through all trips, with no barrier between kernels and
// nothing to fetch from each other's caches.

#ifndef LITHE_COMPILER_CODEGEN_ROW_BLOCKS_H_
#define LITHE_COMPILER_CODEGEN_ROW_BLOCKS_H_

#include <optional>

#include "dialects/kernel/ops.h"

namespace lithe::codegen {

// The symbol that counts the rows, if the planned body of `scan` computes the
// same bits for a row whichever other rows it is run with.
std::optional<ir::Size> IndependentRows(ir::ScanOp scan);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_ROW_BLOCKS_H_
