#include "python/bindings/interpreter_lock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <exception>

#include "lithe/settings.h"
#include "python/bindings/boxed.h"

namespace lithe::python {
namespace {

using SignalHandler = void(int);

// The interpreter lock guards these two.
uint64_t main_thread = 0;
int watching = 0;

CancelToken interrupted;
std::atomic<SignalHandler*> python_handler = nullptr;

// Python's own handler only sets a flag, which compiled code never looks at.
void OnInterrupt(int signal) {
  python_handler.load()(signal);
  interrupted.Cancel();
}

bool IsPythons(SignalHandler* handler) {
  Dl_info theirs;
  Dl_info python;
  return dladdr(reinterpret_cast<void*>(handler), &theirs) != 0 &&
         dladdr(reinterpret_cast<void*>(&PyErr_CheckSignals), &python) != 0 &&
         theirs.dli_fbase == python.dli_fbase;
}

// Each `signal.signal` puts Python's handler back, so this is asked each time.
// Another library's is left alone: it may pass the signal on to ours.
void WrapPythonsHandler() {
  static SignalHandler* foreign = nullptr;
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  SignalHandler* handler = action.sa_handler;
  if (handler == OnInterrupt || handler == foreign) return;
  if (handler != python_handler && !IsPythons(handler)) {
    foreign = handler;
    return;
  }
  python_handler = handler;
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

void RunHandlers() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Runs `work` without the lock, and says whether SIGINT came meanwhile.
bool Watch(absl::FunctionRef<void()> work) {
  if (pthread_self() != main_thread) {
    WithoutLock(work);
    return false;
  }
  WrapPythonsHandler();
  if (watching == 0) interrupted.Reset();
  RunHandlers();
  struct Count {
    Count() { ++watching; }
    ~Count() { --watching; }
  } count;
  const CancelScope scope(interrupted);
  WithoutLock(work);
  return interrupted.cancelled();
}

// While it exits, Python ends any other thread that wants the lock by unwinding
// it, which C++ does not survive. Such a thread waits for the end instead.
void OutliveExit(absl::FunctionRef<void()> work) {
  struct Trap {
    ~Trap() {
      while (armed) pause();
    }
    bool armed = true;
  } trap;
  work();
  trap.armed = false;
}

// The same, for work that may also throw.
std::exception_ptr Catch(absl::FunctionRef<void()> work) {
  std::exception_ptr thrown;
  OutliveExit([&] {
    try {
      work();
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
  });
  return thrown;
}

}  // namespace

void SetMainThread(uint64_t thread) { main_thread = thread; }

void WithLock(absl::FunctionRef<void()> work) {
  if (Py_IsInitialized() == 0) return;
  PyGILState_STATE state = PyGILState_UNLOCKED;
  OutliveExit([&] { state = PyGILState_Ensure(); });
  const std::exception_ptr thrown = Catch(work);
  PyGILState_Release(state);
  if (thrown) std::rethrow_exception(thrown);
}

void WithoutLock(absl::FunctionRef<void()> work) {
  PyThreadState* state = PyEval_SaveThread();
  const std::exception_ptr thrown = Catch(work);
  OutliveExit([&] { PyEval_RestoreThread(state); });
  if (thrown) std::rethrow_exception(thrown);
}

absl::Status RunTransaction(absl::FunctionRef<absl::Status()> call) {
  absl::Status status;
  while (Watch([&] { status = call(); }) && absl::IsCancelled(status)) {
    RunHandlers();
    // The signal has cancelled the work around this call too.
    if (watching > 0) break;
  }
  return status;
}

void RunUnlocked(absl::FunctionRef<void()> work) {
  // This work cannot run again, so a handler that may not raise has to wait.
  const nb::object handler = PackageAttribute("_signal", "getsignal")(SIGINT);
  if (!handler.is(PackageAttribute("_signal", "default_int_handler"))) {
    WithoutLock(work);
  } else if (Watch(work)) {
    RunHandlers();
  }
}

}  // namespace lithe::python
