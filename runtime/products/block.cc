// The loops around the micro-kernel, from the outside in: columns, so that a
// block of b fits L2; depth; bands of rows, after each of which the epilogue
// runs; tiles. Steps of the depth keep the runs of terms as they are, so
// none of these choices changes a bit of the result.

#include "runtime/products/block.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "runtime/contract/context.h"
#include "runtime/products/routines.h"
#include "runtime/system/cpu.h"

namespace lithe::core::products {
namespace {

// A row of a in one step of the depth. Six of them stay in L1.
constexpr int64_t kMaxDepthBytes = 2048;
// A block of b. It stays in an L2 of 512 KiB while a and c pass through.
constexpr int64_t kBlockBytes = 256 << 10;
// A multiple of the width of the main tile, on every level.
constexpr int64_t kColumnUnit = 64;
constexpr int64_t kMaxColumnStep = 512;
// A multiple of the usual tile heights. The last band takes a few rows more
// rather than leave them to a band of their own.
constexpr int64_t kBandRows = 48;
constexpr int64_t kMaxBandRows = kBandRows + 12;
// So few rows read b too seldom to repay a copy.
constexpr int64_t kFewRows = 2 * kMainTileRows;
// Rows this far apart have a page, and a few sets of L1, nearly to themselves.
constexpr int64_t kWideRowBytes = 2048;
// The rows of a wide b that the hardware can prefetch at once.
constexpr int64_t kStreamedRows = 16;
// An operand that spans no more than this is in L1 whatever its strides.
constexpr int64_t kSmallOperandBytes = 16 << 10;

// Scratch holds a block of b, then a band of a.
constexpr int64_t kBandOffset = kBlockBytes + (64 << 10);
static_assert(kBandOffset + kMaxBandRows * (kMaxDepthBytes + kCacheLine) <=
              kScratchBytes);

// The least step that covers `size` in as few steps as `limit` does.
int64_t EvenStep(int64_t size, int64_t limit) {
  return size <= limit ? size : DivideUp(size, DivideUp(size, limit));
}

int64_t DepthStep(const Problem& problem) {
  const bool is_f32 = problem.routines->element_bytes == sizeof(float);
  const int64_t limit = is_f32 ? kMaxDepthBytes / 4 : kMaxDepthBytes / 8;
  // A transposed a is copied once for each step of the columns, so those are
  // made wide, and the depth short. That also leaves room in L2 for the next
  // blocks, which in a weight gradient come from memory.
  const bool is_transposed =
      problem.a.row_stride == problem.routines->element_bytes;
  const int64_t step = is_transposed ? kRunTerms : EvenStep(problem.k, limit);
  return std::min(RoundUp(step, kRunTerms), problem.k);
}

int64_t ColumnStep(int64_t columns, int64_t depth_bytes) {
  if (columns <= kMaxColumnStep &&
      RoundUp(columns, kColumnUnit) * depth_bytes <= kBlockBytes) {
    return columns;
  }
  const int64_t fitting = kBlockBytes / std::max<int64_t>(depth_bytes, 1);
  const int64_t limit =
      std::min(kMaxColumnStep, fitting / kColumnUnit * kColumnUnit);
  return RoundUp(EvenStep(columns, limit), kColumnAlignment);
}

// A copy of b pays if enough rows of tiles read it, and it is scattered enough
// to collide in the cache.
bool ReadsBInPlace(const Problem& problem, int64_t rows, int64_t depth) {
  if (problem.b.column_stride != problem.routines->element_bytes) return false;
  return rows <= kFewRows ||
         depth * std::abs(problem.b.row_stride) <= kSmallOperandBytes;
}

// Likewise for a. Only a transposed a is ever scattered.
bool PacksA(const Problem& problem, int64_t depth, int64_t columns) {
  if (problem.a.row_stride != problem.routines->element_bytes) return false;
  const int64_t stride = std::abs(problem.a.column_stride);
  // With such a stride, all columns compete for a few sets of the cache.
  const bool collides = stride % kWideRowBytes == 0;
  return depth * stride > 2 * kSmallOperandBytes &&
         columns > (collides ? 8 : 32);
}

bool IsBeyondCache(const Problem& problem) {
  const int64_t elements =
      problem.m * (problem.k + problem.n) +
      (problem.b_strip_stride != 0 ? 0 : problem.k * problem.n);
  return elements * problem.routines->element_bytes > kBlockBytes;
}

// Requests for the next a and b made products 3% to 9% slower on Skylake.
bool RequestingOperandsPays() { return !CpuIsIntel(); }

// Covers the columns of `tiles` with tiles of one height: the widest that there
// is, then one for the rest.
void MultiplyRowsOfTiles(const Routines& routines, int64_t height,
                         Tiles& tiles) {
  const int64_t columns = tiles.columns;
  const int64_t vectors = ((columns - 1) >> routines.lanes_log2) + 1;
  const int64_t widest = routines.tile_vectors[height];
  const auto* multiply = routines.multiply[height - 1];
  if (vectors <= widest) return multiply[vectors - 1](tiles);
  const int64_t rest =
      static_cast<uint32_t>(vectors) % static_cast<uint32_t>(widest);
  if (rest == 0) return multiply[widest - 1](tiles);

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

// Covers `rows` with tiles whose heights differ by at most one, since a very
// low tile has too few sums to hide the latency of the arithmetic.
void MultiplyRows(const Routines& routines, int64_t rows, Tiles& tiles) {
  // A narrow block is one tile wide, and that tile is as high as it can be.
  const int64_t vectors = ((tiles.columns - 1) >> routines.lanes_log2) + 1;
  int64_t limit = kMainTileRows;
  if (vectors <= routines.tile_vectors[kMaxTileRows]) {
    limit = kMaxTileRows;
  } else if (vectors == routines.tile_vectors[kMainTileRows] + 1) {
    while (routines.tile_vectors[limit] < vectors) --limit;
  }
  int64_t count = 1;
  int64_t height = rows;
  if (rows > limit) {
    count = DivideUp(rows, limit);
    height = DivideUp(rows, count);
  }
  const int64_t lower = count * height - rows;
  tiles.tile_rows = count - lower;
  tiles.a_tile_stride = height * tiles.a.row_stride;
  MultiplyRowsOfTiles(routines, height, tiles);
  if (lower == 0) return;
  tiles.a.data += tiles.tile_rows * tiles.a_tile_stride;
  tiles.c += tiles.tile_rows * height * tiles.c_row_stride;
  tiles.tile_rows = lower;
  tiles.a_tile_stride -= tiles.a.row_stride;
  MultiplyRowsOfTiles(routines, height - 1, tiles);
}

// The same, on a copy of a in `buffer` for all whole main tiles.
void PackAndMultiplyRows(const Routines& routines, int64_t rows, Tiles& tiles,
                         char* buffer) {
  const Matrix a = tiles.a;
  const int64_t column_bytes = kMainTileRows * routines.element_bytes;
  tiles.tile_rows = rows / kMainTileRows;
  tiles.a_tile_stride =
      RoundUp(tiles.depth * column_bytes, kCacheLine) | kCacheLine;
  routines.pack_a(a, rows, tiles.depth, buffer, tiles.a_tile_stride);
  tiles.a = {buffer, routines.element_bytes, column_bytes};
  MultiplyRowsOfTiles(routines, kMainTileRows, tiles);

  const int64_t done = tiles.tile_rows * kMainTileRows;
  if (done == rows) return;
  tiles.a = {a.data + done * a.row_stride, a.row_stride, a.column_stride};
  tiles.c += done * tiles.c_row_stride;
  MultiplyRows(routines, rows - done, tiles);
}

// A block of b, and the terms of c that come from it.
struct Step {
  Range columns;
  Range depth;
  bool in_place;
};

// Where the steps of a block fall.
struct Schedule {
  int64_t k;
  int64_t depth_step;
  int64_t column_step;
  int64_t column_end;
  // The columns of b from here on are read from a copy.
  int64_t in_place_end;

  Step StartingAt(int64_t column) const {
    const bool in_place = column < in_place_end;
    const int64_t end = in_place ? in_place_end : column_end;
    return {{column, std::min(column + column_step, end)},
            {0, depth_step},
            in_place};
  }

  // After the last step comes one with no columns.
  Step After(const Step& step) const {
    if (step.depth.end == k) return StartingAt(step.columns.end);
    return {step.columns,
            {step.depth.end, std::min(step.depth.end + depth_step, k)},
            step.in_place};
  }
};

Schedule MakeSchedule(const Problem& problem, int64_t rows, Range columns) {
  const Routines& routines = *problem.routines;
  int64_t depth = DepthStep(problem);
  // A partial vector cannot be read in place. A step of its own for the last
  // columns pays only for a few rows.
  int64_t in_place_end = columns.begin;
  if (problem.b_strip_stride == 0 && !problem.subtracts &&
      ReadsBInPlace(problem, rows, depth)) {
    if ((columns.end & ((1 << routines.lanes_log2) - 1)) == 0) {
      in_place_end = columns.end;
    } else if (rows <= kFewRows) {
      in_place_end = columns.end & -kColumnAlignment;
    }
    // Going far down a wide b would touch a page for each line.
    const int64_t stride = std::abs(problem.b.row_stride);
    if (stride >= kWideRowBytes && depth * stride > kBlockBytes) {
      depth = std::min(depth, kStreamedRows);
    }
  }
  return {
      .k = problem.k,
      .depth_step = depth,
      .column_step = ColumnStep(columns.size(), depth * routines.element_bytes),
      .column_end = columns.end,
      .in_place_end = in_place_end};
}

void Negate(const Routines& routines, const Strips& strips, const Step& step) {
  using Words = uint64_t __attribute__((vector_size(16), may_alias));
  const uint64_t signs = routines.element_bytes == sizeof(float)
                             ? 0x8000'0000'8000'0000
                             : 0x8000'0000'0000'0000;
  const int64_t count = step.depth.size() * strips.row_stride / sizeof(Words);
  const int64_t last = (step.columns.size() - 1) >> routines.lanes_log2;
  for (int64_t strip = 0; strip <= last; ++strip) {
    auto* words =
        reinterpret_cast<Words*>(strips.data + strip * strips.strip_stride);
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) {
      words[i] ^= signs;
    }
  }
}

Strips StripsOfB(const Problem& problem, const Step& step,
                 Workspace& workspace) {
  const Routines& routines = *problem.routines;
  const Matrix& b = problem.b;
  char* const row = b.data + step.depth.begin * b.row_stride;
  if (problem.b_strip_stride != 0) {
    const int64_t strip = step.columns.begin >> routines.lanes_log2;
    return {row + strip * problem.b_strip_stride, b.row_stride,
            problem.b_strip_stride};
  }
  char* const first = row + step.columns.begin * b.column_stride;
  const int64_t vector_bytes = routines.element_bytes << routines.lanes_log2;
  if (step.in_place) return {first, b.row_stride, vector_bytes};
  const Strips strips = {workspace.memory, vector_bytes,
                         StripStride(routines, step.depth.size())};
  if (workspace.b == first && workspace.b_depth == step.depth.size() &&
      workspace.b_columns == step.columns.size()) {
    return strips;
  }
  workspace = {workspace.memory, first, step.depth.size(), step.columns.size()};
  routines.pack_b({first, b.row_stride, b.column_stride}, step.depth.size(),
                  step.columns.size(), strips);
  if (problem.subtracts) Negate(routines, strips, step);
  return strips;
}

Matrix Moved(Matrix matrix, int64_t bytes) {
  matrix.data += bytes;
  return matrix;
}

bool KeepsC(const Problem& problem) {
  return problem.adds || problem.subtracts;
}

// For a few rows, and a step of less than a run. A run that cannot be summed in
// c is summed in scratch.
void MultiplyPartOfRun(const Problem& problem, Range rows, const Step& step,
                       Workspace& workspace) {
  const Routines& routines = *problem.routines;
  const Matrix& a = problem.a;
  const int64_t bytes = routines.element_bytes;
  char* const c = problem.c + rows.begin * problem.c_row_stride +
                  step.columns.begin * bytes;
  char* const run = workspace.memory + kBandOffset;
  const int64_t run_stride = step.columns.size() * bytes;
  const bool in_c = step.depth.begin < kRunTerms && !KeepsC(problem);
  Tiles tiles = {.a = {a.data + rows.begin * a.row_stride +
                           step.depth.begin * a.column_stride,
                       a.row_stride, a.column_stride},
                 .b = StripsOfB(problem, step, workspace),
                 .c = in_c ? c : run,
                 .c_row_stride = in_c ? problem.c_row_stride : run_stride,
                 .depth = step.depth.size(),
                 .columns = step.columns.size(),
                 .start = step.depth.begin % kRunTerms == 0 ? Start::kReplace
                                                            : Start::kResume};
  MultiplyRows(routines, rows.size(), tiles);
  const bool is_last = step.depth.end == problem.k;
  if (!in_c && (is_last || step.depth.end % kRunTerms == 0)) {
    for (int64_t row = 0; row < rows.size(); ++row) {
      char* const to = c + row * problem.c_row_stride;
      routines.add_parts(to, run + row * run_stride - to, 2,
                         step.columns.size(), to);
    }
  }
  if (is_last) RunEpilogue(problem, rows, step.columns);
}

Range BandAt(int64_t row, Range rows) {
  return {row, rows.end - row <= kMaxBandRows ? rows.end : row + kBandRows};
}

void MultiplyStep(const Problem& problem, Range rows, const Step& step,
                  const Step& next, Workspace& workspace) {
  const Routines& routines = *problem.routines;
  const int64_t bytes = routines.element_bytes;
  const Matrix& a = problem.a;
  Tiles tiles;
  tiles.b = StripsOfB(problem, step, workspace);
  tiles.c_row_stride = problem.c_row_stride;
  tiles.depth = step.depth.size();
  tiles.columns = step.columns.size();
  tiles.start =
      step.depth.begin != 0 || KeepsC(problem) ? Start::kAdd : Start::kReplace;
  const bool is_large = IsBeyondCache(problem);
  const bool in_batch = (problem.a_batch_stride | problem.b_batch_stride) != 0;
  tiles.prefetches_c = is_large || in_batch;
  tiles.prefetches = nullptr;
  Prefetch prefetches[2];
  if (tiles.prefetches_c && RequestingOperandsPays()) {
    tiles.prefetches = prefetches;
    if (!is_large) {
      // A small matrix is over before the hardware has found its stride.
      prefetches[0] =
          PrefetchOf(Moved(a, problem.a_batch_stride), rows, step.depth, bytes);
      prefetches[1] = PrefetchOf(Moved(problem.b, problem.b_batch_stride),
                                 step.depth, step.columns, bytes);
    } else if (problem.b_strip_stride == 0) {
      prefetches[1] = PrefetchOf(problem.b, next.depth, next.columns, bytes);
    } else {
      // The hardware follows the strips of a packed b by itself.
      prefetches[1] = {};
    }
  }
  const bool packs_a = PacksA(problem, tiles.depth, tiles.columns);

  for (Range band = BandAt(rows.begin, rows); band.size() != 0;
       band = BandAt(band.end, rows)) {
    if (is_large && tiles.prefetches != nullptr) {
      prefetches[0] =
          band.end < rows.end
              ? PrefetchOf(a, BandAt(band.end, rows), step.depth, bytes)
              : PrefetchOf(a, BandAt(rows.begin, rows), next.depth, bytes);
    }
    tiles.a = {
        a.data + band.begin * a.row_stride + step.depth.begin * a.column_stride,
        a.row_stride, a.column_stride};
    tiles.c = problem.c + band.begin * problem.c_row_stride +
              step.columns.begin * bytes;
    if (packs_a && band.size() >= kMainTileRows) {
      PackAndMultiplyRows(routines, band.size(), tiles,
                          workspace.memory + kBandOffset);
    } else {
      MultiplyRows(routines, band.size(), tiles);
    }
    if (step.depth.end == problem.k) RunEpilogue(problem, band, step.columns);
  }
}

void ZeroBlock(const Problem& problem, Range rows, Range columns) {
  const int64_t bytes = problem.routines->element_bytes;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    std::memset(problem.c + row * problem.c_row_stride + columns.begin * bytes,
                0, columns.size() * bytes);
  }
  RunEpilogue(problem, rows, columns);
}

}  // namespace

