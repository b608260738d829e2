// The products of one block.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_PRODUCTS_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_PRODUCTS_H_

#include "runtime/attention/levels/lanes.h"

namespace lithe::core::attention {
namespace {

constexpr int kWidestStrip = kRegisters == 32 ? 4 : 2;

// Rows from `row` on, `kRows` at a time, of the strip that starts at `column`.
template <typename T, int kRows, int kVectors>
[[gnu::noinline]] void MultiplyRows(const Multiplication& m, int64_t row,
                                    int64_t column) {
  using V = Vector<T>;
  const int64_t a_row = m.a.row_stride, a_step = m.a.column_stride;
  const int64_t b_step = m.b_stride, c_row = m.c_stride, depth = m.depth;
  const bool adds = m.adds, c_is_far = m.c_is_far;
  // Left to itself, the compiler adds the stride up in a chain, which is slower
  // than the multiply-adds of a narrow strip.
  int64_t offsets[kRows] = {};
  LITHE_UNROLL for (int r = 1; r < kRows; ++r) {
    offsets[r] = r * a_row;
    asm("" : "+r"(offsets[r]));
  }
  // A last two rows of two vectors would wait for their own sums, so the last
  // eight go in fours.
  const bool ends_in_fours = kRows == 6 && kVectors == 2 && m.rows % 6 == 2;
  const int64_t end = m.rows - (ends_in_fours ? 8 : 0);
  const char* a_rows = m.a.data + row * a_row;
  const char* const b_strip = m.b + column;
  char* c = m.c + row * c_row + column;
  for (; row + kRows <= end; row += kRows, a_rows += kRows * a_row) {
    if (c_is_far) {
      const char* line = c;
      LITHE_UNROLL for (int r = 0; r < kRows; ++r, line += c_row) {
        LITHE_UNROLL for (int i = 0; i < kVectors * kVectorBytes; i += 64) {
          __builtin_prefetch(line + i, 1);
        }
      }
    }
    V sums[kRows][kVectors] = {};
    const char* a = a_rows;
    const char* b = b_strip;
    auto step = [&](bool starts) __attribute__((always_inline)) {
      V terms[kVectors];
      LITHE_UNROLL for (int v = 0; v < kVectors; ++v) {
        terms[v] = Load<V>(b + v * kVectorBytes);
      }
      LITHE_UNROLL for (int r = 0; r < kRows; ++r) {
        const V factor = Broadcast<T>(a + offsets[r]);
        LITHE_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = starts ? factor * terms[v]
                              : MultiplyAdd<T>(factor, terms[v], sums[r][v]);
        }
      }
      a += a_step;
      b += b_step;
    };
    if (depth > 0) {
      step(/*starts=*/true);
      _Pragma("GCC unroll 1") for (int64_t left = depth - 1; left != 0;
                                   --left) {
        step(/*starts=*/false);
      }
    }
    if (adds) {
      const char* from = c;
      LITHE_UNROLL for (int r = 0; r < kRows; ++r, from += c_row) {
        LITHE_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] += Load<V>(from + v * kVectorBytes);
        }
      }
    }
    LITHE_UNROLL for (int r = 0; r < kRows; ++r, c += c_row) {
      LITHE_UNROLL for (int v = 0; v < kVectors; ++v) {
        Store(c + v * kVectorBytes, sums[r][v]);
      }
    }
  }
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 4 ? 4 : kRows / 2;
    if (row < m.rows) MultiplyRows<T, kFewer, kVectors>(m, row, column);
  }
}

template <typename T, int kVectors = kWidestStrip>
void MultiplyStrips(const Multiplication& m, int64_t vector) {
  constexpr int kRows = kVectors == kWidestStrip ? 6 : 8;
  for (; vector + kVectors <= m.vectors; vector += kVectors) {
    // A last strip of one vector would wait for its loads.
    if (kVectors == 4 && m.vectors - vector == 5) break;
    MultiplyRows<T, kRows, kVectors>(m, 0, vector * kVectorBytes);
  }
  if constexpr (kVectors > 1) {
    if (vector < m.vectors) MultiplyStrips<T, kVectors - 1>(m, vector);
  }
}

template <typename T>
void Multiply(const Multiplication& m) {
  MultiplyStrips<T>(m, 0);
}

template <typename T>
void Dots(const Matrix& keys, int64_t count, const char* row, int64_t vectors,
          char* panel) {
  using V = Vector<T>;
  for (int64_t i = 0; i < count; ++i) {
    const char* key = keys.data + i * keys.row_stride;
    V sum = {};
    _Pragma("GCC unroll 1") for (int64_t v = 0; v < vectors; ++v) {
      sum = MultiplyAdd<T>(Load<V>(key + v * kVectorBytes),
                           Load<V>(row + v * kVectorBytes), sum);
    }
    Store(panel + i * kPanelStride,
          Fold(sum, [](auto a, auto b) { return a + b; }));
  }
}

template <typename T>
void LaneDots(const char* a, const char* b, int64_t rows, int64_t vectors,
              char* to) {
  using V = Vector<T>;
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    V sum = {};
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < rows; ++i) {
      sum = MultiplyAdd<T>(Load<V>(a + i * kPanelStride + at),
                           Load<V>(b + i * kPanelStride + at), sum);
    }
    Store(to + at, sum);
  }
}

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_PRODUCTS_H_
