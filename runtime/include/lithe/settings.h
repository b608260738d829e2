// Settings for every call in the process, and the way to cancel one.

#ifndef LITHE_SETTINGS_H_
#define LITHE_SETTINGS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "lithe/any_int.h"

namespace lithe {

inline constexpr int kMaxThreads = 256;

// How many threads a call may use, the caller included. Results do not depend
// on it. 0 restores the default: the CPUs that the process is allowed, or its
// share of them among the ranks on its host.
absl::Status SetThreadCount(AnyInt count);
int ThreadCount();

// The most memory that one call may allocate, results included. A call that
// needs more fails with ResourceExhausted. So does one for which the machine
// has no room beside arguments, variables and all other memory in use. 0
// restores the default: the memory of the machine or the cgroup. A limit above
// that replaces it, for a machine that swaps.
absl::Status SetMemoryLimit(AnyInt bytes);
int64_t MemoryLimit();

// Receives each line that a traced function prints, without its line end, one
// at a time. It runs inside the call, which fails if the sink throws or uses
// a variable or a function. Null restores the default, which writes to standard
// error.
void SetPrintSink(std::function<void(std::string_view line)> sink);

// Stops calls from another thread or a signal handler. A stopped call returns
// Cancelled and changes no variable.
//
//   CancelToken token;          // Elsewhere: token.Cancel();
//   CancelScope scope(token);
//   auto loss = step.Call<Tensor>(batch);
class CancelToken {
 public:
  // Lasts until Reset(), so later calls in the scope fail too.
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  void Reset() { cancelled_.store(false, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> cancelled_ = false;
};

// While it lives, the calls that this thread makes obey `token`, as well as
// the tokens of enclosing scopes.
class CancelScope {
 public:
  explicit CancelScope(const CancelToken& token);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  // The innermost scope of this thread, or null.
  static const CancelScope* Current();
  bool cancelled() const {
    return token_.cancelled() || (outer_ != nullptr && outer_->cancelled());
  }

 private:
  const CancelToken& token_;
  const CancelScope* outer_;
};

}  // namespace lithe

#endif  // LITHE_SETTINGS_H_
