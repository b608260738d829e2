// The services that spread work over threads. See Services for their meaning.

#ifndef LITHE_RUNTIME_SERVICES_PARALLEL_H_
#define LITHE_RUNTIME_SERVICES_PARALLEL_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

void Launch(Context* context, Kernel* kernel, const int64_t* arguments,
            int64_t rows, int64_t cost_per_row, int64_t scratch_bytes,
            int64_t max_blocks_per_thread);

void RunTrips(Context* context, Trip* trip, const int64_t* arguments,
              int64_t trips, int64_t total_cost);
int64_t CountRowBlocks(Context* context, int64_t rows);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_PARALLEL_H_
