#include "compiler/codegen/builder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using mlir::Value;

mlir::Type HeldType(mlir::Type element) {
  return element.isBF16() ? mlir::IntegerType::get(element.getContext(), 16)
                          : element;
}

mlir::TypedAttr HeldValue(mlir::TypedAttr scalar) {
  if (!scalar.getType().isBF16()) return scalar;
  return mlir::IntegerAttr::get(
      HeldType(scalar.getType()),
      mlir::cast<mlir::FloatAttr>(scalar).getValue().bitcastToAPInt());
}

mlir::Type StoredType(mlir::Type element) {
  return element.isInteger(1) ? mlir::IntegerType::get(element.getContext(), 8)
                              : HeldType(element);
}

int64_t ElementBytes(mlir::Type element) {
  return StoredType(element).getIntOrFloatBitWidth() / 8;
}

mlir::Type Builder::PointerType() {
  return LLVM::LLVMPointerType::get(getContext());
}

Value Builder::Int(int64_t value) {
  return LLVM::ConstantOp::create(*this, getI64Type(), value);
}

Value Builder::Compute(Arithmetic kind, Value lhs, Value rhs) {
  auto compare = [&](LLVM::ICmpPredicate predicate) -> Value {
    return LLVM::ICmpOp::create(*this, predicate, lhs, rhs);
  };
  switch (kind) {
    case Arithmetic::kAdd:
      return LLVM::AddOp::create(*this, lhs, rhs);
    case Arithmetic::kSub:
      return LLVM::SubOp::create(*this, lhs, rhs);
    case Arithmetic::kMul:
      return LLVM::MulOp::create(*this, lhs, rhs);
    case Arithmetic::kUnsignedDiv:
      return LLVM::UDivOp::create(*this, lhs, rhs);
    case Arithmetic::kUnsignedRem:
      return LLVM::URemOp::create(*this, lhs, rhs);
    case Arithmetic::kSignedDiv:
      return LLVM::SDivOp::create(*this, lhs, rhs);
    case Arithmetic::kMin:
      return LLVM::SelectOp::create(*this, compare(LLVM::ICmpPredicate::slt),
                                    lhs, rhs);
    case Arithmetic::kMax:
      return LLVM::SelectOp::create(*this, compare(LLVM::ICmpPredicate::sgt),
                                    lhs, rhs);
    case Arithmetic::kAnd:
      return LLVM::AndOp::create(*this, lhs, rhs);
    case Arithmetic::kEqual:
      return compare(LLVM::ICmpPredicate::eq);
    case Arithmetic::kUnsignedLess:
      return compare(LLVM::ICmpPredicate::ult);
    case Arithmetic::kSaturatingMul: {
      Value pair = LLVM::SMulWithOverflowOp::create(
          *this,
          LLVM::LLVMStructType::getLiteral(getContext(),
                                           {getI64Type(), getI1Type()}),
          lhs, rhs);
      Value product = LLVM::ExtractValueOp::create(*this, pair, 0);
      Value overflow = LLVM::ExtractValueOp::create(*this, pair, 1);
      return LLVM::SelectOp::create(*this, overflow, Int(int64_t{1} << 60),
                                    product);
    }
  }
  llvm_unreachable("unknown arithmetic");
}

Value Builder::EvaluateCall(const ir::Size::Atom& atom, Value lhs, Value rhs) {
  using Atom = ir::Size::Atom;
  if (atom.kind == Atom::kMin) return Compute(Arithmetic::kMin, lhs, rhs);
  if (atom.kind == Atom::kMax) return Compute(Arithmetic::kMax, lhs, rhs);
  if (atom.rhs.IsStatic() && atom.lhs.LowerBound().value_or(-1) >= 0) {
    return Compute(Arithmetic::kUnsignedDiv, lhs, rhs);
  }
  // With `sign` as -1, 0 or 1, divide by a positive number, rounding down.
  Value sign = Compute(Arithmetic::kMax, Int(-1),
                       Compute(Arithmetic::kMin, rhs, Int(1)));
  lhs = Mul(lhs, sign);
  rhs = Compute(Arithmetic::kMax, Mul(rhs, sign), Int(1));
  Value quotient = Compute(Arithmetic::kSignedDiv, lhs, rhs);
  Value remainder = Sub(lhs, Mul(quotient, rhs));
  return Add(quotient, Compute(Arithmetic::kMax, Int(-1),
                               Compute(Arithmetic::kMin, remainder, Int(0))));
}

Value Builder::Evaluate(const ir::Size& size,
                        llvm::function_ref<Value(const ir::Size::Atom&)> atom,
                        Arithmetic multiply) {
  Value sum;
  if (size.IsStatic() || size.constant() != 0) sum = Int(size.constant());
  for (const ir::Size::Term& term : size.terms()) {
    Value product = term.coefficient == 1 ? Value() : Int(term.coefficient);
    for (const auto& each : term.factors) {
      Value factor = atom(*each);
      product = product ? Compute(multiply, factor, product) : factor;
    }
    sum = sum ? Add(product, sum) : product;
  }
  return sum;
}

Value Builder::ElementAddress(Value base, mlir::Type element, Value index) {
  mlir::Type type = PointerType();
  if (auto indices = mlir::dyn_cast<mlir::VectorType>(index.getType())) {
    type = indices.clone(type);
  }
  return LLVM::GEPOp::create(*this, type, StoredType(element), base,
                             mlir::ValueRange{index});
}

Value Builder::FieldAddress(Value base, size_t offset) {
  if (offset == 0) return base;
  return LLVM::GEPOp::create(
      *this, PointerType(), getI8Type(), base,
      llvm::ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(offset)});
}

Value Builder::LoadField(mlir::Type type, Value base, size_t offset) {
  return LLVM::LoadOp::create(*this, type, FieldAddress(base, offset));
}

void Builder::StoreField(Value value, Value base, size_t offset) {
  LLVM::StoreOp::create(*this, value, FieldAddress(base, offset));
}

mlir::Block* Builder::BeginFunction(mlir::ModuleOp module, llvm::StringRef name,
                                    llvm::ArrayRef<mlir::Type> parameters) {
  setInsertionPointToEnd(module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      *this, name,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(getContext()),
                                  parameters));
  mlir::Block* entry = function.addEntryBlock(*this);
  setInsertionPointToEnd(entry);
  return entry;
}

}  // namespace lithe::codegen
