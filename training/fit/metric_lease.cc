#include "training/fit/metric_lease.h"

#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/str_format.h"

namespace lithe::internal {
namespace {

struct Users {
  std::mutex mutex;
  std::map<const Metric*, std::thread::id> threads;
};

Users& AllUsers() {
  static Users* const users = new Users;
  return *users;
}

}  // namespace

MetricLease::~MetricLease() {
  // The types are those that were read.
  AssignVariables(borrowed_, outer_totals_).IgnoreError();
  Users& users = AllUsers();
  const std::lock_guard lock(users.mutex);
  for (const Metric* metric : taken_) users.threads.erase(metric);
}

absl::Status MetricLease::Take(const std::vector<Metric*>& metrics) {
  Users& users = AllUsers();
  const std::lock_guard lock(users.mutex);
  for (const Metric* metric : metrics) {
    const auto [user, is_new] =
        users.threads.emplace(metric, std::this_thread::get_id());
    if (is_new) {
      taken_.push_back(metric);
      continue;
    }
    if (user->second != std::this_thread::get_id()) {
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
