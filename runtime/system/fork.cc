#include "runtime/system/fork.h"

#include <pthread.h>

#include <chrono>
#include <thread>

#include "runtime/system/system.h"

namespace lithe::core {
namespace {

using Clock = std::chrono::steady_clock;

// Lets threads in and out, except while a fork needs them all outside. In each
// method, `depth` is how many times this thread has entered.
class alignas(128) Gate {
 public:
  void Enter(int& depth) {
    if (depth++ > 0) return;
    while (true) {
      ++inside_;
      const uint32_t forks = forks_;
      if (forks == 0) return;
      --inside_;
      WaitWhile(forks_, forks);
    }
  }
  void Leave(int& depth) {
    if (--depth == 0) --inside_;
  }

  void Close(int depth, Clock::time_point deadline) {
    ++forks_;
    while (inside_ > (depth > 0 ? 1 : 0) && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
  void Open() {
    --forks_;
    WakeAll(forks_);
  }
  void OpenInChild(int depth) {
    forks_ = 0;
    inside_ = depth > 0 ? 1 : 0;
  }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<uint32_t> forks_ = 0;
};

constinit Gate delays;
constinit Gate guards;
thread_local int delay_depth = 0;
thread_local int guard_depth = 0;

[[gnu::constructor(102)]] void WatchForks() {
  pthread_atfork(
      [] {
        // In this order, as work under a delay may need a guard to finish.
        delays.Close(delay_depth, Clock::now() + std::chrono::seconds(1));
        guards.Close(guard_depth, Clock::time_point::max());
      },
      [] {
        guards.Open();
        delays.Open();
      },
      [] {
        ++fork_generation;
        guards.OpenInChild(guard_depth);
        delays.OpenInChild(delay_depth);
      });
}

}  // namespace

constinit std::atomic<uint32_t> fork_generation = 1;

ForkGuard::ForkGuard() { guards.Enter(guard_depth); }
ForkGuard::~ForkGuard() { guards.Leave(guard_depth); }

ForkDelay::ForkDelay() { delays.Enter(delay_depth); }
ForkDelay::~ForkDelay() { delays.Leave(delay_depth); }

void LongMutex::lock() {
  const uint32_t held = 2 * ForkGeneration();
  uint32_t seen = 0;
  if (word_.compare_exchange_strong(seen, held)) return;
  while (word_.exchange(held + 1) >= held) WaitWhile(word_, held + 1);
}

void LongMutex::unlock() {
  if (word_.exchange(0) % 2 == 1) WakeOne(word_);
}

}  // namespace lithe::core
