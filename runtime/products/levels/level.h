// The table of routines for the CPU level of the including file.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_LEVEL_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_LEVEL_H_

#include <cstdint>

#include "runtime/products/levels/bfloat16.h"
#include "runtime/products/levels/few_rows.h"
#include "runtime/products/levels/packing.h"
#include "runtime/products/levels/sparse_rows.h"
#include "runtime/products/levels/sums.h"
#include "runtime/products/levels/tiles.h"
#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {
namespace {

template <typename T, int kRows = 1, int kVectors = 1>
constexpr void ListTiles(Routines& routines) {
  routines.tile_vectors[kRows] = kVectors;
  routines.multiply[kRows - 1][kVectors - 1] =
      MultiplyTiles<T, kRows, kVectors>;
  if constexpr (kVectors < TileVectors(kRows)) {
    ListTiles<T, kRows, kVectors + 1>(routines);
  } else if constexpr (kRows < kMaxTileRows) {
    ListTiles<T, kRows + 1, 1>(routines);
  }
}

template <typename T, int kRows = 1>
constexpr void ListFewRows(Routines& routines) {
  routines.few_rows_at_once = kRows;
  routines.multiply_few_rows[kRows - 1] = MultiplyFewRows<T, kRows>;
  if constexpr (kRows < kFewRowsAtOnce) ListFewRows<T, kRows + 1>(routines);
}

template <typename T>
constexpr Routines MakeRoutines() {
  Routines routines = {
      .element_bytes = sizeof(T),
      .lanes_log2 = __builtin_ctz(kLanes<T>),
      .turn_terms_log2 = __builtin_ctz(kTurnTerms),
      .multiply_and_copy =
          MultiplyTiles<T, kMainTileRows, TileVectors(kMainTileRows), true>,
      .pack_b = PackB<T>,
      .pack_a = PackA<T>,
      .dot = Dot<T>,
      .add_parts = AddParts<T>,
      .transpose = Transpose<T>,
      .sparse_term_cycles = kSparseTermCycles,
      .for_small_cache = MakePanelRoutines<T, 24 << 10>(),
      .for_large_cache = MakePanelRoutines<T, 32 << 10>()};
  ListTiles<T>(routines);
  ListFewRows<T>(routines);
  return routines;
}

// A constant, so no code of this level runs while the program starts.
constexpr LevelRoutines kThisLevel = {MakeRoutines<float>(),
                                      MakeRoutines<double>(), Round,
                                      RoundMultiples, Widen};

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_LEVEL_H_
