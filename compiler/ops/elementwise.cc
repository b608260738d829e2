// Arithmetic, comparisons and logic on each element.

#include "compiler/ops/elementwise.h"

#include "compiler/masks/rules.h"
#include "compiler/ops/broadcast.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Binary;
using internal::Elements;
using internal::ElementTypeOf;
using internal::MapElements;
using internal::Named;
using internal::OpContext;
using internal::Pairwise;
using internal::Term;
using internal::Traced;
using internal::Unary;
using ir::BinaryKind;
using ir::Predicate;
using ir::UnaryKind;

Expr Compare(const char* name, Predicate predicate, const Operand& lhs,
             const Operand& rhs, Elements elements = Elements::kNumbers) {
  if (internal::HasBFloat16({lhs, rhs}) && !(lhs.expr() && rhs.expr())) {
    // The number takes the type of the other side, as it does for float32.
    const OpContext op(name, lhs.location());
    const Expr a = lhs.ToExpr(kBFloat16);
    return Compare(name, predicate, a, rhs.ToExpr(kBFloat16), elements);
  }
  return Pairwise(name, lhs, rhs, elements,
                  [&](Term a, Term b) { return a.Compare(predicate, b); });
}

Operand At(const Expr& value, const Operand& other) {
  return {value, other.location()};
}

}  // namespace

Expr internal::Unary(const char* name, UnaryKind kind, const Operand& x,
                     Elements elements) {
  return MapElements(name, x, elements,
                     [&](Term term) { return term.Apply(kind); });
}

Expr internal::Pairwise(const char* name, const Operand& lhs,
                        const Operand& rhs, Elements elements,
                        llvm::function_ref<Term(Term, Term)> formula) {
  OpContext op(name, lhs.location());
  if (masked::HaveMasks({lhs, rhs})) {
    return masked::Elementwise({lhs, rhs}, [&](const masked::Operands& bare) {
      return Pairwise(name, bare[0], bare[1], elements, formula);
    });
  }
  auto pair =
      Align(op, GetOperands(op, {{"lhs", &lhs}, {"rhs", &rhs}}, elements));
  if (!pair) return {};
  return op.Result(pair->With(formula(pair->terms[0], pair->terms[1])));
}

Expr internal::Binary(const char* name, BinaryKind kind, const Operand& lhs,
                      const Operand& rhs, Elements elements) {
  return Pairwise(name, lhs, rhs, elements,
                  [&](Term a, Term b) { return a.Apply(kind, b); });
}

Expr Cast(const Operand& x, DType dtype) {
  OpContext op("Cast", x.location());
  if (masked::Follows(x)) return masked::Cast(x, dtype);
  // A host float keeps all its digits until it is converted.
  std::optional<DType> meets;
  if (x.expr() == nullptr) {
    DType alone = OpContext::CommonType({&x});
    meets = IsFloat(alone) ? kFloat64 : IsInteger(alone) ? kInt64 : kBool;
  }
  Traced input = op.Get(x, meets);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  return op.Result(input.WithValues(
      emit.Cast(input.values, ElementTypeOf(dtype, emit.getContext()))));
}

Expr Negative(const Operand& x) {
  return Unary("Negative", UnaryKind::kNeg, x, Elements::kNumbers);
}
Expr Abs(const Operand& x) {
  return Unary("Abs", UnaryKind::kAbs, x, Elements::kNumbers);
}
Expr Sign(const Operand& x) {
  return Unary("Sign", UnaryKind::kSign, x, Elements::kNumbers);
}
Expr Square(const Operand& x) {
  return MapElements("Square", x, Elements::kNumbers,
                     [](Term term) { return term * term; });
}
Expr Rsqrt(const Operand& x) {
  return MapElements("Rsqrt", x, Elements::kFloats, [](Term term) {
    return term.Like(1) / term.Apply(UnaryKind::kSqrt);
  });
}
Expr Sqrt(const Operand& x) { return Unary("Sqrt", UnaryKind::kSqrt, x); }
Expr Exp(const Operand& x) { return Unary("Exp", UnaryKind::kExp, x); }
Expr Expm1(const Operand& x) { return Unary("Expm1", UnaryKind::kExpm1, x); }
Expr Log(const Operand& x) { return Unary("Log", UnaryKind::kLog, x); }
Expr Log1p(const Operand& x) { return Unary("Log1p", UnaryKind::kLog1p, x); }
Expr Sin(const Operand& x) { return Unary("Sin", UnaryKind::kSin, x); }
Expr Cos(const Operand& x) { return Unary("Cos", UnaryKind::kCos, x); }
Expr Tanh(const Operand& x) { return Unary("Tanh", UnaryKind::kTanh, x); }
Expr Sigmoid(const Operand& x) {
  return masked::Sigmoid(x, Unary("Sigmoid", UnaryKind::kSigmoid, x));
}
Expr Erf(const Operand& x) { return Unary("Erf", UnaryKind::kErf, x); }
Expr Floor(const Operand& x) { return Unary("Floor", UnaryKind::kFloor, x); }
Expr Ceil(const Operand& x) { return Unary("Ceil", UnaryKind::kCeil, x); }
Expr Round(const Operand& x) { return Unary("Round", UnaryKind::kRound, x); }
Expr IsNan(const Operand& x) {
  return MapElements("IsNan", x, Elements::kFloats,
                     [](Term term) { return term.Differs(term); });
}
Expr IsFinite(const Operand& x) {
  return MapElements("IsFinite", x, Elements::kFloats, [](Term term) {
    return term.Apply(UnaryKind::kAbs) <= term.Highest();
  });
}

