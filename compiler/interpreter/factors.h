// What a product multiplies.

#ifndef LITHE_COMPILER_INTERPRETER_FACTORS_H_
#define LITHE_COMPILER_INTERPRETER_FACTORS_H_

#include "lithe/bfloat16.h"

namespace lithe::interpreter {

// `x`, or for an op that `rounds`, the bfloat16 nearest to it as a float32.
inline double Factor(double x, bool rounds) {
  return rounds ? static_cast<float>(BFloat16(static_cast<float>(x))) : x;
}

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_FACTORS_H_
