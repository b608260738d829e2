// Keeps the sizes of a trace from growing with the ops that led to them.

#ifndef LITHE_COMPILER_TRACER_DIMS_H_
#define LITHE_COMPILER_TRACER_DIMS_H_

#include "compiler/tracer/op_context.h"

namespace lithe::internal {

// Fails the op if `size` nests too deep. Returns op.ok().
bool AdmitSize(OpContext& op, const ir::Size& size);

// The same elements, with each dim admitted and in its compact form.
Traced WithCompactDims(OpContext& op, const Traced& value);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_DIMS_H_
