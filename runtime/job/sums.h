// The all-reduce of compiled and interpreted code.

#ifndef LITHE_RUNTIME_JOB_SUMS_H_
#define LITHE_RUNTIME_JOB_SUMS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/contract/context.h"

namespace lithe::core {

// Votes, then sets each output to ((rank 0's input + rank 1's) + rank 2's)...
absl::Status SumOverRanks(absl::Span<const View> inputs, void* const* outputs);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_JOB_SUMS_H_
