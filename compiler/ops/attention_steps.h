// The steps of `[batch..., steps, heads, width]`, as attention, its cache and
// rotary positions see them.

#ifndef LITHE_COMPILER_OPS_ATTENTION_STEPS_H_
#define LITHE_COMPILER_OPS_ATTENTION_STEPS_H_

#include <string>

#include "compiler/tracer/op_context.h"
#include "lithe/attention_ops.h"
#include "lithe/ops.h"
#include "lithe/ragged_ops.h"

namespace lithe::internal {

// Either mask may be empty.
inline Expr Both(const Expr& a, const Expr& b) {
  return a.empty() ? b : b.empty() ? a : a && b;
}

// A mask of whole rows does not tell their steps apart.
inline Expr RealSteps(const Expr& x) {
  return !x.mask().empty() && x.mask().rank() == x.rank() - 2 ? x.mask()
                                                              : Expr();
}

// [batch..., steps] among the axes of the weights.
inline Expr AsKeys(const Expr& x) { return ExpandDims(ExpandDims(x, -2), -2); }
inline Expr AsQueries(const Expr& x) {
  return ExpandDims(ExpandDims(x, -2), -1);
}

inline void CheckWindow(OpContext& op, const AttentionOptions& options) {
  if (options.window >= 0) return;
  op.Fail("the window must be positive, or 0 for none, but is " +
          std::to_string(options.window.value()));
}

// Moves `causal` and `window` into the mask. `lag` says for each weight how
// many steps its key is before its query.
inline void MaskByLag(const Expr& lag, AttentionOptions& options) {
  if (options.causal) options.mask = Both(options.mask, lag >= 0);
  if (options.window > 0) {
    options.mask = Both(options.mask, Abs(lag) < options.window);
  }
  options.causal = false;
  options.window = 0;
}

// The dense `result` with the rows and the mask of `query`.
inline Expr Unpadded(const Expr& result, const Expr& query) {
  if (!query.is_ragged()) return result.WithMask(query.mask());
  return query.WithMask({})
      .WithFlatValues(RaggedFromPadded(result, RowLengths(query)).flat_values())
      .WithMask(query.mask());
}

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_ATTENTION_STEPS_H_
