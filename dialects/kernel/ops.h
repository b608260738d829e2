// The kernel dialect, which ops.td beside this header defines.

#ifndef LITHE_DIALECTS_KERNEL_OPS_H_
#define LITHE_DIALECTS_KERNEL_OPS_H_

#include "dialects/lithe/holds_tensor.h"
#include "dialects/lithe/ops.h"
#include "kernel_dialect.h.inc"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#define GET_TYPEDEF_CLASSES
#include "kernel_types.h.inc"
#define GET_OP_CLASSES
#include "kernel_ops.h.inc"

namespace lithe::kernel {

// The type of a tensor, or of what a buffer holds. Null for an array.
inline ir::TensorType TensorOf(mlir::Value value) {
  auto buffer = mlir::dyn_cast<BufferType>(value.getType());
  return buffer ? buffer.getTensor()
                : mlir::dyn_cast<ir::TensorType>(value.getType());
}

}  // namespace lithe::kernel

#endif  // LITHE_DIALECTS_KERNEL_OPS_H_
