#include "runtime/products/lookahead.h"

#include <algorithm>

#include "runtime/system/caches.h"
#include "runtime/system/cpu.h"

namespace lithe::core::products {
namespace {

// The next block of b is requested during so many bands. Any earlier, it would
// crowd the cache for nothing.
constexpr int64_t kBandsThatRequestB = 8;

}  // namespace

Area AreaOf(const Matrix& matrix, Range rows, Range columns,
            int64_t element_bytes) {
  if (rows.size() == 0 || columns.size() == 0) return {};
  const char* first = matrix.At(rows.begin, columns.begin);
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

int64_t Request(Area area, Requests& requests) {
  if (area.rows == 0) return 0;
  if (area.row_stride == area.row_bytes) {
    area = {area.row, 0, area.rows * area.row_bytes, 1};
  }
  requests.areas[requests.area_count++] = area;
  const bool is_aligned =
      (reinterpret_cast<intptr_t>(area.row) | area.row_stride) % kCacheLine ==
      0;
  return area.rows * (DivideUp(area.row_bytes, kCacheLine) + !is_aligned);
}

// An Intel core with a small L1 has few buffers for lines on their way. Each
// request takes one from the stream of b, which costs more than it saves.
bool RequestingOperandsPays() {
  return !CpuIsIntel() || HostCacheSizes().level1 > 32 << 10;
}

Lookahead::Lookahead(const Problem& problem, Range rows, const Step& step,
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

int64_t Lookahead::List(Range band, Requests& requests) {
  const bool is_last = band.end == rows_.end;
  const Step& step = is_last ? next_.step : step_;
  const Range rows =
      is_last ? BandAt(next_.rows.begin, next_.rows) : BandAt(band.end, rows_);
  Area a = AreaOf(problem_.a, rows, step.depth, bytes());
  Area c = AreaOf(ResultOf(problem_), rows, step.columns, bytes());
  if (is_last && next_.of_next_product) {
    a.row += problem_.a_batch_stride;
    c.row += problem_.c_batch_stride;
  }
  // The step before has left a small c in the cache.
  const bool c_is_at_hand =
      step.depth.begin != 0 &&
      rows_.size() * step.columns.size() * bytes() <= HostCacheSizes().level2;
  int64_t lines = c_is_at_hand ? 0 : Request(c, requests);
  if (step.columns.size() != 0 && RequestingOperandsPays()) {
    const int64_t bands = DivideUp(rows_.end - band.begin, kBandRows);
    if (bands <= kBandsThatRequestB && b_.rows != 0) {
      Area share = b_;
      share.rows = DivideUp(b_.rows, bands);
      b_.row += share.rows * b_.row_stride;
      b_.rows -= share.rows;
      lines += Request(share, requests);
    }
    lines += Request(a, requests);
  }
  if (step_.depth.end != problem_.k) return lines;
  const auto& streams = problem_.streams;
  for (auto at = streams.begin(); at != streams.end(); ++at) {
    // A result may take the place of an input, or of c.
    const void* stream = *at;
    if (stream == problem_.c || std::find(streams.begin(), at, stream) != at) {
      continue;
    }
    const Matrix matrix = {static_cast<char*>(const_cast<void*>(stream)),
                           problem_.n * bytes(), bytes()};
    lines += Request(AreaOf(matrix, band, step_.columns, bytes()), requests);
  }
  return lines;
}

}  // namespace lithe::core::products
