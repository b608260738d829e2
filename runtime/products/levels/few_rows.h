// A few rows times a b whose columns are contiguous. Each square of b is
// transposed in registers and used at once, so b is read once and not copied.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_FEW_ROWS_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_FEW_ROWS_H_

#include <cstdint>

#include "runtime/products/levels/prefetch.h"
#include "runtime/products/levels/shuffles.h"
#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {
namespace {

// The sums of so many rows fit the registers beside a square.
constexpr int kFewRowsAtOnce = kRegisters / 4;

template <typename T>
[[gnu::noinline]] void CopySquare(const char* b, int64_t stride,
                                  Vector<T> (&to)[kLanes<T>]) {
  Vector<T> square[kLanes<T>];
  LoadTransposed<T>(b, stride, square);
  LITHE_UNROLL for (int i = 0; i < kLanes<T>; ++i) to[i] = square[i];
}

template <typename T, int kRows>
[[gnu::always_inline]] inline void AddFewTerms(const char* const (&a)[kRows],
                                               int64_t term, Vector<T> b,
                                               Vector<T> (&sums)[kRows]) {
  LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
    sums[i] = MultiplyAdd<T>(Broadcast<T>(a[i] + term * sizeof(T)), b, sums[i]);
    Pin(sums[i]);
  }
}

template <typename T, int kRows>
void MultiplyFewRows(const FewRows& work) {
  using V = Vector<T>;
  constexpr int kSide = kLanes<T>;
  // One chain of short vectors would be slower than memory.
  constexpr int kStrips = kRows <= 2 && kSide < kColumnAlignment ? 2 : 1;
  constexpr int kBytesOfATurn = kStrips * kSide * kVectorBytes;
  constexpr int64_t kBytes = sizeof(T);
  const int64_t stride = work.b_column_stride;
  const char* a[kRows];
  LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
    a[i] = work.a + i * work.a_row_stride;
  }
  for (int64_t column = 0; column < work.columns; column += kStrips * kSide) {
    const auto b_at = [&](int strip, int64_t term) {
      return work.b + (column + strip * kSide) * stride + term * kBytes;
    };
    // The last terms come from a square that overlaps the one before.
    V last[kStrips][kSide];
    for (int s = 0; s < kStrips && work.depth % kSide != 0; ++s) {
      CopySquare<T>(b_at(s, work.depth - kSide), stride, last[s]);
    }
    const char* ahead = b_at(0, 0) + work.bytes_ahead;
    for (int64_t term = 0; term < work.depth;) {
      const bool adds = term != 0;
      const int64_t end =
          term + kRunTerms < work.depth ? term + kRunTerms : work.depth;
      V sums[kStrips][kRows] = {};
      _Pragma("GCC unroll 1") for (; term + kSide <= end; term += kSide) {
        if (work.bytes_ahead != 0) {
          LITHE_UNROLL for (int at = 0; at < kBytesOfATurn; at += kCacheLine) {
            PrefetchToL2(ahead + at);
          }
          ahead += kBytesOfATurn;
        }
        LITHE_UNROLL for (int s = 0; s < kStrips; ++s) {
          V square[kSide];
          LoadTransposed<T>(b_at(s, term), stride, square);
          LITHE_UNROLL for (int j = 0; j < kSide; ++j) {
            AddFewTerms<T>(a, term + j, square[j], sums[s]);
          }
        }
      }
      _Pragma("GCC unroll 1") for (; term < end; ++term) {
        LITHE_UNROLL for (int s = 0; s < kStrips; ++s) {
          AddFewTerms<T>(a, term, last[s][kSide - (end - term)], sums[s]);
        }
      }
      LITHE_UNROLL for (int s = 0; s < kStrips; ++s) {
        LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
          char* const c =
              work.c + i * work.c_row_stride + (column + s * kSide) * kBytes;
          StoreSum(c, adds ? sums[s][i] + Load<V>(c) : sums[s][i]);
        }
      }
    }
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_FEW_ROWS_H_
