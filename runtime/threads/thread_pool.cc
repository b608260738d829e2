#include "runtime/threads/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/system/affinity.h"
#include "runtime/system/system.h"

namespace lithe::core {
namespace {

// Spins for some microseconds, and returns whether `ready` became true. If not,
// it first offers the core to any thread that is waiting for it.
template <typename Predicate>
bool SpinBriefly(Predicate ready) {
  for (int turn = 0; turn < 1000; ++turn) {
    if (ready()) return true;
    Pause();
  }
  sched_yield();
  return false;
}

}  // namespace

ThreadPool& ThreadPool::Shared() {
  static constinit std::atomic<ThreadPool*> shared = nullptr;
  while (true) {
    ThreadPool* pool = &MadeOnce(shared, [] { return new ThreadPool; });
    if (pool->generation_ == ForkGeneration()) return *pool;
    // Its threads stayed in the parent, so it cannot even be destroyed.
    shared.compare_exchange_strong(pool, nullptr);
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  for (size_t i = 0; i < threads_.size(); ++i) Wake(shares_[i + 1]);
  for (pthread_t thread : threads_) pthread_join(thread, nullptr);
  delete next_team_;
}

void ThreadPool::StartWorkers(int workers) {
  auto start = [](void* argument) -> void* {
    auto* share = static_cast<Share*>(argument);
    share->pool->WorkerLoop(static_cast<int>(share - share->pool->shares_));
    return nullptr;
  };
  // If the system refuses a thread, the others steal its share.
  while (can_start_threads_ && std::ssize(threads_) + 1 < workers) {
    Share& share = shares_[threads_.size() + 1];
    share.pool = this;
    pthread_t thread;
    can_start_threads_ = pthread_create(&thread, nullptr, start, &share) == 0;
    if (!can_start_threads_) return;
    threads_.push_back(thread);
    Unpin(thread, workers);
  }
}

void ThreadPool::WorkerLoop(int worker) {
  pthread_setname_np(pthread_self(), "lithe-worker");
  ScopedFloatMode float_mode;
  while (!stopping_.load(std::memory_order_relaxed)) {
    Work(worker);
    AwaitWork(shares_[worker]);
  }
}

void ThreadPool::AwaitWork(Share& share) {
  auto has_work = [&] {
    Range range = share.range.load();
    return range.begin < range.end;
  };
  if (SpinBriefly(has_work)) return;
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    if (SpinBriefly(has_work)) return;
  } while (std::chrono::steady_clock::now() < deadline);
  // Either the caller sees this flag, or this thread sees the caller's work.
  share.asleep = 1;
  if (!has_work() && !stopping_) WaitWhile(share.asleep, 1);
  share.asleep = 0;
}

void ThreadPool::Wake(Share& share) {
  if (share.asleep != 0 && share.asleep.exchange(0) != 0) WakeOne(share.asleep);
}

int64_t ThreadPool::Work(int worker) {
  int64_t finished = 0;
  int workers = shares_[worker].range.load(std::memory_order_relaxed).workers;
  for (int step = 0; step < workers; ++step) {
    int owner =
        worker + step < workers ? worker + step : worker + step - workers;
    Share& share = shares_[owner];
    Range range = share.range.load(std::memory_order_relaxed);
    while (range.begin < range.end &&
           worker < static_cast<int>(range.workers)) {
      Range rest = range;
      int64_t block = owner == worker ? rest.begin++ : --rest.end;
      if (!share.range.compare_exchange_weak(range, rest,
                                             std::memory_order_acquire)) {
        continue;
      }
      (*share.body)(block, worker);
      ++finished;
      range = rest;
    }
    // At once, since a look at the other shares takes a cache miss for each.
    if (worker != 0 && finished != 0) {
      finished_by_workers_.fetch_add(std::exchange(finished, 0),
                                     std::memory_order_release);
    }
  }
  return finished;
}

void ThreadPool::Run(int workers, int64_t blocks, Body body) {
  if (blocks > kMaxBlocks) {
    int64_t half = blocks / 2;
    Run(workers, half, body);
    return Run(workers, blocks - half,
               [&](int64_t block, int worker) { body(half + block, worker); });
  }
  for (int64_t block = 0; block < blocks; ++block) {
    int useful = static_cast<int>(std::min<int64_t>(workers, blocks - block));
    if (useful > 1 && TryTeams(useful, block, blocks, body)) return;
    body(block, 0);
  }
}

bool ThreadPool::TryTeams(int workers, int64_t first, int64_t blocks,
                          Body body) {
  ThreadPool* team = this;
  for (int taken = 0;;) {
    int busy = team->busy_.load(std::memory_order_relaxed);
    if (busy == 0 && team->busy_.compare_exchange_strong(
                         busy, workers, std::memory_order_acquire)) {
      break;
    }
    taken += busy;
    workers = std::min(workers, (cpus_ > 0 ? cpus_ : UsableCpus()) - taken);
    if (workers <= 1) return false;
    team = &MadeOnce(team->next_team_, [] { return new ThreadPool; });
  }
  const auto rest = [&](int64_t block, int worker) {
    body(first + block, worker);
  };
  team->RunOnTeam(workers, blocks - first, first == 0 ? body : Body(rest));
  return true;
}

void ThreadPool::RunOnTeam(int workers, int64_t blocks, Body body) {
  if (std::ssize(threads_) + 1 < workers) StartWorkers(workers);

  // Block 0 is kept out of the shares: the caller needs no claim to start.
  for (int worker = workers - 1; worker >= 0; --worker) {
    Range range;
    range.begin = worker == 0 ? 1 : ShareBegin(worker, workers, blocks);
    range.end = ShareBegin(worker + 1, workers, blocks);
    range.workers = workers;
    shares_[worker].body = &body;
    shares_[worker].range.store(range, std::memory_order_release);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (int worker = 1; worker < workers; ++worker) Wake(shares_[worker]);

  body(0, 0);
  expected_from_workers_ += blocks - 1 - Work(0);
  while (!SpinBriefly([&] {
    return finished_by_workers_.load(std::memory_order_acquire) ==
           expected_from_workers_;
  })) {
  }
  busy_.store(0, std::memory_order_release);
}

}  // namespace lithe::core
