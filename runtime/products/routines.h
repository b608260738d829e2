// The inner loops of a product, as compiled for one CPU level and element type.
//
// They see b as strips, each one vector wide. Strides here count bytes.

#ifndef LITHE_RUNTIME_PRODUCTS_ROUTINES_H_
#define LITHE_RUNTIME_PRODUCTS_ROUTINES_H_

#include <cstdint>

#include "runtime/contract/context.h"
#include "runtime/contract/product_hints.h"

namespace lithe::core::products {

// The most rows and vectors of c that a register tile holds.
inline constexpr int kMaxTileRows = 8;
inline constexpr int kMaxTileVectors = 8;
// The height of the tile that large products use, on every level.
inline constexpr int kMainTileRows = 6;

// The most rows that pass a block of b together. It is a multiple of the usual
// heights of tiles, and of the lanes of a vector.
inline constexpr int64_t kBandRows = 48;

// An element of c is the sum of runs of so many terms. Each run starts at zero,
// which keeps its rounding errors small.
inline constexpr int64_t kRunTerms = 128;

// The widths of the panels of b that rows with many zeros are multiplied by.
inline constexpr int kNarrowPanelVectors = 8;
inline constexpr int kWidePanelVectors = 12;

inline constexpr int64_t kCacheLine = 64;

struct Matrix {
  char* At(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }

  char* data;
  int64_t row_stride;
  int64_t column_stride;
};

// A block of b whose vectors can all be read whole.
struct Strips {
  char* data;
  int64_t row_stride;
  int64_t strip_stride;
};

// Rows of memory.
struct Area {
  const char* row;
  int64_t row_stride;
  int64_t row_bytes;
  int64_t rows;
};

// Memory that will be needed soon. A tile requests a few lines for each turn of
// its loop, which hides their latency; in a burst they would stall it.
struct Requests {
  void Clear() {
    line = row_end = nullptr;
    lines_per_turn = area_count = 0;
  }

  // What is left of the current row.
  const char* line;
  const char* row_end;
  int64_t lines_per_turn;
  // None is empty, and the last goes first.
  int64_t area_count;
  Area areas[3 + kMaxStreams];
};

// What a tile does with the values that c holds.
enum class Start {
  kReplace,
  kAdd,     // They are the sums of whole runs.
  kResume,  // They are the first part of the tile's only run.
};

// A grid of equal register tiles of c.
struct Tiles {
  Matrix a;
  Strips b;
  char* c;
  int64_t c_row_stride;
  int64_t depth;  // At least 1.
  int64_t tile_rows;
  // Ends in the last vector of a tile. Lanes past the end are not stored.
  int64_t columns;
  Start start;
  Requests requests;
  Strips copy;  // Only for multiply_and_copy.
};

// A few contiguous rows of a, times contiguous columns of b.
struct FewRows {
  const char* a;
  int64_t a_row_stride;
  const char* b;
  int64_t b_column_stride;
  char* c;
  int64_t c_row_stride;
  int64_t depth;    // At least the lanes of a vector.
  int64_t columns;  // A multiple of kColumnAlignment.
  // If not 0, the columns are adjacent, and b is requested so far ahead.
  int64_t bytes_ahead;
};

// Contiguous rows of a, times a panel of b.
struct SparseRows {
  const char* a;
  int64_t a_row_stride;
  // For each row, the terms that are not zero.
  const uint64_t* masks;
  int64_t rows;
  int64_t depth;  // From 1 to the panel's.
  const char* b;  // Strips, as PanelRoutines says.
  // Each has adjacent rows, as wide as the panel, or is null. The sums go on
  // from `run`, then are added to `totals`, and are stored in `to`.
  const char* run;
  const char* totals;
  char* to;
  Requests requests;  // A turn is a row.
};

// For panels of b of one depth.
struct PanelRoutines {
  int64_t depth;
  int64_t strip_stride;
  // Writes a mask for each `depth` elements of a row.
  void (*find_nonzeros)(const char* row, int64_t length, uint64_t* masks,
                        int64_t mask_stride);
  // These skip no term if b holds an infinity or a NaN, since zero times it is
  // NaN. The second is null if a wide panel would not fit the cache.
  void (*multiply_narrow)(SparseRows& rows);
  void (*multiply_wide)(SparseRows& rows);
};

struct Routines {
  int64_t element_bytes;
  int64_t lanes_log2;
  // The terms of a tile's turn.
  int64_t turn_terms_log2;
  // The widest tile of each height, in vectors.
  int64_t tile_vectors[kMaxTileRows + 1];
  // By rows - 1 and vectors - 1. Each adds the terms of a run in order.
  void (*multiply[kMaxTileRows][kMaxTileVectors])(Tiles& tiles);
  // One row of whole main tiles, which reads b in place and copies it.
  void (*multiply_and_copy)(Tiles& tiles);
  // By rows - 1.
  int64_t few_rows_at_once;
  void (*multiply_few_rows[kMaxTileRows])(const FewRows& rows);
  // Copies b, of any strides, to `to`, whose rows are one vector apart.
  void (*pack_b)(const Matrix& b, int64_t depth, int64_t columns,
                 const Strips& to);
  // Copies a band of a, whose columns are contiguous, to [depth][kBandRows].
  void (*pack_a)(const Matrix& a, int64_t rows, int64_t depth, char* to);
  // One element of c, summed across the lanes of several vectors.
  void (*dot)(const char* a, int64_t a_stride, const char* b, int64_t b_stride,
              int64_t depth, char* c);
  // to[i] = parts[0][i] + parts[1][i] + ..., from left to right.
  void (*add_parts)(const char* parts, int64_t part_stride, int64_t part_count,
                    int64_t elements, char* to);
  // Writes the transpose of a matrix. Both have contiguous rows.
  void (*transpose)(const char* from, int64_t from_stride, int64_t rows,
                    int64_t columns, char* to, int64_t to_stride);

  // What a term costs for each vector of a panel, where a tile takes 0.5.
  double sparse_term_cycles;
  // Each term reads a row of the panel, so all of it must stay in L1.
  PanelRoutines for_small_cache;
  PanelRoutines for_large_cache;
};

// Writes `count` float32 elements from as many adjacent ones.
using Conversion = void(const char* from, int64_t count, char* to);

struct LevelRoutines {
  Routines f32;
  Routines f64;
  // From float32 to the nearest bfloat16. It may work in place.
  Conversion* round;
  // Replaces each x by round(factor * x) / factor.
  void (*round_multiples)(char* data, int64_t count, float factor);
  // From bfloat16.
  Conversion* widen;
};

// SSE2 on x86 and NEON on AArch64: what needs no compiler flag.
extern const LevelRoutines kBaselineRoutines;
#if defined(__x86_64__)
extern const LevelRoutines kX86V3Routines;
extern const LevelRoutines kX86V4Routines;
#endif

inline const LevelRoutines& RoutinesFor([[maybe_unused]] CpuLevel level) {
  const LevelRoutines* routines = &kBaselineRoutines;
#if defined(__x86_64__)
  if (level == CpuLevel::kX86V3) routines = &kX86V3Routines;
  if (level == CpuLevel::kX86V4) routines = &kX86V4Routines;
#endif
  return *routines;
}

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_ROUTINES_H_
