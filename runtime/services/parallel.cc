#include "runtime/services/parallel.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/system/affinity.h"
#include "runtime/system/system.h"
#include "runtime/threads/thread_pool.h"

namespace lithe::core {
namespace {

// Blocks let threads even out their speeds, but each costs a claim, and a
// stolen one costs cache misses in the next kernel too.
constexpr int64_t kCostPerBlock = 40'000;
constexpr int64_t kMaxKernelBlocksPerThread = 16;
// Trips differ in cost, so they are dealt out more finely.
constexpr int64_t kMaxTripBlocksPerThread = 64;
// A trip this long keeps all threads busy with its own kernels.
constexpr int64_t kLongTripCost = 2'000'000;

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

// Threads beyond the CPUs could only take turns, so they are never started.
// Their blocks still run, on the others.
void RunOnPool(int workers, int64_t blocks, ThreadPool::Body body) {
  ThreadPool::Shared().Run(std::min(workers, AllowedCpus()), blocks, body);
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

absl::Status RunTripsInParallel(CallState& call, Trip* trip,
                                const int64_t* arguments, int64_t trips,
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
    call.trip_states[worker]->parallel_trips = std::min(workers, AllowedCpus());
  }

  EvenBlocks split(trips, blocks);
  RunOnPool(workers, blocks, [&](int64_t block, int worker) {
    CallState& state = *call.trip_states[worker];
    bool finished = state.Try([&] {
      int64_t end = split.Begin(block + 1);
      for (state.trip = split.Begin(block); state.trip < end; ++state.trip) {
        state.Poll();
        trip(&state, arguments, state.trip);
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
    call.trip_states[worker]->End();
  }
  return error;
}

}  // namespace

int WorkerCount(Context* context) { return CallState::Of(context).workers; }

void ParallelFor(Context* context, int64_t blocks, ThreadPool::Body body) {
  RunOnPool(WorkerCount(context), blocks, body);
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
  int64_t cost;
  if (__builtin_mul_overflow(rows, cost_per_row, &cost)) {
    cost = std::numeric_limits<int64_t>::max();
  }
  int workers = UsefulWorkers(call, rows, cost);
  void* const* scratch = nullptr;
  if (scratch_bytes != 0) {
    ReserveScratchFor(call, workers, scratch_bytes);
    scratch = call.scratch.data();
  }
  if (workers == 1) {
    return kernel(arguments, 0, rows, 0, 0, scratch ? scratch[0] : nullptr);
  }
  int64_t blocks_per_thread =
      std::min({cost / workers / kCostPerBlock, rows / workers,
                max_blocks_per_thread, kMaxKernelBlocksPerThread});
  int64_t blocks = workers * std::max<int64_t>(blocks_per_thread, 1);
  EvenBlocks split(rows, blocks);
  RunOnPool(workers, blocks, [=](int64_t block, int worker) {
    kernel(arguments, split.Begin(block), split.Begin(block + 1), 0, 0,
           scratch ? scratch[worker] : nullptr);
  });
}

int64_t CountRowBlocks(Context* context, int64_t rows) {
  // Every block reads all the weights, which fewer rows do not repay.
  constexpr int64_t kMinRows = 8;
  int64_t workers = std::min(WorkerCount(context), AllowedCpus());
  return rows >= kMinRows * workers ? workers : 1;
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
  call.error =
      RunTripsInParallel(call, trip, arguments, trips, workers, blocks);
  if (!call.error.ok()) call.Fail([&] { return call.error; });
}

}  // namespace lithe::core
