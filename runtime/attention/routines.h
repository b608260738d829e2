// The inner loops of attention, for one CPU level and one type of float.
//
// A *tile* is up to kTileVectors vectors of queries. A *panel* is a matrix with
// a lane for each of them, whose rows have room for a whole tile. Strides count
// bytes.

#ifndef LITHE_RUNTIME_ATTENTION_ROUTINES_H_
#define LITHE_RUNTIME_ATTENTION_ROUTINES_H_

#include <cstdint>

namespace lithe::core::attention {

inline constexpr int kTileVectors = 4;
inline constexpr int kMaxTileRows = 64;
inline constexpr int kBlockKeys = 64;
inline constexpr int64_t kCacheLine = 64;
// A score below this is expected to have a weight of zero.
inline constexpr double kFaint = -1000;

struct Matrix {
  const char* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Evenly spaced runs of cache lines. Each has those at multiples of `step`,
// below `bytes`.
struct Runs {
  const char* first;
  int64_t step;
  int64_t bytes;
  int64_t run_stride;
  int64_t count;
};

// Memory that will be needed soon. A product requests a line every few terms,
// from the last area first; in a burst they would stall it.
struct Requests {
  // The run under way. Between runs the step is 0.
  const char* line = reinterpret_cast<const char*>(this);
  const char* end = line;
  int64_t step = 0;
  int64_t count = 0;
  // The operands of a tile, of the next problem's keys and of a block.
  Runs areas[12];
};

// c[rows, vectors] = a[rows, depth] @ b[depth, vectors]. Each sum starts from
// zero, and is added to c if `adds`.
struct Multiplication {
  Matrix a;
  const char* b;
  int64_t b_stride;
  char* c;
  int64_t c_stride;
  int64_t rows;
  int64_t depth;
  int64_t vectors;
  bool adds;
  // Whether c may be outside the nearest caches, unless it was requested.
  bool c_is_far = false;
};

// Rows that may lie anywhere. Up to the end of the tile, `starts` repeats the
// last.
struct Rows {
  char* const* starts;
  int64_t count;
  int64_t length;
  int64_t column_stride;
};

// What the ceilings say of a block of keys, for one vector of queries.
struct Sight {
  // The highest ceiling of the keys from `end` on, which are all faint.
  float rest;
  int16_t end;
  // The keys before this have the ceiling that nothing hides.
  int16_t clear_end;
};

struct Routines {
  int64_t element_bytes;
  int64_t lanes;
  int64_t lanes_log2;

  void (*multiply)(const Multiplication& m, Requests& requests);
  // panel[i][0] = row i of `keys` . `row`, over whole vectors.
  void (*dots)(const Matrix& keys, int64_t count, const char* row,
               int64_t vectors, char* panel);
  // to[lane] = the sum over the rows of a * b.
  void (*lane_dots)(const char* a, const char* b, int64_t rows, int64_t vectors,
                    char* to);

  // A row of the panel takes `stride` bytes. With a factor of 1 it moves bits
  // only.
  void (*to_lanes)(const Rows& from, double factor, char* panel,
                   int64_t stride);
  // Each lane has a factor. The rows of `to` are contiguous.
  void (*from_lanes)(const char* panel, const char* factors, const Rows& to);
  // Pads each row with zeros to whole vectors.
  void (*copy_rows)(const Rows& from, double factor, char* to,
                    int64_t to_stride);
  // to = factor * from, or to += that. Both have contiguous rows.
  void (*put_rows)(const Matrix& from, int64_t rows, int64_t length,
                   double factor, bool adds, char* to, int64_t to_stride);
  // Multiplies each lane of a panel by its own factor.
  void (*scale_lanes)(char* panel, int64_t rows, int64_t vectors,
                      const char* factors);
  // Infinity if there is a NaN.
  double (*largest_magnitude)(const Matrix& x, int64_t rows, int64_t length);

  // Stores -inf in row i of a lane, unless i - its query is in [from, to).
  void (*hide)(char* scores, int64_t rows, int64_t vectors,
               const int64_t* queries, int64_t from, int64_t to);
  // One step of a running softmax. `running` is a panel of three rows: the
  // highest score, the sum of exponentials, and the factor by which this step
  // shrinks earlier ones. Returns whether any factor differs from 1.
  bool (*exponentiate)(char* scores, int64_t rows, int64_t vectors,
                       char* running);
  // Replaces each sum by its reciprocal, or by `if_zero`.
  void (*invert_sums)(char* running, int64_t vectors, double if_zero);
  // Scores become weights, by a panel of the statistics.
  void (*weigh)(char* scores, int64_t rows, int64_t vectors,
                const char* statistics);
  // cotangents = weights * (cotangents - means). Without `means`, these
  // are all the weights.
  void (*pull_softmax)(char* cotangents, const char* weights, int64_t rows,
                       int64_t vectors, const char* means);
  Sight (*look)(const char* ceilings, int64_t rows, double unhidden);
};

struct LevelRoutines {
  Routines f32;
  Routines f64;
  // These two write panels of i32, whose rows take `stride` bytes.
  void (*bools_to_lanes)(const Rows& from, char* panel, int64_t stride);
  // Row i has the bits of `positions[lane] + i`, as lithe.random_bits has.
  void (*draw_bits)(int64_t seed, const int64_t* positions, int64_t lanes,
                    int64_t rows, char* panel, int64_t stride);
  // Fills `bytes` of each of `rows` with copies of its element, of 4 or 8
  // bytes. One of 1 byte becomes an i32.
  void (*repeat)(const char* from, int64_t from_stride, int64_t element_bytes,
                 int64_t rows, int64_t bytes, char* to);
};

extern const LevelRoutines kBaselineRoutines;
#if defined(__x86_64__)
extern const LevelRoutines kX86V3Routines;
extern const LevelRoutines kX86V4Routines;
#endif

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_ROUTINES_H_
