// Copies of the operands in the order in which the micro-kernel reads them.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_PACKING_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_PACKING_H_

#include <cstdint>
#include <utility>

#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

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

// Writes rows [row, row + kSegmentLanes) of the strip of the given columns.
template <typename T>
[[gnu::always_inline]] inline void TransposeRows(
    const char* const* columns, int64_t row, char* strip,
    int64_t stride = kVectorBytes) {
  constexpr int kSize = kSegmentLanes<T>;
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<T>>();
  Vector<T> v[kSize];
  LITHE_UNROLL for (int i = 0; i < kSize; ++i) {
    v[i] = LoadSegments<T>(columns + i, row * sizeof(T));
  }
  // A transpose is log2(size) perfect shuffles.
  LITHE_UNROLL for (int round = 1; round < kSize; round *= 2) {
    Vector<T> next[kSize];
    LITHE_UNROLL for (int i = 0; i < kSize / 2; ++i) {
      next[2 * i] = Interleave<T, 0>(v[i], v[i + kSize / 2], kAll);
      next[2 * i + 1] = Interleave<T, 1>(v[i], v[i + kSize / 2], kAll);
    }
    LITHE_UNROLL for (int i = 0; i < kSize; ++i) v[i] = next[i];
  }
  LITHE_UNROLL for (int i = 0; i < kSize; ++i) {
    Store(strip + (row + i) * stride, v[i]);
  }
}

// For contiguous columns of at least kSegmentLanes elements.
template <typename T>
void PackColumns(Matrix b, int64_t depth, int64_t columns, Strips to) {
  constexpr int kSize = kSegmentLanes<T>;
  for (int64_t first = 0; first < columns; first += kLanes<T>) {
    // Spare lanes repeat the last column.
    const char* from[kLanes<T>];
    from[0] = b.data + first * b.column_stride;
    LITHE_UNROLL for (int j = 1; j < kLanes<T>; ++j) {
      from[j] = from[j - 1] + (first + j < columns ? b.column_stride : 0);
    }
    for (int64_t row = 0; row < depth - kSize; row += kSize) {
      TransposeRows<T>(from, row, to.data);
    }
    TransposeRows<T>(from, depth - kSize, to.data);
    to.data += to.strip_stride;
  }
}

// It moves bits only, so T may stand for an integer of its size.
template <typename T>
void Transpose(const char* from, int64_t from_stride, int64_t rows,
               int64_t columns, char* to, int64_t to_stride) {
  constexpr int kSize = kSegmentLanes<T>;
  // So many rows fill a line of the result, and are read side by side.
  constexpr int kRows = kCacheLine / sizeof(T);
  const auto move = [&](int64_t i, int64_t j) {
    __builtin_memcpy(to + j * to_stride + i * sizeof(T),
                     from + i * from_stride + j * sizeof(T), sizeof(T));
  };
  // A thin matrix has its long side in the inner loop.
  if (rows < kRows) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) move(i, j);
    }
    return;
  }
  if (columns < kSize) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) move(i, j);
    }
    return;
  }
  // The last step of each loop overlaps the one before.
  for (int64_t i = 0; i < rows; i += kRows) {
    if (i > rows - kRows) i = rows - kRows;
    for (int64_t j = 0; j < columns; j += kRows) {
      const int64_t end = j + kRows < columns ? j + kRows : columns;
      for (int64_t first = i; first < i + kRows; first += kLanes<T>) {
        const char* sources[kLanes<T>];
        LITHE_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) {
          sources[lane] = from + (first + lane) * from_stride;
        }
        for (int64_t column = j; column < end; column += kSize) {
          TransposeRows<T>(sources, column < end - kSize ? column : end - kSize,
                           to + first * sizeof(T), to_stride);
        }
      }
    }
  }
}

