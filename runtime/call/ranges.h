// Plain loops on a call's threads. None of these can fail.

#ifndef LITHE_RUNTIME_CALL_RANGES_H_
#define LITHE_RUNTIME_CALL_RANGES_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"

namespace lithe::core {

// Runs `body` on ranges that cover [0, items), on as many threads as the cycles
// for each item repay.
void ParallelRanges(Context* context, int64_t items, int64_t cost_per_item,
                    absl::FunctionRef<void(int64_t begin, int64_t end)> body);

// The two may overlap.
void Copy(Context* context, void* to, const void* from, int64_t bytes);

// Rough cycles for a copy from beyond L2.
inline int64_t CostOfCopy(int64_t bytes) { return bytes / 8 + 8; }

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_RANGES_H_
