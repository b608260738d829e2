// The sums that do not go through a tile.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_SUMS_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_SUMS_H_

#include <cstdint>

#include "runtime/products/levels/vector.h"

namespace lithe::core::products {
namespace {

template <typename T>
[[gnu::always_inline]] inline Vector<T> LoadStrided(const char* from,
                                                    int64_t stride) {
  if (stride == sizeof(T)) return Load<Vector<T>>(from);
  Vector<T> lanes = {};
  LITHE_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
    lanes[i] = Load<T>(from + i * stride);
  }
  return lanes;
}

template <typename T>
void Dot(const char* a, int64_t a_stride, const char* b, int64_t b_stride,
         int64_t depth, char* c) {
  // Two sums take turns, which halves the chain of additions.
  Vector<T> sum = {}, other = {};
  int64_t i = 0;
  for (; i + kLanes<T> <= depth; i += kLanes<T>) {
    const Vector<T> next =
        MultiplyAdd<T>(LoadStrided<T>(a + i * a_stride, a_stride),
                       LoadStrided<T>(b + i * b_stride, b_stride), sum);
    sum = other;
    other = next;
  }
  sum += other;
  T total = 0;
  LITHE_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) total += sum[lane];
  for (; i < depth; ++i) {
    total += Load<T>(a + i * a_stride) * Load<T>(b + i * b_stride);
  }
  Store(c, total);
}

template <typename V>
[[gnu::always_inline]] inline void AddPartsAt(const char* parts,
                                              int64_t part_stride,
                                              int64_t part_count, char* to) {
  V sum = Load<V>(parts);
  for (int64_t part = 1; part < part_count; ++part) {
    sum += Load<V>(parts + part * part_stride);
  }
  StoreSum(to, sum);
}

template <typename T>
void AddParts(const char* parts, int64_t part_stride, int64_t part_count,
              int64_t elements, char* to) {
  const int64_t bytes = elements * sizeof(T);
  int64_t at = 0;
  for (; at + kVectorBytes <= bytes; at += kVectorBytes) {
    AddPartsAt<Vector<T>>(parts + at, part_stride, part_count, to + at);
  }
  for (; at < bytes; at += sizeof(T)) {
    AddPartsAt<T>(parts + at, part_stride, part_count, to + at);
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_SUMS_H_
