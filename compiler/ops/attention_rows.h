// Attention whose rows differ in length, as one op with splits.

#ifndef LITHE_COMPILER_OPS_ATTENTION_ROWS_H_
#define LITHE_COMPILER_OPS_ATTENTION_ROWS_H_

#include "compiler/tracer/op_context.h"
#include "lithe/attention_ops.h"

namespace lithe::internal {

// No Expr here carries a mask. `value` is the key again if only the weights are
// wanted.
struct AttentionSteps {
  Expr query;
  Expr key;
  Expr value;
  // [batch..., steps], or empty if all are real.
  Expr real_queries = {};
  Expr real_keys = {};
};

// The op itself. With `splits`, the steps are flat.
Expr AttendDense(OpContext& op, const AttentionSteps& dense,
                 const AttentionOptions& options, mlir::ValueRange splits = {});

// At least one of the steps is ragged.
Expr AttendByRow(OpContext& op, const AttentionSteps& steps,
                 const AttentionOptions& options);

// `options.query_offset`. `counts` are the queries of each row, or of all.
Expr CheckedOffset(const AttentionOptions& options, const Expr& counts,
                   const SizeExpr& keys);

// Whether each row of a dense cache has an offset of its own, and nothing else
// hides its keys.
bool HasOnlyRowOffsets(OpContext& op, const AttentionSteps& steps,
                       const AttentionOptions& options);
Expr AttendAtRowOffsets(OpContext& op, const AttentionSteps& steps,
                        AttentionOptions options);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_ATTENTION_ROWS_H_
