// Masks and probabilities where one function is called in another's trace.

#ifndef LITHE_COMPILER_TRACER_MASKED_CALL_H_
#define LITHE_COMPILER_TRACER_MASKED_CALL_H_

#include "lithe/internal/structure.h"

namespace lithe::internal {

// For a body that is run again: new handles from `copy`, with what `values`
// carry.
Flat PassMasks(const Flat& values, const FlatBody& copy);

// For a finished trace, which takes no masks. A result with no place for the
// padding of an argument may have counted it, which fails the op.
void RefuseCountedPadding(OpContext& op, const Flat& arguments,
                          const Flat& results);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_MASKED_CALL_H_
