// Transposes in registers.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_SHUFFLES_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_SHUFFLES_H_

#include <cstdint>
#include <utility>

#include "runtime/products/levels/vector.h"

namespace lithe::core::products {
namespace {

// Shuffles are cheapest within a segment of 16 bytes.
constexpr int kSegmentBytes = 16;
template <typename T>
constexpr int kSegmentLanes = kSegmentBytes / sizeof(T);

template <typename V, int... kLane>
[[gnu::always_inline]] inline auto Join(V low, V high,
                                        std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(low, high, kLane...);
}

// A vector whose segment s is loaded from from[s * kSegmentLanes] + offset.
template <typename T, int kBytes = kVectorBytes>
[[gnu::always_inline]] inline Vector<T, kBytes> LoadSegments(
    const char* const* from, int64_t offset) {
  if constexpr (kBytes == kSegmentBytes) {
    return Load<Vector<T, kBytes>>(*from + offset);
  } else {
    constexpr int kCount = kBytes / sizeof(T);
    return Join(LoadSegments<T, kBytes / 2>(from, offset),
                LoadSegments<T, kBytes / 2>(from + kCount / 2, offset),
                std::make_integer_sequence<int, kCount>());
  }
}

// In each segment, alternates the lanes of one half of x and of y.
template <typename T, int kHalf, int... kLane>
[[gnu::always_inline]] inline Vector<T> Interleave(
    Vector<T> x, Vector<T> y, std::integer_sequence<int, kLane...>) {
  constexpr int kSize = kSegmentLanes<T>;
  return __builtin_shufflevector(
      x, y,
      (kLane % 2 * kLanes<T> + kLane / kSize * kSize + kHalf * kSize / 2 +
       kLane % kSize / 2)...);
}

// Transposes each segment of kSegmentLanes vectors, by perfect shuffles.
template <typename T>
[[gnu::always_inline]] inline void TransposeSegments(Vector<T>* v) {
  constexpr int kSize = kSegmentLanes<T>;
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<T>>();
  LITHE_UNROLL for (int round = 1; round < kSize; round *= 2) {
    Vector<T> next[kSize];
    LITHE_UNROLL for (int i = 0; i < kSize / 2; ++i) {
      next[2 * i] = Interleave<T, 0>(v[i], v[i + kSize / 2], kAll);
      next[2 * i + 1] = Interleave<T, 1>(v[i], v[i + kSize / 2], kAll);
    }
    LITHE_UNROLL for (int i = 0; i < kSize; ++i) v[i] = next[i];
  }
}

// Writes rows [row, row + kSegmentLanes) of the strip of the given columns.
template <typename T>
[[gnu::always_inline]] inline void TransposeRows(
    const char* const* columns, int64_t row, char* strip,
    int64_t stride = kVectorBytes) {
  constexpr int kSize = kSegmentLanes<T>;
  Vector<T> v[kSize];
  LITHE_UNROLL for (int i = 0; i < kSize; ++i) {
    v[i] = LoadSegments<T>(columns + i, row * sizeof(T));
  }
  TransposeSegments<T>(v);
  LITHE_UNROLL for (int i = 0; i < kSize; ++i) {
    Store(strip + (row + i) * stride, v[i]);
  }
}

// The even or the odd segments of x, then those of y.
template <typename T, int kOdd, int... kLane>
[[gnu::always_inline]] inline Vector<T> Unzip(
    Vector<T> x, Vector<T> y, std::integer_sequence<int, kLane...>) {
  constexpr int kSize = kSegmentLanes<T>;
  return __builtin_shufflevector(
      x, y, ((2 * (kLane / kSize) + kOdd) * kSize + kLane % kSize)...);
}

// Loads a square of elements, transposed. It reads whole vectors, so it does
// not matter if the rows compete for one set of the cache.
template <typename T>
[[gnu::always_inline]] inline void LoadTransposed(const char* from,
                                                  int64_t stride,
                                                  Vector<T> (&v)[kLanes<T>]) {
  constexpr int kSize = kSegmentLanes<T>;
  constexpr int kSegments = kLanes<T> / kSize;
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<T>>();
  LITHE_UNROLL for (int first = 0; first < kLanes<T>; first += kSize) {
    LITHE_UNROLL for (int i = 0; i < kSize; ++i) {
      v[first + i] = Load<Vector<T>>(from + i * stride);
    }
    from += kSize * stride;
    asm volatile("" : "+r"(from));
    TransposeSegments<T>(v + first);
    LITHE_UNROLL for (int i = 0; i < kSize; ++i) Pin(v[first + i]);
  }
  if constexpr (kSegments > 1) {
    LITHE_UNROLL for (int i = 0; i < kSize; ++i) {
      LITHE_UNROLL for (int round = 1; round < kSegments; round *= 2) {
        Vector<T> next[kSegments];
        LITHE_UNROLL for (int j = 0; j < kSegments / 2; ++j) {
          const Vector<T> x = v[2 * j * kSize + i];
          const Vector<T> y = v[(2 * j + 1) * kSize + i];
          next[j] = Unzip<T, 0>(x, y, kAll);
          next[j + kSegments / 2] = Unzip<T, 1>(x, y, kAll);
        }
        LITHE_UNROLL for (int j = 0; j < kSegments; ++j) {
          Pin(v[j * kSize + i] = next[j]);
        }
      }
    }
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_SHUFFLES_H_
