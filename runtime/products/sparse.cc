// A first pass notes the nonzero terms of each row of a, in bit masks. Then
// each task takes some rows and a narrow panel of b, and adds those terms in
// order. If the zeros are in b, the task computes its part of c transposed.

#include "runtime/products/sparse.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/call/call.h"
#include "runtime/products/lookahead.h"
#include "runtime/products/routines.h"
#include "runtime/system/caches.h"

namespace lithe::core::products {
namespace {

// A smaller product would notice the time that sampling takes.
constexpr double kMinTerms = 4 << 20;
constexpr int64_t kMinSide = 32;
// The rows of a task. They share each copy of a panel of b.
constexpr int64_t kMaxTaskRows = 320;
constexpr int64_t kRowsPerMaskTask = 32;
// Skipping must promise this share of the dense time, since it leans harder on
// the load units, which a second thread of the core may be using too.
constexpr double kWorthwhile = 0.9;

// Scratch holds a panel of b, then the totals of a task, then its latest run.
// A wide panel takes under 32 KiB.
static_assert((32 << 10) + 2 * kMaxTaskRows * kWidePanelVectors * 64 <=
              kScratchBytes);
// An L1 of this size holds the deeper panels.
constexpr int64_t kLargeCacheBytes = 48 << 10;

struct SparseProblem : Problem {
  const PanelRoutines* panel;
  // Whether c is the transpose of a @ b.
  bool flipped = false;

  int64_t bytes() const { return routines->element_bytes; }
  int64_t lanes() const { return int64_t{1} << routines->lanes_log2; }
  int64_t max_panel_vectors() const {
    return panel->multiply_wide ? kWidePanelVectors : kNarrowPanelVectors;
  }
  bool copies_a() const { return a.column_stride != bytes(); }
};

// Divides the columns evenly into panels, which are wide where they can be.
class Panels {
 public:
  Panels(const SparseProblem& problem, int64_t threads)
      : columns_(problem.n),
        unit_(std::max(4 * problem.lanes(), kColumnAlignment)),
        units_(DivideUp(columns_, unit_)),
        count_(DivideUp(
            units_, problem.max_panel_vectors() * problem.lanes() / unit_)) {
    const int64_t shared_evenly = RoundUp(count_, threads);
    if (2 * shared_evenly <= units_) count_ = shared_evenly;
  }

  int64_t count() const { return count_; }
  Range operator[](int64_t index) const {
    return {units_ * index / count_ * unit_,
            std::min(units_ * (index + 1) / count_ * unit_, columns_)};
  }

