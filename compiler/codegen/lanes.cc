#include "compiler/codegen/lanes.h"

#include <cstdint>
#include <string>

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using LLVM::FCmpPredicate;
using LLVM::ICmpPredicate;

template <typename FloatOp, typename IntegerOp>
Lanes Arithmetic(Lanes x, Lanes y) {
  return x.is_float() ? x.Create<FloatOp>(x.value(), y.value())
                      : x.Create<IntegerOp>(x.value(), y.value());
}

Lanes Compare(Lanes x, Lanes y, FCmpPredicate on_floats,
              ICmpPredicate on_integers, ICmpPredicate on_bools) {
  if (x.is_float()) {
    return x.Create<LLVM::FCmpOp>(on_floats, x.value(), y.value());
  }
  return x.Create<LLVM::ICmpOp>(x.width() == 1 ? on_bools : on_integers,
                                x.value(), y.value());
}

LLVM::LLVMFuncOp Declare(mlir::ImplicitLocOpBuilder& builder,
                         const std::string& name, mlir::Type element,
                         int arity) {
  mlir::Operation* parent = builder.getInsertionBlock()->getParentOp();
  auto module = parent->getParentOfType<mlir::ModuleOp>();
  if (auto found = module.lookupSymbol<LLVM::LLVMFuncOp>(name)) return found;
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      builder, name,
      LLVM::LLVMFunctionType::get(
          element, llvm::SmallVector<mlir::Type>(arity, element)));
  function.setNoUnwind(true);
  return function;
}

}  // namespace

mlir::Type Lanes::element() const { return mlir::getElementTypeOrSelf(type()); }

mlir::Type Lanes::WithElement(mlir::Type element) const {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type());
  return vector ? vector.clone(element) : element;
}

Lanes Lanes::Splat(mlir::TypedAttr scalar) const {
  mlir::Attribute attribute = scalar;
  if (auto vector = mlir::dyn_cast<mlir::VectorType>(type())) {
    attribute = mlir::DenseElementsAttr::get(vector, attribute);
  }
  return Create<LLVM::ConstantOp>(type(), attribute);
}

Lanes Lanes::Constant(double number) const {
  if (!is_float()) return Integer(static_cast<int64_t>(number));
  return Splat(builder_->getFloatAttr(element(), number));
}

Lanes Lanes::Integer(int64_t number) const {
  return Splat(builder_->getIntegerAttr(
      element(), llvm::APInt(64, number).trunc(width())));
}

Lanes Lanes::Reinterpret() const {
  if (is_float()) {
    return Convert<LLVM::BitcastOp>(builder_->getIntegerType(width()));
  }
  return Convert<LLVM::BitcastOp>(width() == 32 ? builder_->getF32Type()
                                                : builder_->getF64Type());
}

Lanes operator-(Lanes x) {
  return x.is_float() ? x.Create<LLVM::FNegOp>(x.value()) : x.Integer(0) - x;
}
Lanes operator+(Lanes x, Lanes y) {
  return Arithmetic<LLVM::FAddOp, LLVM::AddOp>(x, y);
}
Lanes operator-(Lanes x, Lanes y) {
  return Arithmetic<LLVM::FSubOp, LLVM::SubOp>(x, y);
}
Lanes operator*(Lanes x, Lanes y) {
  return Arithmetic<LLVM::FMulOp, LLVM::MulOp>(x, y);
}
Lanes operator/(Lanes x, Lanes y) {
  return Arithmetic<LLVM::FDivOp, LLVM::SDivOp>(x, y);
}
Lanes operator&(Lanes x, Lanes y) {
  return x.Create<LLVM::AndOp>(x.value(), y.value());
}
Lanes operator|(Lanes x, Lanes y) {
  return x.Create<LLVM::OrOp>(x.value(), y.value());
}
Lanes operator^(Lanes x, Lanes y) {
  return x.Create<LLVM::XOrOp>(x.value(), y.value());
}
Lanes operator<<(Lanes x, int bits) {
  return x.Create<LLVM::ShlOp>(x.value(), x.Integer(bits).value());
}
Lanes operator>>(Lanes x, int bits) {
  return x.Create<LLVM::AShrOp>(x.value(), x.Integer(bits).value());
}

