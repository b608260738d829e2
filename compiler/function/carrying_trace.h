// For a call from another trace: a function that also returns the masks of its
// results, and the logarithms of those that are probabilities.

#ifndef LITHE_COMPILER_FUNCTION_CARRYING_TRACE_H_
#define LITHE_COMPILER_FUNCTION_CARRYING_TRACE_H_

#include "compiler/function/traced_function.h"
#include "compiler/tracer/crossing.h"

namespace lithe::internal {

struct CarryingTrace {
  TracedFunction packed;
  Crossing results;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_CARRYING_TRACE_H_
