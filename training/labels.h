// How labels must relate to predictions, for losses and metrics alike. Each
// check fails the trace, and returns whether the trace is still good.

#ifndef LITHE_TRAINING_LABELS_H_
#define LITHE_TRAINING_LABELS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "lithe/expr.h"

namespace lithe::internal {

// Float predictions, and labels of their shape.
bool RequireSameShape(const Expr& labels, const Expr& predictions);

// Float predictions [..., classes], and integer labels [...].
bool RequireClassIds(const Expr& labels, const Expr& predictions);

// Labels and predictions that have passed either check, in line and each under
// the masks of both and `mask`. Labels of `ignore_index` are masked too.
std::pair<Expr, Expr> ShareMasks(const Expr& labels, const Expr& predictions,
                                 const Expr& mask = {},
                                 std::optional<int64_t> ignore_index = {});

// That `classes` is `stated`, which `what` names. If tracing cannot tell, the
// call checks.
bool RequireClassCount(const SizeExpr& classes, int64_t stated,
                       std::string_view what);

// `labels` as floats, with 0 for padding. One outside [0, 1] fails the call.
Expr BinaryLabels(const Expr& labels, DType dtype);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_LABELS_H_
