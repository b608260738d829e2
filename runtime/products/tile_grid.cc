#include "runtime/products/tile_grid.h"

#include <algorithm>

#include "runtime/products/block.h"

namespace lithe::core::products {
namespace {

// Covers the columns of `tiles` with tiles of one height: the widest that there
// is, then one for the rest.
void MultiplyRowsOfTiles(const Routines& routines, int64_t height,
                         int64_t vectors, Tiles& tiles) {
  const int64_t widest = routines.tile_vectors[height];
  const auto* multiply = routines.multiply[height - 1];
  if (vectors <= widest) return multiply[vectors - 1](tiles);
  const int64_t rest =
      static_cast<uint32_t>(vectors) % static_cast<uint32_t>(widest);
  if (rest == 0) return multiply[widest - 1](tiles);

  const int64_t columns = tiles.columns;
  char* const b = tiles.b.data;
  char* const c = tiles.c;
  tiles.columns = (vectors - rest) << routines.lanes_log2;
  multiply[widest - 1](tiles);
  tiles.b.data += (vectors - rest) * tiles.b.strip_stride;
  tiles.c += tiles.columns * routines.element_bytes;
  tiles.columns = columns - tiles.columns;
  multiply[rest - 1](tiles);
  tiles.b.data = b;
  tiles.c = c;
  tiles.columns = columns;
}

// The greatest height of the tiles of a band that is `vectors` wide.
int64_t HeightFor(const Routines& routines, int64_t rows, int64_t vectors) {
  // A narrow band is one tile wide, and that tile is as high as it can be.
  const int64_t narrow = routines.tile_vectors[kMaxTileRows];
  const int64_t main = routines.tile_vectors[kMainTileRows];
  if (vectors <= narrow) return kMaxTileRows;
  if (vectors == main + 1) {
    int64_t height = kMainTileRows;
    while (routines.tile_vectors[height] < vectors) --height;
    return height;
  }
  // The main tiles may leave a rest of at most half their width, which has too
  // few sums to keep the units busy. Higher tiles may leave a better one.
  if (narrow > 1 && rows > 2 * kMainTileRows && vectors < 4 * main) {
    const auto leaves_little = [&](uint32_t width) {
      const uint32_t rest = static_cast<uint32_t>(vectors) % width;
      return rest != 0 && 2 * rest <= width;
    };
    if (leaves_little(main) && !leaves_little(narrow)) return kMaxTileRows;
  }
  return kMainTileRows;
}

}  // namespace

// Heights differ by at most one, since a very low tile has too few sums.
void MultiplyRows(const Routines& routines, int64_t rows, Tiles& tiles,
                  int64_t lines) {
  const int64_t vectors = ((tiles.columns - 1) >> routines.lanes_log2) + 1;
  const int64_t limit = HeightFor(routines, rows, vectors);
  int64_t count = 1;
  int64_t height = rows;
  if (rows > limit) {
    count = DivideUp(rows, limit);
    height = DivideUp(rows, count);
  }
  if (lines != 0) {
    const int64_t turns =
        count * DivideUp(vectors, routines.tile_vectors[height]) *
        std::max<int64_t>(tiles.depth >> routines.turn_terms_log2, 1);
    tiles.requests.lines_per_turn = DivideUp(lines, turns);
  }
  const int64_t lower = count * height - rows;
  tiles.tile_rows = count - lower;
  MultiplyRowsOfTiles(routines, height, vectors, tiles);
  if (lower == 0) return;
  tiles.a.data += tiles.tile_rows * height * tiles.a.row_stride;
  tiles.c += tiles.tile_rows * height * tiles.c_row_stride;
  tiles.tile_rows = lower;
  MultiplyRowsOfTiles(routines, height - 1, vectors, tiles);
}

}  // namespace lithe::core::products
