// The micro-kernel: a tile of c in registers, and one pass over the depth.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_TILES_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_TILES_H_

#include <cstdint>
#include <type_traits>

#include "runtime/products/levels/prefetch.h"
#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {
namespace {

// The widest tile that leaves registers for the shorter of its two operands,
// and for one vector of the other.
constexpr int TileVectors(int rows) {
  int vectors = kMaxTileVectors;
  while (rows * vectors + (rows < vectors ? rows : vectors) + 1 > kRegisters) {
    --vectors;
  }
  return vectors;
}

// Out of line, so that every tile shares it.
[[gnu::noinline]] void CopyLastLanes(char* to, int64_t to_stride,
                                     const char* from, int64_t from_stride,
                                     int64_t rows, int64_t bytes) {
  CopyShortRows(to, to_stride, from, from_stride, rows, bytes);
}

// The multiples of a stride, each in a register of its own. If the compiler can
// see how they are related, it rebuilds them with a chain of additions on every
// step of the inner loop.
template <int kCount>
struct Offsets {
  [[gnu::always_inline]] explicit Offsets(int64_t stride) {
    LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
      int64_t offset = i * stride;
      if (i % 2 == 1) asm("" : "+r"(offset));
      // Addressing modes double for free.
      at[i] = i > 0 && i % 2 == 0 ? 2 * at[i / 2] : offset;
    }
  }
  int64_t at[kCount];
};

template <typename T, int kRows, int kVectors>
[[gnu::always_inline]] inline void AddOuterProduct(
    const char* a, const Offsets<kRows>& rows, const Vector<T> (&row)[kVectors],
    Vector<T> (&sums)[kRows][kVectors]) {
  LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
    const Vector<T> factor = Broadcast<T>(a + rows.at[i]);
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = MultiplyAdd<T>(factor, row[j], sums[i][j]);
      Pin(sums[i][j]);
    }
  }
}

// Adds the outer product of one column of a and one row of b.
template <typename T, int kRows, int kVectors>
[[gnu::always_inline]] inline void AddTerm(const char* a,
                                           const Offsets<kRows>& rows,
                                           const char* b,
                                           const Offsets<kVectors>& strips,
                                           Vector<T> (&sums)[kRows][kVectors]) {
  if constexpr (kVectors <= kRows) {
    Vector<T> row[kVectors];
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      row[j] = Load<Vector<T>>(b + strips.at[j]);
    }
    AddOuterProduct<T>(a, rows, row, sums);
  } else {
    Vector<T> column[kRows];
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      column[i] = Broadcast<T>(a + rows.at[i]);
    }
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      const Vector<T> factor = Load<Vector<T>>(b + strips.at[j]);
      LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
        sums[i][j] = MultiplyAdd<T>(column[i], factor, sums[i][j]);
        Pin(sums[i][j]);
      }
    }
  }
}

// How far a and b move from one term to the next.
struct AnySteps {
  int64_t a;
  int64_t b;
};

// The usual steps. As constants they become part of each address, which saves
// instructions that count when another thread shares the core.
template <int64_t kA>
struct StepsOnCopyOfB {
  static constexpr int64_t a = kA;
  static constexpr int64_t b = kVectorBytes;
};

// The terms that a tile has yet to add.
struct Terms {
  const char* a;
  const char* b;
  int64_t count;
};

template <typename T, int kCount, int kRows, int kVectors, typename Steps>
[[gnu::always_inline]] inline void AddTerms(
    Terms& terms, Steps steps, const Offsets<kRows>& rows,
    const Offsets<kVectors>& strips, Vector<T> (&sums)[kRows][kVectors]) {
  LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
    AddTerm<T>(terms.a, rows, terms.b, strips, sums);
    terms.a += steps.a;
    terms.b += steps.b;
    if (std::is_same_v<Steps, AnySteps> || i == kCount - 1) {
      asm volatile("" : "+r"(terms.a), "+r"(terms.b));
    }
  }
  terms.count -= kCount;
}

