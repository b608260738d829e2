// Emits the loops of a kernel that ends in a scatter.

#ifndef LITHE_COMPILER_CODEGEN_SCATTER_EMITTER_H_
#define LITHE_COMPILER_CODEGEN_SCATTER_EMITTER_H_

#include "compiler/codegen/vector_loops.h"
#include "compiler/scheduling/schedule.h"

namespace lithe::codegen {

struct Range {
  mlir::Value begin;
  mlir::Value end;
};

// Computes `items`, which `split` gives their meaning, into `table`. The code
// needs no scratch memory, so it cannot fail.
void EmitScatter(VectorLoops& loops, ir::ScatterOp scatter,
                 scheduling::Split split, const Range& items,
                 mlir::Value table);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_SCATTER_EMITTER_H_
