// Rules for forward mode, Jacobians and Hessians.

#include "lithe/derivatives.h"
#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

Expr TangentOf(const Expr& x, Builder& b) {
  return BroadcastLike(b.Partner(x), x);
}

void Forward(Builder& b) {
  const Expr x = b.Any();
  const Expr y = b.Nest(b.body(), {x});
  b.Add(Tanh(JacobianVectorProduct(y, x, TangentOf(x, b))));
}

void Curvature(Builder& b) {
  const Expr x = b.Any();
  const Expr y = Sin(x * b.Partner(x));
  b.Add(Tanh(HessianVectorProduct(y, x, TangentOf(x, b))));
}

// Of a few elements, as it is a loop over them.
void WholeJacobian(Builder& b) {
  const Expr whole = b.Dense(1);
  if (whole.rank() > 2) return;
  const Expr x = whole[std::vector<Subscript>(whole.rank(), Slice(0, 2))];
  const Expr y = Sin(Average(x * b.Partner(x), {0}, /*keepdims=*/false));
  b.Add(b.random().OneIn(4)
            ? Hessian(y, x)
            : Jacobian(y, x, {.forward_mode = b.random().OneIn(2)}));
}

}  // namespace

std::vector<Rule> DerivativeRules() {
  return {{"Forward", Forward, 1, true},
          {"Curvature", Curvature},
          {"WholeJacobian", WholeJacobian}};
}

}  // namespace lithe::fuzz
