#include "runtime/products/shares.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <new>
#include <numeric>
#include <optional>
#include <span>

#include "lithe/settings.h"
#include "runtime/call/call.h"
#include "runtime/products/handover.h"
#include "runtime/products/steps.h"

namespace lithe::core::products {
namespace {

// A block with this many rows repays its own copy of b many times over.
constexpr int64_t kAmpleRows = 480;
// If a thread's blocks share one copy, they can be two bands high.
constexpr int64_t kFewestRows = 2 * kBandRows;
// Spare blocks let a fast thread take over from a slow one.
constexpr int64_t kBlocksPerThread = 4;

// The threads that `count` such problems keep busy.
int64_t UsefulThreads(Context* context, const Problem& problem, int64_t count) {
  // Cycles, at two vector operations each. A low product waits for b, which
  // is seldom in the nearest caches.
  const int64_t vectors = (problem.n >> problem.routines->lanes_log2) + 1;
  const int64_t vector_bytes = problem.routines->element_bytes
                               << problem.routines->lanes_log2;
  const double cost =
      0.5 * count * vectors * (problem.k + 2) *
      std::max(problem.m + 2, count == 1 ? vector_bytes / 4 : 0);
  if (cost < kMinParallelCost) return 1;
  return static_cast<int64_t>(
      std::min<double>(WorkerCount(context), 2 * cost / kMinParallelCost));
}

// The size of the blocks that c is cut into.
struct BlockShape {
  int64_t rows;
  int64_t columns;
};

BlockShape Cut(const Problem& problem, int64_t down, int64_t across) {
  return {DivideUp(problem.m, down),
          RoundUp(DivideUp(problem.n, across), kColumnAlignment)};
}

// Cuts c into `count` blocks so that the largest takes the least time.
BlockShape CutEvenly(const Problem& problem, int64_t count) {
  // Bringing a column of b to a core takes about as long as multiplying it by
  // 12 rows, and a row of a as long as 6 columns.
  const auto time = [&](BlockShape shape) {
    return (shape.rows + 12) * (shape.columns + 6);
  };
  BlockShape best = Cut(problem, count, 1);
  // The kernels around it split by rows, so those win a near tie. They win more
  // with the short steps of a transposed a, each of which goes over c again: a
  // core that reads ahead along a row takes lines that its neighbour writes.
  const bool revisits_c =
      problem.a.row_stride == problem.routines->element_bytes &&
      problem.k > DepthStep(problem);
  const int64_t percent = revisits_c && best.rows >= kFewestRows ? 92 : 98;
  for (int64_t across = 2; across <= count; ++across) {
    const BlockShape shape = Cut(problem, count / across, across);
    if (100 * time(shape) < percent * time(best)) best = shape;
  }
  return best;
}

BlockShape ChooseBlocks(const Problem& problem, int64_t count,
                        int64_t threads) {
  if (count >= threads * kBlocksPerThread) return Cut(problem, 1, 1);
  // Whole rows come first: the kernels before and after split by rows too, so
  // each thread finds its part of a in its own cache.
  const int64_t shares = threads / std::gcd(threads, count);
  if (problem.m >= shares * kAmpleRows) {
    const int64_t each =
        count == 1 && IsOneStep(problem)
            ? std::min(problem.m / (shares * kFewestRows), 4 * kBlocksPerThread)
            : 1;
    const int64_t rows = DivideUp(problem.m, shares * each);
    return {RoundUp(rows, kMainTileRows), problem.n};
  }
  BlockShape shape = CutEvenly(problem, shares);
  const int64_t step = ColumnStep(problem);
  if (shape.columns % step == 0) shape.columns = step;
  return shape;
}

// Each is written by a thread of its own, so it gets lines of its own.
struct alignas(kCacheLine) Worker {
  Workspace workspace;
  Handover handover;
};

// Whether such a block takes so long that threads may end far apart.
bool IsWorthHandingOver(const Problem& problem, BlockShape shape) {
  const int64_t vectors = (shape.columns >> problem.routines->lanes_log2) + 1;
  return 0.5 * shape.rows * vectors * problem.k >= 8 * kMinParallelCost;
}

void HelpOthers(std::span<Worker> workers, size_t own) {
  Worker& self = workers[own];
  for (bool again = true; again;) {
    again = false;
    for (size_t i = 1; i < workers.size(); ++i) {
      Handover& other = workers[(own + i) % workers.size()].handover;
      if (std::optional<Remainder> work = other.Take(again)) {
        MultiplyRemainder(*work, self.workspace, self.handover);
        again = true;
      }
    }
    if (again) sched_yield();
  }
}

}  // namespace

void ForEachBlock(Context* context, const Problem& problem, int64_t count,
                  BlockWork work) {
  const int64_t threads = UsefulThreads(context, problem, count);
  if (threads == 1) {
    Workspace workspace = {static_cast<char*>(Scratch(context, 0))};
    for (int64_t i = 0; i < count; ++i) {
      work(i, {{0, problem.m}, {0, problem.n}}, {}, workspace, nullptr);
    }
    return;
  }
  const BlockShape shape = ChooseBlocks(problem, count, threads);
  const int64_t across = DivideUp(problem.n, shape.columns);
  const int64_t blocks = DivideUp(problem.m, shape.rows) * across;
  // Only those in use are made: all would take longer than a small product.
  alignas(Worker) char storage[kMaxThreads * sizeof(Worker)];
  const std::span workers(reinterpret_cast<Worker*>(storage),
                          WorkerCount(context));
  for (int worker = 0; worker < WorkerCount(context); ++worker) {
    new (&workers[worker])
        Worker{{static_cast<char*>(Scratch(context, worker))}};
  }
  const bool hands_over = IsWorthHandingOver(problem, shape);
  alignas(kCacheLine) std::atomic<int64_t> unstarted = count * blocks;
  const auto block_at = [&](int64_t index) -> Block {
    if (index == blocks) return {};
    const int64_t row = index / across * shape.rows;
    const int64_t column = index % across * shape.columns;
    return {{row, std::min(row + shape.rows, problem.m)},
            {column, std::min(column + shape.columns, problem.n)}};
  };
  ParallelFor(context, count * blocks, [&](int64_t task, int worker) {
    const int64_t index = task % blocks;
    // The block after a thread's share is another's, and best left alone.
    const int64_t share_end =
        count * blocks * (worker + 1) / WorkerCount(context);
    const bool goes_on =
        count * blocks > WorkerCount(context) && task + 1 < share_end;
    if (hands_over) --unstarted;
    work(task / blocks, block_at(index),
         goes_on ? block_at(index + 1) : Block{}, workers[worker].workspace,
         hands_over ? &workers[worker].handover : nullptr);
    if (unstarted == 0) HelpOthers(workers, worker);
  });
}

}  // namespace lithe::core::products
