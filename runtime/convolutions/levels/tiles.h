// Register tiles, which read one operand through a table of pointers.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TILES_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TILES_H_

#include <cstdint>
#include <type_traits>

#include "runtime/convolutions/kernels.h"
#include "runtime/convolutions/levels/lanes.h"

namespace lithe::core::convolutions {
namespace {

constexpr int kCacheLine = 64;

template <typename T, int kRows, int kVectors>
struct Sums {
  static constexpr int64_t kRowBytes = int64_t{kVectors} * kVectorBytes;

  // Adds the outer product of the elements at `a(i)` and the row at `b`.
  template <typename Address>
  [[gnu::always_inline]] void AddTerm(Address a, const char* b) {
    Vector<T> row[kVectors];
    LITHE_UNROLL for (int64_t j = 0; j < kVectors; ++j) {
      row[j] = Load<Vector<T>>(b + j * kVectorBytes);
    }
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      const Vector<T> factor = Broadcast<T>(a(i));
      LITHE_UNROLL for (int j = 0; j < kVectors; ++j) {
        at[i][j] = MultiplyAdd<T>(factor, row[j], at[i][j]);
        Pin(at[i][j]);
      }
    }
  }

  // Row i goes to `c(i)`.
  template <typename Address>
  [[gnu::always_inline]] void Finish(Address c, bool adds) {
    if (adds) {
      LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
        const char* row = c(i);
        LITHE_UNROLL for (int64_t j = 0; j < kVectors; ++j) {
          at[i][j] += Load<Vector<T>>(row + j * kVectorBytes);
        }
      }
    }
    LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
      char* row = c(i);
      LITHE_UNROLL for (int64_t j = 0; j < kVectors; ++j) {
        Store(row + j * kVectorBytes, at[i][j]);
      }
    }
  }

  // A narrow tile has no loads to spare for this.
  template <typename Address>
  [[gnu::always_inline]] static void Request(Address c) {
    if constexpr (kVectors > 1) {
      LITHE_UNROLL for (int i = 0; i < kRows; ++i) {
        const char* row = c(i);
        LITHE_UNROLL for (int j = 0; j < kRowBytes; j += kCacheLine) {
          __builtin_prefetch(row + j);
        }
      }
    }
  }

  Vector<T> at[kRows][kVectors] = {};
};

template <typename T, int kRows, int kVectors>
void MultiplyTiles(RowProduct& product, int64_t first, int64_t count) {
  using Tile = Sums<T, kRows, kVectors>;
  const char* ahead = product.ahead;
  for (; count > 0; --count, first += kRows) {
    auto c = [rows = product.c + first, offset = product.c_offset](int i) {
      return rows[i] + offset;
    };
    Tile::Request(c);
    Tile sums;
    int64_t run = 0;
    do {
      const char* const* table = product.a + run * product.a_pitch + first;
      const char* a[kRows];
      LITHE_UNROLL for (int i = 0; i < kRows; ++i) a[i] = table[i];
      const char* b = product.b + product.b_rows[run] * Tile::kRowBytes;
      int64_t at = product.a_offset;
      const int64_t end = at + product.terms * int64_t{sizeof(T)};
      do {
        sums.AddTerm([&](int i) { return a[i] + at; }, b);
        if constexpr (kVectors > 1) {
          __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
          ahead += kVectorBytes;
        }
        b += Tile::kRowBytes;
        at += sizeof(T);
        // One index for all rows, and not a pointer that moves for each.
        asm("" : "+r"(at));
      } while (at != end);
    } while (++run < product.runs);
    sums.Finish(c, product.adds);
  }
  product.ahead = ahead;
}

template <typename T, int kRows, int kVectors>
void MultiplyTiles(ColumnProduct& product, int64_t first, int64_t count) {
  using Tile = Sums<T, kRows, kVectors>;
  for (; count > 0; --count, first += kRows) {
    auto c = [rows = product.c + first * Tile::kRowBytes](int i) {
      return rows + i * Tile::kRowBytes;
    };
    Tile::Request(c);
    Tile sums;
    const int64_t offset = product.a_offset + first * int64_t{sizeof(T)};
    const char* const* table = product.a;
    const char* const* end = table + product.terms;
    const char* b = product.b;
    const int64_t b_step = product.b_step;
    do {
      const char* a = *table + offset;
      asm("" : "+r"(a));
      sums.AddTerm([&](int i) { return a + i * sizeof(T); }, b);
      b += b_step;
    } while (++table != end);
    sums.Finish(c, product.adds);
  }
}

// Each tile is code, so float64 has only the smaller ones.
template <typename T>
constexpr int kMostVectors = sizeof(T) == 4 && kRegisters == 32 ? 4 : 2;

template <typename T, typename Product>
constexpr int MostRows(int vectors) {
  // The rows of a RowProduct each need a register for their address.
  int most = std::is_same_v<Product, RowProduct> ? 10 : vectors == 1 ? 16 : 12;
  if (vectors > 2) most = 8;
  if (sizeof(T) == 8) most = 6;
  const int fitting = (kRegisters - vectors - 1) / vectors;
  return most < fitting ? most : fitting;
}

template <typename T, typename Product, int kVectors = 1, int kRows = 1>
constexpr void ListTiles(Tiles<Product>& tiles) {
  tiles.most_rows[kVectors - 1] = kRows;
  tiles.functions[kVectors - 1][kRows - 1] = MultiplyTiles<T, kRows, kVectors>;
  if constexpr (kRows < MostRows<T, Product>(kVectors)) {
    ListTiles<T, Product, kVectors, kRows + 1>(tiles);
  } else if constexpr (kVectors < kMostVectors<T>) {
    ListTiles<T, Product, kVectors + 1, 1>(tiles);
  }
}

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TILES_H_
