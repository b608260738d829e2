// How the ranks on one host divide its CPUs.

#ifndef LITHE_RUNTIME_JOB_HOST_SHARE_H_
#define LITHE_RUNTIME_JOB_HOST_SHARE_H_

#include <sched.h>

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/system/quotas.h"

namespace lithe::core {

// Where a rank runs.
struct Seat {
  uint64_t host = 0;
  uint64_t process = 0;
  CpuQuota quota;
  cpu_set_t cpus = {};
};

// The threads for the process at `own`, which is one of `seats`. Each CPU, and
// a quota, is divided evenly among the processes that may use it.
int CpuShareOf(const Seat& own, absl::Span<const Seat> seats);

// Lowers the default thread count to this process's share in the current job.
// Every rank calls it.
absl::Status ShareHost();

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_JOB_HOST_SHARE_H_
