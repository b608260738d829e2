// Giving up and taking Python's lock, and Ctrl-C while it is given up.

#ifndef LITHE_PYTHON_BINDINGS_INTERPRETER_LOCK_H_
#define LITHE_PYTHON_BINDINGS_INTERPRETER_LOCK_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace lithe::python {

// Runs `work` with the lock, from any thread, unless Python has ended.
void WithLock(absl::FunctionRef<void()> work);
// Runs `work` without the lock, which the caller holds. Nothing cancels it.
void WithoutLock(absl::FunctionRef<void()> work);

// Runs one transaction without the lock. SIGINT cancels it and runs Python's
// handler; if that raises nothing, the transaction runs again.
absl::Status RunTransaction(absl::FunctionRef<absl::Status()> call);

// The main thread is the one that handles signals.
void SetMainThread(uint64_t thread);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_INTERPRETER_LOCK_H_
