// The micro-kernel: a tile of c in registers, and one pass over the depth.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_TILES_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_TILES_H_

#include <cstdint>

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
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      const Vector<T> factor = Broadcast<T>(a + rows.at[i]);
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = MultiplyAdd<T>(factor, row[j], sums[i][j]);
      }
    }
  } else {
    Vector<T> column[kRows];
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      column[i] = Broadcast<T>(a + rows.at[i]);
    }
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      const Vector<T> factor = Load<Vector<T>>(b + strips.at[j]);
      LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
        sums[i][j] = MultiplyAdd<T>(column[i], factor, sums[i][j]);
      }
    }
  }
}

// One tile, whose last vector holds `last_bytes` of c.
template <typename T, int kRows, int kVectors>
[[gnu::always_inline]] inline void MultiplyTile(const Tiles& tiles,
                                                const char* a, const char* b,
                                                char* c, int64_t last_bytes) {
  constexpr int kLast = kVectors - 1;
  const bool whole = last_bytes >= kVectorBytes;
  // A partial last vector passes through `edge`.
  alignas(kVectorBytes) char edge[kRows * kVectorBytes];
  const int64_t c_row_stride = tiles.c_row_stride;
  char* const c_last = c + kLast * kVectorBytes;
  char* const last = whole ? c_last : edge;
  const int64_t last_stride = whole ? c_row_stride : kVectorBytes;
  const auto place = [&](int i, int j) {
    return j == kLast ? last + i * last_stride
                      : c + i * c_row_stride + j * kVectorBytes;
  };

  Vector<T> sums[kRows][kVectors];
  if (tiles.resume) {
    if (!whole) {
      __builtin_memset(edge, 0, sizeof(edge));
      CopyLastLanes(edge, kVectorBytes, c_last, c_row_stride, kRows,
                    last_bytes);
    }
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = Load<Vector<T>>(place(i, j));
      }
    }
  } else {
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = Vector<T>{};
    }
  }

  const Offsets<kRows> rows(tiles.a.row_stride);
  const Offsets<kVectors> strips(tiles.b.strip_stride);
  int64_t depth = tiles.depth;
  _Pragma("GCC unroll 1") do {
    AddTerm<T>(a, rows, b, strips, sums);
    a += tiles.a.column_stride;
    b += tiles.b.row_stride;
    asm("" : "+r"(a), "+r"(b));
  }
  while (--depth != 0);

  LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
    LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
      Store(place(i, j), sums[i][j]);
    }
  }
  if (!whole) {
    CopyLastLanes(c_last, c_row_stride, edge, kVectorBytes, kRows, last_bytes);
  }
}

// Goes along rows of tiles, so that a stays in L1 while b streams from L2.
template <typename T, int kRows, int kVectors>
void MultiplyTiles(const Tiles& tiles) {
  constexpr int64_t kTileBytes = kVectors * kVectorBytes;
  const int64_t row_bytes = tiles.columns * sizeof(T);
  for (int64_t i = 0; i < tiles.tile_rows; ++i) {
    const char* a = tiles.a.data + i * tiles.a_tile_stride;
    const char* b = tiles.b.data;
    char* c = tiles.c + i * kRows * tiles.c_row_stride;
    for (int64_t left = row_bytes; left > 0; left -= kTileBytes) {
      MultiplyTile<T, kRows, kVectors>(tiles, a, b, c,
                                       left - kTileBytes + kVectorBytes);
      b += kVectors * tiles.b.strip_stride;
      c += kTileBytes;
    }
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_TILES_H_
