#include "lithe/settings.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <memory>
#include <mutex>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/call/message.h"
#include "runtime/system/affinity.h"
#include "runtime/system/fork.h"
#include "runtime/system/quotas.h"
#include "runtime/values/errors.h"
#include "runtime/values/sink_scope.h"
#include "runtime/values/tensor_access.h"

namespace lithe {
namespace {

// In each, 0 stands for the default.
std::atomic<int> thread_count = 0;
std::atomic<int64_t> memory_limit = 0;

std::atomic<bool> threads_forbidden = false;

thread_local const CancelScope* current_scope = nullptr;

using Sink = std::function<void(std::string_view)>;

struct Printer {
  core::LongMutex one_at_a_time;
  std::shared_ptr<const Sink> sink;
};

Printer& ThePrinter() {
  static constinit std::atomic<Printer*> printer = nullptr;
  return core::MadeOnce(printer, [] { return new Printer; });
}

}  // namespace

absl::Status SetThreadCount(AnyInt count) {
  if (count < 0 || count > kMaxThreads) {
    return internal::Invalid("the thread count must be from 1 to ", kMaxThreads,
                             ", or 0 for the default, but it is ", count);
  }
  thread_count = static_cast<int>(count);
  return absl::OkStatus();
}

int core::ThreadsOfACall() {
  if (threads_forbidden.load(std::memory_order_relaxed)) return 1;
  int count = thread_count.load(std::memory_order_relaxed);
  return count > 0 ? count : std::min(UsableCpus(), kMaxThreads);
}

void core::ForbidThreads(bool forbidden) { threads_forbidden = forbidden; }

int ThreadCount() {
  core::ReviewCpus();
  return core::ThreadsOfACall();
}

absl::Status SetMemoryLimit(AnyInt bytes) {
  if (bytes < 0) {
    return internal::Invalid(
        "the memory limit must be positive, or 0 for the default, but it is ",
        bytes);
  }
  memory_limit = std::min(bytes.value(), internal::kMaxBytes);
  core::RaiseMemoryCeiling(memory_limit);
  return absl::OkStatus();
}

int64_t MemoryLimit() {
  int64_t bytes = memory_limit.load(std::memory_order_relaxed);
  return bytes > 0 ? bytes : core::MachineMemory();
}

int64_t core::RoomForACall(int64_t held) {
  int64_t limit = memory_limit.load(std::memory_order_relaxed);
  int64_t machine = MachineMemory();
  if (limit > machine) return limit;
  return limit > 0 ? std::min(limit, machine - held) : machine - held;
}

void SetPrintSink(std::function<void(std::string_view)> sink) {
  std::shared_ptr<const Sink> other;
  if (sink) other = std::make_shared<Sink>(std::move(sink));
  Printer& printer = ThePrinter();
  // The old sink is not running once this returns, unless it is the caller.
  std::unique_lock idle(printer.one_at_a_time, std::defer_lock);
  if (core::print_sink_status == nullptr) idle.lock();
  const core::ForkGuard whole;
  printer.sink.swap(other);
}

absl::Status core::PrintLine(std::string_view line) {
  Printer& printer = ThePrinter();
  const std::lock_guard lock(printer.one_at_a_time);
  // A copy, since the sink may replace itself.
  const std::shared_ptr<const Sink> sink = printer.sink;
  if (sink == nullptr) {
    std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data());
    return absl::OkStatus();
  }
  absl::Status status;
  print_sink_status = &status;
  try {
    (*sink)(line);
  } catch (const std::exception& exception) {
    status = absl::UnknownError(
        absl::StrCat("the print sink threw an exception: ", exception.what()));
  } catch (...) {
    status = absl::UnknownError("the print sink threw an exception");
  }
  print_sink_status = nullptr;
  return status;
}

CancelScope::CancelScope(const CancelToken& token)
    : token_(token), outer_(std::exchange(current_scope, this)) {}

CancelScope::~CancelScope() { current_scope = outer_; }

const CancelScope* CancelScope::Current() { return current_scope; }

absl::Status core::CheckCancelled() {
  if (current_scope == nullptr || !current_scope->cancelled()) {
    return absl::OkStatus();
  }
  return core::CancelledError();
}

}  // namespace lithe
