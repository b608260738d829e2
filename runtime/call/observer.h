// How the profiler watches the calls that one thread makes.

#ifndef LITHE_RUNTIME_CALL_OBSERVER_H_
#define LITHE_RUNTIME_CALL_OBSERVER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"

namespace lithe::core {

struct CallState;

class Observer {
 public:
  // A call starts with the first and ends with the last, even if it fails.
  enum class Stage { kBinding, kCode, kInterpreter, kCommit, kOver };

  // A point in the work of one thread.
  struct Mark {
    double time = 0;
    double seconds = 0;  // Those of Notes, at that time.
  };
  // What an observer keeps in the state of each thread of a call.
  struct Notes {
    Stage stage = Stage::kOver;
    Mark stage_start;
    // How much of the thread's time has been accounted for. A loop adds the
    // mean of its workers'.
    double seconds = 0;
  };

  virtual void Enter(CallState& call, Stage stage) = 0;
  // Stands in for ThreadPool::Run if there are pretended threads.
  virtual void Run(int workers, int64_t blocks,
                   absl::FunctionRef<void(int64_t block, int worker)> body) = 0;

  // These stand in for the usual ones.
  Services services = {};
  // If not 0, calls split their work as for so many, and start none.
  int pretended_threads = 0;

 protected:
  ~Observer() = default;
};

extern constinit thread_local Observer* current_observer;

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_OBSERVER_H_
