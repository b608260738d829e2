// The lithe dialect. The .td files beside this header define each op.

#ifndef LITHE_DIALECTS_LITHE_OPS_H_
#define LITHE_DIALECTS_LITHE_OPS_H_

#include "dialects/lithe/size.h"
#include "dialects/lithe/traits.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

// In order, each on top of those before.
// clang-format off
#include "lithe_dialect.h.inc"
#include "lithe_enums.h.inc"
#include "lithe_interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "lithe_attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "lithe_types.h.inc"
#define GET_OP_CLASSES
#include "lithe_ops.h.inc"
// clang-format on

namespace lithe::ir {

// For values that are known to be tensors.
inline TensorType TypeOf(mlir::Value value) {
  return mlir::cast<TensorType>(value.getType());
}
inline llvm::ArrayRef<Size> ShapeOf(mlir::Value value) {
  return TypeOf(value).getShape();
}

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_OPS_H_
