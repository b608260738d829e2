// For routines whose library takes memory from the system, not the call's heap.

#ifndef LITHE_RUNTIME_ROUTINES_OWN_MEMORY_H_
#define LITHE_RUNTIME_ROUTINES_OWN_MEMORY_H_

#include <algorithm>
#include <atomic>
#include <new>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"

namespace lithe::core::routines {

// Holds such memory to the call's limit, and turns its lack into a failure.
class OwnMemory {
 public:
  // `bytes` is about what each of `wanted` threads needs. May fail.
  OwnMemory(Context* context, int64_t bytes, int64_t wanted)
      : context_(context), bytes_(bytes) {
    threads_ = std::clamp<int64_t>(wanted, 1, WorkerCount(context));
    if (CanAllocate(context, threads_ * bytes)) return;
    threads_ = 1;
    Release(context, Allocate(context, bytes));
  }

  // How many threads there is room for.
  int64_t threads() const { return threads_; }

  // Runs `body`, which may throw std::bad_alloc. Safe on any worker.
  template <typename Body>
  void Try(const Body& body) {
    try {
      body();
    } catch (const std::bad_alloc&) {
      ran_out_ = true;
    }
  }

  // Fails the call if any did.
  void Check() const {
    if (!ran_out_) return;
    CallState& call = CallState::Of(context_);
    call.Fail([&] { return call.NoMemory(bytes_); });
  }

 private:
  Context* context_;
  int64_t bytes_;
  int64_t threads_;
  std::atomic<bool> ran_out_ = false;
};

}  // namespace lithe::core::routines

#endif  // LITHE_RUNTIME_ROUTINES_OWN_MEMORY_H_
