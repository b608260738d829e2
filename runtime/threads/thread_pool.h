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
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lithe/settings.h"

namespace lithe::core {

class ThreadPool {
 public:
  using Body = absl::FunctionRef<void(int64_t block, int worker)>;

  // The pool of every call. It is never destroyed.
  static ThreadPool& Shared();

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs each block once, on up to `workers` threads, of which the caller is
  // worker 0. While the pool serves another caller, this one works alone.
  void Run(int workers, int64_t blocks, Body body);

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

  void StartWorkers(int workers);
  void WorkerLoop(int worker);
  void AwaitWork(Share& share);
  void Wake(Share& share);
  // Runs all that `worker` can claim, and returns how many blocks that was.
  int64_t Work(int worker);

  Share shares_[kMaxThreads];
  alignas(128) std::atomic<int64_t> finished_by_workers_ = 0;
  alignas(128) std::atomic<bool> stopping_ = false;
  // Whoever sets `busy_` owns the rest.
  alignas(128) std::atomic<bool> busy_ = false;
  int64_t expected_from_workers_ = 0;
  std::vector<pthread_t> threads_;
  bool can_start_threads_ = true;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_THREADS_THREAD_POOL_H_
