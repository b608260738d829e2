// The loops around the micro-kernel, from the outside in: columns, so that a
// block of b fits L2; depth; bands of rows, after each of which the epilogue
// runs; tiles. Each band requests the memory of the one after it.

#include "runtime/products/block.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/contract/context.h"
#include "runtime/products/requests.h"
#include "runtime/products/routines.h"
#include "runtime/products/steps.h"
#include "runtime/products/tile_grid.h"
#include "runtime/system/caches.h"
#include "runtime/system/cpu.h"

namespace lithe::core::products {
namespace {

// The next block of b is requested during so many bands. Any earlier, it would
// crowd the cache for nothing.
constexpr int64_t kBandsThatRequestB = 8;

bool KeepsC(const Problem& problem) {
  return problem.adds || problem.subtracts;
}

Matrix ResultOf(const Problem& problem) {
  return {problem.c, problem.c_row_stride, problem.routines->element_bytes};
}

Matrix From(const Matrix& matrix, int64_t row, int64_t column) {
  return {matrix.At(row, column), matrix.row_stride, matrix.column_stride};
}

// The last two bands share their rows, if the last would have few.
Range BandAt(int64_t row, Range rows) {
  const int64_t left = rows.end - row;
  if (left <= kBandRows) return {row, rows.end};
  return {row, row + (left < kBandRows + kFewRows ? kBandRows / 2 : kBandRows)};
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

// For a few rows, and a step of less than a run. A run that cannot be summed in
// c is summed in scratch.
void MultiplyPartOfRun(const Problem& problem, Range rows, const Step& step,
                       Workspace& workspace) {
  const Routines& routines = *problem.routines;
  const int64_t bytes = routines.element_bytes;
  char* const c = ResultOf(problem).At(rows.begin, step.columns.begin);
  char* const run = workspace.memory + kBandOffset;
  const int64_t run_stride = step.columns.size() * bytes;
  const bool in_c = step.depth.begin < kRunTerms && !KeepsC(problem);
  Tiles tiles = {.a = From(problem.a, rows.begin, step.depth.begin),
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

// The step that a thread is likely to take next. It may have no columns.
struct NextStep {
  Range rows;
  Step step;
  // Whether it belongs to the next product of the batch.
  bool of_next_product = false;
};

// An Intel core with a small L1 has few buffers for lines on their way. Each
// request takes one from the stream of b, which costs more than it saves.
bool RequestingOperandsPays() {
  return !CpuIsIntel() || HostCacheSizes().level1 > 32 << 10;
}

// Lists what the bands of a step request.
class Lookahead {
 public:
  Lookahead(const Problem& problem, Range rows, const Step& step,
            const NextStep& next)
      : problem_(problem), rows_(rows), step_(step), next_(next) {
    const bool is_at_hand = !next.of_next_product &&
                            next.step.columns.begin == step.columns.begin &&
                            next.step.depth.begin == step.depth.begin;
    // The hardware follows a packed b, and one that few rows read in place.
    if (is_at_hand || problem.b_strip_stride != 0 ||
        (step.in_place && rows.size() <= kFewRows && !next.of_next_product)) {
      return;
    }
    b_ = AreaOf(problem.b, next.step.depth, next.step.columns, bytes());
    if (next.of_next_product) b_.row += problem.b_batch_stride;
  }

  // Returns the number of lines.
  int64_t List(Range band, Requests& requests) {
    const bool is_last = band.end == rows_.end;
    const Step& step = is_last ? next_.step : step_;
    const Range rows = is_last ? BandAt(next_.rows.begin, next_.rows)
                               : BandAt(band.end, rows_);
    Area a = AreaOf(problem_.a, rows, step.depth, bytes());
    Area c = AreaOf(ResultOf(problem_), rows, step.columns, bytes());
    if (is_last && next_.of_next_product) {
      a.row += problem_.a_batch_stride;
      c.row += problem_.c_batch_stride;
    }
    int64_t lines = Request(c, requests);
    if (step.columns.size() == 0 || !RequestingOperandsPays()) return lines;
    const int64_t bands = DivideUp(rows_.end - band.begin, kBandRows);
    if (bands <= kBandsThatRequestB && b_.rows != 0) {
      Area share = b_;
      share.rows = DivideUp(b_.rows, bands);
      b_.row += share.rows * b_.row_stride;
      b_.rows -= share.rows;
      lines += Request(share, requests);
    }
    return lines + Request(a, requests);
  }

 private:
  int64_t bytes() const { return problem_.routines->element_bytes; }

  const Problem& problem_;
  Range rows_;
  const Step& step_;
  const NextStep& next_;
  Area b_ = {};
};

// Requests nothing without `lookahead`.
void MultiplyStep(const Problem& problem, Range rows, const Step& step,
                  Lookahead* lookahead, Workspace& workspace) {
  const Routines& routines = *problem.routines;
  const int64_t bytes = routines.element_bytes;
  Tiles tiles;
  tiles.b = StripsOfB(problem, step, workspace);
  tiles.c_row_stride = problem.c_row_stride;
  tiles.depth = step.depth.size();
  tiles.columns = step.columns.size();
  tiles.start =
      step.depth.begin != 0 || KeepsC(problem) ? Start::kAdd : Start::kReplace;
  const bool packs_a = PacksA(problem, step);
  for (Range band = BandAt(rows.begin, rows); band.size() != 0;
       band = BandAt(band.end, rows)) {
    tiles.a = From(problem.a, band.begin, step.depth.begin);
    tiles.c = ResultOf(problem).At(band.begin, step.columns.begin);
    if (packs_a && band.size() > kMainTileRows) {
      char* const copy = workspace.memory + kBandOffset;
      routines.pack_a(tiles.a, band.size(), tiles.depth, copy);
      tiles.a = {copy, bytes, kBandRows * bytes};
    }
    tiles.requests.Clear();
    MultiplyRows(routines, band.size(), tiles,
                 lookahead ? lookahead->List(band, tiles.requests) : 0);
    if (step.depth.end == problem.k) RunEpilogue(problem, band, step.columns);
  }
}

void MultiplyBySteps(const Problem& problem, Block block, Block next_block,
                     Workspace& workspace) {
  const auto [rows, columns] = block;
  const Steps steps(problem, rows.size(), columns);
  // A small matrix of a batch is over before the hardware has found its stride.
  const bool in_batch = problem.c_batch_stride != 0;
  const bool looks_ahead =
      in_batch || (!IsSmall(problem) && IsBeyondCache(problem));
  for (Step step = steps.First(); step.columns.size() != 0;
       step = steps.After(step)) {
    if (steps.CutsRuns()) {
      MultiplyPartOfRun(problem, rows, step, workspace);
    } else if (!looks_ahead) {
      MultiplyStep(problem, rows, step, nullptr, workspace);
    } else {
      NextStep next = {rows, steps.After(step)};
      if (next.step.columns.size() == 0 && next_block.rows.size() != 0) {
        next = {
            next_block.rows,
            Steps(problem, next_block.rows.size(), next_block.columns).First()};
      } else if (next.step.columns.size() == 0 && in_batch) {
        next = {rows, steps.First(), true};
      }
      Lookahead lookahead(problem, rows, step, next);
      MultiplyStep(problem, rows, step, &lookahead, workspace);
    }
  }
}

// Whether the rows are so few that a copy of a transposed b would take longer
// than their arithmetic.
bool TransposesInRegisters(const Problem& problem, int64_t rows) {
  const Routines& routines = *problem.routines;
  const int64_t bytes = routines.element_bytes;
  return rows <= routines.few_rows_at_once && problem.b.row_stride == bytes &&
         problem.b.column_stride != bytes && problem.a.column_stride == bytes &&
         problem.b_strip_stride == 0 && !problem.subtracts &&
         problem.k >= int64_t{1} << routines.lanes_log2;
}

// For columns that fill whole vectors.
void MultiplyFewRows(const Problem& problem, Range rows, Range columns) {
  const int64_t stride = problem.b.column_stride;
  const bool requests = stride == problem.k * problem.routines->element_bytes &&
                        IsBeyondCache(problem) && RequestingOperandsPays();
  problem.routines->multiply_few_rows[rows.size() - 1](
      {.a = problem.a.At(rows.begin, 0),
       .a_row_stride = problem.a.row_stride,
       .b = problem.b.At(0, columns.begin),
       .b_column_stride = stride,
       .c = ResultOf(problem).At(rows.begin, columns.begin),
       .c_row_stride = problem.c_row_stride,
       .depth = problem.k,
       .columns = columns.size(),
       .adds = problem.adds,
       .bytes_ahead = requests ? kColumnAlignment * stride : 0});
  RunEpilogue(problem, rows, columns);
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

int64_t StripStride(const Routines& routines, int64_t depth) {
  // An odd number of lines spreads the strips over the sets of the cache.
  const int64_t bytes = (depth * routines.element_bytes) << routines.lanes_log2;
  return RoundUp(bytes, kCacheLine) | kCacheLine;
}

void MultiplyBlock(const Problem& problem, Range rows, Range columns,
                   Workspace& workspace, Block next) {
  if (rows.size() == 0) return;
  if (problem.k == 0) return ZeroBlock(problem, rows, columns);
  if (problem.m == 1 && problem.n == 1 && !KeepsC(problem)) {
    problem.routines->dot(problem.a.data, problem.a.column_stride,
                          problem.b.data, problem.b.row_stride, problem.k,
                          problem.c);
    return RunEpilogue(problem, rows, columns);
  }
  if (columns.size() >= kColumnAlignment &&
      TransposesInRegisters(problem, rows.size())) {
    const int64_t end = columns.end & -kColumnAlignment;
    MultiplyFewRows(problem, rows, {columns.begin, end});
    if (end == columns.end) return;
    columns.begin = end;
  }
  if (problem.b_strip_stride != 0 && IsSmall(problem)) {
    // A recurrence makes one on every trip, and would notice the planning.
    return MultiplyStep(problem, rows, {columns, {0, problem.k}}, nullptr,
                        workspace);
  }
  MultiplyBySteps(problem, {rows, columns}, next, workspace);
}

void RunEpilogue(const Problem& problem, Range rows, Range columns) {
  if (problem.epilogue == nullptr) return;
  if (problem.transposed) std::swap(rows, columns);
  problem.epilogue(problem.epilogue_arguments, rows.begin, rows.end,
                   columns.begin, columns.end, nullptr);
}

}  // namespace lithe::core::products
