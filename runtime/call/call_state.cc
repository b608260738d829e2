#include "runtime/call/call_state.h"

#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "runtime/call/call.h"
#include "runtime/call/fault_injection.h"
#include "runtime/system/system.h"
#include "runtime/values/tensor_access.h"

namespace lithe::core {
namespace {

std::atomic<int64_t> points_until_failure = 0;

// 0 or 1, once the environment has been read.
std::atomic<int> guard_memory = -1;

bool GuardsMemory() {
  if (guard_memory.load(std::memory_order_relaxed) < 0) [[unlikely]] {
    const char* setting = std::getenv("LITHE_GUARD_MEMORY");
    guard_memory = setting != nullptr && std::string_view(setting) == "1";
  }
  return guard_memory.load(std::memory_order_relaxed) != 0;
}

}  // namespace

constinit thread_local Observer* current_observer = nullptr;

void InjectFailure(int64_t nth) { points_until_failure = nth; }
bool InjectedFailureIsPending() { return points_until_failure > 0; }
void SetGuardMemory(bool on) { guard_memory = on; }

absl::Status CancelledError() {
  return absl::CancelledError("the call was cancelled");
}

void CallState::Begin() {
  heap.Begin(MemoryLimit(), GuardsMemory());
  workers = ThreadsOfACall();
  cancel_scope = CancelScope::Current();
  observer = current_observer;
  services = &kServices;
  if (observer == nullptr) return;
  services = &observer->services;
  site = nullptr;
  observed = {};
  if (observer->pretended_threads > 0) workers = observer->pretended_threads;
}

void CallState::BeginTrips(const CallState& parent) {
  // Each worker may use all that is left, so whether a call fits its limit
  // does not depend on which trips happen to overlap. The ledger sees them all.
  heap.Begin(parent.heap.available(), parent.heap.guarded());
  if (scratch.capacity() == 0) {
    // A worker may get its first trip many calls later, and must not allocate
    // then.
    scratch.reserve(1);
    heap.Release(heap.Allocate(0));
  }
  inputs = parent.inputs;
  variables = parent.variables;
  steady_variables = parent.steady_variables;
  cancel_scope = parent.cancel_scope;
  observer = parent.observer;
  services = parent.services;
  site = nullptr;
  observed = {};
}

void CallState::End() {
  scratch.clear();
  scratch_bytes = 0;
  undo_log.Forget();
  heap.End();
}

bool CallState::Try(absl::FunctionRef<void()> body) {
  if (_setjmp(on_failure) != 0) {
    undo_log.Undo();
    return false;
  }
  body();
  return true;
}

void CallState::FailurePoint() {
  if (points_until_failure.load(std::memory_order_relaxed) > 0 &&
      points_until_failure.fetch_sub(1) == 1) {
    Fail([] { return absl::AbortedError("a failure was injected"); });
  }
}

void* CallState::Allocate(int64_t bytes, int children) {
  FailurePoint();
  void* block = heap.Allocate(bytes, children);
  if (block == nullptr) Fail([&] { return NoMemory(bytes); });
  return block;
}

int64_t CallState::CheckedByteSize(int64_t element_bytes, int64_t rank,
                                   const int64_t* dims) {
  ShapeView shape(dims, rank);
  int64_t bytes = internal::ByteSize(element_bytes, shape);
  if (bytes < 0) Fail([&] { return internal::BadShape(shape); });
  return bytes;
}

void CallState::Poll() {
  // A trip after one that failed would never have run, and may never end.
  if ((cancel_scope != nullptr && cancel_scope->cancelled()) ||
      (lowest_failed_trip != nullptr &&
       lowest_failed_trip->load(std::memory_order_relaxed) < trip)) {
    Fail(CancelledError);
  }
}

absl::Status CallState::NoMemory(int64_t bytes) const {
  if (heap.Affords(bytes)) return internal::OutOfMemory(bytes);
  return absl::ResourceExhaustedError(absl::StrCat(
      "the call needs ", bytes, " more bytes, but only ", heap.available(),
      " are left of the memory limit of ", MemoryLimit(),
      ". Use a smaller batch or model, or raise the limit with "
      "SetMemoryLimit"));
}

void* Allocate(Context* context, int64_t bytes) {
  CallState& call = CallState::Of(context);
  return call.Allocate(call.CheckedByteSize(1, 1, &bytes));
}

bool CanAllocate(Context* context, int64_t bytes) {
  return CallState::Of(context).heap.Affords(bytes);
}

void Retain(Context*, void* block) { Heap::Retain(block); }

void Release(Context* context, void* block) {
  CallState::Of(context).heap.Release(block);
}

absl::Status RunWithContext(absl::FunctionRef<void(Context*)> body) {
  auto call = std::make_unique<CallState>();
  ScopedFloatMode float_mode;
  call->Begin();
  call->Try([&] { body(call.get()); });
  return call->error;
}

}  // namespace lithe::core
