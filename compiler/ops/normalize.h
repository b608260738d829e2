// The op that all norms are made of.

#ifndef LITHE_COMPILER_OPS_NORMALIZE_H_
#define LITHE_COMPILER_OPS_NORMALIZE_H_

#include "lithe/nn_ops.h"

namespace lithe::internal {

// Normalize or, without `center`, the RMS norm, which subtracts no mean.
Expr TraceNorm(const Expr& x, const Axes& axes, const NormalizeOptions& options,
               bool center, Location loc = Location::current());

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_NORMALIZE_H_
