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

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_VECTOR_MATH_H_
