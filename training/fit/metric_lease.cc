#include "training/fit/metric_lease.h"

#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/str_format.h"
#include "training/process_mutex.h"

namespace lithe::internal {
namespace {

using Users = std::map<const Metric*, std::thread::id>;

Users& AllUsers() {
  static Users* const users = new Users;
  return *users;
}

}  // namespace

MetricLease::~MetricLease() {
  // The types are those that were read.
  AssignVariables(borrowed_, outer_totals_).IgnoreError();
  const std::lock_guard lock(process_mutex);
  for (const Metric* metric : taken_) AllUsers().erase(metric);
}

absl::Status MetricLease::Take(const std::vector<Metric*>& metrics) {
  for (const Metric* metric : metrics) {
    std::unique_lock lock(process_mutex);
    const auto [entry, is_new] =
        AllUsers().emplace(metric, std::this_thread::get_id());
    const std::thread::id user = entry->second;
    lock.unlock();
    if (is_new) {
      taken_.push_back(metric);
      continue;
    }
    if (user != std::this_thread::get_id()) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "the metric \"%s\" is in use by Fit or Evaluate on another thread, "
          "and their totals would mix; give each thread a metric of its own",
          metric->name()));
    }
    for (const Variable& total : metric->variables()) {
      borrowed_.push_back(total);
      outer_totals_.push_back(total.Read());
    }
  }
  return absl::OkStatus();
}

}  // namespace lithe::internal
