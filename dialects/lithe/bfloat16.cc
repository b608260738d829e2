#include "dialects/lithe/bfloat16.h"

namespace lithe::ir {

bool IsBFloat16(mlir::Type type) {
  auto tensor = mlir::dyn_cast<TensorType>(type);
  return tensor && tensor.getElement().isBF16();
}

mlir::Type Widened(mlir::Type type) {
  if (!IsBFloat16(type)) return type;
  return mlir::cast<TensorType>(type).WithElement(
      mlir::Float32Type::get(type.getContext()));
}

mlir::Value Widened(Emitter& emit, mlir::Value value) {
  return IsBFloat16(value.getType()) ? emit.Cast(value, emit.getF32Type())
                                     : value;
}

bool TakesBFloat16(mlir::Operation* op) {
  if (!mlir::isa_and_present<LitheDialect>(op->getDialect())) return true;
  if (auto scatter = mlir::dyn_cast<ScatterOp>(op)) {
    return scatter.getKind() == Reduction::kSet;
  }
  if (mlir::isa<CastOp, SelectOp, ConcatOp, ConstantOp, UpdateSliceOp, PrintOp,
                ReadVariableOp, AssignVariableOp, CustomCallOp>(op)) {
    return true;
  }
  return op->hasTrait<Indexing>() || op->hasTrait<HandsOn>() ||
         op->hasTrait<Guard>() || op->hasTrait<Expanded>() ||
         op->hasTrait<mlir::OpTrait::IsTerminator>() ||
         op->getNumRegions() > 0 ||
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<ArrayType>) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<ArrayType>);
}

bool ComputesInBFloat16(mlir::Operation* op) {
  return (llvm::any_of(op->getOperandTypes(), IsBFloat16) ||
          llvm::any_of(op->getResultTypes(), IsBFloat16)) &&
         !TakesBFloat16(op);
}

}  // namespace lithe::ir
