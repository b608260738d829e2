// Which values an update in place passes its memory on to, and the order of ops
// that lets it. These work on tensors, before fusion.

#ifndef LITHE_COMPILER_PLANNING_UPDATES_H_
#define LITHE_COMPILER_PLANNING_UPDATES_H_

#include "dialects/lithe/ops.h"
#include "llvm/ADT/DenseSet.h"

namespace lithe::planning {

// Whether the op may run later than it does, or not at all.
bool CanBeDelayed(mlir::Operation* op);

// The block arguments that hold the state of a while or a scan.
mlir::ValueRange StateOf(mlir::Operation* loop);

// Adds `value` and those that may take over its memory, through partial
// updates, branches and loops.
void AddHeirs(mlir::Value value, llvm::DenseSet<mlir::Value>& heirs);

// Delays each of `updates`, which are in program order, until it is needed. A
// slice or gather of its base that fusion could move past it gets a barrier.
void PutReadsFirst(llvm::ArrayRef<mlir::Operation*> updates);

}  // namespace lithe::planning

#endif  // LITHE_COMPILER_PLANNING_UPDATES_H_
