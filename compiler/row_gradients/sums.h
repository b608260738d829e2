// Weighted sums over the rows of a map, from the factors of all rows.

#ifndef LITHE_COMPILER_ROW_GRADIENTS_SUMS_H_
#define LITHE_COMPILER_ROW_GRADIENTS_SUMS_H_

#include "compiler/row_gradients/unstored.h"
#include "compiler/row_gradients/wholes.h"

namespace lithe::row_gradients {

// Emits before `op`, one of `unstored.sums()`, the value of its result.
mlir::Value SumFromFactors(mlir::Operation* op, const Unstored& unstored,
                           Wholes& wholes);

}  // namespace lithe::row_gradients

#endif  // LITHE_COMPILER_ROW_GRADIENTS_SUMS_H_
