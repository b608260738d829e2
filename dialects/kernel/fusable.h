// Which ops a kernel can hold.

#ifndef LITHE_DIALECTS_KERNEL_FUSABLE_H_
#define LITHE_DIALECTS_KERNEL_FUSABLE_H_

#include "dialects/kernel/ops.h"

namespace lithe::kernel {

// Ops that generated loops compute. A product joins a kernel too, but reads its
// operands from memory.
inline bool IsFusable(mlir::Operation* op) {
  return op->hasTrait<ir::Fusable>();
}

// Ops that make each row from several, and so end the kernel that they are in.
inline bool CombinesRows(mlir::Operation* op) {
  return op->hasTrait<ir::CombinesRows>();
}

// Ops that cost nothing to repeat in each user. A gather costs a second load.
inline bool IsFree(mlir::Operation* op) {
  return op->hasTrait<ir::Indexing>() && !mlir::isa<ir::GatherOp>(op);
}

}  // namespace lithe::kernel

#endif  // LITHE_DIALECTS_KERNEL_FUSABLE_H_
