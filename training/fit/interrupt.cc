#include "training/fit/interrupt.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <mutex>

#include "training/process_mutex.h"

namespace lithe::internal {
namespace {

// Launchers pass on a Ctrl-C that the terminal has already delivered, so two
// that come at once are one.
constexpr int64_t kRepeatMilliseconds = 1000;
constexpr int64_t kNever = -1;

std::atomic<int64_t> first_interrupt = kNever;
std::atomic<bool> asked_to_end = false;
// A child of fork() has the handler too, but no fit to stop.
std::atomic<pid_t> watching_process = 0;

int watchers = 0;
struct Watched {
  int number;
  struct sigaction previous = {};
} watched[] = {{SIGINT}, {SIGTERM}};

void OnInterrupt(int number) {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (number == SIGTERM) asked_to_end = true;
  int64_t first = kNever;
  if (getpid() != watching_process ||
      (!first_interrupt.compare_exchange_strong(first, now) &&
       now - first >= kRepeatMilliseconds)) {
    signal(number, SIG_DFL);
    raise(number);
  }
}

}  // namespace

InterruptWatch::InterruptWatch() {
  const std::lock_guard lock(process_mutex);
  watching_process = getpid();
  if (watchers++ > 0) return;
  first_interrupt = kNever;
  asked_to_end = false;
  struct sigaction action = {};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  for (Watched& each : watched) sigaction(each.number, &action, &each.previous);
}

InterruptWatch::~InterruptWatch() {
  const std::lock_guard lock(process_mutex);
  if (--watchers > 0) return;
  for (Watched& each : watched) sigaction(each.number, &each.previous, nullptr);
}

bool InterruptWatch::interrupted() const { return first_interrupt != kNever; }

bool InterruptWatch::terminated() const { return asked_to_end; }

}  // namespace lithe::internal
