#include "lithe/prelu.h"

#include "lithe/activations.h"
#include "training/inputs.h"

namespace lithe::nn {

Expr Prelu::Forward(const Expr& x) {
  const bool shared = options().shared;
  if (shared ? !internal::Require(
                   IsFloat(x.dtype()),
                   "Prelu takes floats, but its input is " + x.ToString())
             : !internal::RequireFeatures("Prelu", x)) {
    return {};
  }
  const Expr alpha =
      Weight("alpha", {shared ? 1 : x.dim(-1)},
             {options().alpha_initializer, internal::WeightType(x)});
  return lithe::Prelu(x, shared ? Squeeze(alpha, 0) : alpha);
}

}  // namespace lithe::nn
