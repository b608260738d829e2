// Limits on a trace, far above what a model needs. They stop a runaway host
// loop or recursion while memory and stack are left.

#ifndef LITHE_COMPILER_TRACER_LIMITS_H_
#define LITHE_COMPILER_TRACER_LIMITS_H_

#include <cstdint>

namespace lithe::internal {

// Branches and loop bodies, one inside another.
inline constexpr int kMaxNesting = 32;
inline constexpr int64_t kMaxOps = 250'000;

// Of the minima, maxima and quotients in a size. Walks over one recurse.
inline constexpr int kMaxSizeDepth = 2000;

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_LIMITS_H_
