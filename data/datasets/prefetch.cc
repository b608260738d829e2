#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "data/datasets/stage.h"

namespace lithe {
namespace {

using internal::CursorPtr;
using internal::Pulled;
using internal::Stage;

class PrefetchCursor : public internal::Cursor {
 public:
  PrefetchCursor(CursorPtr input, size_t capacity)
      : input_(std::move(input)), capacity_(capacity) {}

  ~PrefetchCursor() override {
    if (!worker_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    worker_.join();
  }

  Pulled Next() override {
    if (!worker_.joinable()) worker_ = std::thread([this] { Fill(); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty(); });
    Pulled next = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return next;
  }

 private:
  void Fill() {
    for (bool more = true; more;) {
      Pulled next = internal::GuardedNext(*input_);
      more = next.ok() && *next;
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(next));
      changed_.notify_all();
      changed_.wait(lock,
                    [&] { return stopping_ || ready_.size() < capacity_; });
      more &= !stopping_;
    }
  }

  const CursorPtr input_;
  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Pulled> ready_;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace

Dataset Dataset::Prefetch(AnyInt count) const {
  if (count < 1) {
    return Stage::Invalid("Prefetch needs a count of 1 or more, not " +
                          std::to_string(count));
  }
  Stage stage = Stage::After(*this);
  stage.open = [input = *this, count](uint64_t epoch, int64_t start) {
    return std::make_unique<PrefetchCursor>(internal::Open(input, epoch, start),
                                            count);
  };
  return std::move(stage).Finish();
}

}  // namespace lithe
