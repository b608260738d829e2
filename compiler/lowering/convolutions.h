// Convolutions as products: a plain one if each window is its own pixel, else
// an implicit one that runtime/convolutions computes.

#ifndef LITHE_COMPILER_LOWERING_CONVOLUTIONS_H_
#define LITHE_COMPILER_LOWERING_CONVOLUTIONS_H_

#include "dialects/kernel/ops.h"

namespace lithe::lowering {

// Replaces a `conv` or a `conv_grad`, and returns false for any other op. Each
// cotangent gets a product of its own, so an unused one is dead code.
bool LowerConvolution(mlir::Operation* op);

// Makes strides of the transposes that a kernel comes from, or that its
// gradient goes to. Matmuls must be lowered afterwards.
void FoldKernelViews(mlir::func::FuncOp function);

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_CONVOLUTIONS_H_
