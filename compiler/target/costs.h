// What work costs on a CPU, for the passes that fuse, schedule and emit it.

#ifndef LITHE_COMPILER_TARGET_COSTS_H_
#define LITHE_COMPILER_TARGET_COSTS_H_

#include "dialects/kernel/ops.h"

namespace lithe::target {

// Rough cycles for 8 lanes of an op with the Elementwise trait.
int ElementwiseCost(mlir::Operation* op);
// The same for any op of a kernel.
int OpCost(mlir::Operation* op);

// Rough cycles for one loop of a kernel over `elements`.
ir::Size LoopCost(kernel::FusedOp op, const ir::Size& elements);
// The same for all rows of a map, and for its product.
ir::Size KernelCost(kernel::FusedOp op);

// How many terms a float32 total can take before its error starts to matter.
inline constexpr int64_t kRunTerms = 32;
// Whether that limit holds for this reduction of `input`.
bool IsFloat32Sum(ir::Reduction kind, mlir::Value input);

}  // namespace lithe::target

#endif  // LITHE_COMPILER_TARGET_COSTS_H_
