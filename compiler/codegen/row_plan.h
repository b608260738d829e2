// The order of the loops over one row of a kernel.

#ifndef LITHE_COMPILER_CODEGEN_ROW_PLAN_H_
#define LITHE_COMPILER_CODEGEN_ROW_PLAN_H_

#include "dialects/kernel/ops.h"

namespace lithe::codegen {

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

// Rough cycles for 8 lanes of every op in the kernel, and of its memory
// traffic.
int64_t VectorCost(kernel::FusedOp op);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_ROW_PLAN_H_
