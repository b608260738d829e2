// Chooses how the sums of a product are taken.
//
// An element of c adds runs of kRunTerms terms, in order, wherever the blocks
// fall. The exceptions depend on the shape alone: a small c with a great depth
// is summed in parts, a c of one element across vector lanes, and a very deep
// float32 product in float64.

#include "runtime/products/product.h"

#include <algorithm>
#include <cstdint>

#include "runtime/call/call.h"
#include "runtime/contract/context.h"
#include "runtime/contract/product_hints.h"
#include "runtime/products/block.h"
#include "runtime/products/packed.h"
#include "runtime/products/rounded.h"
#include "runtime/products/routines.h"
#include "runtime/products/shares.h"
#include "runtime/products/sparse.h"

namespace lithe::core {
namespace products {
namespace {

constexpr int64_t kMinPartDepth = 512;
constexpr int64_t kMaxParts = 64;
constexpr int64_t kMaxSparseDepth = 4096;
// Of all the parts together, which should stay in L2.
constexpr int64_t kMaxPartElements = 128 << 10;

// A deeper float32 sum adds up stretches of its terms in float64. Even equal
// terms, whose errors do not cancel, then keep to 1e-5.
constexpr int64_t kMaxPlainDepth = 128 * kRunTerms;
constexpr int64_t kStretchTerms = 32 * kRunTerms;
static_assert(kMaxSparseDepth <= kMaxPlainDepth);

bool NeedsWideTotals(const Problem& problem) {
  return problem.routines->element_bytes == sizeof(float) &&
         problem.k > kMaxPlainDepth;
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
    case Element::kBF16:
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
                     .epilogue_arguments = product.epilogue_arguments,
                     .round_b = RoundingOfB(product)};
  if ((product.b_is_packed & kHasStreams) != 0) {
    const auto& whole = reinterpret_cast<const ProductWithStreams&>(product);
    problem.streams = {whole.streams, static_cast<size_t>(whole.count)};
  }
  if (const int64_t last = product.batch_rank - 1; last >= 0) {
    problem.a_batch_stride = product.a.batch_strides[last] * bytes;
    problem.b_batch_stride = product.b.batch_strides[last] * bytes;
    problem.c_batch_stride = product.c.batch_strides[last] * bytes;
  }
  return problem;
}

// A column of c would fill one lane of each vector. As a row it fills all.
void TransposeIfColumn(Problem& problem) {
  if (problem.n == 1 && problem.m > 1 &&
      problem.c_row_stride == problem.routines->element_bytes) {
    const Matrix a = problem.a;
    problem.a = Transposed(problem.b);
    problem.b = Transposed(a);
    std::swap(problem.m, problem.n);
    std::swap(problem.a_batch_stride, problem.b_batch_stride);
    problem.transposed = true;
    problem.streams = {};
  }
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

// The terms of a product from `first` up to `end`, with no epilogue.
Problem Terms(Problem problem, int64_t first, int64_t end) {
  problem.k = end - first;
  problem.a.data += first * problem.a.column_stride;
  problem.b.data += first * problem.b.row_stride;
  problem.epilogue = nullptr;
  problem.streams = {};
  return problem;
}

// MultiplyBlock for float32, with room in `totals` for every element of c.
void MultiplyInStretches(const Problem& problem, Range rows, Range columns,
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
  for (int64_t first = 0; first < problem.k; first += kStretchTerms) {
    MultiplyBlock(
        Terms(problem, first, std::min(first + kStretchTerms, problem.k)), rows,
        columns, workspace);
    for_each_element([](float sum, double& total) { total += sum; });
  }
  for_each_element(
      [](float& c, double total) { c = static_cast<float>(total); });
  RunEpilogue(problem, rows, columns);
}

// Computes item(0) to item(count - 1), which have the shape of `problem`.
template <typename Item>
void MultiplyAll(Context* context, const Problem& problem, int64_t count,
                 Item item) {
  const bool is_wide = NeedsWideTotals(problem);
  const int64_t size = problem.m * problem.n;
  auto* totals = static_cast<double*>(
      is_wide ? Allocate(context, count * size * int64_t{sizeof(double)})
              : nullptr);
  ForEachBlock(context, problem, count,
               [&](int64_t i, Block block, Block next, Workspace& workspace,
                   Handover* handover) {
                 const auto [rows, columns] = block;
                 if (!is_wide)
                   return MultiplyBlock(item(i), rows, columns, workspace, next,
                                        handover);
                 MultiplyInStretches(item(i), rows, columns, workspace,
                                     totals + i * size);
               });
  if (is_wide) Release(context, totals);
}

// A power of two, so that the parts divide evenly among most thread counts.
int64_t DepthParts(const Product& product) {
  const int64_t m = product.m, n = product.n, k = product.k;
  int64_t limit = 1;
  if (k >= kMinSplitDepth) {
    limit = std::min(k / kMinPartDepth, kMaxPartElements / (m * n));
  }
  if ((product.b_is_packed & kUnknownDepth) != 0 && k >= kMinPartDepth) {
    // With parts, each thread reads only the terms that it has just computed.
    // That pays while the parts are much smaller than the operands.
    const int64_t elements = std::min(2 * kMaxPartElements, k * (m + n) / 4);
    limit =
        std::max(limit, std::min(2 * k / kMinPartDepth, elements / (m * n)));
  }
  limit = std::min(limit, kMaxParts);
  int64_t parts = 1;
  while (2 * parts <= limit) parts *= 2;
  return parts;
}

void MultiplyInParts(Context* context, const Problem& problem, int64_t parts) {
  const Routines& routines = *problem.routines;
  const int64_t row_bytes = problem.n * routines.element_bytes;
  // Threads share no cache line, and parts no cache set.
  const int64_t part_bytes = RoundUp(problem.m * row_bytes, 64) | 64;
  char* sums = static_cast<char*>(Allocate(context, parts * part_bytes));

  Problem shape = problem;
  shape.k = problem.k / parts;
  shape.c_row_stride = row_bytes;
  shape.a_batch_stride = shape.k * problem.a.column_stride;
  shape.b_batch_stride = shape.k * problem.b.row_stride;
  shape.c_batch_stride = part_bytes;
  const auto part_at = [&](int64_t index) {
    Problem part = Terms(shape, problem.k * index / parts,
                         problem.k * (index + 1) / parts);
    part.c = sums + index * part_bytes;
    return part;
  };
  // Skipping zeros may copy an operand, which a very deep one is too large for.
  if (problem.k > kMaxSparseDepth ||
      !MultiplyIfSparse(context, parts, part_at)) {
    MultiplyAll(context, shape, parts, part_at);
  }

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
  if (products::NeedsRoundedCopy(*product)) {
    return products::WithRoundedCopies(context, *product, Multiply);
  }
  ReserveScratch(context, products::kScratchBytes);
  products::Problem first = products::MakeProblem(*product);
  const bool is_packed = (product->b_is_packed & kPackedB) != 0;
  if (is_packed) {
    products::ReadPacked(product->b.data, first);
  } else {
    products::TransposeIfColumn(first);
  }
  if (items == 1 && products::IsSmall(first)) {
    products::Workspace workspace = {static_cast<char*>(Scratch(context, 0))};
    return products::MultiplyBlock(first, {0, first.m}, {0, first.n},
                                   workspace);
  }
  if (items == 1 && !is_packed) {
    products::ReadKeptCopyIfAny(context, first);
  }
  if (items > 1) {
    products::MultiplyAll(context, first, items, [&](int64_t item) {
      return products::BatchItem(*product, first, item);
    });
  } else if (const int64_t parts = products::DepthParts(*product); parts > 1) {
    products::MultiplyInParts(context, first, parts);
  } else if (products::NeedsWideTotals(first) ||
             !products::MultiplyIfSparse(context, first)) {
    products::MultiplyAll(
        context, first, 1,
        [&](int64_t) -> const products::Problem& { return first; });
  }
}

void* Pack(Context* context, const Product* product) {
  const products::Routines& routines = products::RoutinesOf(*product);
  return products::PackForLoop(
      context,
      {.routines = &routines,
       .n = product->n,
       .k = product->k,
       .b = products::InBytes(product->b, product->n, routines.element_bytes),
       .round_b = products::RoundingOfB(*product)});
}

}  // namespace lithe::core
