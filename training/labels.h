// How labels must relate to predictions, for losses and metrics alike. Each
// check fails the trace, and returns whether the trace is still good.

#ifndef LITHE_TRAINING_LABELS_H_
#define LITHE_TRAINING_LABELS_H_

#include "lithe/expr.h"

namespace lithe::internal {

// Float predictions, and labels of their shape.
bool RequireSameShape(const Expr& labels, const Expr& predictions);

// Float predictions [..., classes], and integer labels [...].
bool RequireClassIds(const Expr& labels, const Expr& predictions);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_LABELS_H_
