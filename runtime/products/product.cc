// Splits a product into blocks for threads.
//
// An element of c adds runs of kRunTerms terms, in order, wherever the blocks
// fall. The exceptions depend on the shape alone: a small c with a great depth
// is summed in parts, a c of one element across vector lanes, and a very deep
// float32 product in float64.

#include "runtime/products/product.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "lithe/settings.h"
#include "runtime/call/call.h"
#include "runtime/contract/context.h"
#include "runtime/products/block.h"
#include "runtime/products/routines.h"
#include "runtime/products/sparse.h"

namespace lithe::core {
namespace products {
namespace {

// A block with this many rows repays its own copy of b many times over.
constexpr int64_t kAmpleRows = 480;
// If a thread's blocks share one copy, they can be two bands high.
constexpr int64_t kFewestRows = 96;
// Spare blocks let a fast thread take over from a slow one.
constexpr int64_t kBlocksPerThread = 4;

constexpr int64_t kMinPartDepth = 512;
constexpr int64_t kMaxParts = 64;
// Of all the parts together, which should stay in L2.
constexpr int64_t kMaxPartElements = 128 << 10;

// A deeper float32 product adds up runs in float64.
constexpr int64_t kMaxPlainDepth = 32 << 10;
// Even equal terms, whose errors do not cancel, then keep to 1e-5.
constexpr int64_t kRunDepth = 384;

bool SumsInRuns(const Product& product) {
  return product.element == Element::kF32 && product.k > kMaxPlainDepth;
}

const Routines& RoutinesOf(const Product& product) {
  const LevelRoutines& routines = RoutinesFor(product.level);
  // No default, so that a new type fails to compile.
  switch (product.element) {
    case Element::kF32:
      return routines.f32;
    case Element::kF64:
      return routines.f64;
    case Element::kI32:
    case Element::kI64:
    case Element::kBool:
    case Element::kArray:
      break;
  }
  __builtin_trap();
}

// The stride of an axis of size 1 is arbitrary, so that axis is contiguous.
Matrix InBytes(const Matrices& matrices, int64_t columns, int64_t bytes) {
  return {static_cast<char*>(matrices.data), matrices.row_stride * bytes,
          columns == 1 ? bytes : matrices.column_stride * bytes};
}

// The first matrix of the batch.
Problem MakeProblem(const Product& product) {
  const Routines& routines = RoutinesOf(product);
  const int64_t bytes = routines.element_bytes;
  Problem problem = {.routines = &routines,
                     .m = product.m,
                     .n = product.n,
                     .k = product.k,
                     .a = InBytes(product.a, product.k, bytes),
                     .b = InBytes(product.b, product.n, bytes),
                     .c = static_cast<char*>(product.c.data),
                     .c_row_stride = product.c.row_stride * bytes,
                     .epilogue = product.epilogue,
                     .epilogue_arguments = product.epilogue_arguments};
  if (const int64_t last = product.batch_rank - 1; last >= 0) {
    problem.a_batch_stride = product.a.batch_strides[last] * bytes;
    problem.b_batch_stride = product.b.batch_strides[last] * bytes;
  }
  if (product.b_is_packed != 0) {
    problem.b.row_stride = bytes << routines.lanes_log2;
    problem.b_strip_stride = StripStride(routines, product.k);
  } else if (product.n == 1 && product.m > 1 && product.c.row_stride == 1) {
    // A column of c would fill one lane of each vector. As a row it fills all.
    const Matrix a = problem.a;
    problem.a = Transposed(problem.b);
    problem.b = Transposed(a);
    std::swap(problem.m, problem.n);
    std::swap(problem.a_batch_stride, problem.b_batch_stride);
    problem.transposed = true;
  }
  return problem;
}

Problem BatchItem(const Product& product, Problem problem, int64_t item) {
  int64_t a = 0, b = 0, c = 0;
  for (int64_t axis = product.batch_rank - 1; item != 0; --axis) {
    const int64_t dim = product.batch_dims[axis];
    const int64_t index = item < dim ? item : item % dim;
    item = item < dim ? 0 : item / dim;
    a += index * product.a.batch_strides[axis];
    b += index * product.b.batch_strides[axis];
    c += index * product.c.batch_strides[axis];
  }
  if (problem.transposed) std::swap(a, b);
  const int64_t bytes = problem.routines->element_bytes;
  problem.a.data += a * bytes;
  problem.b.data += b * bytes;
  problem.c += c * bytes;
  return problem;
}

// The threads that `count` such problems keep busy.
int64_t UsefulThreads(Context* context, const Problem& problem, int64_t count) {
  // Cycles, at two vector operations each; loading b bounds a low product.
  const int64_t vectors = (problem.n >> problem.routines->lanes_log2) + 1;
  const double cost = 0.5 * count * vectors * (problem.m + 2) * (problem.k + 2);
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
  for (int64_t across = 2; across <= count; ++across) {
    const BlockShape shape = Cut(problem, count / across, across);
    if (time(shape) < time(best)) best = shape;
  }
  return best;
}

BlockShape ChooseBlocks(const Problem& problem, int64_t count,
                        int64_t threads) {
  const int64_t wanted = threads * kBlocksPerThread;
  if (count >= wanted) return Cut(problem, 1, 1);
  // Whole rows come first: the kernels before and after split by rows too, so
  // each thread finds its part of a in its own cache.
  const int64_t shares = threads / std::gcd(threads, count);
  if (problem.m >= shares * kAmpleRows) {
    const int64_t each =
        count == 1 && IsOneStep(problem)
            ? std::min(problem.m / (shares * kFewestRows), 4 * kBlocksPerThread)
            : std::min(problem.m / (shares * kAmpleRows), kBlocksPerThread);
    const int64_t rows = DivideUp(problem.m, shares * each);
    return {RoundUp(rows, kMainTileRows), problem.n};
  }
  BlockShape shape = CutEvenly(problem, shares);
  const int64_t step = ColumnStep(problem);
  if (shape.columns % step == 0) shape.columns = step;
  return shape;
}

// The terms of a product from `first` up to `end`, with no epilogue.
Problem Terms(Problem problem, int64_t first, int64_t end) {
  problem.k = end - first;
  problem.a.data += first * problem.a.column_stride;
  problem.b.data += first * problem.b.row_stride;
  problem.epilogue = nullptr;
  return problem;
}

// MultiplyBlock for float32, with room in `totals` for every element of c.
void MultiplyBlockInRuns(const Problem& problem, Range rows, Range columns,
                         Workspace& workspace, double* totals) {
  const auto for_each_element = [&](auto visit) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      auto* c =
          reinterpret_cast<float*>(problem.c + row * problem.c_row_stride);
      double* total = totals + row * problem.n;
      for (int64_t i = columns.begin; i < columns.end; ++i)
        visit(c[i], total[i]);
    }
  };
  for_each_element([](float&, double& total) { total = 0; });
  for (int64_t first = 0; first < problem.k; first += kRunDepth) {
    MultiplyBlock(Terms(problem, first, std::min(first + kRunDepth, problem.k)),
                  rows, columns, workspace);
    for_each_element([](float run, double& total) { total += run; });
  }
  for_each_element(
      [](float& c, double total) { c = static_cast<float>(total); });
  RunEpilogue(problem, rows, columns);
}

// Covers `count` results that have the shape of `problem` with calls of
// multiply(index, rows, columns, workspace).
template <typename Block>
void ForEachBlock(Context* context, const Problem& problem, int64_t count,
                  Block multiply) {
  const int64_t threads = UsefulThreads(context, problem, count);
  if (threads == 1) {
    Workspace workspace = {static_cast<char*>(Scratch(context, 0))};
    for (int64_t i = 0; i < count; ++i) {
      multiply(i, {0, problem.m}, {0, problem.n}, workspace);
    }
    return;
  }
  const BlockShape shape = ChooseBlocks(problem, count, threads);
  const int64_t across = DivideUp(problem.n, shape.columns);
  const int64_t blocks = DivideUp(problem.m, shape.rows) * across;
  // Each is written by a thread of its own, so it gets a line of its own.
  struct alignas(kCacheLine) {
    Workspace workspace;
  } workers[kMaxThreads];
  for (int worker = 0; worker < WorkerCount(context); ++worker) {
    workers[worker].workspace = {static_cast<char*>(Scratch(context, worker))};
  }
  ParallelFor(context, count * blocks, [&](int64_t block, int worker) {
    const int64_t row = block % blocks / across * shape.rows;
    const int64_t column = block % across * shape.columns;
    multiply(block / blocks, {row, std::min(row + shape.rows, problem.m)},
             {column, std::min(column + shape.columns, problem.n)},
             workers[worker].workspace);
  });
}

// Computes item(0) to item(count - 1), which have the shape of `problem`.
template <typename Item>
void MultiplyAll(Context* context, const Problem& problem, int64_t count,
                 bool in_runs, Item item) {
  const int64_t size = problem.m * problem.n;
  auto* totals = static_cast<double*>(
      in_runs ? Allocate(context, count * size * int64_t{sizeof(double)})
              : nullptr);
  ForEachBlock(context, problem, count,
               [&](int64_t i, Range rows, Range columns, Workspace& workspace) {
                 if (!in_runs)
                   return MultiplyBlock(item(i), rows, columns, workspace);
                 MultiplyBlockInRuns(item(i), rows, columns, workspace,
                                     totals + i * size);
               });
  if (in_runs) Release(context, totals);
}

// A power of two, so that the parts divide evenly among most thread counts.
int64_t DepthParts(const Product& product) {
  if (product.k < kMinSplitDepth) return 1;
  const int64_t limit = std::min({kMaxParts, product.k / kMinPartDepth,
                                  kMaxPartElements / (product.m * product.n)});
  int64_t parts = 1;
  while (2 * parts <= limit) parts *= 2;
  return parts;
}

void MultiplyInParts(Context* context, const Problem& problem, int64_t parts,
                     bool in_runs) {
  const Routines& routines = *problem.routines;
  const int64_t row_bytes = problem.n * routines.element_bytes;
  // Threads share no cache line, and parts no cache set.
  const int64_t part_bytes = RoundUp(problem.m * row_bytes, 64) | 64;
  char* sums = static_cast<char*>(Allocate(context, parts * part_bytes));

  Problem shape = problem;
  shape.k = problem.k / parts;
  shape.c_row_stride = row_bytes;
  MultiplyAll(context, shape, parts, in_runs, [&](int64_t index) {
    Problem part = Terms(shape, problem.k * index / parts,
                         problem.k * (index + 1) / parts);
    part.c = sums + index * part_bytes;
    return part;
  });

  // About a cycle for each 16 bytes, most of which another core holds.
  const int64_t bands = std::clamp<int64_t>(
      parts * part_bytes / 16 / (kMinParallelCost / 2), 1, problem.m);
  ParallelFor(context, bands, [&](int64_t band, int) {
    const Range rows = {problem.m * band / bands,
                        problem.m * (band + 1) / bands};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      routines.add_parts(sums + row * row_bytes, part_bytes, parts, problem.n,
                         problem.c + row * problem.c_row_stride);
    }
    RunEpilogue(problem, rows, {0, problem.n});
  });
  Release(context, sums);
}

}  // namespace
}  // namespace products

