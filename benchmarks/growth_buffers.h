// Jobs of `growth` whose cost follows a part of a large value, not the whole.

#ifndef LITHE_BENCHMARKS_GROWTH_BUFFERS_H_
#define LITHE_BENCHMARKS_GROWTH_BUFFERS_H_

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"

namespace lithe {

// Each prepares a job, and returns the part of it that is measured.
using Prepared = absl::StatusOr<std::function<absl::Status()>>;

// 1,000 calls that each update 1,024 rows of a table: by ScatterAdd under a
// Cond, and by SGD with the check for finite gradients and clipping.
Prepared ScatterIntoTable(int64_t rows);
Prepared DescendOnTable(int64_t rows);
// A loop that writes each position of a cache, and reads the one before.
Prepared FillCache(int64_t length);
// A map that scores each point against all.
Prepared ScoreAllPairs(int64_t points);

}  // namespace lithe

#endif  // LITHE_BENCHMARKS_GROWTH_BUFFERS_H_
