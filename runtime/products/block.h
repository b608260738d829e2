// One thread's share of a product: a block of c, computed by cache-sized steps.

#ifndef LITHE_RUNTIME_PRODUCTS_BLOCK_H_
#define LITHE_RUNTIME_PRODUCTS_BLOCK_H_

#include <cstdint>
#include <span>

#include "runtime/contract/context.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {

// For a numerator that is not negative. Older cores divide 32-bit numbers
// several times faster, which small products notice.
inline int64_t DivideUp(int64_t numerator, int64_t denominator) {
  const int64_t sum = numerator + denominator - 1;
  if ((sum >> 32) != 0) return sum / denominator;
  return static_cast<uint32_t>(sum) / static_cast<uint32_t>(denominator);
}

inline int64_t RoundUp(int64_t value, int64_t multiple) {
  return DivideUp(value, multiple) * multiple;
}

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

inline Matrix Transposed(const Matrix& matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

struct Block {
  Range rows;
  Range columns;
};

// A product of two matrices, with strides in bytes.
struct Problem {
  const Routines* routines;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix a;
  Matrix b;
  // If not 0, b is packed, and its column stride means nothing.
  int64_t b_strip_stride;
  char* c;
  int64_t c_row_stride;
  Kernel* epilogue;
  const int64_t* epilogue_arguments;
  // Whether this is the transpose of the product that the epilogue knows.
  bool transposed;
  // From these matrices to those of the next product of a batch, or 0.
  int64_t a_batch_stride;
  int64_t b_batch_stride;
  int64_t c_batch_stride;
  // Whether the product is taken from c, and does not replace it. Then k is not
  // 0, and b is not packed.
  bool subtracts;
  // Dense matrices like c, which the epilogue reads or writes.
  std::span<const void* const> streams;
  // If not null, each copy of b goes through it. Then b is not packed, n is not
  // 1, and b is never read in place.
  Conversion* round_b;
};

inline bool ChangesCopiesOfB(const Problem& problem) {
  return problem.subtracts || problem.round_b != nullptr;
}

// Copies a block of b to strips, and rounds them if the problem asks for that.
void PackB(const Problem& problem, const Matrix& block, int64_t depth,
           int64_t columns, const Strips& to);

inline Matrix ResultOf(const Problem& problem) {
  return {problem.c, problem.c_row_stride, problem.routines->element_bytes};
}

// The scratch that MultiplyBlock needs.
inline constexpr int64_t kScratchBytes = 512 << 10;

// A thread's scratch, for the length of one product.
struct Workspace {
  char* memory;
  // The block of b that is copied there, which the next rows may need again.
  const char* b;
  int64_t b_depth;
  int64_t b_columns;
};

class Handover;
struct Remainder;

// Computes a block of c, and runs the epilogue on it. The columns start at a
// multiple of kColumnAlignment. `next` is the block that the thread is likely
// to take after it, if any. With `handover`, other threads may take rows, and
// be at work on them still when this returns.
void MultiplyBlock(const Problem& problem, Range rows, Range columns,
                   Workspace& workspace, Block next = {},
                   Handover* handover = nullptr);

// Computes what was taken from another thread.
void MultiplyRemainder(Remainder& work, Workspace& workspace,
                       Handover& handover);

// Whether all of a product fits any cache, and is no work for a second thread.
inline bool IsSmall(const Problem& problem) {
  return problem.m <= kBandRows && problem.n <= 256 && problem.k <= 256 &&
         problem.n * problem.k <= 12 << 10 &&
         problem.m * problem.n * problem.k <= 256 << 10;
}

void RunEpilogue(const Problem& problem, Range rows, Range columns);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_BLOCK_H_
