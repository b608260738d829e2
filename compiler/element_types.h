// The element types of the IR, as the public API and the runtime name them.

#ifndef LITHE_COMPILER_ELEMENT_TYPES_H_
#define LITHE_COMPILER_ELEMENT_TYPES_H_

#include "lithe/dtype.h"
#include "mlir/IR/BuiltinTypes.h"
#include "runtime/contract/elements.h"

namespace lithe::internal {

inline mlir::Type ElementTypeOf(DType dtype, mlir::MLIRContext* context) {
  if (dtype == kFloat32) return mlir::Float32Type::get(context);
  if (dtype == kFloat64) return mlir::Float64Type::get(context);
  return mlir::IntegerType::get(context,
                                dtype == kBool ? 1 : 8 * SizeOf(dtype));
}

inline DType DTypeOf(mlir::Type element) {
  if (element.isFloat()) return element.isF32() ? kFloat32 : kFloat64;
  if (element.isInteger(1)) return kBool;
  return element.isInteger(32) ? kInt32 : kInt64;
}

inline core::Element ElementOf(mlir::Type element) {
  return core::ElementOf(DTypeOf(element));
}

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_ELEMENT_TYPES_H_
