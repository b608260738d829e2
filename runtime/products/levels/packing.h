// Copies of the operands in the order in which the micro-kernel reads them.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_PACKING_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_PACKING_H_

#include <cstdint>

#include "runtime/products/levels/shuffles.h"
#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {
namespace {

// For contiguous columns of at least kSegmentLanes elements.
template <typename T>
void PackColumns(Matrix b, int64_t depth, int64_t columns, Strips to) {
  constexpr int kSize = kSegmentLanes<T>;
  for (int64_t first = 0; first < columns;
       first += kLanes<T>, to.data += to.strip_stride) {
    int64_t row = 0;
    if (first + kLanes<T> <= columns) {
      for (; row + kLanes<T> <= depth; row += kLanes<T>) {
        Vector<T> square[kLanes<T>];
        LoadTransposed<T>(b.data + first * b.column_stride + row * sizeof(T),
                          b.column_stride, square);
        LITHE_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
          Store(to.data + (row + i) * kVectorBytes, square[i]);
        }
      }
      if (row == depth) continue;
    }
    // Spare lanes repeat the last column.
    const char* from[kLanes<T>];
    from[0] = b.data + first * b.column_stride;
    LITHE_UNROLL for (int j = 1; j < kLanes<T>; ++j) {
      from[j] = from[j - 1] + (first + j < columns ? b.column_stride : 0);
    }
    for (; row < depth - kSize; row += kSize) {
      TransposeRows<T>(from, row, to.data);
    }
    TransposeRows<T>(from, depth - kSize, to.data);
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
inline void PackRows(Matrix b, int64_t depth, int64_t row_bytes, Strips to) {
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

template <typename T>
void PackA(const Matrix& a, int64_t rows, int64_t depth, char* to) {
  constexpr int64_t kStride = kBandRows * sizeof(T);
  const int64_t bytes = rows * sizeof(T);
  const int64_t stride = a.column_stride;
  const char* from = a.data;
  if (bytes < kVectorBytes) {
    return CopyShortRows(to, kStride, from, stride, depth, bytes);
  }
  // The last vectors of a short column overlap.
  const int64_t last = bytes - kVectorBytes;
  for (; depth > 0; --depth, from += stride, to += kStride) {
    LITHE_UNROLL for (int64_t i = 0; i < kStride; i += kVectorBytes) {
      const int64_t at = i < last ? i : last;
      Store(to + at, Load<Vector<T>>(from + at));
    }
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_PACKING_H_
