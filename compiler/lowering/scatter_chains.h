// Large tables that are built by adding rows to zeros.

#ifndef LITHE_COMPILER_LOWERING_SCATTER_CHAINS_H_
#define LITHE_COMPILER_LOWERING_SCATTER_CHAINS_H_

#include "dialects/lithe/symbols.h"

namespace lithe::lowering {

// Each adds to the result of the one before, and the first to zeros.
using ScatterChain = llvm::SmallVector<ir::ScatterOp>;

// Empty unless `first` starts one.
ScatterChain ChainFrom(ir::ScatterOp first);

// Makes one chain of the sum of two, and of a branch whose sides start or
// continue one. Such a branch gives the indices and the rows instead. This is
// only for tables with the type of a variable that `function` assigns.
void JoinChains(mlir::Operation* function);

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_SCATTER_CHAINS_H_
