#ifndef LITHE_TRAINING_CLIPPING_H_
#define LITHE_TRAINING_CLIPPING_H_

#include <vector>

#include "lithe/expr.h"

namespace lithe::internal {

// Scales dense floats down to a joint L2 norm of at most `limit`, which is
// positive. No finite values are too large or too small for that.
void ClipByGlobalNorm(std::vector<Expr>& values, double limit);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_CLIPPING_H_
