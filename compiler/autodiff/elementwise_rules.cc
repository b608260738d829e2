// Gradient rules of the elementwise ops. Where a derivative can be had from the
// result, it is, so that the input need not be kept.

#include <cmath>
#include <numbers>

#include "compiler/autodiff/rule.h"
#include "compiler/formulas/term.h"

namespace lithe::autodiff {
namespace {

using internal::Term;
using ir::BinaryKind;
using ir::Predicate;
using ir::UnaryKind;
using mlir::Value;

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;  // At 0.

bool IsStepFunction(UnaryKind kind) {
  return kind == UnaryKind::kSign || kind == UnaryKind::kFloor ||
         kind == UnaryKind::kCeil || kind == UnaryKind::kRound ||
         kind == UnaryKind::kTrunc;
}

void ConnectUnary(ir::UnaryOp op, Dependences& graph) {
  if (!IsStepFunction(op.getKind())) ConnectOperands(op, graph);
}

Value UnaryContribution(ir::UnaryOp op, Value g, ir::Emitter& e) {
  const Value x = op.getInput();
  const Value y = op;
  auto number = [&](double value) { return e.FillLike(x, value); };
  auto negated = [&](Value value) { return e.Unary(UnaryKind::kNeg, value); };
  auto root = [&](Value value) { return e.Unary(UnaryKind::kSqrt, value); };
  // 1 - x^2, with no cancellation near 1.
  auto below_one = [&] {
    const Value left = e.Sub(number(1), x);
    return e.Mul(left, e.Add(x, number(1)));
  };
  auto above_one = [&](Value value) {
    const Value square = e.Mul(value, value);
    return e.Add(square, number(1));
  };
  switch (op.getKind()) {
    case UnaryKind::kNeg:
      return negated(g);
    case UnaryKind::kAbs:
      return e.Mul(g, e.Unary(UnaryKind::kSign, x));
    case UnaryKind::kSqrt:
      return e.Div(e.Mul(g, number(0.5)), y);
    case UnaryKind::kExp:
      return e.Mul(g, y);
    case UnaryKind::kExpm1:  // y + 1 would cancel.
      return e.Mul(g, e.Unary(UnaryKind::kExp, x));
    case UnaryKind::kLog:
      return e.Div(g, x);
    case UnaryKind::kLog1p:
      return e.Div(g, e.Add(x, number(1)));
    case UnaryKind::kSin:
      return e.Mul(g, e.Unary(UnaryKind::kCos, x));
    case UnaryKind::kCos:
      return negated(e.Mul(g, e.Unary(UnaryKind::kSin, x)));
    case UnaryKind::kTanh: {
      Value square = e.Mul(y, y);
      return e.Mul(g, e.Sub(number(1), square));
    }
    case UnaryKind::kSigmoid:
      return e.Mul(g, e.Mul(y, e.Sub(number(1), y)));
    case UnaryKind::kErf:
    case UnaryKind::kErfc: {
      const double peak =
          op.getKind() == UnaryKind::kErf ? kErfSlope : -kErfSlope;
      Value bell = e.Unary(UnaryKind::kExp, negated(e.Mul(x, x)));
      return e.Mul(g, e.Mul(bell, number(peak)));
    }
    case UnaryKind::kErfinv: {
      Value steep = e.Unary(UnaryKind::kExp, e.Mul(y, y));
      return e.Mul(g, e.Mul(steep, number(1 / kErfSlope)));
    }
    case UnaryKind::kExp2:
      return e.Mul(g, e.Mul(y, number(std::numbers::ln2)));
    case UnaryKind::kLog2:
      return e.Div(e.Mul(g, number(std::numbers::log2e)), x);
    case UnaryKind::kLog10:
      return e.Div(e.Mul(g, number(std::numbers::log10e)), x);
    case UnaryKind::kTan:
      return e.Mul(g, above_one(y));
    case UnaryKind::kAsin:
      return e.Div(g, root(below_one()));
    case UnaryKind::kAcos:
      return negated(e.Div(g, root(below_one())));
    case UnaryKind::kAtan:
      return e.Div(g, above_one(x));
    case UnaryKind::kSinh:
      return e.Mul(g, e.Unary(UnaryKind::kCosh, x));
    case UnaryKind::kCosh:
      return e.Mul(g, e.Unary(UnaryKind::kSinh, x));
    case UnaryKind::kAsinh:
      return e.Div(g, root(above_one(x)));
    case UnaryKind::kAcosh: {
      Value left = root(e.Sub(x, number(1)));
      return e.Div(g, e.Mul(left, root(e.Add(x, number(1)))));
    }
    case UnaryKind::kAtanh:
      return e.Div(g, below_one());
    case UnaryKind::kTrunc:
    case UnaryKind::kSign:
    case UnaryKind::kNot:
    case UnaryKind::kFloor:
    case UnaryKind::kCeil:
    case UnaryKind::kRound:
      return nullptr;
  }
  llvm_unreachable("unknown unary kind");
}

// For a contribution with a factor that may not be finite, even where
// `result` is not chosen.
void GiveGuarded(Value operand, Value result, Pullback& p,
                 llvm::function_ref<Value()> make) {
  if (!p.IsActive(operand)) return;
  const Value chosen = p.ChosenOf(result);
  if (Value contribution = make()) {
    p.Give(operand, OnlyWhere(p, chosen, contribution), chosen);
  }
}

void PullUnary(ir::UnaryOp op, Pullback& p) {
  auto make = [&] { return UnaryContribution(op, p.Of(op), p); };
  if (ir::IsLinear(op)) return p.Give(op.getInput(), make, p.ChosenOf(op));
  GiveGuarded(op.getInput(), op, p, make);
}

void PullChoice(Value result, Value first, Value on_true, Value on_false,
                Pullback& p) {
  const Value g = p.Of(result);
  const Value chosen = p.ChosenOf(result);
  const Value zero = p.FillLike(g, 0);
  const Value second = p.choices().Emit().Unary(UnaryKind::kNot, first);
  p.Give(
      on_true, [&] { return p.Select(first, g, zero); },
      p.choices().Both(chosen, first));
  p.Give(
      on_false, [&] { return p.Select(first, zero, g); },
      p.choices().Both(chosen, second));
}

// Whether zero stays zero when it is multiplied or divided by `value`.
bool IsPlainFactor(Value value) {
  const std::optional<double> constant = ConstantOf(value);
  return constant && std::isnormal(static_cast<float>(*constant));
}

// For a contribution that is the cotangent times or over `factor`.
void GiveScaled(Value operand, Value result, Value factor, Pullback& p,
                llvm::function_ref<Value()> make) {
  if (IsPlainFactor(factor)) return p.Give(operand, make, p.ChosenOf(result));
  GiveGuarded(operand, result, p, make);
}

void PullPow(ir::BinaryOp op, Value g, Pullback& p) {
  const Value x = op.getLhs();
  const Value y = op.getRhs();
  Value zero = p.FillLike(x, 0);
  Value one = p.FillLike(x, 1);
  GiveGuarded(x, op, p, [&] {
    // The slope of x^0 is 0 at x = 0 too, where 0 * 0^-1 would be NaN.
    Value x_is_zero = p.Compare(Predicate::kEq, x, zero);
    Value flat = p.Binary(BinaryKind::kAnd, x_is_zero,
                          p.Compare(Predicate::kEq, y, zero));
    Value base = p.Select(flat, one, x);
    return p.Mul(g, p.Mul(y, p.Binary(BinaryKind::kPow, base, p.Sub(y, one))));
  });
  GiveGuarded(y, op, p, [&] {
    // The exponent gets nothing where the base has no logarithm.
    Value base = p.Select(p.Compare(Predicate::kGt, x, zero), x, one);
    return p.Mul(g, p.Mul(op, p.Unary(UnaryKind::kLog, base)));
  });
}

// Both sides are scaled to at most 1, where their squares cannot overflow or
// vanish. The origin gets zeros.
void PullAtan2(ir::BinaryOp op, Value g, Pullback& p) {
  const Term rise(p, op.getLhs());
  const Term run(p, op.getRhs());
  const Term height = rise.Apply(UnaryKind::kAbs);
  const Term size = AtLeast(height, run.Apply(UnaryKind::kAbs));
  const Term away = size.Differs(0);
  const Term scale = Where(away, size, 1);
  const Term y = rise / scale;
  const Term x = run / scale;
  const Term yy = y * y;
  const Term share = Term(p, g) / (Where(away, yy + x * x, 1) * scale);
  GiveGuarded(rise, op, p, [&]() -> Value { return share * x; });
  GiveGuarded(run, op, p, [&]() -> Value { return -(share * y); });
}

void PullBinary(ir::BinaryOp op, Pullback& p) {
  const Value g = p.Of(op);
  const Value lhs = op.getLhs();
  const Value rhs = op.getRhs();
  const Value chosen = p.ChosenOf(op);
  switch (op.getKind()) {
    case BinaryKind::kAdd:
      p.Give(lhs, g, chosen);
      return p.Give(rhs, g, chosen);
    case BinaryKind::kSub:
      p.Give(lhs, g, chosen);
      return p.Give(rhs, [&] { return p.Unary(UnaryKind::kNeg, g); }, chosen);
    case BinaryKind::kMul:
      GiveScaled(lhs, op, rhs, p, [&] { return p.Mul(g, rhs); });
      return GiveScaled(rhs, op, lhs, p, [&] { return p.Mul(g, lhs); });
    case BinaryKind::kDiv: {
      Value quotient = p.Div(g, rhs);
      GiveScaled(lhs, op, rhs, p, [&] { return quotient; });
      return GiveGuarded(rhs, op, p, [&] {
        return p.Unary(UnaryKind::kNeg, p.Mul(quotient, op));
      });
    }
    case BinaryKind::kPow:
      return PullPow(op, g, p);
    case BinaryKind::kMax:
    case BinaryKind::kMin:
      // So max(0, x) needs only its result.
      return PullChoice(op, Wins(p, lhs, p.Compare(Predicate::kEq, op, lhs)),
                        lhs, rhs, p);
    case BinaryKind::kAtan2:
      return PullAtan2(op, g, p);
    case BinaryKind::kFmod:
      p.Give(lhs, g, chosen);
      return GiveGuarded(rhs, op, p, [&]() -> Value {
        // Unlike lhs / rhs, this is close to an integer.
        return ((Term(p, op) - lhs) / rhs).Apply(UnaryKind::kRound) * g;
      });
    case BinaryKind::kCopySign:
      return GiveGuarded(lhs, op, p, [&]() -> Value {
        const Term before = Term(p, lhs).Apply(UnaryKind::kSign);
        return before * p.Unary(UnaryKind::kSign, op) * g;
      });
    case BinaryKind::kBitAnd:
    case BinaryKind::kBitOr:
    case BinaryKind::kBitXor:
    case BinaryKind::kShiftLeft:
    case BinaryKind::kShiftRight:
    case BinaryKind::kFloorDiv:
    case BinaryKind::kFloorMod:
    case BinaryKind::kAnd:
    case BinaryKind::kOr:
      llvm_unreachable("takes no floats");
  }
}

void PullSelect(ir::SelectOp op, Pullback& p) {
  PullChoice(op, op.getCondition(), op.getOnTrue(), op.getOnFalse(), p);
}

void PullCast(ir::CastOp op, Pullback& p) {
  const auto type =
      mlir::cast<ir::TensorType>(CotangentType(op.getInput().getType()));
  p.Give(op.getInput(), p.Cast(p.Of(op), type.getElement()), p.ChosenOf(op));
}

}  // namespace

void AttachElementwiseRules(mlir::MLIRContext& context) {
  AttachRule<ir::UnaryOp, PullUnary, ConnectUnary>(context);
  AttachRule<ir::BinaryOp, PullBinary>(context);
  AttachRule<ir::SelectOp, PullSelect>(context);
  AttachRule<ir::CastOp, PullCast>(context);
}

}  // namespace lithe::autodiff
