// The runtime's state for one thread of one call, behind its Context.

#ifndef LITHE_RUNTIME_CALL_CALL_STATE_H_
#define LITHE_RUNTIME_CALL_CALL_STATE_H_

#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "lithe/settings.h"
#include "runtime/call/observer.h"
#include "runtime/call/undo_log.h"
#include "runtime/contract/context.h"
#include "runtime/memory/heap.h"

namespace lithe::internal {
struct VariableState;
}

namespace lithe::core {

class Transaction;

extern const Services kServices;

// A variable that a call only reads, and of which it may keep copies.
struct SteadyVariable {
  internal::VariableState* state;
  int64_t index;  // In Context::variables.
  int64_t bytes;
};

// Aligned so that the states of two workers share no cache line.
struct alignas(128) CallState : Context {
  CallState() : Context{sizeof(Context), &kServices, nullptr, nullptr} {}

  static CallState& Of(Context* context) {
    return *static_cast<CallState*>(context);
  }

  // Starts a call with the process's settings and this thread's cancel scope.
  void Begin();
  // Starts the trips that one worker runs for `parent`.
  void BeginTrips(const CallState& parent);
  // Frees all that the call still holds.
  void End();

  // Runs `body`, and returns whether it got to its end. If not, see `error`;
  // variables then have their old values again.
  bool Try(absl::FunctionRef<void()> body);

  // Leaves the innermost Try with the status that `make_error` returns. The
  // jump runs no destructor, so the message is built and dropped before it.
  template <typename MakeError>
  [[noreturn, gnu::cold, gnu::noinline]] void Fail(MakeError make_error) {
    error = make_error();
    _longjmp(on_failure, 1);
  }

  // Each of these may fail.
  void* Allocate(int64_t bytes, int children = 0);
  int64_t CheckedByteSize(int64_t element_bytes, int64_t rank,
                          const int64_t* dims);
  void Poll();
  // A place at which a test can inject a failure.
  void FailurePoint();

  void Enter(Observer::Stage stage) {
    if (observer != nullptr) [[unlikely]]
      observer->Enter(*this, stage);
  }

  // Why the heap, or the system, refused `bytes`.
  absl::Status NoMemory(int64_t bytes) const;

  Heap heap;
  UndoLog undo_log;
  int workers = 1;
  const CancelScope* cancel_scope = nullptr;
  Transaction* transaction = nullptr;
  absl::Span<const SteadyVariable> steady_variables;
  Observer* observer = nullptr;
  Observer::Notes observed;

  // A block of `scratch_bytes` for each worker, held until the call ends.
  std::vector<void*> scratch;
  int64_t scratch_bytes = 0;

  // The states of the workers in parallel trips, kept for their heaps.
  std::vector<std::unique_ptr<CallState>> trip_states;
  // In such a state: the running or failed trip, and the lowest that failed.
  int64_t trip = 0;
  int parallel_trips = 1;
  const std::atomic<int64_t>* lowest_failed_trip = nullptr;

  absl::Status error;
  std::jmp_buf on_failure;
};

absl::Status CancelledError();

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_CALL_STATE_H_
