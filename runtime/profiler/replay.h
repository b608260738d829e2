// A model of the thread pool, which says when its workers would be done with
// blocks whose times are known.

#ifndef LITHE_RUNTIME_PROFILER_REPLAY_H_
#define LITHE_RUNTIME_PROFILER_REPLAY_H_

#include <span>
#include <vector>

namespace lithe::core {

// In seconds. The defaults are those of a server, for a process that has no
// second CPU to measure them with.
struct LaunchCosts {
  static LaunchCosts Measure();

  // Starting and joining a spinning worker. The caller writes to each worker
  // and hears from each, so the model charges this for every one.
  double per_worker = 0.2e-6;
  // Waking one that has gone to sleep: for the caller, and until it starts.
  double waking = 3e-6;
  double wake_delay = 20e-6;
};

class Replay {
 public:
  Replay(int threads, const LaunchCosts& costs)
      : costs_(costs), idle_since_(threads) {}

  // The time at which a launch at `start` ends.
  double Run(double start, int workers, std::span<const double> block_seconds);

 private:
  LaunchCosts costs_;
  std::vector<double> idle_since_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_PROFILER_REPLAY_H_
