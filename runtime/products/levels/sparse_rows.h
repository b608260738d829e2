// The inner loops of a product that skips the zeros of a.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_SPARSE_ROWS_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_SPARSE_ROWS_H_

#include <cstdint>

#include "runtime/products/levels/prefetch.h"
#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {
namespace {

constexpr int PanelStripBytes(int depth) {
  return depth * kVectorBytes + kCacheLine;
}

#if defined(__aarch64__)
// Its wide cores have twice as many multiply-add units as load units.
constexpr double kSparseTermCycles = 1.1;
#else
constexpr double kSparseTermCycles = kVectorBytes == 64 ? 0.65 : 0.55;
#endif

template <typename T>
[[gnu::always_inline]] inline uint64_t NonzerosOf(const char* a,
                                                  int64_t depth) {
  constexpr int kGroup = 16;
  using Flags = decltype(Vector<T>{} != 0);
  Flags lane_bits = {};
  LITHE_UNROLL for (int i = 0; i < kLanes<T>; ++i) lane_bits[i] = 1 << i;
  uint64_t mask = 0;
  int64_t term = 0;
  for (; term + kGroup <= depth; term += kGroup) {
    Flags found = {};
    LITHE_UNROLL for (int i = 0; i < kGroup; i += kLanes<T>) {
      found |=
          (Load<Vector<T>>(a + (term + i) * sizeof(T)) != 0) & (lane_bits << i);
    }
    mask |= static_cast<uint64_t>(JoinLanes(found)) << term;
  }
  for (; term < depth; ++term) {
    mask |= uint64_t{Load<T>(a + term * sizeof(T)) != 0} << term;
  }
  return mask;
}

template <typename T, int kPanelDepth>
void FindNonzeros(const char* row, int64_t depth, uint64_t* masks,
                  int64_t mask_stride) {
  for (; depth >= kPanelDepth; depth -= kPanelDepth) {
    *masks = NonzerosOf<T>(row, kPanelDepth);
    row += kPanelDepth * sizeof(T);
    masks += mask_stride;
  }
  if (depth > 0) *masks = NonzerosOf<T>(row, depth);
}

template <typename T, int kVectors, int kPanelStripBytes>
bool IsPanelFinite(const char* b, int64_t depth) {
  // Zero times an infinity or a NaN is NaN.
  Vector<T> sums[kVectors] = {};
  for (; depth > 0; --depth, b += kVectorBytes) {
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      sums[j] = MultiplyAdd<T>(Load<Vector<T>>(b + j * kPanelStripBytes),
                               Vector<T>{}, sums[j]);
    }
  }
  LITHE_UNROLL for (int j = 1; j < kVectors; ++j) sums[0] += sums[j];
  return JoinLanes(sums[0] != 0) == 0;
}

template <typename T, int kVectors, int kPanelDepth>
void MultiplySparseRows(SparseRows& work) {
  constexpr int kPanelStripBytes = PanelStripBytes(kPanelDepth);
  constexpr int kRowsAhead = 4;
  const uint64_t forced =
      IsPanelFinite<T, kVectors, kPanelStripBytes>(work.b, work.depth)
          ? 0
          : ~uint64_t{0} >> (64 - work.depth);
  const char* const b = work.b;
  const char* const run = work.run;
  const char* const totals = work.totals;
  char* const to = work.to;
  const int64_t stride = work.a_row_stride;
  const char* a = work.a;
  int64_t at = 0;
  for (int64_t row = 0; row < work.rows; ++row) {
    LITHE_UNROLL for (int i = 0; i < kPanelDepth; i += kCacheLine / sizeof(T)) {
      PrefetchToL2(a + kRowsAhead * stride + i * sizeof(T));
    }
    RequestLines(work.requests, work.requests.lines_per_turn);
    Vector<T> sums[kVectors];
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) { sums[j] = Vector<T>{}; }
    if (run != nullptr) {
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[j] = Load<Vector<T>>(run + at + j * kVectorBytes);
      }
    }
    _Pragma("GCC unroll 1") for (uint64_t terms = work.masks[row] | forced;
                                 terms != 0; terms &= terms - 1) {
      const int64_t term = __builtin_ctzll(terms);
      const Vector<T> factor = Broadcast<T>(a + term * sizeof(T));
      const char* from = b + term * kVectorBytes;
      asm("" : "+r"(from));
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[j] = MultiplyAdd<T>(
            factor, Load<Vector<T>>(from + j * kPanelStripBytes), sums[j]);
      }
    }
    if (totals != nullptr) {
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[j] += Load<Vector<T>>(totals + at + j * kVectorBytes);
      }
    }
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      StoreSum(to + at + j * kVectorBytes, sums[j]);
    }
    a += stride;
    at += kVectors * kVectorBytes;
  }
}

// For a cache in which a panel may take `kBytes`.
template <typename T, int kBytes>
constexpr PanelRoutines MakePanelRoutines() {
  constexpr int kDepth =
      64 * kNarrowPanelVectors * kVectorBytes <= kBytes ? 64 : 32;
  static_assert(kRunTerms % kDepth == 0);
  PanelRoutines routines = {
      .depth = kDepth,
      .strip_stride = PanelStripBytes(kDepth),
      .find_nonzeros = FindNonzeros<T, kDepth>,
      .multiply_narrow = MultiplySparseRows<T, kNarrowPanelVectors, kDepth>};
  if constexpr (kDepth * kWidePanelVectors * kVectorBytes <= kBytes) {
    routines.multiply_wide = MultiplySparseRows<T, kWidePanelVectors, kDepth>;
  }
  return routines;
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_SPARSE_ROWS_H_
