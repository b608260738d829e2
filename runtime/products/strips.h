// The block of b that a step reads: in place, packed or copied to scratch.

#ifndef LITHE_RUNTIME_PRODUCTS_STRIPS_H_
#define LITHE_RUNTIME_PRODUCTS_STRIPS_H_

#include <cstdint>

#include "runtime/products/block.h"
#include "runtime/products/routines.h"
#include "runtime/products/steps.h"

namespace lithe::core::products {

inline int64_t MainTileColumns(const Routines& routines) {
  return routines.tile_vectors[kMainTileRows] << routines.lanes_log2;
}

// The distance between the strips of a packed b of `depth` rows.
inline int64_t StripStride(const Routines& routines, int64_t depth) {
  // An odd number of lines spreads the strips over the sets of the cache.
  const int64_t bytes = (depth * routines.element_bytes) << routines.lanes_log2;
  return RoundUp(bytes, kCacheLine) | kCacheLine;
}

struct StripsOfB {
  Strips strips;
  // So many of the first columns are not there yet. They fill main tiles, and
  // the first row of those copies them, which overlaps with its arithmetic.
  int64_t columns_to_copy = 0;
};

// For a block of so many `rows`.
StripsOfB PrepareB(const Problem& problem, int64_t rows, const Step& step,
                   Workspace& workspace);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_STRIPS_H_
