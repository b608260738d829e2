// The element types of the IR, as the public API and the runtime name them.

#ifndef LITHE_COMPILER_ELEMENT_TYPES_H_
#define LITHE_COMPILER_ELEMENT_TYPES_H_

#include "lithe/dtype.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "runtime/contract/elements.h"

namespace lithe::internal {

// The switch has no default, so that a new type fails to compile.
inline mlir::Type ElementTypeOf(DType dtype, mlir::MLIRContext* context) {
  switch (dtype) {
    case kFloat32:
      return mlir::Float32Type::get(context);
    case kFloat64:
      return mlir::Float64Type::get(context);
    case kInt32:
      return mlir::IntegerType::get(context, 32);
    case kInt64:
      return mlir::IntegerType::get(context, 64);
    case kBool:
      return mlir::IntegerType::get(context, 1);
    case kBFloat16:
      return mlir::BFloat16Type::get(context);
  }
  llvm_unreachable("every type is handled");
}

// The verifier lets no other element into the IR.
inline DType DTypeOf(mlir::Type element) {
  if (element.isF32()) return kFloat32;
  if (element.isF64()) return kFloat64;
  if (element.isInteger(32)) return kInt32;
  if (element.isInteger(64)) return kInt64;
  if (element.isInteger(1)) return kBool;
  if (element.isBF16()) return kBFloat16;
  llvm::report_fatal_error("an element type of the IR has no DType");
}

template <ElementType T>
mlir::DenseElementsAttr ElementsAttrOf(mlir::ShapedType type,
                                       llvm::ArrayRef<T> elements) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return mlir::DenseElementsAttr::getFromRawBuffer(
        type, {reinterpret_cast<const char*>(elements.data()),
               elements.size() * sizeof(T)});
  } else {
    return mlir::DenseElementsAttr::get(type, elements);
  }
}

inline core::Element ElementOf(mlir::Type element) {
  return core::ElementOf(DTypeOf(element));
}

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_ELEMENT_TYPES_H_
