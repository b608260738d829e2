// What work costs on a CPU, for the passes that fuse, schedule and emit it.

#ifndef LITHE_COMPILER_TARGET_COSTS_H_
#define LITHE_COMPILER_TARGET_COSTS_H_

#include "dialects/lithe/ops.h"

namespace lithe::target {

// Rough cycles for 8 lanes of an op with the Elementwise trait.
int ElementwiseCost(mlir::Operation* op);

}  // namespace lithe::target

#endif  // LITHE_COMPILER_TARGET_COSTS_H_
