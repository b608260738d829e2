#include "runtime/profiler/replay.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "runtime/system/affinity.h"
#include "runtime/threads/thread_pool.h"

namespace lithe::core {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Launch {
  double until_first_block;
  double whole;
};

// Of two empty blocks, with the caller's waiting for a worker to run the other.
Launch TimeLaunch(Clock::duration pause_before) {
  constexpr int kPatience = 2'000'000;
  std::this_thread::sleep_for(pause_before);
  std::atomic<bool> helped = false;
  Clock::time_point first;
  const Clock::time_point start = Clock::now();
  ThreadPool::Shared().Run(2, 2, [&](int64_t block, int) {
    if (block == 1) return helped.store(true);
    first = Clock::now();
    for (int turn = 0; turn < kPatience && !helped; ++turn) {
    }
  });
  return {Seconds(first - start).count(),
          Seconds(Clock::now() - start).count()};
}

// The lower quartile, which other processes disturb little.
Launch TypicalLaunch(int count, Clock::duration pause_before) {
  std::vector<Launch> launches(count);
  for (Launch& launch : launches) launch = TimeLaunch(pause_before);
  std::ranges::sort(launches, {}, &Launch::whole);
  return launches[count / 4];
}

}  // namespace

LaunchCosts LaunchCosts::Measure() {
  if (UsableCpus() < 2) return {};
  const Launch asleep = TypicalLaunch(12, 5 * ThreadPool::kSpinTime);
  const Launch spinning = TypicalLaunch(200, {});
  // A worker that comes this late is waiting for a core.
  if (spinning.whole > LaunchCosts().wake_delay) return {};
  return {spinning.whole, asleep.until_first_block, asleep.whole};
}

double Replay::Run(double start, int workers,
                   std::span<const double> block_seconds) {
  struct Worker {
    double free_at;
    // What is left of its share.
    int64_t begin;
    int64_t end;
  };
  const int64_t blocks = std::ssize(block_seconds);
  std::vector<Worker> team(workers);
  double caller = start;
  for (int i = 0; i < workers; ++i) {
    team[i] = {start, ThreadPool::ShareBegin(i, workers, blocks),
               ThreadPool::ShareBegin(i + 1, workers, blocks)};
    if (i > 0 && Seconds(start - idle_since_[i]) > ThreadPool::kSpinTime) {
      team[i].free_at = caller + costs_.wake_delay;
      caller += costs_.waking;
    }
  }
  team.front().free_at = caller;

  double end = caller;
  for (int64_t left = blocks; left > 0; --left) {
    const auto next = std::ranges::min_element(team, {}, &Worker::free_at);
    auto owner = next;
    while (owner->begin == owner->end) {
      if (++owner == team.end()) owner = team.begin();
    }
    next->free_at +=
        block_seconds[owner == next ? owner->begin++ : --owner->end];
    end = std::max(end, next->free_at);
  }
  for (int i = 0; i < workers; ++i) idle_since_[i] = team[i].free_at;
  return end + (workers - 1) * costs_.per_worker;
}

}  // namespace lithe::core
