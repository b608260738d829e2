// The elementwise ops of math_ops.h, and division with a remainder.

#include <cmath>

#include "compiler/masks/rules.h"
#include "compiler/ops/broadcast.h"
#include "compiler/ops/elementwise.h"
#include "lithe/math_ops.h"

namespace lithe {
namespace {

using internal::Binary;
using internal::Elements;
using internal::MapElements;
using internal::OpContext;
using internal::Term;
using internal::Unary;
using ir::BinaryKind;
using ir::UnaryKind;
using mlir::Value;

// Its factorial is still far from overflowing a float64.
constexpr int kHighestOrder = 100;

Expr GammaDerivative(const char* name, const Operand& x, int order) {
  return MapElements(name, x, Elements::kFloats, [&](Term term) {
    return Term(term.emit(),
                ir::PolygammaOp::create(term.emit(), term.type(), term, order));
  });
}

// Whether a remainder of `divisor` is on the other side of zero from it.
Term Opposes(const Term& remainder, const Term& divisor) {
  const Term is_left = remainder.Differs(0);
  const Term is_negative = remainder < 0;
  return is_left & is_negative.Differs(divisor < 0);
}

Term FloorQuotient(Term x, Term y) {
  if (!x.type().IsFloat()) return x.Apply(BinaryKind::kFloorDiv, y);
  // x / y may round up to an integer, which the exact remainder never does.
  const Term rest = x.Apply(BinaryKind::kFmod, y);
  const Term whole = (x - rest) / y;
  const Term floor =
      Where(Opposes(rest, y), whole - 1, whole).Apply(UnaryKind::kRound);
  const Term plain = x / y;
  return Where(y.Differs(0), floor.Apply(BinaryKind::kCopySign, plain), plain)
      .StopGradient();
}

Term FloorRemainder(Term x, Term y) {
  if (!x.type().IsFloat()) return x.Apply(BinaryKind::kFloorMod, y);
  const Term rest = x.Apply(BinaryKind::kFmod, y);
  return Where(Opposes(rest, y), rest + y, rest);
}

Term TruncatedRemainder(Term x, Term y) {
  if (x.type().IsFloat()) return x.Apply(BinaryKind::kFmod, y);
  const Term rest = x.Apply(BinaryKind::kFloorMod, y);
  return Where(Opposes(rest, x), rest - y, rest);
}

Expr DivideWith(const char* name, Term (*formula)(Term, Term),
                const Operand& lhs, const Operand& rhs) {
  if (IsFloat(OpContext::CommonType({&lhs, &rhs}))) {
    return Pairwise(name, lhs, rhs, Elements::kFloats, formula);
  }
  OpContext op(name, lhs.location());
  if (masked::HaveMasks({lhs, rhs})) {
    return masked::Elementwise({lhs, masked::Harmless(rhs, lhs, 1)},
                               [&](const masked::Operands& bare) {
                                 return DivideWith(name, formula, bare[0],
                                                   bare[1]);
                               });
  }
  auto operands =
      GetOperands(op, {{"lhs", &lhs}, {"rhs", &rhs}}, Elements::kNumbers);
  if (!op.ok()) return {};
  Value& divisor = operands[1].value.values;
  if (std::optional<ir::Size> size = op.GetIfSize(rhs)) {
    divisor =
        op.CheckSizes(divisor, *size, ir::Predicate::kNe, 0, "division by 0");
  } else {
    divisor = op.Check(Term(op.emit(), divisor).Differs(0), divisor,
                       "division by 0, at position {i} of rhs");
  }
  auto pair = Align(op, operands);
  if (!pair) return {};
  return op.Result(pair->With(formula(pair->terms[0], pair->terms[1])));
}

using PairOp = Expr(const Operand&, const Operand&);

Expr Bitwise(const char* name, BinaryKind on_integers, PairOp on_bools,
             const Operand& lhs, const Operand& rhs) {
  OpContext op(name, lhs.location());
  if (OpContext::CommonType({&lhs, &rhs}) == kBool) return on_bools(lhs, rhs);
  return Binary(name, on_integers, lhs, rhs, Elements::kIntegers);
}

}  // namespace

Expr Tan(const Operand& x) { return Unary("Tan", UnaryKind::kTan, x); }
Expr Asin(const Operand& x) { return Unary("Asin", UnaryKind::kAsin, x); }
Expr Acos(const Operand& x) { return Unary("Acos", UnaryKind::kAcos, x); }
Expr Atan(const Operand& x) { return Unary("Atan", UnaryKind::kAtan, x); }
Expr Sinh(const Operand& x) { return Unary("Sinh", UnaryKind::kSinh, x); }
Expr Cosh(const Operand& x) { return Unary("Cosh", UnaryKind::kCosh, x); }
Expr Asinh(const Operand& x) { return Unary("Asinh", UnaryKind::kAsinh, x); }
Expr Acosh(const Operand& x) { return Unary("Acosh", UnaryKind::kAcosh, x); }
Expr Atanh(const Operand& x) { return Unary("Atanh", UnaryKind::kAtanh, x); }
Expr Exp2(const Operand& x) { return Unary("Exp2", UnaryKind::kExp2, x); }
Expr Log2(const Operand& x) { return Unary("Log2", UnaryKind::kLog2, x); }
Expr Log10(const Operand& x) { return Unary("Log10", UnaryKind::kLog10, x); }
Expr Erfc(const Operand& x) { return Unary("Erfc", UnaryKind::kErfc, x); }
Expr Erfinv(const Operand& x) { return Unary("Erfinv", UnaryKind::kErfinv, x); }
Expr Trunc(const Operand& x) { return Unary("Trunc", UnaryKind::kTrunc, x); }
Expr Atan2(const Operand& y, const Operand& x) {
  return Binary("Atan2", BinaryKind::kAtan2, y, x, Elements::kFloats);
}

Expr Lgamma(const Operand& x) { return GammaDerivative("Lgamma", x, -1); }
Expr Digamma(const Operand& x) { return GammaDerivative("Digamma", x, 0); }
Expr Polygamma(const Operand& x, int order) {
  OpContext op("Polygamma", x.location());
  if (order < 0 || order > kHighestOrder) {
    return op.Fail("the order must be from 0 to " +
                   std::to_string(kHighestOrder) + ", but is " +
                   std::to_string(order));
  }
  return GammaDerivative("Polygamma", x, order);
}

Expr IsInf(const Operand& x) {
  return MapElements("IsInf", x, Elements::kFloats, [](Term term) {
    return term.Apply(UnaryKind::kAbs).Equals(HUGE_VAL);
  });
}
Expr SignBit(const Operand& x) {
  return MapElements("SignBit", x, Elements::kNumbers, [](Term term) {
    if (!term.type().IsFloat()) return term < 0;
    return term.Like(1).Apply(BinaryKind::kCopySign, term) < 0;
  });
}
Expr CopySign(const Operand& x, const Operand& sign) {
  return Binary("CopySign", BinaryKind::kCopySign, x, sign, Elements::kFloats);
}

Expr FloorDiv(const Operand& lhs, const Operand& rhs) {
  return DivideWith("FloorDiv", FloorQuotient, lhs, rhs);
}
Expr FloorMod(const Operand& lhs, const Operand& rhs) {
  return DivideWith("FloorMod", FloorRemainder, lhs, rhs);
}
Expr Fmod(const Operand& lhs, const Operand& rhs) {
  return DivideWith("Fmod", TruncatedRemainder, lhs, rhs);
}

Expr BitwiseAnd(const Operand& lhs, const Operand& rhs) {
  return Bitwise("BitwiseAnd", BinaryKind::kBitAnd, LogicalAnd, lhs, rhs);
}
Expr BitwiseOr(const Operand& lhs, const Operand& rhs) {
  return Bitwise("BitwiseOr", BinaryKind::kBitOr, LogicalOr, lhs, rhs);
}
Expr BitwiseXor(const Operand& lhs, const Operand& rhs) {
  return Bitwise("BitwiseXor", BinaryKind::kBitXor, NotEqual, lhs, rhs);
}
Expr BitwiseNot(const Operand& x) {
  OpContext op("BitwiseNot", x.location());
  if (OpContext::CommonType({&x}) == kBool) return LogicalNot(x);
  return MapElements("BitwiseNot", x, Elements::kIntegers, [](Term term) {
    return term.Apply(BinaryKind::kBitXor, -1);
  });
}
Expr LeftShift(const Operand& x, const Operand& count) {
  return Binary("LeftShift", BinaryKind::kShiftLeft, x, count,
                Elements::kIntegers);
}
Expr RightShift(const Operand& x, const Operand& count) {
  return Binary("RightShift", BinaryKind::kShiftRight, x, count,
                Elements::kIntegers);
}

}  // namespace lithe
