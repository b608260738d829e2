#include "runtime/convolutions/lookahead.h"

#include <algorithm>

#include "runtime/system/caches.h"

namespace lithe::core::convolutions {

void Lookahead::Add(Rows rows) {
  if (rows.count <= 0 || rows.bytes <= 0 || count_ == kCapacity) return;
  const int64_t lines = lines_ + rows.count * DivideUp(rows.bytes, kLineBytes);
  // More would push out what the products work on.
  if (lines * kLineBytes > HostCacheSizes().level2 / 2) return;
  lines_ = lines;
  list_[count_++] = rows;
}

void Lookahead::Add(const WeightBlock& weights, int64_t element_bytes) {
  struct Line {
    int64_t stride;
    int64_t count;
  };
  Line lines[] = {{weights.tap_stride, weights.taps},
                  {weights.depth_stride, weights.depth},
                  {weights.column_stride, weights.columns}};
  std::ranges::sort(lines, {}, &Line::stride);
  const auto [inner, middle, outer] = lines;
  if (inner.stride != element_bytes) return;
  const int64_t bytes = inner.count * element_bytes;
  if (middle.stride == bytes) {
    return Add({weights.data, outer.count, outer.stride, middle.count * bytes});
  }
  for (int64_t i = 0; i < outer.count; ++i) {
    Add({weights.data + i * outer.stride, middle.count, middle.stride, bytes});
  }
}

void Lookahead::Add(const Patches& patches, int64_t side) {
  const int64_t pixel_bytes = patches.column_stride;
  const Patch* end = patches.list + patches.count;
  for (const Patch* first = patches.list; first < end;) {
    const Patch* last = first;
    while (last + 1 < end &&
           last[1].offset == last->offset + side * pixel_bytes) {
      ++last;
    }
    const int64_t left = first->offset + first->first_column * pixel_bytes;
    Add({patches.image + left + first->first_row * patches.row_stride,
         first->end_row - first->first_row, patches.row_stride,
         last->offset + last->end_column * pixel_bytes - left});
    first = last + 1;
  }
}

}  // namespace lithe::core::convolutions
