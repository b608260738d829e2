#include "compiler/codegen/elementwise.h"

#include <cmath>
#include <cstdint>

#include "compiler/codegen/lanes.h"
#include "compiler/codegen/vector_math.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using ir::BinaryKind;
using ir::UnaryKind;

Lanes IsNan(Lanes x) { return NotEqual(x, x); }

Lanes Sign(Lanes x) {
  const Lanes zero = x.Constant(0);
  const Lanes not_negative = Select(Less(zero, x), x.Constant(1), x);
  return Select(Less(x, zero), x.Constant(-1), not_negative);
}

Lanes Unary(UnaryKind kind, Lanes x) {
  switch (kind) {
    case UnaryKind::kNeg:
      return -x;
    case UnaryKind::kAbs:
      return Abs(x);
    case UnaryKind::kSign:
      return Sign(x);
    case UnaryKind::kNot:
      return x ^ x.Integer(1);
    case UnaryKind::kFloor:
      return x.Create<LLVM::FFloorOp>(x.value());
    case UnaryKind::kCeil:
      return x.Create<LLVM::FCeilOp>(x.value());
    case UnaryKind::kRound:
      return Round(x);
    case UnaryKind::kSqrt:
      return x.Create<LLVM::SqrtOp>(x.value());
    case UnaryKind::kExp:
      return Exp(x);
    case UnaryKind::kExpm1:
      return Expm1(x);
    case UnaryKind::kLog:
      return Log(x);
    case UnaryKind::kLog1p:
      return Log1p(x);
    case UnaryKind::kSin:
      return Sin(x);
    case UnaryKind::kCos:
      return Cos(x);
    case UnaryKind::kTanh:
      return Tanh(x);
    case UnaryKind::kSigmoid:
      return Sigmoid(x);
    case UnaryKind::kErf:
      return Erf(x);
    case UnaryKind::kTrunc:
      return x.Create<LLVM::FTruncOp>(x.value());
    case UnaryKind::kExp2:
      return Exp2(x);
    case UnaryKind::kLog2:
      return Log2(x);
    case UnaryKind::kLog10:
      return Log10(x);
    case UnaryKind::kTan:
      return Tan(x);
    case UnaryKind::kAsin:
      return Asin(x);
    case UnaryKind::kAcos:
      return Acos(x);
    case UnaryKind::kAtan:
      return Atan(x);
    case UnaryKind::kSinh:
      return Sinh(x);
    case UnaryKind::kCosh:
      return Cosh(x);
    case UnaryKind::kAsinh:
      return Asinh(x);
    case UnaryKind::kAcosh:
      return Acosh(x);
    case UnaryKind::kAtanh:
      return Atanh(x);
    case UnaryKind::kErfc:
      return Erfc(x);
    case UnaryKind::kErfinv:
      return Erfinv(x);
  }
  llvm_unreachable("unknown unary kind");
}

// LLVM's own maximum also orders the two zeros, which is slow on x86. The test
// for NaN here folds away if `y` is a constant, as in relu.
Lanes Extreme(bool is_max, Lanes x, Lanes y) {
  if (x.is_float() && x.level() == core::CpuLevel::kNeon) {
    return is_max ? x.Create<LLVM::MaximumOp>(x.value(), y.value())
                  : x.Create<LLVM::MinimumOp>(x.value(), y.value());
  }
  const Lanes extreme = is_max ? AtLeast(x, y) : AtMost(x, y);
  return x.is_float() ? Select(IsNan(y), y, extreme) : extreme;
}

struct Division {
  Lanes quotient;
  Lanes remainder;
};

Division FloorDivide(Lanes x, Lanes y) {
  // The hardware traps on a divisor of 0, and of -1 if the quotient overflows.
  // For both, the answer is the product.
  const Lanes zero = x.Integer(0);
  const Lanes traps = Equal(y, zero) | Equal(y, x.Integer(-1));
  const Lanes divisor = Select(traps, x.Integer(1), y);
  const Lanes quotient = x / divisor;
  const Lanes remainder = x - quotient * divisor;
  const Lanes rounded_up =
      NotEqual(remainder, zero) & Less(remainder ^ y, zero);
  const Lanes floor = Select(rounded_up, quotient - x.Integer(1), quotient);
  return {Select(traps, x * y, floor),
          Select(rounded_up, remainder + y, remainder)};
}

// LLVM leaves a count outside the width undefined.
Lanes Shift(bool left, Lanes x, Lanes count) {
  const Lanes most = x.Integer(x.width() - 1);
  const Lanes fits = x.Create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ule,
                                            count.value(), most.value());
  const mlir::Value bits = Select(fits, count, most).value();
  return left ? Select(fits, x.Create<LLVM::ShlOp>(x.value(), bits),
                       x.Integer(0))
              : x.Create<LLVM::AShrOp>(x.value(), bits);
}

