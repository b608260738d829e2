// Jobs of `growth` that trace and compile programs of a given length.

#ifndef LITHE_BENCHMARKS_GROWTH_TRACING_H_
#define LITHE_BENCHMARKS_GROWTH_TRACING_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"

namespace lithe {

struct TracingJob {
  const char* name;
  int64_t size;
  absl::Status (*run)(int64_t size);
};

std::vector<TracingJob> TracingJobs();

}  // namespace lithe

#endif  // LITHE_BENCHMARKS_GROWTH_TRACING_H_
