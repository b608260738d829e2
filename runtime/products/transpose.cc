#include "runtime/products/transpose.h"

#include <algorithm>
#include <cstring>

#include "runtime/call/call.h"
#include "runtime/products/block.h"

namespace lithe::core {

void Transpose(Context* context, CpuLevel level, int64_t element_bytes,
               const int64_t* dims, const void* from, void* to) {
  using products::DivideUp;
  const int64_t rows = dims[1];
  const int64_t columns = dims[2];
  if (dims[0] == 0 || rows == 0 || columns == 0) return;
  const int64_t elements = dims[0] * rows * columns;
  if (rows == 1 || columns == 1) {
    std::memcpy(to, from, elements * element_bytes);
    return;
  }
  // A tile and its transpose stay in L2, so each line is fetched once.
  constexpr int64_t kSide = 128;
  const int64_t height = std::max(kSide, kSide * kSide / columns);
  const int64_t width = std::max(kSide, kSide * kSide / rows);
  const int64_t across = DivideUp(columns, width);
  const int64_t each = DivideUp(rows, height) * across;
  const int64_t tiles = dims[0] * each;
  const int64_t blocks =
      std::clamp<int64_t>(elements / kMinParallelCost, 1, tiles);
  const int64_t tiles_per_block = DivideUp(tiles, blocks);
  // Only the size of an element matters to a transpose.
  const products::LevelRoutines& all = products::RoutinesFor(level);
  const products::Routines& routines =
      element_bytes == sizeof(float) ? all.f32 : all.f64;
  ParallelFor(context, blocks, [&](int64_t block, int) {
    const int64_t end = std::min((block + 1) * tiles_per_block, tiles);
    for (int64_t tile = block * tiles_per_block; tile < end; ++tile) {
      const int64_t matrix = tile / each * rows * columns;
      const int64_t row = tile % each / across * height;
      const int64_t column = tile % across * width;
      routines.transpose(static_cast<const char*>(from) +
                             (matrix + row * columns + column) * element_bytes,
                         columns * element_bytes, std::min(height, rows - row),
                         std::min(width, columns - column),
                         static_cast<char*>(to) +
                             (matrix + column * rows + row) * element_bytes,
                         rows * element_bytes);
    }
  });
}

}  // namespace lithe::core
