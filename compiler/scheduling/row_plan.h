// The order of the loops over one row of a kernel.

#ifndef LITHE_COMPILER_SCHEDULING_ROW_PLAN_H_
#define LITHE_COMPILER_SCHEDULING_ROW_PLAN_H_

#include "dialects/kernel/ops.h"

namespace lithe::scheduling {

// A value that is stored to columns `offset` onwards of result `result`.
struct RowStore {
  mlir::Value value;
  size_t result;
  ir::Size offset;
};

struct RowLoop {
  ir::Size width;
  llvm::SmallVector<ir::ReduceOp> reductions;
  // Costly values that later loops read from scratch memory.
  llvm::SmallVector<mlir::Value> kept;
  llvm::SmallVector<RowStore> stores;
};

// Reductions share a loop unless one needs the other. All stores come after all
// reductions, and single numbers last, so a result may overwrite an input.
llvm::SmallVector<RowLoop> PlanRow(kernel::FusedOp op);

// For Split::kParts. Each loop has its own columns in every part.
ir::Size PartsOfARow(llvm::ArrayRef<RowLoop> loops);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_ROW_PLAN_H_
