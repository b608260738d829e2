// Activations beyond those of nn_ops.h. They take floats, and follow the rules
// at the top of ops.h.

#ifndef LITHE_ACTIVATIONS_H_
#define LITHE_ACTIVATIONS_H_

#include "lithe/expr.h"

namespace lithe {

// x between 0 and 6. The gradient at both ends is 0.
Expr Relu6(const Operand& x);
// Relu6(x + 3) / 6.
Expr HardSigmoid(const Operand& x);
// x * HardSigmoid(x).
Expr HardSwish(const Operand& x);
// x * tanh(softplus(x)).
Expr Mish(const Operand& x);
// 1.0507 * (x where x > 0, else 1.6733 * (exp(x) - 1)).
Expr Selu(const Operand& x);
// x where x > 0, else alpha * x. The two broadcast, and both get gradients.
Expr Prelu(const Operand& x, const Operand& alpha);
// The first half of a uniform axis, times the sigmoid of its second half. An
// odd size is an error.
Expr Glu(const Operand& x, int axis = -1);

}  // namespace lithe

#endif  // LITHE_ACTIVATIONS_H_
