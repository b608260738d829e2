// Rules for ops whose operands are known: fills, and sizes.

#include "compiler/transforms/simplify.h"
#include "llvm/ADT/APSInt.h"

namespace lithe::simplify {
namespace {

using ir::BinaryKind;
using ir::Predicate;
using ir::Size;
using ir::Truth;
using ir::TypeOf;
using ir::UnaryKind;
using llvm::APFloat;
using llvm::APInt;
using mlir::dyn_cast;
using mlir::FloatAttr;
using mlir::IntegerAttr;
using mlir::isa;
using mlir::Operation;
using mlir::TypedAttr;
using mlir::Value;

constexpr auto kNearest = APFloat::rmNearestTiesToEven;

// Only functions that every back end rounds alike are folded.
std::optional<APFloat> Fold(UnaryKind kind, const APFloat& x) {
  if (kind == UnaryKind::kNeg) return -x;
  if (kind == UnaryKind::kAbs) return llvm::abs(x);
  return std::nullopt;
}

std::optional<APInt> Fold(UnaryKind kind, const APInt& x) {
  if (kind == UnaryKind::kNeg) return -x;
  if (kind == UnaryKind::kAbs) return x.abs();
  if (kind == UnaryKind::kNot) return ~x;
  return std::nullopt;
}

// What floats and integers spell alike.
template <typename Number>
std::optional<Number> FoldArithmetic(BinaryKind kind, const Number& a,
                                     const Number& b) {
  if (kind == BinaryKind::kAdd) return a + b;
  if (kind == BinaryKind::kSub) return a - b;
  if (kind == BinaryKind::kMul) return a * b;
  return std::nullopt;
}

std::optional<APFloat> Fold(BinaryKind kind, const APFloat& a,
                            const APFloat& b) {
  switch (kind) {
    case BinaryKind::kDiv:
      return a / b;
    case BinaryKind::kMax:
      return llvm::maximum(a, b);
    case BinaryKind::kMin:
      return llvm::minimum(a, b);
    default:
      return FoldArithmetic(kind, a, b);
  }
}

std::optional<APInt> Fold(BinaryKind kind, const APInt& a, const APInt& b) {
  switch (kind) {
    case BinaryKind::kMax:
      return llvm::APIntOps::smax(a, b);
    case BinaryKind::kMin:
      return llvm::APIntOps::smin(a, b);
    case BinaryKind::kAnd:
      return a & b;
    case BinaryKind::kOr:
      return a | b;
    case BinaryKind::kFloorDiv:
    case BinaryKind::kFloorMod: {
      if (!b.isStrictlyPositive()) return std::nullopt;
      const APInt quotient =
          llvm::APIntOps::RoundingSDiv(a, b, APInt::Rounding::DOWN);
      return kind == BinaryKind::kFloorDiv ? quotient : a - quotient * b;
    }
    default:
      return FoldArithmetic(kind, a, b);
  }
}

Truth Prove(Predicate predicate, const Size& a, const Size& b) {
  switch (predicate) {
    case Predicate::kEq:
      return ir::ProveEqual(a, b);
    case Predicate::kNe: {
      const Truth equal = ir::ProveEqual(a, b);
      if (equal == Truth::kUnknown) return equal;
      return equal == Truth::kTrue ? Truth::kFalse : Truth::kTrue;
    }
    case Predicate::kLt:
      return ir::ProveAtMost(a + 1, b);
    case Predicate::kLe:
      return ir::ProveAtMost(a, b);
    case Predicate::kGt:
      return ir::ProveAtMost(b + 1, a);
    case Predicate::kGe:
      return ir::ProveAtMost(b, a);
  }
  llvm_unreachable("every predicate is handled");
}

// Subnormals are left to the run time, which flushes them.
TypedAttr AttrOf(mlir::Type element, const std::optional<APFloat>& x) {
  return x && !x->isDenormal() ? FloatAttr::get(element, *x) : nullptr;
}

TypedAttr AttrOf(mlir::Type element, const std::optional<APInt>& x) {
  return x ? IntegerAttr::get(element, *x) : nullptr;
}

// A bool is 0 or 1.
llvm::APSInt Comparable(const APInt& x) {
  return llvm::APSInt(x, /*isUnsigned=*/x.getBitWidth() == 1);
}
const APFloat& Comparable(const APFloat& x) { return x; }

TypedAttr Convert(APFloat x, mlir::Type to) {
  if (auto real = dyn_cast<mlir::FloatType>(to)) {
    bool inexact = false;
    x.convert(real.getFloatSemantics(), kNearest, &inexact);
    return AttrOf(to, x);
  }
  if (to.isInteger(1)) return AttrOf(to, APInt(1, !x.isZero()));
  // This saturates, and gives 0 for NaN.
  llvm::APSInt integer(to.getIntOrFloatBitWidth(), /*isUnsigned=*/false);
  bool exact = false;
  x.convertToInteger(integer, APFloat::rmTowardZero, &exact);
  return AttrOf(to, APInt(integer));
}

TypedAttr Convert(const APInt& x, mlir::Type to) {
  if (auto real = dyn_cast<mlir::FloatType>(to)) {
    APFloat converted(real.getFloatSemantics());
    converted.convertFromAPInt(x, Comparable(x).isSigned(), kNearest);
    return AttrOf(to, converted);
  }
  if (to.isInteger(1)) return AttrOf(to, APInt(1, !x.isZero()));
  return AttrOf(to,
                APInt(Comparable(x).extOrTrunc(to.getIntOrFloatBitWidth())));
}

// `a` and `b` are the elements of the first and the last operand.
template <typename Number>
TypedAttr FoldElement(Operation* op, const Number& a, const Number& b) {
  const mlir::Type element = TypeOf(op->getResult(0)).getElement();
  if (auto unary = dyn_cast<ir::UnaryOp>(op)) {
    return AttrOf(element, Fold(unary.getKind(), a));
  }
  if (auto binary = dyn_cast<ir::BinaryOp>(op)) {
    return AttrOf(element, Fold(binary.getKind(), a, b));
  }
  if (auto compare = dyn_cast<ir::CompareOp>(op)) {
    return AttrOf(element, APInt(1, Holds(compare.getPredicate(), Comparable(a),
                                          Comparable(b))));
  }
  return isa<ir::CastOp>(op) ? Convert(a, element) : nullptr;
}

// Zeros give zeros, and copies of one value give that value.
TypedAttr OfLinearOp(Operation* op, const Rewriter& rewriter) {
  const auto inputs = ir::LinearOperands(op);
  if (inputs.empty()) return nullptr;
  const TypedAttr first = rewriter.FillValue(inputs[0]);
  auto same = [&](Value input) { return rewriter.FillValue(input) == first; };
  const bool stays =
      op->hasTrait<ir::Copies>() || rewriter.IsFill(inputs[0], 0);
  return stays && llvm::all_of(inputs, same) ? first : nullptr;
}

// The one value of all the elements of the result, or null.
TypedAttr UniformElement(Operation* op, const Rewriter& rewriter) {
  if (auto constant = dyn_cast<ir::ConstantOp>(op)) {
    auto dense = mlir::cast<mlir::DenseElementsAttr>(constant.getValue());
    return dense.isSplat() ? dense.getSplatValue<TypedAttr>() : nullptr;
  }
  if (!op->hasTrait<ir::Elementwise>()) return OfLinearOp(op, rewriter);
  const TypedAttr first = rewriter.FillValue(op->getOperand(0));
  const TypedAttr last = rewriter.FillValue(op->getOperands().back());
  if (!first || !last || first.getType() != last.getType()) return nullptr;
  if (auto integer = dyn_cast<IntegerAttr>(first)) {
    return FoldElement(op, integer.getValue(),
                       mlir::cast<IntegerAttr>(last).getValue());
  }
  const APFloat a = mlir::cast<FloatAttr>(first).getValue();
  const APFloat b = mlir::cast<FloatAttr>(last).getValue();
  return a.isDenormal() || b.isDenormal() ? nullptr : FoldElement(op, a, b);
}

// An i64 scalar as a size, if that is small enough for arithmetic on it neither
// to overflow nor to grow without bound.
std::optional<Size> SmallSize(Value value, const Rewriter& rewriter) {
  if (TypeOf(value).Rank() != 0 || !TypeOf(value).getElement().isInteger(64)) {
    return std::nullopt;
  }
  Size size;
  if (const TypedAttr element = rewriter.FillValue(value)) {
    size = mlir::cast<IntegerAttr>(element).getInt();
  } else if (auto op = rewriter.Producer<ir::SizeOp>(value)) {
    size = op.getValue();
  } else {
    return std::nullopt;
  }
  auto is_small = [](const Size::Term& term) {
    return llvm::isInt<16>(term.coefficient) && term.factors.size() <= 2;
  };
  if (!llvm::isInt<16>(size.constant()) || size.terms().size() > 4 ||
      !llvm::all_of(size.terms(), is_small)) {
    return std::nullopt;
  }
  return size;
}

Value FoldSizes(Operation* op, Rewriter& rewriter) {
  if (op->getNumOperands() != 2 || !op->hasTrait<ir::Elementwise>()) {
    return nullptr;
  }
  const std::optional<Size> a = SmallSize(op->getOperand(0), rewriter);
  const std::optional<Size> b = SmallSize(op->getOperand(1), rewriter);
  if (!a || !b) return nullptr;
  if (auto compare = dyn_cast<ir::CompareOp>(op)) {
    const Truth truth = Prove(compare.getPredicate(), *a, *b);
    if (truth == Truth::kUnknown) return nullptr;
    return rewriter.FillLike(compare, truth == Truth::kTrue);
  }
  auto binary = dyn_cast<ir::BinaryOp>(op);
  if (!binary) return nullptr;
  switch (binary.getKind()) {
    case BinaryKind::kAdd:
      return rewriter.SizeValue(*a + *b);
    case BinaryKind::kSub:
      return rewriter.SizeValue(*a - *b);
    case BinaryKind::kMul:
      return rewriter.SizeValue(*a * *b);
    default:
      return nullptr;
  }
}

}  // namespace

Value FoldConstants(Operation* op, Rewriter& rewriter) {
  if (auto check = dyn_cast<ir::CheckOp>(op)) {
    const bool passes =
        rewriter.IsFill(check.getOk(), 1) || TypeOf(check.getOk()).Count() == 0;
    const bool same = check.getInput().getType() == check.getResult().getType();
    return passes && same ? check.getInput() : nullptr;
  }
  auto type = dyn_cast<ir::TensorType>(op->getResult(0).getType());
  if (!type || isa<ir::FillOp>(op)) return nullptr;
  if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
    const Truth truth =
        Prove(check.getPredicate(), check.getLhs(), check.getRhs());
    if (truth != Truth::kTrue) return nullptr;
    return rewriter.Reshape(check.getInput(), type.getShape());
  }
  auto iota = dyn_cast<ir::IotaOp>(op);
  if (llvm::is_contained(type.getShape(), Size(0)) ||
      (iota && type.getShape()[iota.getAxis()] == 1)) {
    return rewriter.Fill(type, 0);
  }
  if (auto size = dyn_cast<ir::SizeOp>(op)) {
    if (!size.getValue().IsStatic()) return nullptr;
    return rewriter.FillInteger(type, size.getValue().constant());
  }
  if (const TypedAttr element = UniformElement(op, rewriter)) {
    return rewriter.FillWith(type, element);
  }
  return FoldSizes(op, rewriter);
}

}  // namespace lithe::simplify
