// Ops on each element: the result is real where all operands are.

#include <algorithm>

#include "compiler/masks/steps.h"
#include "lithe/masks.h"
#include "llvm/ADT/STLExtras.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

Expr WithLeadingOnes(Expr x, int rank) {
  while (TraceOk() && x.rank() < rank) x = lithe::ExpandDims(x, 0);
  return x;
}

}  // namespace

Expr Elementwise(const Operands& operands,
                 const std::function<Expr(const Operands&)>& op) {
  Operands bare;
  for (const Operand& operand : operands) bare.push_back(Bare(operand));
  // This checks the operands, and gives the shape.
  Expr result = op(bare);
  if (!TraceOk()) return {};

  std::vector<Expr> values;
  for (const Operand& operand : operands) {
    values.push_back(IsPadded(operand)
                         ? WithLeadingOnes(*operand.expr(), result.rank())
                         : Expr());
  }
  LineUp(values, Span(0, result.rank()));
  for (const Expr& value : values) result = AddMask(result, value.mask());
  const Expr real = AllReal(PartsOf(result));
  for (auto [operand, value] : llvm::zip(bare, values)) {
    if (!value.empty()) operand = Bare(value);
    // A weight is gated at the full shape, before its gradient is summed.
    if (IsFloat(result.dtype()) && operand.expr() &&
        IsFloat(operand.expr()->dtype())) {
      operand = Gate(BroadcastLike(operand, Bare(result)), real);
    }
  }
  return op(bare).WithMask(result.mask());
}

Expr Like(const Operand& x, const Expr& y) {
  return x.expr() ? y.WithMask(x.expr()->mask()) : y;
}

Operand Harmless(const Operand& x, const Operand& other, const Operand& fill) {
  if (x.expr() == nullptr || !HaveMasks({x, other})) return x;
  const Expr both = Select(
      other.expr() ? ZerosLike(other, kBool) : Operand(false).ToExpr(), x, x);
  return Like(both, FillPadding(both, fill));
}

Expr Cast(const Operand& x, DType dtype) {
  if (!IsFloat(dtype) && ProbabilitiesOf(x)) {
    return lithe::Cast(NotProbabilities(*x.expr()), dtype);
  }
  return Move(
      x, [dtype](const Expr& each) { return lithe::Cast(each, dtype); }, Like);
}

Expr Sigmoid(const Operand& x, const Expr& y) {
  if (x.expr() == nullptr) return AsProbabilities(y, {"Sigmoid"});
  auto logarithms = [z = NotProbabilities(*x.expr())](LogScale scale) {
    return scale == LogScale::kOdds ? z : -Softplus(-z);
  };
  return AsProbabilities(y, {"Sigmoid", logarithms});
}

}  // namespace lithe::masked
