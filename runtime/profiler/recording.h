// Divides the time of calls among their kernels, services and stages.

#ifndef LITHE_RUNTIME_PROFILER_RECORDING_H_
#define LITHE_RUNTIME_PROFILER_RECORDING_H_

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/profiler.h"
#include "runtime/call/observer.h"
#include "runtime/profiler/replay.h"

namespace lithe::core {

// It observes the calls of the thread that made it, for as long as it lives.
class Recording final : public Observer {
 public:
  // By Context::site.
  using EntryMap = std::map<std::string, ProfileEntry, std::less<>>;

  struct Event {
    const ProfileEntry* entry;
    double start;
    double seconds;
    int thread;
  };

  Recording();
  // Its times are those predicted for `threads`, without its own overhead.
  Recording(int threads, const LaunchCosts& costs);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  EntryMap Entries() const;
  std::vector<Event> Events() const;

  void Enter(CallState& call, Stage stage) override;
  void Run(int workers, int64_t blocks,
           absl::FunctionRef<void(int64_t block, int worker)> body) override;

 private:
  using Clock = std::chrono::steady_clock;

  // Runs a service. Its entry is `Site`, or else the one that the code named.
  template <auto Service, const char* Site, typename Result,
            typename... Arguments>
  static Result Time(Context* context, Arguments... arguments);
  template <const char* Site, auto... Service>
  void TimeServices();

  double Now();
  // Gives `site` the time since `start` that nothing else has been given.
  void Add(CallState& call, std::string_view site, const Mark& start);

  Observer* const outer_;
  const Clock::time_point origin_ = Clock::now();
  // With pretended threads, Now() lags behind the clock by what they have
  // saved, and by the cost of each reading.
  double saved_ = 0;
  double reading_seconds_ = 0;
  Replay replay_;
  std::vector<double> block_seconds_;

  mutable std::mutex mutex_;
  EntryMap entries_;
  std::vector<Event> events_;
  double own_seconds_ = 0;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_PROFILER_RECORDING_H_