Lanes Equal(Lanes x, Lanes y) {
  return Compare(x, y, FCmpPredicate::oeq, ICmpPredicate::eq,
                 ICmpPredicate::eq);
}
Lanes NotEqual(Lanes x, Lanes y) {
  return Compare(x, y, FCmpPredicate::une, ICmpPredicate::ne,
                 ICmpPredicate::ne);
}
Lanes Less(Lanes x, Lanes y) {
  return Compare(x, y, FCmpPredicate::olt, ICmpPredicate::slt,
                 ICmpPredicate::ult);
}
Lanes LessEqual(Lanes x, Lanes y) {
  return Compare(x, y, FCmpPredicate::ole, ICmpPredicate::sle,
                 ICmpPredicate::ule);
}

Lanes Select(Lanes condition, Lanes on_true, Lanes on_false) {
  return condition.Create<LLVM::SelectOp>(condition.value(), on_true.value(),
                                          on_false.value());
}

Lanes AtLeast(Lanes x, Lanes bound) { return Select(Less(x, bound), bound, x); }
Lanes AtMost(Lanes x, Lanes bound) { return Select(Less(bound, x), bound, x); }

Lanes Abs(Lanes x) {
  return x.is_float() ? x.Create<LLVM::FAbsOp>(x.value()) : AtLeast(x, -x);
}

Lanes CopySign(Lanes magnitude, Lanes sign) {
  return magnitude.Create<LLVM::CopySignOp>(magnitude.value(), sign.value());
}

Lanes Polynomial(Lanes x, llvm::ArrayRef<double> coefficients) {
  Lanes sum = x.Constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back())) {
    sum = MultiplyAdd(sum, x, x.Constant(coefficient));
  }
  return sum;
}

Lanes MultiplyAdd(Lanes x, Lanes y, Lanes z) {
  if (x.level() == core::CpuLevel::kX86Baseline) return x * y + z;
  return x.Create<LLVM::FMAOp>(x.value(), y.value(), z.value());
}

Lanes Round(Lanes x) {
  if (x.level() != core::CpuLevel::kX86Baseline) {
    return x.Create<LLVM::RoundEvenOp>(x.value());
  }
  // SSE2 has no such instruction. From `limit` on, every float is an integer.
  const Lanes limit = x.Constant(x.width() == 32 ? 0x1p23 : 0x1p52);
  const Lanes size = x.Create<LLVM::FAbsOp>(x.value());
  const Lanes rounded = Select(Less(size, limit), size + limit - limit, size);
  return x.Create<LLVM::CopySignOp>(rounded.value(), x.value());
}

Lanes CallLibm(llvm::StringRef name, llvm::ArrayRef<Lanes> arguments) {
  Lanes result = arguments.front();
  mlir::ImplicitLocOpBuilder& builder = result.builder();
  const LLVM::LLVMFuncOp function =
      Declare(builder, name.str() + (result.width() == 32 ? "f" : ""),
              result.element(), arguments.size());
  const auto vector = mlir::dyn_cast<mlir::VectorType>(result.type());
  const auto call = [&](auto operand_of) {
    return LLVM::CallOp::create(builder, function,
                                llvm::map_to_vector(arguments, operand_of))
        .getResult();
  };
  if (!vector) {
    return {builder, result.level(), call([](Lanes x) { return x.value(); })};
  }
  for (int64_t lane = 0; lane < vector.getNumElements(); ++lane) {
    const mlir::Value index =
        LLVM::ConstantOp::create(builder, builder.getI64Type(), lane);
    const mlir::Value scalar = call([&](Lanes x) -> mlir::Value {
      return LLVM::ExtractElementOp::create(builder, x.value(), index);
    });
    result =
        result.Create<LLVM::InsertElementOp>(result.value(), scalar, index);
  }
  return result;
}

}  // namespace lithe::codegen
