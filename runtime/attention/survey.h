// Finds the keys that a tile need not visit.
//
// Leaving out a key changes no bit if its weight is zero and what that would
// multiply is finite. So the survey first looks at the size of all operands,
// and then at the ceiling of each score. Heads and batches that have the same
// sides share that work.

#ifndef LITHE_RUNTIME_ATTENTION_SURVEY_H_
#define LITHE_RUNTIME_ATTENTION_SURVEY_H_

#include "runtime/attention/tile.h"

namespace lithe::core::attention {

// The part of a block of keys that a tile visits.
struct Visit {
  Span keys;
  // Whether the change would leave all those scores alone.
  bool is_clear;
  // No score that was left out is higher.
  double rest;
};

class Survey {
 public:
  // May fail.
  Survey(Context* context, const Request& request);
  void Release(Context* context);

  // The blocks that the tile may have to visit.
  int64_t FirstBlock(const Tile& tile) const;
  int64_t EndBlock(const Tile& tile) const;
  // It leaves out faint keys if their scores are below `floor`.
  Visit Plan(const Tile& tile, int64_t block, double floor) const;
  // Scores below this have no weight beside the `highest` of each lane.
  double Floor(const Tile& tile, const char* highest) const;

 private:
  void Look(Context* context, double bound);
  Sight* SightsOf(const Problem& problem, int64_t head, int64_t vector) const;

  const Request& request_;
  bool skips_ = false;
  bool by_batch_ = false;
  bool by_head_ = false;
  // Where the sights of each row start, and their number. They follow.
  int64_t* row_starts_ = nullptr;
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_SURVEY_H_
