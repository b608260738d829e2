#include "runtime/profiler/recording.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "runtime/call/call_state.h"
#include "runtime/system/fork.h"
#include "runtime/threads/thread_pool.h"

namespace lithe::core {
namespace {

constexpr size_t kMaxEvents = 1'000'000;

#define LITHE_SITE(work) "(runtime)\t(runtime)\t" work
constexpr char kAllocate[] = LITHE_SITE("allocate");
constexpr char kCommit[] = LITHE_SITE("commit");
constexpr char kProfiler[] = LITHE_SITE("the profiler itself");
// The code of the first release does not name all of its work.
constexpr char kUnnamed[] = LITHE_SITE("other services");
// In the order of Observer::Stage.
constexpr const char* kStages[] = {LITHE_SITE("bind arguments"),
                                   LITHE_SITE("between kernels"),
                                   LITHE_SITE("interpreter"), kCommit};
#undef LITHE_SITE

ProfileEntry EntryFor(std::string_view site) {
  std::vector<std::string> fields =
      absl::StrSplit(std::string(site), absl::MaxSplits('\t', 2));
  fields.resize(3);
  return {fields[0], fields[1], fields[2]};
}

}  // namespace

// A service that fails jumps out of this, so nothing here needs destroying.
template <auto Service, const char* Site, typename Result,
          typename... Arguments>
Result Recording::Time(Context* context, Arguments... arguments) {
  CallState& call = CallState::Of(context);
  auto& recording = *static_cast<Recording*>(call.observer);
  const char* site = Site;
  if (site == nullptr) site = call.site != nullptr ? call.site : kUnnamed;
  const Mark start = {recording.Now(), call.observed.seconds};
  if constexpr (std::is_void_v<Result>) {
    (kServices.*Service)(context, arguments...);
    recording.Add(call, site, start);
  } else {
    Result result = (kServices.*Service)(context, arguments...);
    recording.Add(call, site, start);
    return result;
  }
}

template <const char* Site, auto... Service>
void Recording::TimeServices() {
  ((services.*Service = Time<Service, Site>), ...);
}

Recording::Recording() : Recording(0, {}) {}

Recording::Recording(int threads, const LaunchCosts& costs)
    : outer_(std::exchange(current_observer, this)), replay_(threads, costs) {
  using S = Services;
  pretended_threads = threads;
  services = kServices;
  TimeServices<nullptr, &S::launch, &S::launch_all, &S::multiply, &S::pack,
               &S::transpose, &S::run_routine, &S::run_trips,
               &S::run_uneven_trips, &S::run_row_blocks, &S::all_reduce,
               &S::copy, &S::check, &S::print, &S::argsort, &S::row_ids,
               &S::pack_rows, &S::array_write, &S::array_erase, &S::array_read,
               &S::array_add, &S::array_fill, &S::array_concat, &S::array_split,
               &S::set_array_result, &S::make_rows_writable,
               &S::make_slice_writable, &S::copy_to_slice, &S::distinct_rows>();
  TimeServices<kUnnamed, &S::make_writable, &S::cumsum>();
  TimeServices<kAllocate, &S::allocate, &S::allocate_result,
               &S::stage_variable>();
  TimeServices<kCommit, &S::begin_commit>();
  if (threads == 0) return;
  constexpr int kReadings = 64;
  double least = 1;
  for (int round = 0; round < 4; ++round) {
    const double start = Now();
    for (int i = 1; i < kReadings; ++i) Now();
    least = std::min(least, (Now() - start) / kReadings);
  }
  reading_seconds_ = least;
}

Recording::~Recording() { current_observer = outer_; }

double Recording::Now() {
  if (pretended_threads > 0) saved_ += reading_seconds_;
  return std::chrono::duration<double>(Clock::now() - origin_).count() - saved_;
}

void Recording::Add(CallState& call, std::string_view site, const Mark& start) {
  const double end = Now();
  const double seconds =
      std::max(end - start.time - (call.observed.seconds - start.seconds), 0.0);
  const BriefLock lock(mutex_);
  auto found = entries_.find(site);
  if (found == entries_.end()) {
    found = entries_.emplace(site, EntryFor(site)).first;
  }
  ++found->second.runs;
  found->second.seconds += seconds / call.parallel_trips;
  static thread_local const int thread = gettid();
  if (pretended_threads == 0 && events_.size() < kMaxEvents) {
    events_.push_back({&found->second, start.time, end - start.time, thread});
  }
  const double own = Now() - end;
  own_seconds_ += own / call.parallel_trips;
  call.observed.seconds += seconds + own;
}

void Recording::Enter(CallState& call, Stage stage) {
  Notes& notes = call.observed;
  if (notes.stage != Stage::kOver) {
    Add(call, kStages[static_cast<int>(notes.stage)], notes.stage_start);
  }
  notes.stage = stage;
  notes.stage_start = {Now(), notes.seconds};
  // A call that a custom op or a print sink makes is part of that one's time.
  current_observer = stage == Stage::kOver ? this : nullptr;
}

void Recording::Run(int workers, int64_t blocks,
                    absl::FunctionRef<void(int64_t block, int worker)> body) {
  if (workers <= 1 || blocks <= 1) {
    for (int64_t block = 0; block < blocks; ++block) body(block, 0);
    return;
  }
  workers = static_cast<int>(std::min<int64_t>(workers, blocks));
  const double start = Now();
  block_seconds_.resize(blocks);
  // Worker by worker, so that each finds what it left in the cache.
  double last = Now();
  for (int worker = 0; worker < workers; ++worker) {
    const int64_t end = ThreadPool::ShareBegin(worker + 1, workers, blocks);
    for (int64_t block = ThreadPool::ShareBegin(worker, workers, blocks);
         block < end; ++block) {
      body(block, worker);
      const double now = Now();
      block_seconds_[block] = now - std::exchange(last, now);
    }
  }
  const double end = replay_.Run(start, workers, block_seconds_);
  saved_ += Now() - end;
}

Recording::EntryMap Recording::Entries() const {
  const BriefLock lock(mutex_);
  EntryMap entries = entries_;
  if (pretended_threads == 0 && !entries.empty()) {
    entries.emplace(kProfiler, EntryFor(kProfiler)).first->second.seconds =
        own_seconds_;
  }
  return entries;
}

std::vector<Recording::Event> Recording::Events() const {
  const BriefLock lock(mutex_);
  return events_;
}

}  // namespace lithe::core
