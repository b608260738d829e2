// A product that tells the runtime what its epilogue will read and write.

#ifndef LITHE_RUNTIME_CONTRACT_STREAMS_H_
#define LITHE_RUNTIME_CONTRACT_STREAMS_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

// The bits of Product::b_is_packed.
inline constexpr int64_t kPackedB = 1;
inline constexpr int64_t kHasStreams = 2;

inline constexpr int kMaxStreams = 4;

// What `multiply` is given with kHasStreams. A stream is a dense matrix of the
// shape and type of c. They only say what to prefetch.
struct ProductWithStreams {
  Product product;
  int64_t count;
  const void* streams[kMaxStreams];
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CONTRACT_STREAMS_H_
