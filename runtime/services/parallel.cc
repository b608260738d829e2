#include "runtime/services/parallel.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>
#include <span>

#include "absl/strings/numbers.h"
#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/call/ranges.h"
#include "runtime/system/affinity.h"
#include "runtime/system/system.h"
#include "runtime/threads/thread_pool.h"

namespace lithe::core {
namespace {

// Blocks let threads even out their speeds, but each costs a claim, and a
// stolen one costs cache misses in the next kernel too.
constexpr int64_t kCostPerBlock = 40'000;
constexpr int64_t kMaxKernelBlocksPerThread = 16;
constexpr int64_t kUsualBlocksPerThread = 4;
// A small kernel waits this long for its first lines of memory.
constexpr int64_t kCostOfColdStart = 500;
// Trips differ in cost, so they are dealt out more finely.
constexpr int64_t kMaxTripBlocksPerThread = 64;
// A trip this long keeps all threads busy with its own kernels.
constexpr int64_t kLongTripCost = 2'000'000;
// Every block of a loop's rows reads all the weights, which fewer do not repay.
constexpr int64_t kMinBlockRows = 8;
// The share of one trip that repays a thread for meeting the others at each of
// the trip's kernels.
constexpr int64_t kTripCostPerThread = 100'000;

std::atomic<int>& AssumedCpus() {
  static std::atomic<int> count = [] {
    const char* setting = std::getenv("LITHE_ASSUME_CPUS");
    int value = 0;
    return setting != nullptr && absl::SimpleAtoi(setting, &value) ? value : 0;
  }();
  return count;
}

bool IsPretending(const CallState& call) {
  return call.observer != nullptr && call.observer->pretended_threads > 0;
}

// Threads beyond the CPUs could only take turns, so they are never started.
int ThreadsFor(const CallState& call, int workers) {
  if (IsPretending(call)) return workers;
  const int assumed = AssumedCpus().load(std::memory_order_relaxed);
  return std::min(workers, assumed > 0 ? assumed : AllowedCpus());
}

int64_t TotalCost(int64_t items, int64_t cost_per_item) {
  int64_t cost;
  return __builtin_mul_overflow(items, cost_per_item, &cost)
             ? std::numeric_limits<int64_t>::max()
             : cost;
}

// Divides items into blocks whose sizes differ by at most one.
class EvenBlocks {
 public:
  EvenBlocks(int64_t items, int64_t blocks)
      : size_(items / blocks), longer_(items % blocks) {}

  int64_t Begin(int64_t block) const {
    return block * size_ + std::min(block, longer_);
  }

