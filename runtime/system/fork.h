// What keeps the child of a fork working, although it has lost every thread but
// one, in whatever state each was.
//
// Work that ends by itself holds a ForkGuard, and a fork waits for it. A lock
// that is held for as long as the user likes is a LongMutex, which the child
// takes over. Take such a lock before a guard, never inside one.

#ifndef LITHE_RUNTIME_SYSTEM_FORK_H_
#define LITHE_RUNTIME_SYSTEM_FORK_H_

#include <atomic>
#include <cstdint>
#include <mutex>

namespace lithe::core {

extern constinit std::atomic<uint32_t> fork_generation;

// Never 0, and higher in a child than in its parent.
inline uint32_t ForkGeneration() {
  return fork_generation.load(std::memory_order_relaxed);
}

// No other thread forks while one lives. Guards nest, but a thread that has one
// may not wait for a thread that is about to make one.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

// The same for work that runs the user's code, which may be waiting for the
// thread that forks. So the fork goes ahead after a second.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// A lock that no child finds held.
class BriefLock {
 public:
  explicit BriefLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkGuard guard_;
  std::lock_guard<std::mutex> lock_;
};

// In a child it is free, whoever held it. Change what it protects under a
// ForkGuard, so that the child finds that whole.
class LongMutex {
 public:
  void lock();    // NOLINT: the name that std::lock_guard needs.
  void unlock();  // NOLINT

 private:
  // 0, or twice the holder's generation, plus 1 if a thread may be waiting.
  std::atomic<uint32_t> word_ = 0;
};

// The object at `place`, which is made on first use and never destroyed. A
// child would wait for ever for a static that another thread was initialising.
template <typename T, typename Make>
T& MadeOnce(std::atomic<T*>& place, Make make) {
  T* seen = place.load(std::memory_order_acquire);
  if (seen != nullptr) return *seen;
  T* made = make();
  if (place.compare_exchange_strong(seen, made)) return *made;
  delete made;
  return *seen;
}

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_FORK_H_