 private:
  int64_t columns_;
  int64_t unit_;
  int64_t units_;
  int64_t count_;
};

SparseProblem Flip(const SparseProblem& problem) {
  SparseProblem flipped = problem;
  flipped.flipped = true;
  flipped.a = Transposed(problem.b);
  flipped.b = Transposed(problem.a);
  std::swap(flipped.m, flipped.n);
  flipped.transposed = !problem.transposed;
  return flipped;
}

// The share of a's elements that are not zero, from a fixed sample.
double SampleDensity(const SparseProblem& problem) {
  constexpr int kSamples = 256;
  constexpr int kFirstLook = 32;
  int nonzeros = 0;
  for (uint32_t i = 1; i <= kSamples; ++i) {
    // Multiples of two irrational numbers spread evenly over a square.
    const uint64_t row = problem.m * uint64_t{i * 0xC13FA9A9u >> 16} >> 16;
    const uint64_t term = problem.k * uint64_t{i * 0x91E10DA5u >> 16} >> 16;
    const char* at = problem.a.data +
                     static_cast<int64_t>(row) * problem.a.row_stride +
                     static_cast<int64_t>(term) * problem.a.column_stride;
    nonzeros += problem.bytes() == sizeof(float)
                    ? *reinterpret_cast<const float*>(at) != 0
                    : *reinterpret_cast<const double*>(at) != 0;
    if (i == kFirstLook && nonzeros >= kFirstLook * 7 / 8) return 1;
  }
  return static_cast<double>(nonzeros) / kSamples;
}

// The time with skipping over that without. The terms are cycles for each
// element of a.
double RelativeTime(const SparseProblem& problem) {
  const Routines& routines = *problem.routines;
  if (problem.copies_a() && problem.a.row_stride != problem.bytes()) return 1;
  const int64_t panels = Panels(problem, 1).count();
  const int64_t vectors =
      std::max(RoundUp(problem.n, 4 * problem.lanes()) / problem.lanes(),
               panels * kNarrowPanelVectors);
  const double each_vector =
      routines.sparse_term_cycles * SampleDensity(problem) +
      3.0 / std::min(problem.m, kMaxTaskRows) +
      (problem.flipped ? 14.0 : 5.0) / problem.k;
  const double sparse = vectors * each_vector +
                        panels * 65.0 / problem.panel->depth +
                        (problem.copies_a() ? 2.0 : 0.4);
  return sparse / (0.55 * problem.n / problem.lanes());
}

// a with contiguous rows, and a mask for each row and each panel's depth.
struct MaskedRows {
  char* data;
  int64_t row_stride;
  uint64_t* masks;
};

void FindNonzeros(const SparseProblem& problem, Range rows,
                  const MaskedRows& a) {
  const Routines& routines = *problem.routines;
  if (problem.copies_a()) {
    routines.transpose(problem.a.data + rows.begin * problem.bytes(),
                       problem.a.column_stride, problem.k, rows.size(),
                       a.data + rows.begin * a.row_stride, a.row_stride);
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    problem.panel->find_nonzeros(a.data + row * a.row_stride, problem.k,
                                 a.masks + row, problem.m);
  }
}

Matrix SparseResultOf(const SparseProblem& problem) {
  const Matrix c = ResultOf(problem);
  return problem.flipped ? Transposed(c) : c;
}

void StoreSums(const SparseProblem& problem, Range rows, Range columns,
               const char* sums, int64_t stride) {
  const Matrix c = SparseResultOf(problem);
  char* to =
      c.data + rows.begin * c.row_stride + columns.begin * c.column_stride;
  if (problem.flipped) {
    return problem.routines->transpose(sums, stride, rows.size(),
                                       columns.size(), to, c.column_stride);
  }
  for (int64_t row = 0; row < rows.size(); ++row) {
    std::memcpy(to + row * c.row_stride, sums + row * stride,
                columns.size() * problem.bytes());
  }
}

void MultiplyPanel(const SparseProblem& problem, const MaskedRows& a,
                   Range rows, Range columns, char* scratch) {
  const Routines& routines = *problem.routines;
  const int64_t bytes = problem.bytes();
  const Matrix& b = problem.b;
  const Strips strips = {scratch, bytes << routines.lanes_log2,
                         problem.panel->strip_stride};
  const bool is_wide = columns.size() > kNarrowPanelVectors * problem.lanes();
  const int64_t vectors = is_wide ? kWidePanelVectors : kNarrowPanelVectors;
  if (columns.size() < vectors * problem.lanes()) {
    std::memset(scratch, 0, vectors * strips.strip_stride);
  }
  const auto depth_from = [&](int64_t term) {
    return Range{term, std::min(term + problem.panel->depth, problem.k)};
  };
  SparseRows work = {.a_row_stride = a.row_stride,
                     .masks = a.masks + rows.begin,
                     .rows = rows.size(),
                     .b = scratch};
  char* const totals = scratch + vectors * strips.strip_stride;
  char* const later_run = totals + rows.size() * vectors * strips.row_stride;
  for (Range depth = depth_from(0); depth.size() != 0;
       depth = depth_from(depth.end)) {
    PackB(
        problem,
        {b.data + depth.begin * b.row_stride + columns.begin * b.column_stride,
         b.row_stride, b.column_stride},
        depth.size(), columns.size(), strips);
    work.a = a.data + rows.begin * a.row_stride + depth.begin * bytes;
    work.depth = depth.size();
    const bool is_first_run = depth.begin < kRunTerms;
    const bool ends_run = depth.end % kRunTerms == 0 || depth.end == problem.k;
    char* const run = is_first_run ? totals : later_run;
    work.run = depth.begin % kRunTerms != 0 ? run : nullptr;
    work.totals = ends_run && !is_first_run ? totals : nullptr;
    work.to = ends_run ? totals : run;
    const Area next =
        depth.end < problem.k
            ? AreaOf(b, depth_from(depth.end), columns, bytes)
            : AreaOf(SparseResultOf(problem), rows, columns, bytes);
    work.requests.Clear();
    work.requests.lines_per_turn =
        DivideUp(Request(next, work.requests), rows.size());
    (is_wide ? problem.panel->multiply_wide
             : problem.panel->multiply_narrow)(work);
    work.masks += problem.m;
  }
  StoreSums(problem, rows, columns, totals, vectors * strips.row_stride);
  RunEpilogue(problem, rows, columns);
}

// The height of the tasks with which the busiest thread ends first.
int64_t TaskRows(int64_t m, int64_t panels, int64_t threads) {
  // A task's copies of b take as long as so many rows.
  constexpr int64_t kRowsForACopy = 12;
  const auto time = [&](int64_t rows) {
    return DivideUp(DivideUp(m, rows) * panels, threads) *
           (rows + kRowsForACopy);
  };
  int64_t best = kMaxTaskRows;
  for (int64_t rows = best; rows > 0; rows -= kColumnAlignment) {
    if (time(rows) < time(best)) best = rows;
  }
  return best;
}

// `problem` is the last of the parts.
bool Multiply(Context* context, const SparseProblem& problem, int64_t count,
              Parts parts) {
  const int64_t steps = DivideUp(problem.k, problem.panel->depth);
  const int64_t mask_bytes =
      RoundUp(steps * problem.m * sizeof(uint64_t), kCacheLine);
  const int64_t copy_stride =
      problem.copies_a()
          ? RoundUp(problem.k * problem.bytes(), kCacheLine) | kCacheLine
          : 0;
  // The values of an operand must not decide whether a call has enough memory.
  const int64_t needed = mask_bytes + problem.m * copy_stride;
  if (!CanAllocate(context, count * needed)) return false;
  char* memory = static_cast<char*>(Allocate(context, count * needed));
  const auto for_each_task = [&](int64_t tasks, auto run) {
    ParallelFor(context, count * tasks, [&](int64_t task, int worker) {
      const int64_t index = task / tasks;
      SparseProblem own = {parts(index), problem.panel};
      if (problem.flipped) own = Flip(own);
      char* const masks = memory + index * needed;
      MaskedRows a = {own.a.data, own.a.row_stride,
                      reinterpret_cast<uint64_t*>(masks)};
      if (own.copies_a()) a = {masks + mask_bytes, copy_stride, a.masks};
      run(own, a, task % tasks, worker);
    });
  };

  const auto rows_at = [&](int64_t index, int64_t step) {
    return Range{index * step, std::min((index + 1) * step, problem.m)};
  };
  for_each_task(DivideUp(problem.m, kRowsPerMaskTask),
                [&](auto& own, auto& a, int64_t task, int) {
                  FindNonzeros(own, rows_at(task, kRowsPerMaskTask), a);
                });
  const int64_t threads = DivideUp(WorkerCount(context), count);
  const Panels panels(problem, threads);
  const int64_t rows = TaskRows(problem.m, panels.count(), threads);
  for_each_task(DivideUp(problem.m, rows) * panels.count(),
                [&](auto& own, auto& a, int64_t task, int worker) {
                  MultiplyPanel(own, a, rows_at(task / panels.count(), rows),
                                panels[task % panels.count()],
                                static_cast<char*>(Scratch(context, worker)));
                });
  Release(context, memory);
  return true;
}

}  // namespace

bool MultiplyIfSparse(Context* context, const Problem& problem) {
  return MultiplyIfSparse(context, 1, [&](int64_t) { return problem; });
}

bool MultiplyIfSparse(Context* context, int64_t count, Parts parts) {
  const Problem problem = parts(count - 1);
  if (problem.b_strip_stride != 0 ||
      std::min({problem.m, problem.n, problem.k}) < kMinSide ||
      1.0 * count * problem.m * problem.n * problem.k < kMinTerms) {
    return false;
  }
  const Routines& routines = *problem.routines;
  const SparseProblem plain = {problem,
                               HostCacheSizes().level1 >= kLargeCacheBytes
                                   ? &routines.for_large_cache
                                   : &routines.for_small_cache};
  const SparseProblem choices[] = {plain, Flip(plain)};
  const double times[] = {RelativeTime(choices[0]), RelativeTime(choices[1])};
  const int best = times[1] < times[0] && problem.round_b == nullptr;
  return times[best] <= kWorthwhile &&
         Multiply(context, choices[best], count, parts);
}

}  // namespace lithe::core::products
