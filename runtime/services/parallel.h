// The services that spread work over threads. See Services for their meaning.

#ifndef LITHE_RUNTIME_SERVICES_PARALLEL_H_
#define LITHE_RUNTIME_SERVICES_PARALLEL_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

void Launch(Context* context, Kernel* kernel, const int64_t* arguments,
            int64_t rows, int64_t cost_per_row, int64_t scratch_bytes,
            int64_t max_blocks_per_thread);
void LaunchAll(Context* context, const KernelRun* runs, int64_t count);

void RunTrips(Context* context, Trip* trip, const int64_t* arguments,
              int64_t trips, int64_t total_cost);
void RunRowBlocks(Context* context, RowBlock* block, const int64_t* arguments,
                  int64_t rows, int64_t trips, int64_t trip_cost);
int64_t CountRowBlocks(Context* context, int64_t rows);

// For tests: divides work and starts threads as if the process had this many
// CPUs, or with 0 those that it has. LITHE_ASSUME_CPUS sets it at the start.
void AssumeCpus(int count);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_PARALLEL_H_
