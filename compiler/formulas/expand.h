// The ops of composite_ops.td, as formulas of primitives.
//
// The formula of a `_grad` op repeats, op for op, the forward work that it
// needs. Simplification then merges the two wherever the forward op is in
// scope.

#ifndef LITHE_COMPILER_FORMULAS_EXPAND_H_
#define LITHE_COMPILER_FORMULAS_EXPAND_H_

#include "compiler/formulas/term.h"

namespace lithe::formulas {

using internal::Term;
using internal::ValueList;

// Each emits what the op computes, and returns a value for each result.
ValueList Expand(ir::Emitter& emit, ir::PoolGradOp op);
ValueList Expand(ir::Emitter& emit, ir::NormOp op);
ValueList Expand(ir::Emitter& emit, ir::NormGradOp op);

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_EXPAND_H_