Expr Add(const Operand& lhs, const Operand& rhs) {
  return Binary("Add", BinaryKind::kAdd, lhs, rhs);
}
Expr Subtract(const Operand& lhs, const Operand& rhs) {
  return Binary("Subtract", BinaryKind::kSub, lhs, rhs);
}
Expr Multiply(const Operand& lhs, const Operand& rhs) {
  return Binary("Multiply", BinaryKind::kMul, lhs, rhs);
}
Expr Divide(const Operand& lhs, const Operand& rhs) {
  OpContext op("Divide", lhs.location());
  const Expr* traced = lhs.expr() ? lhs.expr() : rhs.expr();
  if (traced && IsInteger(traced->dtype())) {
    return op.Fail("needs floats, but an operand is " + traced->ToString() +
                   "; convert it with Cast, or use FloorDiv");
  }
  return Binary("Divide", BinaryKind::kDiv, lhs, rhs, Elements::kFloats);
}
Expr Pow(const Operand& base, const Operand& exponent) {
  return Binary("Pow", BinaryKind::kPow, base, exponent, Elements::kFloats);
}
Expr Maximum(const Operand& lhs, const Operand& rhs) {
  return Binary("Maximum", BinaryKind::kMax, lhs, rhs);
}
Expr Minimum(const Operand& lhs, const Operand& rhs) {
  return Binary("Minimum", BinaryKind::kMin, lhs, rhs);
}
Expr Clip(const Operand& x, const Operand& low, const Operand& high) {
  OpContext op("Clip", x.location());
  if (const auto* note = internal::ProbabilitiesOf(x)) {
    // Still no logits, but no function of the ones before.
    return AsProbabilities(
        Clip(internal::NotProbabilities(*x.expr()), low, high),
        internal::Probabilities{note->source});
  }
  if (masked::HaveMasks({x, low, high})) {
    return masked::Elementwise({x, low, high},
                               [&](const masked::Operands& bare) {
                                 return Clip(bare[0], bare[1], bare[2]);
                               });
  }
  auto all =
      Align(op, GetOperands(op, {{"x", &x}, {"low", &low}, {"high", &high}},
                            Elements::kNumbers));
  if (!all) return {};
  return op.Result(
      all->With(AtMost(AtLeast(all->terms[0], all->terms[1]), all->terms[2])));
}

Expr Equal(const Operand& lhs, const Operand& rhs) {
  return Compare("Equal", Predicate::kEq, lhs, rhs, Elements::kAny);
}
Expr NotEqual(const Operand& lhs, const Operand& rhs) {
  return Compare("NotEqual", Predicate::kNe, lhs, rhs, Elements::kAny);
}
Expr Less(const Operand& lhs, const Operand& rhs) {
  return Compare("Less", Predicate::kLt, lhs, rhs);
}
Expr LessEqual(const Operand& lhs, const Operand& rhs) {
  return Compare("LessEqual", Predicate::kLe, lhs, rhs);
}
Expr Greater(const Operand& lhs, const Operand& rhs) {
  return Compare("Greater", Predicate::kGt, lhs, rhs);
}
Expr GreaterEqual(const Operand& lhs, const Operand& rhs) {
  return Compare("GreaterEqual", Predicate::kGe, lhs, rhs);
}

Expr LogicalAnd(const Operand& lhs, const Operand& rhs) {
  return Binary("LogicalAnd", BinaryKind::kAnd, lhs, rhs, Elements::kBools);
}
Expr LogicalOr(const Operand& lhs, const Operand& rhs) {
  return Binary("LogicalOr", BinaryKind::kOr, lhs, rhs, Elements::kBools);
}
Expr LogicalNot(const Operand& x) {
  return Unary("LogicalNot", UnaryKind::kNot, x, Elements::kBools);
}

Expr Select(const Operand& condition, const Operand& on_true,
            const Operand& on_false) {
  OpContext op("Select", condition.location());
  if (internal::ProbabilitiesOf(on_true) &&
      internal::ProbabilitiesOf(on_false)) {
    return internal::MoveProbabilities(
        {*on_true.expr(), *on_false.expr()},
        [=](const auto& two) { return Select(condition, two[0], two[1]); });
  }
  if (masked::HaveMasks({condition, on_true, on_false})) {
    return masked::Elementwise({condition, on_true, on_false},
                               [&](const masked::Operands& bare) {
                                 return Select(bare[0], bare[1], bare[2]);
                               });
  }
  Named chooser = GetOperand(op, condition, "condition", Elements::kBools);
  auto operands = GetOperands(
      op, {{"on_true", &on_true}, {"on_false", &on_false}}, Elements::kAny);
  operands.insert(operands.begin(), chooser);
  auto all = Align(op, operands);
  if (!all) return {};
  return op.Result(
      all->With(Where(all->terms[0], all->terms[1], all->terms[2])));
}

Expr& operator+=(Expr& lhs, const Operand& rhs) {
  return lhs = Add(At(lhs, rhs), rhs);
}
Expr& operator-=(Expr& lhs, const Operand& rhs) {
  return lhs = Subtract(At(lhs, rhs), rhs);
}
Expr& operator*=(Expr& lhs, const Operand& rhs) {
  return lhs = Multiply(At(lhs, rhs), rhs);
}
Expr& operator/=(Expr& lhs, const Operand& rhs) {
  return lhs = Divide(At(lhs, rhs), rhs);
}

}  // namespace lithe
