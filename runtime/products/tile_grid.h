// Covers a band of c with register tiles.

#ifndef LITHE_RUNTIME_PRODUCTS_TILE_GRID_H_
#define LITHE_RUNTIME_PRODUCTS_TILE_GRID_H_

#include <cstdint>

#include "runtime/products/routines.h"

namespace lithe::core::products {

// Computes `rows` of `tiles`, and spreads the `lines` of its requests over that
// time. It changes `tiles.a` and `tiles.c`.
void MultiplyRows(const Routines& routines, int64_t rows, Tiles& tiles,
                  int64_t lines = 0);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_TILE_GRID_H_
