#include "training/optimizer_record.h"

#include <map>
#include <mutex>

namespace lithe::internal {
namespace {

// How many optimisers update each variable, by its id.
struct Claims {
  std::mutex mutex;
  std::map<int64_t, int> counts;
};

// Never destroyed, since an optimiser may be a global.
Claims& AllClaims() {
  static Claims* const claims = new Claims;
  return *claims;
}

}  // namespace

OptimizerRecord::OptimizerRecord(double rate)
    : stated_rate(rate), rate_after_fit(rate) {}

OptimizerRecord::~OptimizerRecord() {
  Claims& all = AllClaims();
  const std::lock_guard lock(all.mutex);
  for (int64_t id : claimed_) {
    if (--all.counts[id] == 0) all.counts.erase(id);
  }
}

void OptimizerRecord::Claim(const std::vector<Variable>& weights) {
  Claims& all = AllClaims();
  const std::lock_guard lock(all.mutex);
  for (const Variable& weight : weights) {
    if (claimed_.insert(weight.id()).second) ++all.counts[weight.id()];
  }
}

bool OptimizerRecord::IsClaimedElsewhere(const Variable& weight) const {
  Claims& all = AllClaims();
  const std::lock_guard lock(all.mutex);
  const auto found = all.counts.find(weight.id());
  return found != all.counts.end() &&
         found->second > (claimed_.contains(weight.id()) ? 1 : 0);
}

}  // namespace lithe::internal
