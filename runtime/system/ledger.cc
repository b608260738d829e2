#include "runtime/system/ledger.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "runtime/system/fork.h"
#include "runtime/system/quotas.h"

namespace lithe::core {
namespace {

using Clock = std::chrono::steady_clock;

// Asking the system takes as long as touching a few megabytes. It is asked when
// the claims pass their level at its last answer by this much, and for a claim
// of this size once that answer is old.
constexpr int64_t kSurveyBytes = int64_t{16} << 20;
constexpr std::chrono::milliseconds kSurveyLife(50);

std::atomic<int64_t> claimed = 0;
std::atomic<int64_t> raised_ceiling = 0;

std::atomic<int64_t> surveyed_other = 0;
std::atomic<int64_t> surveyed_level = 0;
constinit std::atomic<Clock::time_point> survey_time = Clock::time_point();

constinit std::mutex offers_mutex;
SpareMemory* offers = nullptr;

// The rest is for page tables, code and small allocations.
int64_t Ceiling() { return MachineMemory() - MachineMemory() / 32; }

void Survey(int64_t bytes) {
  const int64_t used = MachineMemory() - ReadFreeMemory();
  surveyed_other = std::max<int64_t>(used - claimed, 0);
  surveyed_level = claimed + bytes;
  survey_time = Clock::now();
}

bool ClaimBelow(int64_t ceiling, int64_t bytes) {
  for (int64_t before = claimed; bytes <= ceiling - before;) {
    if (claimed.compare_exchange_weak(before, before + bytes)) return true;
  }
  return false;
}

bool TryClaim(int64_t bytes, OtherMemory& other, bool survey) {
  if (raised_ceiling > MachineMemory()) {
    return ClaimBelow(raised_ceiling, bytes);
  }
  if (survey) Survey(bytes);
  const int64_t most = std::max<int64_t>(other.bytes, surveyed_other);
  if (!ClaimBelow(Ceiling() - most, bytes)) {
    // The user may free something, and try again at once.
    survey_time = Clock::time_point();
    surveyed_other = most;
    return false;
  }
  // For a smaller claim, the answer may be old.
  if (survey || bytes >= kSurveyBytes) other.bytes = most;
  return true;
}

}  // namespace

bool ClaimMemory(int64_t bytes, OtherMemory& other) {
  const bool survey = claimed + bytes > surveyed_level + kSurveyBytes ||
                      (bytes >= kSurveyBytes &&
                       Clock::now() - survey_time.load() > kSurveyLife);
  if (TryClaim(bytes, other, survey)) return true;
  {
    const BriefLock lock(offers_mutex);
    for (SpareMemory* spare = offers; spare != nullptr; spare = spare->next_) {
      spare->GiveBack();
    }
  }
  return TryClaim(bytes, other, true);
}

void ReturnMemory(int64_t bytes) { claimed -= bytes; }
int64_t ClaimedMemory() { return claimed; }

std::string DescribeShortage() {
  return absl::StrCat(
      "of the memory limit of ",
      std::max<int64_t>(raised_ceiling, MachineMemory()),
      " bytes, variables, tensors and running calls hold ", claimed.load(),
      ", and other memory that shares the limit is ", surveyed_other.load(),
      ". Use a smaller batch or model, or free other data");
}

void RaiseMemoryCeiling(int64_t bytes) { raised_ceiling = bytes; }

void SpareMemory::Offer() {
  const BriefLock lock(offers_mutex);
  next_ = offers;
  offers = this;
  on_offer_ = true;
}

void SpareMemory::Withdraw() {
  const BriefLock lock(offers_mutex);
  SpareMemory** link = &offers;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  on_offer_ = false;
}

}  // namespace lithe::core