Prefetch PrefetchOf(const Matrix& matrix, Range rows, Range columns,
                    int64_t element_bytes) {
  if (columns.size() == 0) return {};
  const char* first = matrix.data + rows.begin * matrix.row_stride +
                      columns.begin * matrix.column_stride;
  if (matrix.column_stride == element_bytes) {
    return {first, matrix.row_stride, columns.size() * element_bytes,
            rows.size()};
  }
  if (matrix.row_stride == element_bytes) {
    return {first, matrix.column_stride, rows.size() * element_bytes,
            columns.size()};
  }
  return {};
}

int64_t StripStride(const Routines& routines, int64_t depth) {
  // An odd number of lines spreads the strips over the sets of the cache.
  const int64_t bytes = (depth * routines.element_bytes) << routines.lanes_log2;
  return RoundUp(bytes, kCacheLine) | kCacheLine;
}

int64_t ColumnStep(const Problem& problem) {
  return RoundUp(ColumnStep(problem.n, DepthStep(problem) *
                                           problem.routines->element_bytes),
                 kColumnAlignment);
}

bool IsOneStep(const Problem& problem) {
  return DepthStep(problem) == problem.k && ColumnStep(problem) >= problem.n;
}

void MultiplyBlock(const Problem& problem, Range rows, Range columns,
                   Workspace& workspace) {
  if (problem.k == 0) return ZeroBlock(problem, rows, columns);
  if (problem.m == 1 && problem.n == 1 && !KeepsC(problem)) {
    problem.routines->dot(problem.a.data, problem.a.column_stride,
                          problem.b.data, problem.b.row_stride, problem.k,
                          problem.c);
    return RunEpilogue(problem, rows, columns);
  }
  const Schedule schedule = MakeSchedule(problem, rows.size(), columns);
  for (Step step = schedule.StartingAt(columns.begin);
       step.columns.size() != 0;) {
    const Step next = schedule.After(step);
    if (schedule.depth_step < std::min(problem.k, kRunTerms)) {
      MultiplyPartOfRun(problem, rows, step, workspace);
    } else {
      MultiplyStep(problem, rows, step, next, workspace);
    }
    step = next;
  }
}

void RunEpilogue(const Problem& problem, Range rows, Range columns) {
  if (problem.epilogue == nullptr) return;
  if (problem.transposed) std::swap(rows, columns);
  problem.epilogue(problem.epilogue_arguments, rows.begin, rows.end,
                   columns.begin, columns.end, nullptr);
}

}  // namespace lithe::core::products
