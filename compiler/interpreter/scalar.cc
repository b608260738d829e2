#include "compiler/interpreter/scalar.h"

#include <bit>
#include <cmath>
#include <limits>

namespace lithe::interpreter {
namespace {

using ir::BinaryKind;
using ir::Predicate;
using ir::Reduction;
using ir::UnaryKind;

// By bisection on the bits, which positive floats share their order with.
double InverseErf(double y) {
  const double size = std::fabs(y);
  if (size == 0) return y;
  if (size == 1) return y * std::numeric_limits<double>::infinity();
  if (!(size < 1)) return std::numeric_limits<double>::quiet_NaN();
  int64_t low = 0;
  auto high = std::bit_cast<int64_t>(6.0);
  while (high - low > 1) {
    const int64_t middle = low + (high - low) / 2;
    const auto x = std::bit_cast<double>(middle);
    const bool below =
        size < 0.5 ? std::erf(x) < size : std::erfc(x) > 1 - size;
    (below ? low : high) = middle;
  }
  return std::copysign(std::bit_cast<double>(high), y);
}

double ApplyToReal(UnaryKind kind, double x) {
  switch (kind) {
    case UnaryKind::kNeg:
      return -x;
    case UnaryKind::kAbs:
      return std::fabs(x);
    case UnaryKind::kSign:
      return x > 0 ? 1 : x < 0 ? -1 : x;
    case UnaryKind::kFloor:
      return std::floor(x);
    case UnaryKind::kCeil:
      return std::ceil(x);
    case UnaryKind::kRound:
      return std::nearbyint(x);
    case UnaryKind::kSqrt:
      return std::sqrt(x);
    case UnaryKind::kExp:
      return std::exp(x);
    case UnaryKind::kExpm1:
      return std::expm1(x);
    case UnaryKind::kLog:
      return std::log(x);
    case UnaryKind::kLog1p:
      return std::log1p(x);
    case UnaryKind::kSin:
      return std::sin(x);
    case UnaryKind::kCos:
      return std::cos(x);
    case UnaryKind::kTanh:
      return std::tanh(x);
    case UnaryKind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case UnaryKind::kErf:
      return std::erf(x);
    case UnaryKind::kTrunc:
      return std::trunc(x);
    case UnaryKind::kExp2:
      return std::exp2(x);
    case UnaryKind::kLog2:
      return std::log2(x);
    case UnaryKind::kLog10:
      return std::log10(x);
    case UnaryKind::kTan:
      return std::tan(x);
    case UnaryKind::kAsin:
      return std::asin(x);
    case UnaryKind::kAcos:
      return std::acos(x);
    case UnaryKind::kAtan:
      return std::atan(x);
    case UnaryKind::kSinh:
      return std::sinh(x);
    case UnaryKind::kCosh:
      return std::cosh(x);
    case UnaryKind::kAsinh:
      return std::asinh(x);
    case UnaryKind::kAcosh:
      return std::acosh(x);
    case UnaryKind::kAtanh:
      return std::atanh(x);
    case UnaryKind::kErfc:
      return std::erfc(x);
    case UnaryKind::kErfinv:
      return InverseErf(x);
    default:
      llvm_unreachable("the verifier allows no other kind on floats");
  }
}

int64_t Negate(int64_t x) {
  return static_cast<int64_t>(-static_cast<uint64_t>(x));
}

int64_t ApplyToInteger(UnaryKind kind, int64_t x) {
  switch (kind) {
    case UnaryKind::kNeg:
      return Negate(x);
    case UnaryKind::kAbs:
      return x < 0 ? Negate(x) : x;
    case UnaryKind::kSign:
      return (x > 0) - (x < 0);
    case UnaryKind::kNot:
      return x == 0;
    default:
      llvm_unreachable("the verifier allows no other kind on integers");
  }
}

double ApplyToReals(BinaryKind kind, double a, double b) {
  switch (kind) {
    case BinaryKind::kAdd:
      return a + b;
    case BinaryKind::kSub:
      return a - b;
    case BinaryKind::kMul:
      return a * b;
    case BinaryKind::kDiv:
      return a / b;
    case BinaryKind::kPow:
      return std::pow(a, b);
    case BinaryKind::kAtan2:
      return std::atan2(a, b);
    case BinaryKind::kFmod:
      return std::fmod(a, b);
    case BinaryKind::kCopySign:
      return std::copysign(a, b);
    case BinaryKind::kMax:
      return a >= b || std::isnan(a) ? a : b;
    case BinaryKind::kMin:
      return a <= b || std::isnan(a) ? a : b;
    default:
      llvm_unreachable("the verifier allows no other kind on floats");
  }
}

int64_t ApplyToIntegers(BinaryKind kind, int64_t a, int64_t b) {
  const auto bits = static_cast<uint64_t>(a);
  switch (kind) {
    case BinaryKind::kAdd:
      return static_cast<int64_t>(bits + b);
    case BinaryKind::kSub:
      return static_cast<int64_t>(bits - b);
    case BinaryKind::kMul:
      return static_cast<int64_t>(bits * b);
    case BinaryKind::kMax:
    case BinaryKind::kOr:
      return a >= b ? a : b;
    case BinaryKind::kMin:
    case BinaryKind::kAnd:
      return a <= b ? a : b;
    case BinaryKind::kBitAnd:
      return a & b;
    case BinaryKind::kBitOr:
      return a | b;
    case BinaryKind::kBitXor:
      return a ^ b;
    case BinaryKind::kShiftLeft:
      return b < 0 || b > 63 ? 0 : static_cast<int64_t>(bits << b);
    case BinaryKind::kShiftRight:
      return a >> (b < 0 || b > 63 ? 63 : b);
    case BinaryKind::kFloorDiv:
      if (b == 0) return 0;
      if (b == -1) return Negate(a);
      return a / b - (a % b != 0 && (a < 0) != (b < 0));
    case BinaryKind::kFloorMod:
      if (b == 0 || b == -1) return 0;
      return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
    default:
      llvm_unreachable("the verifier allows no other kind on integers");
  }
}

template <typename T>
bool CompareNumbers(Predicate predicate, T a, T b) {
  switch (predicate) {
    case Predicate::kEq:
      return a == b;
    case Predicate::kNe:
      return a != b;
    case Predicate::kLt:
      return a < b;
    case Predicate::kLe:
      return a <= b;
    case Predicate::kGt:
      return a > b;
    case Predicate::kGe:
      return a >= b;
  }
  llvm_unreachable("every predicate is handled");
}

int64_t Highest(Element element) {
  if (element == Element::kBool) return 1;
  return element == Element::kI32 ? INT32_MAX : INT64_MAX;
}

int64_t Lowest(Element element) {
  return element == Element::kBool ? 0 : -Highest(element) - 1;
}

}  // namespace

Cell CellOf(mlir::Attribute number) {
  if (auto real = mlir::dyn_cast<mlir::FloatAttr>(number)) {
    return {.real = real.getValueAsDouble()};
  }
  return CellOf(mlir::cast<mlir::IntegerAttr>(number).getValue());
}

Cell CellOf(const llvm::APInt& bits) {
  return {bits.getBitWidth() == 1 ? !bits.isZero() : bits.getSExtValue()};
}

Cell Apply(UnaryKind kind, Element element, Cell x) {
  if (IsFloat(element)) return {.real = ApplyToReal(kind, x.real)};
  return {ApplyToInteger(kind, x.integer)};
}

Cell Apply(BinaryKind kind, Element element, Cell lhs, Cell rhs) {
  if (IsFloat(element)) return {.real = ApplyToReals(kind, lhs.real, rhs.real)};
  return {ApplyToIntegers(kind, lhs.integer, rhs.integer)};
}

Cell Apply(Reduction kind, Element element, Cell lhs, Cell rhs) {
  if (kind == Reduction::kSet) return rhs;
  const BinaryKind step = kind == Reduction::kSum    ? BinaryKind::kAdd
                          : kind == Reduction::kProd ? BinaryKind::kMul
                          : kind == Reduction::kMax  ? BinaryKind::kMax
                                                     : BinaryKind::kMin;
  return Apply(step, element, lhs, rhs);
}

bool Compare(Predicate predicate, Element element, Cell lhs, Cell rhs) {
  return IsFloat(element) ? CompareNumbers(predicate, lhs.real, rhs.real)
                          : CompareNumbers(predicate, lhs.integer, rhs.integer);
}

Cell Convert(Element from, Element to, Cell x) {
  if (to == Element::kBool) return {Compare(Predicate::kNe, from, x, {})};
  if (IsFloat(from) == IsFloat(to)) return x;
  // Straight to float, since going through double would round twice.
  if (to == Element::kF32) return {.real = static_cast<float>(x.integer)};
  if (to == Element::kBF16) return {.real = BFloat16(x.integer)};
  if (to == Element::kF64) return {.real = static_cast<double>(x.integer)};
  if (std::isnan(x.real)) return {};
  if (x.real >= static_cast<double>(Highest(to))) return {Highest(to)};
  if (x.real <= static_cast<double>(Lowest(to))) return {Lowest(to)};
  return {static_cast<int64_t>(x.real)};
}

Cell Identity(Reduction kind, Element element) {
  if (kind == Reduction::kSum) return {};
  if (kind == Reduction::kProd) return Convert(Element::kI64, element, {1});
  const bool lowest = kind == Reduction::kMax;
  if (!IsFloat(element)) return {lowest ? Lowest(element) : Highest(element)};
  const double infinity = std::numeric_limits<double>::infinity();
  return {.real = lowest ? -infinity : infinity};
}

}  // namespace lithe::interpreter
