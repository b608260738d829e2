// Gathers and scatters that touch one element in each row of a matrix.

#ifndef LITHE_COMPILER_LOWERING_ROW_PICKS_H_
#define LITHE_COMPILER_LOWERING_ROW_PICKS_H_

#include "dialects/lithe/ops.h"

namespace lithe::lowering {

// If `op` takes, or adds to, one checked column in each row of a flattened
// matrix of `columns` that is computed anyway, replaces it with a comparison of
// each column's number. That keeps the rows apart, and fuses.
void ComparePickedColumns(mlir::Operation* op, int64_t columns);

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_ROW_PICKS_H_
