// Reduces consecutive rows of some values, column by column.

#ifndef LITHE_COMPILER_CODEGEN_COLUMN_EMITTER_H_
#define LITHE_COMPILER_CODEGEN_COLUMN_EMITTER_H_

#include "compiler/codegen/vector_loops.h"

namespace lithe::codegen {

struct ColumnReduction {
  ir::Reduction kind;
  // Values of one type, whose results lie side by side in a row of `output`.
  Values inputs;
  mlir::Value output;
  // That row, and the width of an input. Only with one input may it be a part.
  Span columns;
  // The rows of the inputs, of which there are at most `longest`.
  mlir::Value begin;
  mlir::Value end;
  ir::Size longest;
  // If set, those count from the start of this one of the spans of `span` rows.
  mlir::Value outer = nullptr;
  ir::Size span = 0;
};

// Returns how many bytes of `scratch` it needs.
ir::Size EmitColumnReduction(VectorLoops& loops,
                             const ColumnReduction& reduction,
                             mlir::Value scratch);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_COLUMN_EMITTER_H_
