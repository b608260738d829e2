// Which values share memory, and who holds a reference to it.

#ifndef LITHE_COMPILER_PLANNING_BUFFERS_H_
#define LITHE_COMPILER_PLANNING_BUFFERS_H_

#include "dialects/kernel/ops.h"

namespace lithe::planning {

// Marks a function whose references are all released or handed on.
inline constexpr char kReleasedAttribute[] = "kernel.released";

// The value whose memory `value` is, or is a part of.
mlir::Value RootOf(mlir::Value value);

// Whether `value` is all of its root.
bool IsWhole(mlir::Value value);

// Whether a root comes with a reference that its block must give up.
bool IsOwned(mlir::Value root);

// Whether a use takes over a reference: as loop state, as a branch's result, or
// to make it writable.
bool Consumes(mlir::OpOperand& use);

// Whether the op's result holds references of its own to its operands.
bool KeepsOperands(mlir::Operation* op);

// Whether a kernel can write a result, element by element, over an input.
bool MayOverwrite(kernel::FusedOp fused, size_t input, size_t result);

// The input that is the base of the kernel's scatter and nothing else, or null.
mlir::OpOperand* ScatterBase(kernel::FusedOp fused);
// The buffer that lithe-update-in-place has put a scatter's base in, or null.
mlir::Value PreparedBuffer(kernel::FusedOp fused);

// Whether the kernel is sure to ask for no scratch memory.
bool CannotFail(kernel::FusedOp fused);

// The roots to which some other value or array may hold a pointer.
llvm::DenseSet<mlir::Value> FindSharedRoots(mlir::Operation* function);

// For each root, the last op of `block` that uses it, also from inside.
llvm::DenseMap<mlir::Value, mlir::Operation*> FindLastUsers(mlir::Block* block);

// Whether state `index` of a scan shows each trip only its leading rows.
bool IsPrefixState(ir::ScanOp scan, size_t index);

}  // namespace lithe::planning

#endif  // LITHE_COMPILER_PLANNING_BUFFERS_H_
