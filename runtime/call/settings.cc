#include "lithe/settings.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/call/message.h"
#include "runtime/system/system.h"
#include "runtime/values/errors.h"
#include "runtime/values/tensor_access.h"

namespace lithe {
namespace {

// In each, 0 stands for the default.
std::atomic<int> thread_count = 0;
std::atomic<int64_t> memory_limit = 0;

thread_local const CancelScope* current_scope = nullptr;

struct Printer {
  std::mutex mutex;
  std::function<void(std::string_view)> sink;
};

Printer& ThePrinter() {
  static auto* const printer = new Printer;
  return *printer;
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

int ThreadCount() {
  int count = thread_count.load(std::memory_order_relaxed);
  return count > 0 ? count : std::min(core::UsableCpus(), kMaxThreads);
}

absl::Status SetMemoryLimit(AnyInt bytes) {
  if (bytes < 0) {
    return internal::Invalid(
        "the memory limit must be positive, or 0 for the default, but it is ",
        bytes);
  }
  memory_limit = std::min(bytes.value(), internal::kMaxBytes);
  return absl::OkStatus();
}

int64_t MemoryLimit() {
  int64_t bytes = memory_limit.load(std::memory_order_relaxed);
  return bytes > 0 ? bytes : core::MachineMemory();
}

void SetPrintSink(std::function<void(std::string_view)> sink) {
  std::lock_guard lock(ThePrinter().mutex);
  ThePrinter().sink = std::move(sink);
}

void core::PrintLine(std::string_view line) {
  Printer& printer = ThePrinter();
  std::lock_guard lock(printer.mutex);
  if (printer.sink) return printer.sink(line);
  std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data());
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