 private:
  int64_t size_;
  int64_t longer_;
};

// How many threads `items` of this total cost are worth.
int UsefulWorkers(const CallState& call, int64_t items, int64_t cost) {
  if (cost < kMinParallelCost) return 1;
  return static_cast<int>(
      std::min<int64_t>({call.workers, items, cost / (kMinParallelCost / 2)}));
}

int64_t CountBlocks(int workers, int64_t items, int64_t cost,
                    int64_t max_blocks_per_thread) {
  const int64_t blocks_per_thread =
      std::min({cost / workers / kCostPerBlock, items / workers,
                max_blocks_per_thread, kMaxKernelBlocksPerThread});
  return workers * std::max<int64_t>(blocks_per_thread, 1);
}

// All parallel work passes here. The blocks of workers that get no thread still
// run, on the others.
void RunOnPool(const CallState& call, int workers, int64_t blocks,
               ThreadPool::Body body) {
  if (IsPretending(call)) return call.observer->Run(workers, blocks, body);
  ThreadPool::Shared().Run(ThreadsFor(call, workers), blocks, body);
}

void ReserveScratchFor(CallState& call, int workers, int64_t bytes) {
  // Guarded scratch has the exact size, and is poisoned afresh.
  if (bytes > call.scratch_bytes || call.heap.guarded()) {
    for (void* block : call.scratch) call.heap.Release(block);
    call.scratch.clear();
    call.scratch_bytes = bytes;
  }
  while (std::ssize(call.scratch) < workers) {
    call.scratch.push_back(Allocate(&call, call.scratch_bytes));
  }
}

using TripBody = absl::FunctionRef<void(Context* context, int64_t trip)>;

absl::Status TryTripsInParallel(CallState& call, TripBody trip, int64_t trips,
                                int workers, int64_t blocks) {
  while (std::ssize(call.trip_states) < workers) {
    call.trip_states.push_back(std::make_unique<CallState>());
  }
  std::atomic<int64_t> lowest_failed = trips;
  absl::Status error;
  std::mutex error_mutex;
  for (int worker = 0; worker < workers; ++worker) {
    call.trip_states[worker]->BeginTrips(call);
    call.trip_states[worker]->lowest_failed_trip = &lowest_failed;
    call.trip_states[worker]->parallel_trips = ThreadsFor(call, workers);
  }

  EvenBlocks split(trips, blocks);
  RunOnPool(call, workers, blocks, [&](int64_t block, int worker) {
    CallState& state = *call.trip_states[worker];
    bool finished = state.Try([&] {
      int64_t end = split.Begin(block + 1);
      for (state.trip = split.Begin(block); state.trip < end; ++state.trip) {
        state.Poll();
        trip(&state, state.trip);
      }
    });
    if (finished) return;
    // This worker may yet run lower trips, which need the memory.
    state.End();
    std::lock_guard lock(error_mutex);
    if (state.trip < lowest_failed) {
      lowest_failed = state.trip;
      error = state.error;
    }
  });
  for (int worker = 0; worker < workers; ++worker) {
    CallState& state = *call.trip_states[worker];
    state.End();
    call.observed.seconds += state.observed.seconds / state.parallel_trips;
  }
  return error;
}

void RunTripsInParallel(CallState& call, TripBody trip, int64_t trips,
                        int workers, int64_t blocks) {
  call.error = TryTripsInParallel(call, trip, trips, workers, blocks);
  if (!call.error.ok()) call.Fail([&] { return call.error; });
}

int ChooseRowBlocks(const CallState& call, int64_t rows, int64_t trips,
                    int64_t trip_cost) {
  const int threads = ThreadsFor(call, call.workers);
  const int blocks =
      UsefulWorkers(call, std::clamp<int64_t>(rows / kMinBlockRows, 1, threads),
                    TotalCost(trips, trip_cost));
  // Threads that share kernels are taken to be half as productive.
  const int64_t sharing =
      std::min<int64_t>(threads, trip_cost / kTripCostPerThread);
  return sharing / 2 > blocks ? 1 : blocks;
}

}  // namespace

int WorkerCount(Context* context) { return CallState::Of(context).workers; }

void ParallelFor(Context* context, int64_t blocks, ThreadPool::Body body) {
  RunOnPool(CallState::Of(context), WorkerCount(context), blocks, body);
}

void ReserveScratch(Context* context, int64_t bytes) {
  ReserveScratchFor(CallState::Of(context), WorkerCount(context), bytes);
}

void* Scratch(Context* context, int worker) {
  return CallState::Of(context).scratch[worker];
}

void Launch(Context* context, Kernel* kernel, const int64_t* arguments,
            int64_t rows, int64_t cost_per_row, int64_t scratch_bytes,
            int64_t max_blocks_per_thread) {
  if (rows <= 0) return;
  CallState& call = CallState::Of(context);
  int64_t cost = TotalCost(rows, cost_per_row);
  int workers = UsefulWorkers(call, rows, cost);
  void* const* scratch = nullptr;
  if (scratch_bytes != 0) {
    ReserveScratchFor(call, workers, scratch_bytes);
    scratch = call.scratch.data();
  }
  if (workers == 1) {
    return kernel(arguments, 0, rows, 0, 0, scratch ? scratch[0] : nullptr);
  }
  int64_t blocks = CountBlocks(workers, rows, cost, max_blocks_per_thread);
  EvenBlocks split(rows, blocks);
  RunOnPool(call, workers, blocks, [=](int64_t block, int worker) {
    kernel(arguments, split.Begin(block), split.Begin(block + 1), 0, 0,
           scratch ? scratch[worker] : nullptr);
  });
}

void LaunchAll(Context* context, const KernelRun* runs, int64_t count) {
  // The runs are laid end to end, each as long as it costs.
  const auto length_of = [](const KernelRun& run) {
    return std::min(TotalCost(run.rows, run.cost_per_row), kLongTripCost) +
           kCostOfColdStart;
  };
  int64_t total = 0;
  for (const KernelRun& run : std::span(runs, count)) total += length_of(run);
  const auto run_part = [&](int64_t begin, int64_t end) {
    for (const KernelRun* run = runs; end > 0; ++run) {
      const int64_t cost = length_of(*run);
      if (begin < cost) {
        const int64_t first = std::max<int64_t>(begin, 0) * run->rows / cost;
        const int64_t last = std::min(end, cost) * run->rows / cost;
        if (first < last)
          run->kernel(run->arguments, first, last, 0, 0, nullptr);
      }
      begin -= cost;
      end -= cost;
    }
  };
  // What so few would save is lost when their results move between cores.
  if (total < 4 * kMinParallelCost) return run_part(0, total);
  ParallelRanges(context, total, 1, run_part);
}

void ParallelRanges(Context* context, int64_t items, int64_t cost_per_item,
                    absl::FunctionRef<void(int64_t begin, int64_t end)> body) {
  if (items <= 0) return;
  const CallState& call = CallState::Of(context);
  const int64_t cost = TotalCost(items, cost_per_item);
  const int workers = UsefulWorkers(call, items, cost);
  if (workers == 1) return body(0, items);
  const int64_t blocks =
      CountBlocks(workers, items, cost, kUsualBlocksPerThread);
  const EvenBlocks split(items, blocks);
  RunOnPool(call, workers, blocks, [&](int64_t block, int) {
    body(split.Begin(block), split.Begin(block + 1));
  });
}

void Copy(Context* context, void* to, const void* from, int64_t bytes) {
  constexpr int64_t kPiece = 4096;
  if (to == from || bytes <= 0) return;
  const auto distance = static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) -
                                             reinterpret_cast<uintptr_t>(from));
  if (bytes <= kPiece || std::abs(distance) < bytes) {
    std::memmove(to, from, bytes);
    return;
  }
  ParallelRanges(context, (bytes + kPiece - 1) / kPiece, CostOfCopy(kPiece),
                 [&](int64_t begin, int64_t end) {
                   std::memcpy(static_cast<char*>(to) + begin * kPiece,
                               static_cast<const char*>(from) + begin * kPiece,
                               std::min(end * kPiece, bytes) - begin * kPiece);
                 });
}