// Adds all but the last few terms, in unrolled turns.
template <typename T, int kRows, int kVectors, typename Steps>
[[gnu::always_inline]] inline void AddTurns(
    Terms& terms, Steps steps, const Offsets<kRows>& rows,
    const Offsets<kVectors>& strips, Requests& requests,
    Vector<T> (&sums)[kRows][kVectors]) {
  _Pragma("GCC unroll 1") while (terms.count >= kUnrolledTerms) {
    RequestLines(requests, requests.lines_per_turn);
    const int64_t rest = terms.count - kTurnTerms;
    const int64_t stop = rest >= kUnrolledTerms ? rest : kUnrolledTerms - 1;
    _Pragma("GCC unroll 1") do {
      AddTerms<T, kUnrolledTerms>(terms, steps, rows, strips, sums);
    }
    while (kTurnTerms > kUnrolledTerms && terms.count > stop);
  }
}

template <typename T, int kRows, int kVectors, typename Visit>
[[gnu::always_inline]] inline void ForEachSum(
    Vector<T> (&sums)[kRows][kVectors], Visit visit) {
  LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) visit(sums[i][j]);
  }
}

struct Rows {
  char* data;
  int64_t stride;
};

// Calls visit(sum, address) for each vector of a tile. The last of each row is
// in `edge` instead of c.
template <typename T, int kRows, int kVectors, typename Visit>
[[gnu::always_inline]] inline void VisitTile(Vector<T> (&sums)[kRows][kVectors],
                                             Rows c, Rows edge, Visit visit) {
  LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      visit(sums[i][j],
            j == kVectors - 1 ? edge.data : c.data + j * kVectorBytes);
    }
    c.data += c.stride;
    edge.data += edge.stride;
    asm volatile("" : "+r"(c.data), "+r"(edge.data));
  }
}

// Only the tiles that do the bulk of a large product are unrolled, and spread
// their requests over a run.
template <int kRows, int kVectors>
constexpr bool kIsBulk =
    kRows == kMaxTileRows || (kRows >= 4 && kVectors == TileVectors(kRows));

template <typename T, int kRows, int kVectors>
[[gnu::always_inline]] inline void AddRun(Terms& terms, AnySteps steps,
                                          const Offsets<kRows>& rows,
                                          const Offsets<kVectors>& strips,
                                          Requests& requests,
                                          Vector<T> (&sums)[kRows][kVectors]) {
  constexpr int64_t kPackedAStep = kBandRows * sizeof(T);
  if constexpr (kIsBulk<kRows, kVectors>) {
    const auto add_turns = [&](auto steps) __attribute__((always_inline)) {
      AddTurns<T>(terms, steps, rows, strips, requests, sums);
    };
    if (steps.b == kVectorBytes && steps.a == sizeof(T)) {
      add_turns(StepsOnCopyOfB<sizeof(T)>());
    } else if (kRows == kMainTileRows && steps.b == kVectorBytes &&
               steps.a == kPackedAStep) {
      add_turns(StepsOnCopyOfB<kPackedAStep>());
    } else {
      add_turns(steps);
    }
  }
  _Pragma("GCC unroll 1") while (terms.count > 0) {
    AddTerms<T, 1>(terms, steps, rows, strips, sums);
  }
}

// The same for a b that is read in place, whose rows go to `copy` as they pass.
template <typename T, int kRows, int kVectors>
[[gnu::always_inline]] inline void AddRunAndCopy(
    Terms& terms, AnySteps steps, const Offsets<kRows>& rows, Strips copy,
    Vector<T> (&sums)[kRows][kVectors]) {
  constexpr int kRowBytes = kVectors * kVectorBytes;
  const Offsets<kVectors> strips(copy.strip_stride);
  _Pragma("GCC unroll 1") for (; terms.count > 0; --terms.count) {
    Vector<T> row[kVectors];
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      row[j] = Load<Vector<T>>(terms.b + j * kVectorBytes);
      Store(copy.data + strips.at[j], row[j]);
    }
    // For the next tile, which no hardware foresees.
    LITHE_UNROLL for (int at = 0; at < kRowBytes; at += kCacheLine) {
      PrefetchToL2(terms.b + kRowBytes + at);
    }
    AddOuterProduct<T>(terms.a, rows, row, sums);
    terms.a += steps.a;
    terms.b += steps.b;
    copy.data += kVectorBytes;
  }
}

