#include "runtime/products/handover.h"

#include <sched.h>

#include <algorithm>

#include "runtime/system/system.h"

namespace lithe::core::products {
namespace {

// Fewer would not repay the other thread's copy of b, which takes about as long
// as kFewRows.
constexpr int64_t kLeastRows = 2 * kFewRows;

}  // namespace

class Handover::Lock {
 public:
  explicit Lock(Handover& handover) : locked_(handover.locked_) {
    for (int turn = 1; locked_.exchange(true, std::memory_order_acquire);
         ++turn) {
      // The holder may be waiting for this core.
      if (turn % 256 == 0) sched_yield();
      Pause();
    }
  }
  ~Lock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& locked_;
};

void Handover::Offer(Remainder& work, const Step& step) {
  const Lock lock(*this);
  if (work_ != nullptr) work.rows.end = end_;
  work.step = step;
  work_ = &work;
  next_ = BandAt(work.rows.begin, work.rows).end;
  end_ = work.rows.end;
}

Range Handover::BandAfter(Range band) {
  const Lock lock(*this);
  band = BandAt(band.end, {band.end, end_});
  next_ = band.end;
  return band;
}

void Handover::Withdraw() {
  const Lock lock(*this);
  work_ = nullptr;
}

std::optional<Remainder> Handover::Take(bool& later) {
  const Lock lock(*this);
  if (work_ == nullptr) return std::nullopt;
  // The owner is left with part of a band, the unclaimed rows before `first`,
  // and all of its rows in the later steps.
  const double steps = work_->steps.CountAfter(work_->step);
  const int64_t begin = work_->rows.begin;
  const double left = 0.5 * kBandRows + (end_ - next_) + (end_ - begin) * steps;
  const auto rows = static_cast<int64_t>(left / (steps + 1) - kFewRows) / 2;
  if (rows < kLeastRows) return std::nullopt;
  const int64_t first =
      std::max(next_, begin + RoundUp(end_ - rows - begin, kMainTileRows));
  if (end_ - first < std::max(kLeastRows - kMainTileRows, rows / 2)) {
    later = later || steps > 0;
    return std::nullopt;
  }
  Remainder taken = *work_;
  taken.rows = {first, end_};
  end_ = first;
  return taken;
}

}  // namespace lithe::core::products
