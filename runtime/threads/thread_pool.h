// Worker threads that help a caller through numbered blocks of work.
//
// Each thread starts on its own contiguous share, so successive kernels find
// their rows in the same cache, and then steals from the ends of the others.
// Blocks are claimed one by one, so the caller never waits for a worker that
// is asleep or descheduled, unless that one is in the middle of a block.

#ifndef LITHE_RUNTIME_THREADS_THREAD_POOL_H_
#define LITHE_RUNTIME_THREADS_THREAD_POOL_H_

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lithe/settings.h"
#include "runtime/system/fork.h"

namespace lithe::core {

class ThreadPool {
 public:
  using Body = absl::FunctionRef<void(int64_t block, int worker)>;

  // Long enough to span the serial parts of a step and the gap between steps. A
  // sleeping worker takes tens of microseconds to come back.
  static constexpr std::chrono::microseconds kSpinTime{200};

  // The pool of every call. It is never destroyed; the child of a fork gets a
  // new one.
  static ThreadPool& Shared();

  // Several callers together get no more than `cpus` threads. 0 stands for the
  // CPUs of the process.
  explicit ThreadPool(int cpus = 0) : cpus_(cpus) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs each block once, on up to `workers` threads, of which the caller is
  // worker 0. While these threads serve another caller, this one gets others
  // for the CPUs that are left. If there are none, it starts alone, and gets
  // help as soon as some are free.
  void Run(int workers, int64_t blocks, Body body);

  // The first of the blocks that `worker` starts with.
  static int64_t ShareBegin(int worker, int workers, int64_t blocks) {
    return blocks * worker / workers;
  }

 private:
  // The blocks of a share that are not yet claimed. The word also says how many
  // workers the job has, so one atomic step both admits a thread and gives it a
  // block, however late it comes.
  struct Range {
    uint64_t begin : 24;
    uint64_t end : 24;
    uint64_t workers : 16;
  };
  static constexpr int64_t kMaxBlocks = (1 << 24) - 1;

  // Two cache lines, since processors fetch lines in pairs.
  struct alignas(128) Share {
    std::atomic<Range> range;
    // Belongs to the job for as long as a block claimed from here is running.
    const Body* body = nullptr;
    std::atomic<uint32_t> asleep = 0;
    ThreadPool* pool = nullptr;
  };

  // Runs the blocks from `first`, if a team is free and has CPUs to run on.
  bool TryTeams(int workers, int64_t first, int64_t blocks, Body body);
  void RunOnTeam(int workers, int64_t blocks, Body body);
  void StartWorkers(int workers);
  void WorkerLoop(int worker);
  void AwaitWork(Share& share);
  void Wake(Share& share);
  // Runs all that `worker` can claim. The caller, worker 0, gets how many
  // blocks that was, and the others add theirs to `finished_by_workers_`.
  int64_t Work(int worker);

  Share shares_[kMaxThreads];
  alignas(128) std::atomic<int64_t> finished_by_workers_ = 0;
  alignas(128) std::atomic<bool> stopping_ = false;
  const int cpus_;
  const uint32_t generation_ = ForkGeneration();
  // The team for a caller who finds this one busy.
  std::atomic<ThreadPool*> next_team_ = nullptr;
  // The workers of the running job. Whoever sets it owns the rest.
  alignas(128) std::atomic<int> busy_ = 0;
  int64_t expected_from_workers_ = 0;
  std::vector<pthread_t> threads_;
  bool can_start_threads_ = true;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_THREADS_THREAD_POOL_H_
