// How a block of c is cut into steps that fit the cache, and which operands are
// copied. No choice here changes a bit of the result.

#ifndef LITHE_RUNTIME_PRODUCTS_STEPS_H_
#define LITHE_RUNTIME_PRODUCTS_STEPS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/products/block.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {

// So few rows read b too seldom to repay a copy.
inline constexpr int64_t kFewRows = 2 * kMainTileRows;

// Scratch holds a block of b, and from here a band of a or the sums of a run.
inline constexpr int64_t kBandOffset = kScratchBytes - (96 << 10);

// A block of b, and the terms of c that come from it.
struct Step {
  Range columns;
  Range depth;
  bool in_place;
};

// Where the steps of a block fall.
class Steps {
 public:
  Steps(const Problem& problem, int64_t rows, Range columns);

  Step First() const { return StartingAt(columns_.begin); }
  // After the last step comes one with no columns.
  Step After(const Step& step) const {
    if (step.depth.end == k_) return StartingAt(step.columns.end);
    return {step.columns,
            {step.depth.end, std::min(step.depth.end + depth_, k_)},
            step.in_place};
  }
  // The work that follows `step`, in steps of its size.
  double CountAfter(const Step& step) const {
    const double terms = 1.0 * (k_ - step.depth.end) * step.columns.size() +
                         1.0 * k_ * (columns_.end - step.columns.end);
    return terms / (step.depth.size() * step.columns.size());
  }
  // Whether a step is a part of a run of terms. If not, it has whole runs.
  bool CutsRuns() const { return depth_ < std::min(k_, kRunTerms); }

 private:
  Step StartingAt(int64_t column) const {
    const bool in_place = column < in_place_end_;
    const int64_t end = in_place ? in_place_end_ : columns_.end;
    return {{column, std::min(column + width_, end)}, {0, depth_}, in_place};
  }

  int64_t k_;
  Range columns_;
  int64_t depth_;
  int64_t width_;
  // The columns of b from here on are read from a copy.
  int64_t in_place_end_;
};

// The last two bands share their rows, if the last would have few.
inline Range BandAt(int64_t row, Range rows) {
  const int64_t left = rows.end - row;
  if (left <= kBandRows) return {row, rows.end};
  return {row, row + (left < kBandRows + kFewRows ? kBandRows / 2 : kBandRows)};
}

// The columns of a step. A split at a multiple of this adds no work.
int64_t ColumnStep(const Problem& problem);

// The terms of a step.
int64_t DepthStep(const Problem& problem);

// Whether one copy of b serves all the rows.
bool IsOneStep(const Problem& problem);

// Whether a step copies each band of a.
bool PacksA(const Problem& problem, const Step& step);

// Whether the operands are too large to be in this core's cache.
bool IsBeyondCache(const Problem& problem);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_STEPS_H_
