// Sources of a gradient that its outputs cannot depend on.

#ifndef LITHE_COMPILER_TRACER_GRADIENT_SOURCES_H_
#define LITHE_COMPILER_TRACER_GRADIENT_SOURCES_H_

#include <vector>

#include "compiler/tracer/op_context.h"
#include "lithe/gradients.h"

namespace lithe::internal {

// Zeros would be no answer for two kinds of source that the outputs do not
// depend on. A read of a variable, as in `Gradient(loss, Expr(w))`, becomes the
// variable. Any other value that was made after the outputs fails the op.
void ResolveSources(OpContext& op, const Flat& outputs,
                    std::vector<GradientSource>& sources);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_GRADIENT_SOURCES_H_
