#include "training/optimizer_record.h"

#include <map>
#include <mutex>

#include "training/process_mutex.h"

namespace lithe::internal {
namespace {

// How many optimisers update each variable, by its id.
using Claims = std::map<int64_t, int>;

// Never destroyed, since an optimiser may be a global.
Claims& AllClaims() {
  static Claims* const claims = new Claims;
  return *claims;
}

}  // namespace

OptimizerRecord::OptimizerRecord(double rate)
    : stated_rate(rate), rate_after_fit(rate) {}

OptimizerRecord::~OptimizerRecord() {
  const std::lock_guard lock(process_mutex);
  Claims& all = AllClaims();
  for (int64_t id : claimed_) {
    if (--all[id] == 0) all.erase(id);
  }
}

void OptimizerRecord::Claim(const std::vector<Variable>& weights) {
  const std::lock_guard lock(process_mutex);
  Claims& all = AllClaims();
  for (const Variable& weight : weights) {
    if (claimed_.insert(weight.id()).second) ++all[weight.id()];
  }
}

bool OptimizerRecord::IsClaimedElsewhere(const Variable& weight) const {
  const std::lock_guard lock(process_mutex);
  Claims& all = AllClaims();
  const auto found = all.find(weight.id());
  return found != all.end() &&
         found->second > (claimed_.contains(weight.id()) ? 1 : 0);
}

}  // namespace lithe::internal
