// An activation with weights.

#ifndef LITHE_PRELU_H_
#define LITHE_PRELU_H_

#include "lithe/layers.h"

namespace lithe::nn {

struct PreluOptions {
  // Whether all features have one slope. If not, each has its own.
  bool shared = false;
  init::Initializer alpha_initializer = init::Constant(0.25);
};

// x where x > 0, else `alpha` * x.
class Prelu : public LayerWith<PreluOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

}  // namespace lithe::nn

#endif  // LITHE_PRELU_H_