void Multiply(Context* context, const Product* product) {
  int64_t items = 1;
  for (int64_t axis = 0; axis < product->batch_rank; ++axis) {
    items *= product->batch_dims[axis];
  }
  if (items == 0 || product->m == 0 || product->n == 0) return;
  ReserveScratch(context, products::kScratchBytes);
  const products::Problem first = products::MakeProblem(*product);
  const bool in_runs = products::SumsInRuns(*product);
  if (items > 1) {
    products::MultiplyAll(context, first, items, in_runs, [&](int64_t item) {
      return products::BatchItem(*product, first, item);
    });
  } else if (const int64_t parts = products::DepthParts(*product); parts > 1) {
    products::MultiplyInParts(context, first, parts, in_runs);
  } else if (in_runs || !products::MultiplyIfSparse(context, first)) {
    products::MultiplyAll(
        context, first, 1, in_runs,
        [&](int64_t) -> const products::Problem& { return first; });
  }
}

void* Pack(Context* context, const Product* product) {
  const products::Routines& routines = products::RoutinesOf(*product);
  const int64_t n = product->n;
  const int64_t k = product->k;
  const int64_t lanes = int64_t{1} << routines.lanes_log2;
  const int64_t strip_stride = products::StripStride(routines, k);
  char* packed = static_cast<char*>(Allocate(
      context, k == 0 ? 0 : products::DivideUp(n, lanes) * strip_stride));
  if (n == 0 || k == 0) return packed;

  // A thread packs the columns that it will multiply by.
  const products::Matrix b =
      products::InBytes(product->b, n, routines.element_bytes);
  constexpr int64_t kColumns = 128;
  const auto pack = [&](int64_t block, int) {
    const int64_t first = block * kColumns;
    routines.pack_b(
        {b.data + first * b.column_stride, b.row_stride, b.column_stride}, k,
        std::min(kColumns, n - first),
        {packed + first / lanes * strip_stride, lanes * routines.element_bytes,
         strip_stride});
  };
  const int64_t blocks = products::DivideUp(n, kColumns);
  if (n * k / 2 >= kMinParallelCost) {
    ParallelFor(context, blocks, pack);
  } else {
    for (int64_t block = 0; block < blocks; ++block) pack(block, 0);
  }
  return packed;
}

}  // namespace lithe::core
