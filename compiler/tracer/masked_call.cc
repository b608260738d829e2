#include "compiler/tracer/masked_call.h"

#include "compiler/tracer/masks.h"
#include "compiler/tracer/op_context.h"
#include "compiler/tracer/probabilities.h"

namespace lithe::internal {
namespace {

// Whether `y` has each padded axis of `x`, at whatever place.
bool KeepsPaddedAxes(const Expr& x, const Expr& y) {
  if (x.is_ragged() || y.is_ragged()) return y.is_ragged();
  const ShapeExpr dims = y.shape();
  for (const MaskPart& part : PartsOf(x)) {
    for (int axis : ListOf(part.padded)) {
      auto same = [&](const SizeExpr& dim) {
        return ProvablyEqual(dim, x.dim(axis));
      };
      if (llvm::none_of(dims, same)) return false;
    }
  }
  return true;
}

}  // namespace

Flat PassMasks(const Flat& values, const FlatBody& copy) {
  Flat copies = values;
  for (AnyExpr& value : copies) {
    if (Expr* x = std::get_if<Expr>(&value)) *x = Bare(*x);
  }
  copies = copy(copies);
  for (auto [i, value] : llvm::enumerate(copies)) {
    Expr* x = std::get_if<Expr>(&value);
    const Expr original = ValueAt<Expr>(values, i);
    if (x == nullptr || original.empty()) continue;
    if (ProbabilitiesOf(original)) {
      *x = MovedFrom(*x, {original},
                     [](const std::vector<Expr>& one) { return one[0]; });
    }
    *x = x->WithMask(original.mask());
  }
  return copies;
}

void RefuseCountedPadding(OpContext& op, const Flat& arguments,
                          const Flat& results) {
  for (const AnyExpr& result : results) {
    const Expr* y = std::get_if<Expr>(&result);
    if (y == nullptr || !op.ok()) continue;
    for (const AnyExpr& argument : arguments) {
      const Expr* x = std::get_if<Expr>(&argument);
      if (x == nullptr || !HasMask(*x) || KeepsPaddedAxes(*x, *y)) continue;
      op.Fail(
          "an argument has a mask, which a function with a declared "
          "signature cannot take, so its result " +
          y->ToString() +
          " would count the padding. Call its body, or make it with no "
          "signature; to count the padding, pass x.WithMask({})");
    }
  }
}

}  // namespace lithe::internal
