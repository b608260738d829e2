// The inner loops of convolutions, as each CPU level offers them. Strides and
// offsets are in bytes.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_KERNELS_H_
#define LITHE_RUNTIME_CONVOLUTIONS_KERNELS_H_

#include <cstdint>

namespace lithe::core::convolutions {

inline constexpr int kMaxTileRows = 16;
inline constexpr int kMaxTileVectors = 4;

// A product in which each row of `a` is `runs` runs of `terms` elements, found
// through a table. The rows of `b` are as wide as the tile, and adjacent.
struct RowProduct {
  // Run r of row i starts at a[r * a_pitch + i] + a_offset.
  const char* const* a;
  int64_t a_pitch;
  int64_t a_offset;
  int64_t runs;
  int64_t terms;
  const char* b;
  // The row of b that each run starts at.
  const int64_t* b_rows;
  // Row i is the whole vectors at c[i] + c_offset.
  char* const* c;
  int64_t c_offset;
  // Whether the sums, which start from zero, are added to c.
  bool adds;
  // Memory to request meanwhile, a line for each term. It moves on.
  const char* ahead;
};

// c[i, j] = sum over t of a[t][i] * b[t, j], where a table has the rows of `a`.
// The rows of `b` and of `c` are as wide as the tile; those of `c` are
// adjacent.
struct ColumnProduct {
  const char* const* a;
  int64_t a_offset;
  int64_t terms;
  const char* b;
  int64_t b_step;
  char* c;
  bool adds;
};

// The register tiles for one kind of product. Each function computes `count`
// tiles, from row `first`.
template <typename Product>
struct Tiles {
  using Function = void(Product& product, int64_t first, int64_t count);

  // Both by the vectors of a row, less one; the second then by rows, less one.
  int most_rows[kMaxTileVectors];
  Function* functions[kMaxTileVectors][kMaxTileRows];
};

// Weights `[taps, depth, columns]` in any layout.
struct WeightBlock {
  char* data;
  int64_t taps;
  int64_t depth;
  int64_t columns;
  int64_t tap_stride;
  int64_t depth_stride;
  int64_t column_stride;
};

// The same with adjacent columns, which zeros fill up to whole vectors.
struct PackedWeights {
  char* data;
  int64_t tap_stride;
  int64_t depth_stride;
};

// Squares of vectors, which are `step` apart.
struct Squares {
  char* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t step;
};

// The transforms of such squares: a vector for each interpolation point.
struct Points {
  char* data;
  int64_t point_stride;
  int64_t step;
};

// A square of pixels, of which only these rows and columns are in the image.
struct Patch {
  int64_t offset;
  int8_t first_row;
  int8_t end_row;
  int8_t first_column;
  int8_t end_column;
};

// The first `channels` of `count` patches.
struct Patches {
  char* image;
  int64_t row_stride;
  int64_t column_stride;
  int64_t channels;
  const Patch* list;
  int64_t count;
};

// Winograd's transforms for square windows, and square tiles of outputs.
struct Transforms {
  int window;
  int side;
  void (*from_inputs)(const Patches& from, const Points& to);
  void (*from_outputs)(const Patches& from, const Points& to);
  // Returns false if an output may not be finite.
  bool (*to_outputs)(const Points& from, const Patches& to);
  // These take `count` squares, each of `vectors` adjacent vectors.
  void (*from_weights)(const Squares& from, const Points& to, int64_t count,
                       int64_t vectors);
  void (*to_weights)(const Points& from, const Squares& to, int64_t count,
                     int64_t vectors);
};

inline constexpr int kWinogradSizes = 4;

struct Kernels {
  int64_t element_bytes;
  int64_t lanes;
  int64_t vector_bytes;
  int64_t most_vectors;
  Tiles<RowProduct> row_tiles;
  Tiles<ColumnProduct> column_tiles;
  void (*pack)(const WeightBlock& from, const PackedWeights& to);
  void (*unpack)(const PackedWeights& from, const WeightBlock& to);
  // Copies `bytes` of each row to adjacent rows, filled up to whole vectors.
  void (*pack_rows)(const char* from, int64_t stride, int64_t rows,
                    int64_t bytes, char* to);
  // The reverse, to the rows at to[i] + offset.
  void (*unpack_rows)(const char* from, int64_t rows, int64_t bytes,
                      char* const* to, int64_t offset);
  // Adds the other `parts` to the first, in order.
  void (*add_parts)(char* first, int64_t part_stride, int64_t parts,
                    int64_t vectors);
  bool (*all_finite)(const char* from, int64_t vectors);
  // Null for float64, whose users want its accuracy.
  const Transforms* winograd;
};

struct LevelKernels {
  Kernels f32;
  Kernels f64;
};

// The baseline is NEON on ARM, where the others do not exist.
extern const LevelKernels kBaselineKernels;
extern const LevelKernels kX86V3Kernels;
extern const LevelKernels kX86V4Kernels;

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_KERNELS_H_