int64_t CountRowBlocks(Context* context, int64_t rows) {
  int64_t workers = ThreadsFor(CallState::Of(context), WorkerCount(context));
  return rows >= kMinBlockRows * workers ? workers : 1;
}

void RunRowBlocks(Context* context, RowBlock* block, const int64_t* arguments,
                  int64_t rows, int64_t trips, int64_t trip_cost) {
  CallState& call = CallState::Of(context);
  const int blocks = ChooseRowBlocks(call, rows, trips, trip_cost);
  if (blocks == 1) return block(context, arguments, 0, rows);
  const EvenBlocks split(rows, blocks);
  auto run = [&](Context* own, int64_t index) {
    block(own, arguments, split.Begin(index), split.Begin(index + 1));
  };
  RunTripsInParallel(call, run, blocks, blocks, blocks);
}

void RunTrips(Context* context, Trip* trip, const int64_t* arguments,
              int64_t trips, int64_t total_cost) {
  if (trips <= 0) return;
  CallState& call = CallState::Of(context);
  int workers = UsefulWorkers(call, trips, total_cost);
  bool few_and_long =
      2 * trips <= call.workers && total_cost / trips >= kLongTripCost;
  if (workers == 1 || few_and_long) {
    for (int64_t index = 0; index < trips; ++index) {
      call.Poll();
      trip(context, arguments, index);
    }
    return;
  }
  int64_t blocks = std::min({trips, workers * kMaxTripBlocksPerThread,
                             total_cost / (kMinParallelCost / 2)});
  auto run = [&](Context* own, int64_t index) { trip(own, arguments, index); };
  RunTripsInParallel(call, run, trips, workers, blocks);
}

void AssumeCpus(int count) { AssumedCpus() = count; }

}  // namespace lithe::core
