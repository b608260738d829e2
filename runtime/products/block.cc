// The loops around the micro-kernel, from the outside in: columns, so that a
// block of b fits L2; depth; bands of rows, after each of which the epilogue
// runs; tiles. Each band requests the memory of the one after it.

#include "runtime/products/block.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/contract/context.h"
#include "runtime/products/handover.h"
#include "runtime/products/lookahead.h"
#include "runtime/products/routines.h"
#include "runtime/products/steps.h"
#include "runtime/products/strips.h"
#include "runtime/products/tile_grid.h"

namespace lithe::core::products {
namespace {

Matrix From(const Matrix& matrix, int64_t row, int64_t column) {
  return {matrix.At(row, column), matrix.row_stride, matrix.column_stride};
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
  const bool in_c = step.depth.begin < kRunTerms;
  Tiles tiles = {.a = From(problem.a, rows.begin, step.depth.begin),
                 .b = PrepareB(problem, rows.size(), step, workspace).strips,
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

// Computes one row of main tiles, which copy the first `columns` of b as they
// read them, and moves `tiles` past it.
void MultiplyFirstRowsAndCopy(const Problem& problem, const Step& step,
                              int64_t columns, Tiles& tiles) {
  const Routines& routines = *problem.routines;
  Tiles first = tiles;
  first.b = {problem.b.At(step.depth.begin, step.columns.begin),
             problem.b.row_stride, tiles.b.row_stride};
  first.copy = tiles.b;
  first.columns = columns;
  first.tile_rows = 1;
  routines.multiply_and_copy(first);
  if (columns < tiles.columns) {
    first.b = tiles.b;
    first.b.data += (columns >> routines.lanes_log2) * tiles.b.strip_stride;
    first.c += columns * routines.element_bytes;
    first.columns = tiles.columns - columns;
    MultiplyRows(routines, kMainTileRows, first);
  }
  tiles.a = From(tiles.a, kMainTileRows, 0);
  tiles.c += kMainTileRows * tiles.c_row_stride;
}

// Requests nothing without `lookahead`.
void MultiplyStep(const Problem& problem, Range rows, const Step& step,
                  Lookahead* lookahead, Workspace& workspace,
                  Handover* handover = nullptr) {
  const Routines& routines = *problem.routines;
  const int64_t bytes = routines.element_bytes;
  Tiles tiles;
  const StripsOfB b = PrepareB(problem, rows.size(), step, workspace);
  tiles.b = b.strips;
  tiles.c_row_stride = problem.c_row_stride;
  tiles.depth = step.depth.size();
  tiles.columns = step.columns.size();
  tiles.start = step.depth.begin != 0 || problem.subtracts ? Start::kAdd
                                                           : Start::kReplace;
  const bool packs_a = PacksA(problem, step);
  for (Range band = BandAt(rows.begin, rows); band.size() != 0;
       band = handover ? handover->BandAfter(band) : BandAt(band.end, rows)) {
    tiles.a = From(problem.a, band.begin, step.depth.begin);
    tiles.c = ResultOf(problem).At(band.begin, step.columns.begin);
    if (packs_a && band.size() > kMainTileRows) {
      char* const copy = workspace.memory + kBandOffset;
      routines.pack_a(tiles.a, band.size(), tiles.depth, copy);
      tiles.a = {copy, bytes, kBandRows * bytes};
    }
    tiles.requests.Clear();
    int64_t height = band.size();
    if (band.begin == rows.begin && b.columns_to_copy != 0) {
      MultiplyFirstRowsAndCopy(problem, step, b.columns_to_copy, tiles);
      height -= kMainTileRows;
    }
    MultiplyRows(routines, height, tiles,
                 lookahead ? lookahead->List(band, tiles.requests) : 0);
    if (step.depth.end == problem.k) RunEpilogue(problem, band, step.columns);
  }
}

NextStep StepAfter(const Problem& problem, const Steps& steps, const Step& step,
                   Range rows, Block next_block) {
  const NextStep next = {rows, steps.After(step)};
  if (next.step.columns.size() != 0) return next;
  if (next_block.rows.size() != 0) {
    return {next_block.rows,
            Steps(problem, next_block.rows.size(), next_block.columns).First()};
  }
  return problem.c_batch_stride != 0 ? NextStep{rows, steps.First(), true}
                                     : next;
}

void MultiplyAndOffer(Remainder& work, Block next_block, Workspace& workspace,
                      Handover& handover) {
  for (Step step = work.step; step.columns.size() != 0;
       step = work.steps.After(step)) {
    handover.Offer(work, step);
    const NextStep next =
        StepAfter(work.problem, work.steps, step, work.rows, next_block);
    Lookahead lookahead(work.problem, work.rows, step, next);
    MultiplyStep(work.problem, work.rows, step, &lookahead, workspace,
                 &handover);
  }
  handover.Withdraw();
}

void MultiplyBySteps(const Problem& problem, Block block, Block next_block,
                     Workspace& workspace, Handover* handover = nullptr) {
  const auto [rows, columns] = block;
  const Steps steps(problem, rows.size(), columns);
  // A small matrix of a batch is over before the hardware has found its stride.
  const bool looks_ahead = problem.c_batch_stride != 0 ||
                           (!IsSmall(problem) && IsBeyondCache(problem));
  if (handover != nullptr && looks_ahead && rows.size() > kBandRows) {
    Remainder work = {problem, steps, steps.First(), rows};
    return MultiplyAndOffer(work, next_block, workspace, *handover);
  }
  for (Step step = steps.First(); step.columns.size() != 0;
       step = steps.After(step)) {
    if (steps.CutsRuns()) {
      MultiplyPartOfRun(problem, rows, step, workspace);
    } else if (!looks_ahead) {
      MultiplyStep(problem, rows, step, nullptr, workspace);
    } else {
      const NextStep next = StepAfter(problem, steps, step, rows, next_block);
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
         problem.b_strip_stride == 0 && !ChangesCopiesOfB(problem) &&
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

int64_t SymmetricStripColumns(const Routines& routines) {
  return RoundUp(MainTileColumns(routines), kColumnAlignment);
}

// Whether the block is all of a @ transpose(a), and a stays in the cache while
// one strip after another reads it.
bool IsSmallGramMatrix(const Problem& problem, Range rows, Range columns) {
  constexpr int64_t kMaxOperandBytes = 256 << 10;
  const int64_t bytes = problem.routines->element_bytes;
  return problem.a.data == problem.b.data && problem.m == problem.n &&
         problem.a.row_stride == problem.b.column_stride &&
         problem.a.column_stride == problem.b.row_stride &&
         problem.a.column_stride == bytes && rows.size() == problem.m &&
         columns.size() == problem.n && problem.b_strip_stride == 0 &&
         !problem.subtracts &&
         problem.n >= 3 * SymmetricStripColumns(*problem.routines) &&
         problem.m * problem.k * bytes <= kMaxOperandBytes;
}

// Computes the strips from the diagonal down, and mirrors them. A mirrored
// element would have had the same terms in the same order. The last strip goes
// first, so that each needs only a few new rows, which the one before requests.
void MultiplySymmetric(const Problem& problem, Workspace& workspace) {
  const int64_t n = problem.n, width = SymmetricStripColumns(*problem.routines);
  const Matrix c = ResultOf(problem);
  Problem plain = problem;
  plain.epilogue = nullptr;
  plain.streams = {};
  const int64_t last = RoundUp(n, width) - width;
  for (int64_t first = last; first >= 0; first -= width) {
    const Range rows = {first, n};
    const int64_t end = std::min(first + width, n);
    const Steps steps(plain, rows.size(), {first, end});
    for (Step step = steps.First(); step.columns.size() != 0;
         step = steps.After(step)) {
      NextStep next = {{}, {{}, step.depth}, first == 0};
      if (first != 0) {
        next.step.columns = {first - width, first};
      } else if (problem.c_batch_stride != 0) {
        next.step.columns = {last, n};
      }
      Lookahead lookahead(plain, rows, step, next);
      MultiplyStep(plain, rows, step, &lookahead, workspace);
    }
    if (end == n) continue;
    problem.routines->transpose(c.At(end, first), c.row_stride, n - end, width,
                                c.At(first, end), c.row_stride);
  }
  RunEpilogue(problem, {0, n}, {0, n});
}

}  // namespace

void MultiplyBlock(const Problem& problem, Range rows, Range columns,
                   Workspace& workspace, Block next, Handover* handover) {
  if (rows.size() == 0) return;
  if (problem.k == 0) return ZeroBlock(problem, rows, columns);
  if (problem.m == 1 && problem.n == 1 && !problem.subtracts) {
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
  if (IsSmallGramMatrix(problem, rows, columns)) {
    return MultiplySymmetric(problem, workspace);
  }
  MultiplyBySteps(problem, {rows, columns}, next, workspace, handover);
}

void MultiplyRemainder(Remainder& work, Workspace& workspace,
                       Handover& handover) {
  MultiplyAndOffer(work, {}, workspace, handover);
}

void RunEpilogue(const Problem& problem, Range rows, Range columns) {
  if (problem.epilogue == nullptr) return;
  if (problem.transposed) std::swap(rows, columns);
  problem.epilogue(problem.epilogue_arguments, rows.begin, rows.end,
                   columns.begin, columns.end, nullptr);
}

}  // namespace lithe::core::products
