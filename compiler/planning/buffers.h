// Which values share memory, and who holds a reference to it.

#ifndef LITHE_COMPILER_PLANNING_BUFFERS_H_
#define LITHE_COMPILER_PLANNING_BUFFERS_H_

#include "dialects/kernel/ops.h"

namespace lithe::planning {

// The value whose memory `value` is, or is a part of.
mlir::Value RootOf(mlir::Value value);

// Whether `value` is all of its root.
bool IsWhole(mlir::Value value);

// Whether a root comes with a reference that its block must give up.
bool IsOwned(mlir::Value root);

// Whether a use takes over a reference: as loop state or a branch's result.
bool Consumes(mlir::OpOperand& use);

// The roots to which some other value or array may hold a pointer.
llvm::DenseSet<mlir::Value> FindSharedRoots(mlir::Operation* function);

// For each root, the last op of `block` that uses it, also from inside.
llvm::DenseMap<mlir::Value, mlir::Operation*> FindLastUsers(mlir::Block* block);

// Whether state `index` of a scan shows each trip only its leading rows.
bool IsPrefixState(ir::ScanOp scan, size_t index);

}  // namespace lithe::planning

#endif  // LITHE_COMPILER_PLANNING_BUFFERS_H_
