// Mathematical functions beyond those of ops.h, whose rules they follow.

#ifndef LITHE_MATH_OPS_H_
#define LITHE_MATH_OPS_H_

#include "lithe/expr.h"
#include "lithe/ops.h"

namespace lithe {

// ---- Functions of each float. Outside its domain, a function gives NaN.

// The tangent and the inverse functions, in radians.
Expr Tan(const Operand& x);
Expr Asin(const Operand& x);
Expr Acos(const Operand& x);
Expr Atan(const Operand& x);
// The angle of the point (x, y), from -pi to pi. The gradient at (0, 0) is 0.
Expr Atan2(const Operand& y, const Operand& x);

// The hyperbolic functions and their inverses.
Expr Sinh(const Operand& x);
Expr Cosh(const Operand& x);
Expr Asinh(const Operand& x);
Expr Acosh(const Operand& x);
Expr Atanh(const Operand& x);

// Powers and logarithms to the bases 2 and 10.
Expr Exp2(const Operand& x);
Expr Log2(const Operand& x);
Expr Log10(const Operand& x);

// 1 - erf(x), which keeps its digits for a large x.
Expr Erfc(const Operand& x);
// The inverse of Erf.
Expr Erfinv(const Operand& x);

// log |gamma(x)|.
Expr Lgamma(const Operand& x);
// The derivative of Lgamma.
Expr Digamma(const Operand& x);
// Derivative `order` of Digamma, for an order from 0 to 100.
Expr Polygamma(const Operand& x, int order);

// Rounds towards zero.
Expr Trunc(const Operand& x);
// Whether an element is infinite, of either sign.
Expr IsInf(const Operand& x);
// Whether the sign is negative, as it is for -0.
Expr SignBit(const Operand& x);
// The magnitude of `x` with the sign of `sign`.
Expr CopySign(const Operand& x, const Operand& sign);

// The remainder with the sign of `lhs`, as in C, on floats and integers. That
// of FloorMod has the sign of `rhs`. An integer divisor of 0 fails the call.
Expr Fmod(const Operand& lhs, const Operand& rhs);

// ---- Bits.

// On each bit of integers or bools.
Expr BitwiseAnd(const Operand& lhs, const Operand& rhs);
Expr BitwiseOr(const Operand& lhs, const Operand& rhs);
Expr BitwiseXor(const Operand& lhs, const Operand& rhs);
Expr BitwiseNot(const Operand& x);
// On integers. A shift to the right keeps the sign. A count that is negative,
// or not below the width of the type, shifts every bit out.
Expr LeftShift(const Operand& x, const Operand& count);
Expr RightShift(const Operand& x, const Operand& count);

// ---- Running reductions, along the last ragged axis or a later one if `x` is
// ragged. They and their gradients take linear time.

// Running products. Gradients are exact where elements are zero.
Expr Cumprod(const Operand& x, int axis = 0,
             const RunningOptions& options = {});
// The running log(sum(exp(x))), without overflow.
Expr LogCumsumExp(const Operand& x, int axis = 0,
                  const RunningOptions& options = {});

struct RunningExtremeOptions {
  // Whether it runs from the end.
  bool reverse = false;
};

struct RunningExtremeResult {
  Expr values;
  Expr indices;  // int64: the position of each value on the axis.
};

// The running maximum or minimum. NaN propagates. Among ties the one met last
// is taken, and gets the gradient.
RunningExtremeResult Cummax(const Operand& x, int axis = 0,
                            const RunningExtremeOptions& options = {});
RunningExtremeResult Cummin(const Operand& x, int axis = 0,
                            const RunningExtremeOptions& options = {});

}  // namespace lithe

#endif  // LITHE_MATH_OPS_H_
