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

OptimizerRecord::OptimizerRecord(double rate, double decay)
    : first_rate(rate),
      weight_decay(decay),
      stated_rate(rate),
      rate_after_fit(rate) {}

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

std::vector<Variable> OptimizerRecord::LeftUntrained(
    std::vector<Variable> used, const nn::Module& model,
    absl::FunctionRef<std::vector<bool>(const std::vector<Variable>&)> reaches)
    const {
  std::set<int64_t> seen;
  for (const Variable& own : model.variables()) seen.insert(own.id());
  std::erase_if(used, [&](const Variable& each) {
    return !seen.insert(each.id()).second || !each.trainable() ||
           IsClaimedElsewhere(each);
  });
  if (used.empty()) return {};
  // One behind a StopGradient is meant to stay as it is.
  const std::vector<bool> reached = reaches(used);
  std::vector<Variable> untrained;
  for (size_t i = 0; i < reached.size(); ++i) {
    if (reached[i]) untrained.push_back(used[i]);
  }
  return untrained;
}

bool OptimizerRecord::IsClaimedElsewhere(const Variable& weight) const {
  const std::lock_guard lock(process_mutex);
  Claims& all = AllClaims();
  const auto found = all.find(weight.id());
  return found != all.end() &&
         found->second > (claimed_.contains(weight.id()) ? 1 : 0);
}

}  // namespace lithe::internal
