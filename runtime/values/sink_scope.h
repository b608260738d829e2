// A print sink runs inside a call, which holds the locks of its variables. If
// the sink used a variable or a function it could wait for ever, so that fails.

#ifndef LITHE_RUNTIME_VALUES_SINK_SCOPE_H_
#define LITHE_RUNTIME_VALUES_SINK_SCOPE_H_

#include "absl/status/status.h"

namespace lithe::core {

// While the sink runs on this thread: the status of the call that printed.
inline constinit thread_local absl::Status* print_sink_status = nullptr;

// Inside a sink, gives an error, and fails the call that printed with it too.
inline absl::Status CheckOutsidePrintSink() {
  if (print_sink_status == nullptr) return absl::OkStatus();
  return *print_sink_status = absl::FailedPreconditionError(
             "a print sink runs inside a call, so it cannot use variables or "
             "call functions; keep the line, and act when the call has "
             "returned");
}

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_VALUES_SINK_SCOPE_H_