template <int kRows>
[[gnu::always_inline]] inline void PackWholeVectors(const Matrix& b,
                                                    int64_t row, int64_t strips,
                                                    const Strips& to) {
  const char* from = b.data + row * b.row_stride;
  char* strip = to.data + row * kVectorBytes;
  _Pragma("GCC unroll 1") for (; strips > 0; --strips) {
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      Store(strip + i * kVectorBytes,
            Load<Vector<float>>(from + i * b.row_stride));
    }
    from += kVectorBytes;
    strip += to.strip_stride;
  }
}

// For contiguous rows of `row_bytes`.
void PackRows(Matrix b, int64_t depth, int64_t row_bytes, Strips to) {
  // Several rows at a time, so that each strip gets whole cache lines.
  constexpr int kRows = 8;
  const int64_t strips = row_bytes / kVectorBytes;
  int64_t row = 0;
  for (; row + kRows <= depth; row += kRows) {
    PackWholeVectors<kRows>(b, row, strips, to);
  }
  for (; row < depth; ++row) PackWholeVectors<1>(b, row, strips, to);
  if (const int64_t rest = row_bytes % kVectorBytes; rest != 0) {
    char* strip = to.data + strips * to.strip_stride;
    __builtin_memset(strip, 0, depth * kVectorBytes);
    CopyShortRows(strip, kVectorBytes, b.data + strips * kVectorBytes,
                  b.row_stride, depth, rest);
  }
}

template <typename T>
void PackElements(Matrix b, int64_t depth, int64_t columns, Strips to) {
  for (int64_t first = 0; first < columns; first += kLanes<T>) {
    for (int64_t row = 0; row < depth; ++row) {
      char* lanes = to.data + row * kVectorBytes;
      const char* from = b.data + row * b.row_stride + first * b.column_stride;
      Store(lanes, Vector<T>{});
      for (int j = 0; j < kLanes<T> && first + j < columns; ++j) {
        Store(lanes + j * sizeof(T), Load<T>(from + j * b.column_stride));
      }
    }
    to.data += to.strip_stride;
  }
}

template <typename T>
void PackB(const Matrix& b, int64_t depth, int64_t columns, const Strips& to) {
  if (b.column_stride == sizeof(T)) {
    PackRows(b, depth, columns * sizeof(T), to);
  } else if (b.row_stride == sizeof(T) && depth >= kSegmentLanes<T>) {
    PackColumns<T>(b, depth, columns, to);
  } else {
    PackElements<T>(b, depth, columns, to);
  }
}

template <typename T, int kColumns>
[[gnu::always_inline]] inline void PackColumnsOfA(const char* from,
                                                  int64_t column_stride,
                                                  int64_t tiles, char* to,
                                                  int64_t tile_stride) {
  constexpr int kTileBytes = kMainTileRows * sizeof(T);
  _Pragma("GCC unroll 1") for (; tiles > 0; --tiles) {
    LITHE_UNROLL for (int i = 0; i < kColumns; ++i) {
      __builtin_memcpy(to + i * kTileBytes, from + i * column_stride,
                       kTileBytes);
    }
    from += kTileBytes;
    to += tile_stride;
  }
}

template <typename T>
void PackA(const Matrix& a, int64_t rows, int64_t depth, char* to,
           int64_t tile_stride) {
  // Several columns at a time, so that each tile gets whole cache lines.
  constexpr int kColumns = 8;
  constexpr int kTileBytes = kMainTileRows * sizeof(T);
  const int64_t tiles = rows / kMainTileRows;
  const int64_t stride = a.column_stride;
  int64_t column = 0;
  for (; column + kColumns <= depth; column += kColumns) {
    PackColumnsOfA<T, kColumns>(a.data + column * stride, stride, tiles,
                                to + column * kTileBytes, tile_stride);
  }
  for (; column < depth; ++column) {
    PackColumnsOfA<T, 1>(a.data + column * stride, stride, tiles,
                         to + column * kTileBytes, tile_stride);
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_PACKING_H_
