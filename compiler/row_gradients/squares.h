// The sum of the squares of one row's value, from its factors.

#ifndef LITHE_COMPILER_ROW_GRADIENTS_SQUARES_H_
#define LITHE_COMPILER_ROW_GRADIENTS_SQUARES_H_

#include "compiler/row_gradients/unstored.h"

namespace lithe::row_gradients {

// An f64 scalar. `value` is in the map's body and one of `unstored`, and is not
// used: at most one row of it exists at a time on each thread.
mlir::Value SquaresFromFactors(ir::Emitter& emit, mlir::Value value,
                               const Unstored& unstored);

}  // namespace lithe::row_gradients

#endif  // LITHE_COMPILER_ROW_GRADIENTS_SQUARES_H_
