#include "runtime/products/steps.h"

#include <cstdlib>

#include "runtime/system/caches.h"

namespace lithe::core::products {
namespace {

// A multiple of the width of the main tile, on every level.
constexpr int64_t kColumnUnit = 64;
constexpr int64_t kMaxColumnStep = 512;
constexpr int64_t kColumnsForTransposedA = 384;
// A larger block of b gains nothing, and two threads may share an L2.
constexpr int64_t kMaxBlockBytes = 384 << 10;
// What fits every L2, with no need to ask.
constexpr int64_t kMinBlockBytes = 64 << 10;
// A strip of the narrowest vectors has a line to spare for each two columns.
static_assert(kMaxBlockBytes + kMaxColumnStep / 2 * kCacheLine <= kBandOffset);
// A row of a in one step. Six of them stay in L1.
constexpr int64_t kMaxDepthBytes = 2048;
static_assert(kBandOffset + kBandRows * kMaxDepthBytes <= kScratchBytes);
// Rows this far apart have a page, and a few sets of L1, nearly to themselves.
constexpr int64_t kWideRowBytes = 2048;
// The rows of a wide b that the hardware can prefetch at once.
constexpr int64_t kStreamedRows = 16;

// Of b. It stays in L2 while a and c pass through.
int64_t BlockBytes() {
  return std::min(HostCacheSizes().level2 / 2, kMaxBlockBytes);
}

// An operand that spans no more than this is in L1 whatever its strides.
int64_t SmallOperandBytes() { return HostCacheSizes().level1 / 2; }

// The least step that covers `size` in as few steps as `limit` does.
int64_t EvenStep(int64_t size, int64_t limit) {
  return size <= limit ? size : DivideUp(size, DivideUp(size, limit));
}

bool IsTransposed(const Matrix& matrix, int64_t element_bytes) {
  return matrix.row_stride == element_bytes &&
         matrix.column_stride != element_bytes;
}

int64_t ColumnStep(int64_t columns, int64_t depth_bytes) {
  const int64_t bytes = RoundUp(columns, kColumnUnit) * depth_bytes;
  if (columns <= kMaxColumnStep &&
      (bytes <= kMinBlockBytes || bytes <= BlockBytes())) {
    return columns;
  }
  const int64_t fitting = BlockBytes() / std::max<int64_t>(depth_bytes, 1);
  const int64_t limit = std::clamp(fitting / kColumnUnit * kColumnUnit,
                                   kColumnUnit, kMaxColumnStep);
  return RoundUp(EvenStep(columns, limit), kColumnUnit);
}

// A copy of b pays if enough rows of tiles read it, and it is scattered enough
// to collide in the cache.
bool ReadsBInPlace(const Problem& problem, int64_t rows, int64_t depth) {
  if (problem.b_strip_stride != 0 || ChangesCopiesOfB(problem) ||
      problem.b.column_stride != problem.routines->element_bytes) {
    return false;
  }
  return rows <= kFewRows ||
         depth * std::abs(problem.b.row_stride) <= SmallOperandBytes();
}

}  // namespace

Steps::Steps(const Problem& problem, int64_t rows, Range columns)
    : k_(problem.k),
      columns_(columns),
      depth_(DepthStep(problem)),
      in_place_end_(columns.begin) {
  const Routines& routines = *problem.routines;
  if (ReadsBInPlace(problem, rows, depth_)) {
    // A partial vector cannot be read in place. A step of its own for the last
    // columns pays only for a few rows.
    if ((columns.end & ((1 << routines.lanes_log2) - 1)) == 0) {
      in_place_end_ = columns.end;
    } else if (rows <= kFewRows) {
      in_place_end_ = columns.end & -kColumnAlignment;
    }
    // Going far down a wide b would touch a page for each line.
    const int64_t stride = std::abs(problem.b.row_stride);
    if (rows <= kFewRows && stride >= kWideRowBytes &&
        depth_ * stride > BlockBytes()) {
      depth_ = std::min(depth_, kStreamedRows);
    }
  }
  width_ = ColumnStep(columns.size(), depth_ * routines.element_bytes);
}

int64_t ColumnStep(const Problem& problem) {
  const int64_t bytes = DepthStep(problem) * problem.routines->element_bytes;
  return RoundUp(ColumnStep(problem.n, bytes), kColumnAlignment);
}

int64_t DepthStep(const Problem& problem) {
  if (problem.k <= kRunTerms) return problem.k;
  const int64_t bytes = problem.routines->element_bytes;
  // A transposed a is copied once for each step of the columns, so those are
  // made wide, and the depth short.
  const bool is_transposed = IsTransposed(problem.a, bytes);
  if (is_transposed && problem.n < kColumnsForTransposedA) return kRunTerms;
  const int64_t width =
      is_transposed ? kColumnsForTransposedA : 2 * kColumnUnit;
  const int64_t depth_bytes = std::min(BlockBytes() / width, kMaxDepthBytes);
  const int64_t limit =
      std::max<int64_t>(depth_bytes / (kRunTerms * bytes), 1) * kRunTerms;
  return std::min(RoundUp(EvenStep(problem.k, limit), kRunTerms), problem.k);
}

bool IsOneStep(const Problem& problem) {
  return DepthStep(problem) == problem.k && ColumnStep(problem) >= problem.n;
}

bool PacksA(const Problem& problem, const Step& step) {
  if (!IsTransposed(problem.a, problem.routines->element_bytes)) return false;
  const int64_t stride = std::abs(problem.a.column_stride);
  // With such a stride, all columns compete for a few sets of the cache.
  const bool collides = stride % kWideRowBytes == 0;
  return step.depth.size() * stride > 2 * SmallOperandBytes() &&
         step.columns.size() > (collides ? 8 : 32);
}

bool IsBeyondCache(const Problem& problem) {
  const int64_t elements =
      problem.m * (problem.k + problem.n) +
      (problem.b_strip_stride != 0 ? 0 : problem.k * problem.n);
  return elements * problem.routines->element_bytes > BlockBytes();
}

}  // namespace lithe::core::products
