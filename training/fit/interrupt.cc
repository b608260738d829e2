#include "training/fit/interrupt.h"

#include <signal.h>
#include <time.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace lithe::internal {
namespace {

// Launchers pass on a Ctrl-C that the terminal has already delivered, so two
// that come at once are one.
constexpr int64_t kRepeatMilliseconds = 1000;
constexpr int64_t kNever = -1;

std::atomic<int64_t> first_interrupt = kNever;

std::mutex mutex;
int watchers = 0;
struct sigaction previous_action;

void OnInterrupt(int) {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  int64_t first = kNever;
  if (!first_interrupt.compare_exchange_strong(first, now) &&
      now - first >= kRepeatMilliseconds) {
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
  }
}

}  // namespace

InterruptWatch::InterruptWatch() {
  const std::lock_guard lock(mutex);
  if (watchers++ > 0) return;
  first_interrupt = kNever;
  struct sigaction action = {};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &previous_action);
}

InterruptWatch::~InterruptWatch() {
  const std::lock_guard lock(mutex);
  if (--watchers == 0) sigaction(SIGINT, &previous_action, nullptr);
}

bool InterruptWatch::interrupted() const { return first_interrupt != kNever; }

}  // namespace lithe::internal
