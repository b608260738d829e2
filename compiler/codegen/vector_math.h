// Transcendental functions on float lanes.
//
// For f32 each is a short run of vector instructions with no branch or table,
// within 4 ulp (erf: 6). Subnormal inputs may count as zero, and results
// below 2^-125 may flush to it. For f64 each calls libm.

#ifndef LITHE_COMPILER_CODEGEN_VECTOR_MATH_H_
#define LITHE_COMPILER_CODEGEN_VECTOR_MATH_H_

#include "compiler/codegen/lanes.h"

namespace lithe::codegen {

Lanes Exp(Lanes x);
Lanes Expm1(Lanes x);
Lanes Log(Lanes x);
Lanes Log1p(Lanes x);
Lanes Sin(Lanes x);
Lanes Cos(Lanes x);
Lanes Tanh(Lanes x);
Lanes Sigmoid(Lanes x);
Lanes Erf(Lanes x);
Lanes Erfc(Lanes x);
Lanes Exp2(Lanes x);
Lanes Log2(Lanes x);
Lanes Log10(Lanes x);
Lanes Tan(Lanes x);
Lanes Sinh(Lanes x);
Lanes Cosh(Lanes x);
// Exact.
Lanes Fmod(Lanes x, Lanes y);

// inverse_functions.cc.
Lanes Asin(Lanes x);
Lanes Acos(Lanes x);
Lanes Atan(Lanes x);
Lanes Atan2(Lanes y, Lanes x);
Lanes Asinh(Lanes x);
Lanes Acosh(Lanes x);
Lanes Atanh(Lanes x);
Lanes Erfinv(Lanes x);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_VECTOR_MATH_H_