// Goes along rows of tiles, so that a stays in L1 while b streams from L2.
template <typename T, int kRows, int kVectors, bool kCopies = false>
void MultiplyTiles(Tiles& tiles) {
  using V = Vector<T>;
  constexpr int64_t kTileBytes = kVectors * kVectorBytes;
  constexpr int64_t kLastOffset = kTileBytes - kVectorBytes;
  const Offsets<kRows> rows(tiles.a.row_stride);
  const Offsets<kVectors> strips(tiles.b.strip_stride);
  const AnySteps steps = {tiles.a.column_stride, tiles.b.row_stride};
  // A partial last vector passes through here.
  alignas(kVectorBytes) char partial[kRows * kVectorBytes];

  for (int64_t tile_row = 0; tile_row < tiles.tile_rows; ++tile_row) {
    const char* const first_a =
        tiles.a.data + tile_row * kRows * tiles.a.row_stride;
    const char* first_b = tiles.b.data;
    Rows c = {tiles.c + tile_row * kRows * tiles.c_row_stride,
              tiles.c_row_stride};
    for (int64_t left = tiles.columns * sizeof(T); left > 0;
         left -= kTileBytes) {
      Start start = tiles.start;
      Rows edge = {c.data + kLastOffset, c.stride};
      if (__builtin_expect(left < kTileBytes, 0)) {
        if (start != Start::kReplace) {
          __builtin_memset(partial, 0, sizeof(partial));
          CopyLastLanes(partial, kVectorBytes, edge.data, c.stride, kRows,
                        left - kLastOffset);
        }
        edge = {partial, kVectorBytes};
      }

      Terms terms = {first_a, first_b};
      int64_t depth = tiles.depth;
      do {
        terms.count = depth < kRunTerms ? depth : kRunTerms;
        depth -= terms.count;
        if (tiles.requests.lines_per_turn != 0 &&
            (!kIsBulk<kRows, kVectors> || tiles.depth < kUnrolledTerms)) {
          RequestForTerms(tiles.requests, terms.count);
        }
        V sums[kRows][kVectors];
        const auto for_each = [&](auto visit) __attribute__((always_inline)) {
          VisitTile<T>(sums, c, edge, visit);
        };
        if (__builtin_expect(start == Start::kResume, 0)) {
          for_each([](V& sum, char* at) { sum = Load<V>(at); });
        } else {
          ForEachSum<T>(sums, [](V& sum) { sum = V{}; });
        }
        if constexpr (kCopies) {
          Strips copy = tiles.copy;
          copy.data += (c.data - tiles.c) / kVectorBytes * copy.strip_stride +
                       (tiles.depth - depth - terms.count) * kVectorBytes;
          AddRunAndCopy<T>(terms, steps, rows, copy, sums);
        } else {
          AddRun<T>(terms, steps, rows, strips, tiles.requests, sums);
        }
        if (start == Start::kAdd) {
          for_each([](V& sum, char* at) { sum += Load<V>(at); });
        }
        // As StoreSum does, but only once for all the runs.
        if (depth == 0) ForEachSum<T>(sums, [](V& sum) { Pin(sum += V{}); });
        for_each([](V& sum, char* at) { Store(at, sum); });
        start = Start::kAdd;
      } while (depth > 0);

      if (__builtin_expect(left < kTileBytes, 0)) {
        CopyLastLanes(c.data + kLastOffset, c.stride, partial, kVectorBytes,
                      kRows, left - kLastOffset);
      }
      first_b += kVectors * tiles.b.strip_stride;
      c.data += kTileBytes;
    }
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_TILES_H_