Lanes Binary(BinaryKind kind, Lanes x, Lanes y) {
  switch (kind) {
    case BinaryKind::kAdd:
      return x + y;
    case BinaryKind::kSub:
      return x - y;
    case BinaryKind::kMul:
      return x * y;
    case BinaryKind::kDiv:
      return x / y;
    case BinaryKind::kPow:
      return CallLibm("pow", {x, y});
    case BinaryKind::kMax:
      return Extreme(/*is_max=*/true, x, y);
    case BinaryKind::kMin:
      return Extreme(/*is_max=*/false, x, y);
    case BinaryKind::kFloorDiv:
      return FloorDivide(x, y).quotient;
    case BinaryKind::kFloorMod:
      return FloorDivide(x, y).remainder;
    case BinaryKind::kAnd:
    case BinaryKind::kBitAnd:
      return x & y;
    case BinaryKind::kOr:
    case BinaryKind::kBitOr:
      return x | y;
    case BinaryKind::kBitXor:
      return x ^ y;
    case BinaryKind::kShiftLeft:
      return Shift(/*left=*/true, x, y);
    case BinaryKind::kShiftRight:
      return Shift(/*left=*/false, x, y);
    case BinaryKind::kAtan2:
      return Atan2(x, y);
    case BinaryKind::kFmod:
      return Fmod(x, y);
    case BinaryKind::kCopySign:
      return CopySign(x, y);
  }
  llvm_unreachable("unknown binary kind");
}

Lanes Compare(ir::Predicate predicate, Lanes x, Lanes y) {
  switch (predicate) {
    case ir::Predicate::kEq:
      return Equal(x, y);
    case ir::Predicate::kNe:
      return NotEqual(x, y);
    case ir::Predicate::kLt:
      return Less(x, y);
    case ir::Predicate::kLe:
      return LessEqual(x, y);
    case ir::Predicate::kGt:
      return Less(y, x);
    case ir::Predicate::kGe:
      return LessEqual(y, x);
  }
  llvm_unreachable("unknown predicate");
}

// LLVM splits its saturating conversion into scalars on x86.
Lanes Saturate(Lanes x, mlir::Type integer) {
  const int width = integer.getIntOrFloatBitWidth();
  const double limit = std::ldexp(1.0, width - 1);
  const Lanes plain =
      AtLeast(x, x.Constant(-limit)).Convert<LLVM::FPToSIOp>(integer);
  const Lanes capped = Select(LessEqual(x.Constant(limit), x),
                              plain.Integer(llvm::maxIntN(width)), plain);
  return Select(IsNan(x), plain.Integer(0), capped);
}

Lanes Cast(Lanes x, mlir::Type to) {
  if (x.element() == to) return x;
  if (to.isInteger(1)) return NotEqual(x, x.Constant(0));
  const bool widens = x.width() < static_cast<int>(to.getIntOrFloatBitWidth());
  if (x.is_float()) {
    if (to.isInteger()) return Saturate(x, to);
    return widens ? x.Convert<LLVM::FPExtOp>(to)
                  : x.Convert<LLVM::FPTruncOp>(to);
  }
  if (x.width() == 1) {
    return to.isInteger() ? x.Convert<LLVM::ZExtOp>(to)
                          : x.Convert<LLVM::UIToFPOp>(to);
  }
  if (!to.isInteger()) return x.Convert<LLVM::SIToFPOp>(to);
  return widens ? x.Convert<LLVM::SExtOp>(to) : x.Convert<LLVM::TruncOp>(to);
}

Lanes ShiftInZeros(Lanes x, int bits) {
  return x.Create<LLVM::LShrOp>(x.value(), x.Integer(bits).value());
}

// A bfloat16 is held as its bits. These do what class BFloat16 does.
Lanes FromBFloat16(Lanes bits) {
  return (bits.Convert<LLVM::ZExtOp>(bits.builder().getI32Type()) << 16)
      .Reinterpret();
}

// Drops the low `count` bits, and sets the next if any was set.
Lanes ToOdd(Lanes bits, int count) {
  const int64_t low = (int64_t{1} << count) - 1;
  return (bits | ((bits & bits.Integer(low)) + bits.Integer(low))) &
         bits.Integer(~low);
}

Lanes ToBFloat16(Lanes x) {
  mlir::ImplicitLocOpBuilder& builder = x.builder();
  if (!x.is_float() && x.width() == 64) {
    const Lanes limit = x.Integer(int64_t{1} << 53);
    x = Select(Less(-limit, x) & Less(x, limit), x, ToOdd(x, 11));
  }
  if (!x.is_float() && x.width() > 1) x = Cast(x, builder.getF64Type());
  if (x.width() == 64) x = ToOdd(x.Reinterpret(), 42).Reinterpret();
  x = Cast(x, builder.getF32Type());
  const Lanes bits = x.Reinterpret();
  const Lanes rounded =
      bits + bits.Integer(0x7fff) + (ShiftInZeros(bits, 16) & bits.Integer(1));
  // The sum makes a NaN quiet, so that its upper half is one too, and flushes a
  // subnormal.
  const Lanes is_plain = x.Create<LLVM::FCmpOp>(
      LLVM::FCmpPredicate::one, x.value(), x.Constant(0).value());
  return ShiftInZeros(Select(is_plain, rounded, (x + x).Reinterpret()), 16)
      .Convert<LLVM::TruncOp>(builder.getI16Type());
}

