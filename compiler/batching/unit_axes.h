// Drops the axes of size 1 that stand between the first axis and the last.

#ifndef LITHE_COMPILER_BATCHING_UNIT_AXES_H_
#define LITHE_COMPILER_BATCHING_UNIT_AXES_H_

#include "mlir/IR/Operation.h"

namespace lithe::batching {

// A layer that is called on a batch of one leaves `[items, 1, width]`, where
// later passes look for matrices. Each op gets reshapes around it, which
// simplification then cancels.
void DropUnitAxes(mlir::Operation* root);

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_UNIT_AXES_H_
