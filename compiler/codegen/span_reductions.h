// Reduces values along a row, or along a part of one.

#ifndef LITHE_COMPILER_CODEGEN_SPAN_REDUCTIONS_H_
#define LITHE_COMPILER_CODEGEN_SPAN_REDUCTIONS_H_

#include "compiler/codegen/vector_loops.h"

namespace lithe::codegen {

struct SpanReduction {
  ir::Reduction kind;
  mlir::Value input;
};

// One number for each reduction, over at most `longest` elements. `also` runs
// at each position.
Values ReduceSpan(VectorLoops& loops, const Span& span, const ir::Size& longest,
                  llvm::ArrayRef<SpanReduction> reductions,
                  llvm::function_ref<void(const Position&)> also);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_SPAN_REDUCTIONS_H_