Lanes Cast(Lanes x, mlir::Type from, mlir::Type to) {
  if (from == to) return x;
  if (from.isBF16()) x = FromBFloat16(x);
  return to.isBF16() ? ToBFloat16(x) : Cast(x, to);
}

Lanes XorShift(Lanes x, int bits) { return x ^ ShiftInZeros(x, bits); }

Lanes Mix32(Lanes x) {
  x = XorShift(x, 16) * x.Integer(0x21f0aaad);
  x = XorShift(x, 15) * x.Integer(0x735a2d97);
  return XorShift(x, 15);
}

Lanes Mix64(Lanes x) {
  x = XorShift(x, 30) * x.Integer(0xbf58476d1ce4e5b9);
  x = XorShift(x, 27) * x.Integer(0x94d049bb133111eb);
  return XorShift(x, 31);
}

// 0, 1, 2... in the lanes of `type`, which are i32.
mlir::Value LaneIndices(mlir::ImplicitLocOpBuilder& builder, mlir::Type type) {
  const auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  if (!vector) return LLVM::ConstantOp::create(builder, type, 0);
  return LLVM::ConstantOp::create(
      builder, type,
      builder.getI32VectorAttr(
          llvm::to_vector(llvm::seq<int32_t>(vector.getNumElements()))));
}

// The low half of an i64 scalar, in every lane of `like`.
Lanes SpreadLowHalf(Lanes scalar, Lanes like) {
  const Lanes low = scalar.Convert<LLVM::TruncOp>(like.element());
  const auto vector = mlir::dyn_cast<mlir::VectorType>(like.type());
  if (!vector) return low;
  const Lanes first = like.Create<LLVM::InsertElementOp>(
      like.value(), low.value(), low.Integer(0).value());
  const llvm::SmallVector<int32_t> zeros(vector.getNumElements(), 0);
  return like.Create<LLVM::ShuffleVectorOp>(first.value(), first.value(),
                                            llvm::ArrayRef(zeros));
}

}  // namespace

mlir::Value ElementwiseEmitter::Emit(mlir::Operation* op,
                                     mlir::ValueRange operands) {
  const auto in = [&](int i) { return Lanes(builder_, level_, operands[i]); };
  if (auto unary = mlir::dyn_cast<ir::UnaryOp>(op)) {
    return Unary(unary.getKind(), in(0)).value();
  }
  if (auto binary = mlir::dyn_cast<ir::BinaryOp>(op)) {
    return Binary(binary.getKind(), in(0), in(1)).value();
  }
  if (auto compare = mlir::dyn_cast<ir::CompareOp>(op)) {
    return Compare(compare.getPredicate(), in(0), in(1)).value();
  }
  if (mlir::isa<ir::SelectOp>(op)) return Select(in(0), in(1), in(2)).value();
  auto cast = mlir::cast<ir::CastOp>(op);
  return Cast(in(0), cast.getInput().getType().getElement(),
              cast.getType().getElement())
      .value();
}

mlir::Value ElementwiseEmitter::Combine(ir::Reduction kind, mlir::Value lhs,
                                        mlir::Value rhs) {
  const Lanes x(builder_, level_, lhs);
  const Lanes y(builder_, level_, rhs);
  if (kind == ir::Reduction::kSet) return rhs;
  if (kind == ir::Reduction::kSum) return (x + y).value();
  if (kind == ir::Reduction::kProd) return (x * y).value();
  return Extreme(kind == ir::Reduction::kMax, x, y).value();
}

mlir::Value ElementwiseEmitter::RandomBits(mlir::Value key, mlir::Value first,
                                           mlir::Type type) {
  const Lanes lane(builder_, level_, LaneIndices(builder_, type));
  const Lanes mixed_key = Mix64(Lanes(builder_, level_, key));
  const Lanes start(builder_, level_, first);
  // The lanes may straddle a multiple of 2^32.
  const Lanes low = SpreadLowHalf(start, lane) + lane;
  const Lanes carry = low.Create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ult,
                                               low.value(), lane.value());
  const Lanes high =
      SpreadLowHalf(ShiftInZeros(mixed_key, 32) + ShiftInZeros(start, 32),
                    lane) +
      carry.Convert<LLVM::ZExtOp>(lane.element());
  return Mix32(Mix32(low + SpreadLowHalf(mixed_key, lane)) ^ high).value();
}

}  // namespace lithe::codegen
