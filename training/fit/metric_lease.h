#ifndef LITHE_TRAINING_FIT_METRIC_LEASE_H_
#define LITHE_TRAINING_FIT_METRIC_LEASE_H_

#include <vector>

#include "lithe/metrics.h"

namespace lithe::internal {

// The use of some metrics by one Fit or Evaluate. Those that an outer one is
// using, as when this runs in its callback, get their totals back at the end.
class MetricLease {
 public:
  MetricLease() = default;
  MetricLease(const MetricLease&) = delete;
  MetricLease& operator=(const MetricLease&) = delete;
  ~MetricLease();

  // Fails if another thread is using one.
  absl::Status Take(const std::vector<Metric*>& metrics);

 private:
  std::vector<const Metric*> taken_;
  std::vector<Variable> borrowed_;
  std::vector<Tensor> outer_totals_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_METRIC_LEASE_H_
