// What generated code may tell `multiply` about a product, beyond its operands.

#ifndef LITHE_RUNTIME_CONTRACT_PRODUCT_HINTS_H_
#define LITHE_RUNTIME_CONTRACT_PRODUCT_HINTS_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

// The bits of Product::b_is_packed.
inline constexpr int64_t kPackedB = 1;
inline constexpr int64_t kHasStreams = 2;
// The depth is known only at run time, as a weight gradient's is. No loop that
// is split by rows has such a product, so kMinSplitDepth does not bind it.
inline constexpr int64_t kUnknownDepth = 4;

// Both operands of a float32 product count as the nearest bfloat16, so that
// instructions for that type may multiply them. Each is float32 that needs
// rounding, unless a bit below says otherwise. `pack` reads these bits too, and
// what it returns is rounded.
inline constexpr int64_t kRounds = 8;
// The operand is float32 that rounding would not change.
inline constexpr int64_t kRoundedA = 16;
inline constexpr int64_t kRoundedB = 32;
// The operand is stored as bfloat16, and its strides count such elements.
inline constexpr int64_t kNarrowA = 64;
inline constexpr int64_t kNarrowB = 128;

inline constexpr int kMaxStreams = 4;

// What `multiply` is given with kHasStreams. A stream is a dense matrix of the
// shape and type of c. They only say what to prefetch.
struct ProductWithStreams {
  Product product;
  int64_t count;
  const void* streams[kMaxStreams];
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CONTRACT_PRODUCT_HINTS_H_
