// Finds the ops of one row's code that batching would change, or make costly.
// They run in the last loop over rows, with all that depends on them.

#ifndef LITHE_COMPILER_BATCHING_IN_ORDER_H_
#define LITHE_COMPILER_BATCHING_IN_ORDER_H_

#include "compiler/transforms/regions.h"

namespace lithe::batching {

// Whether `op` is or holds a custom gradient that must see each row's own
// cotangent, as one that clips does, and not their sum.
bool HasNonlinearRule(mlir::Operation* op);

// If the map has a large state: the ops of its body that depend on it, and
// those that make large values for them, which would be stored for all rows.
llvm::DenseSet<mlir::Operation*> OpsOfLargeState(ir::ScanOp map,
                                                 IsBound outside);

// Whether it is proved that a copy of so many elements for each row is cheap.
bool IsSmall(const ir::Size& count);

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_IN_ORDER_H_
