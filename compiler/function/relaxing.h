// Chooses signatures for a function that declares none.

#ifndef LITHE_COMPILER_FUNCTION_RELAXING_H_
#define LITHE_COMPILER_FUNCTION_RELAXING_H_

#include "compiler/function/embedding.h"
#include "compiler/function/traced_function.h"

namespace lithe::internal {

// Whether `traced` gives what a trace of exactly these arguments would.
bool Serves(const TracedFunction& traced, absl::Span<const Value> arguments);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_RELAXING_H_
