// Gradient rules of the ops of numeric_ops.td. Those along lines are discounted
// sums, whose own gradients are such sums again, so every order takes linear
// time and divides by nothing.

#include <cmath>

#include "compiler/autodiff/rule.h"
#include "compiler/formulas/lines.h"

namespace lithe::autodiff {
namespace {

using internal::Lines;
using internal::Term;
using mlir::Value;

void PullPolygamma(ir::PolygammaOp op, Pullback& p) {
  const Value x = op.getInput();
  const Value chosen = p.ChosenOf(op);
  p.Give(
      x,
      [&] {
        const Value slope =
            ir::PolygammaOp::create(p, x.getType(), x, op.getOrder() + 1);
        return OnlyWhere(p, chosen, p.Mul(p.Of(op), slope));
      },
      chosen);
}

// e^(part - whole), where nothing but -inf has no parts.
Term ShareOf(const Term& part, const Term& whole) {
  const Term is_there = part.Differs(-INFINITY);
  return Where(is_there,
               Where(is_there, part - whole, 0).Apply(ir::UnaryKind::kExp), 0);
}

// Positions are integers, and never come here.
void PullRunning(ir::RunningOp op, Pullback& p) {
  const Lines lines = {static_cast<int>(op.getAxis()), op.getSplits()};
  const Term x(p, op.getInput());
  const Term y(p, op);
  p.Give(x, [&]() -> Value {
    const Term g(p, p.Of(op));
    if (op.getKind() == ir::RunningKind::kProd) {
      const Term before = lines.Previous(y, 1);
      return before * lines.DiscountedSum(g, x, /*reverse=*/true);
    }
    const Term links = ShareOf(lines.Previous(y, -INFINITY), y);
    const Term later = lines.DiscountedSum(g, links, /*reverse=*/true);
    return ShareOf(x, y) * later;
  });
}

void PullDiscountedSum(ir::DiscountedSumOp op, Pullback& p) {
  const Lines lines = {static_cast<int>(op.getAxis()), op.getSplits()};
  const Term sums(p, op);
  const Term back =
      lines.DiscountedSum({p, p.Of(op)}, {p, op.getLinks()}, !op.getReverse());
  p.Give(op.getInput(), Value(back));
  p.Give(op.getLinks(), [&]() -> Value {
    const Term linked = op.getReverse() ? lines.Previous(back, 0) * sums
                                        : lines.Previous(sums, 0) * back;
    return Where(lines.Positions(sums) > 0, linked, 0);
  });
}

}  // namespace

void AttachNumericRules(mlir::MLIRContext& context) {
  AttachRule<ir::PolygammaOp, PullPolygamma>(context);
  AttachRule<ir::RunningOp, PullRunning>(context);
  AttachRule<ir::DiscountedSumOp, PullDiscountedSum>(context);
}

}  // namespace lithe::autodiff
