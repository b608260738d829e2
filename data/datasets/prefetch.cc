#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <tuple>

#include "data/datasets/stage.h"
#include "runtime/system/affinity.h"
#include "runtime/system/fork.h"

namespace lithe {
namespace {

using internal::CursorPtr;
using internal::Pulled;
using internal::Stage;

// Reads its input on a thread, from the first call of Next.
class Reader {
 public:
  Reader(CursorPtr input, size_t capacity)
      : input_(std::move(input)), capacity_(capacity) {}

  ~Reader() {
    if (!worker_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    worker_.join();
  }

  // Whether this is the child of a fork, and the thread stayed in the parent.
  bool orphaned() const {
    return generation_ != 0 && generation_ != core::ForkGeneration();
  }

  Pulled Next() {
    if (!worker_.joinable()) {
      generation_ = core::ForkGeneration();
      worker_ = std::thread([this] { Fill(); });
      core::Unpin(worker_.native_handle());
    }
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
  uint32_t generation_ = 0;
  std::thread worker_;
};

class PrefetchCursor : public internal::Cursor {
 public:
  PrefetchCursor(CursorPtr input, size_t capacity)
      : reader_(std::make_unique<Reader>(std::move(input), capacity)) {}

  ~PrefetchCursor() override {
    // The thread may have been in the middle of changing any of it.
    if (reader_->orphaned()) std::ignore = reader_.release();
  }

  Pulled Next() override {
    if (!reader_->orphaned()) return reader_->Next();
    return absl::FailedPreconditionError(
        "this pass over a Prefetch dataset began before the process forked, "
        "and its thread stayed in the parent; start a new pass in the child");
  }

 private:
  std::unique_ptr<Reader> reader_;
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
