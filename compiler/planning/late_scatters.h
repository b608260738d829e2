// Scatters into a variable that can wait for the commit, and so need no record
// of the rows that they overwrite.

#ifndef LITHE_COMPILER_PLANNING_LATE_SCATTERS_H_
#define LITHE_COMPILER_PLANNING_LATE_SCATTERS_H_

#include "dialects/kernel/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::planning {

struct LateScatter {
  kernel::FusedOp fused;
  kernel::WritableOp writable;
  kernel::LendOp lend;
  kernel::SettleOp settle;
};

// Those that are the one change to a lent variable, and whose result nothing
// reads. `shared` is from FindSharedRoots.
llvm::SmallVector<LateScatter> FindLateScatters(
    mlir::func::FuncOp function, const llvm::DenseSet<mlir::Value>& shared);

// Ends the loan, and moves the kernel before `end`, to write over the variable.
void MoveIntoCommit(LateScatter late, mlir::Operation* end);

}  // namespace lithe::planning

#endif  // LITHE_COMPILER_PLANNING_LATE_SCATTERS_H_
