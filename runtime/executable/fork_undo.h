#ifndef LITHE_RUNTIME_EXECUTABLE_FORK_UNDO_H_
#define LITHE_RUNTIME_EXECUTABLE_FORK_UNDO_H_

#include <thread>

#include "runtime/call/undo_log.h"

namespace lithe::core {

// While it lives, the child of another thread's fork puts back what `log` has
// recorded. A call that stayed in the parent will never commit there.
class ForkUndo {
 public:
  explicit ForkUndo(UndoLog& log);
  ForkUndo(const ForkUndo&) = delete;
  ForkUndo& operator=(const ForkUndo&) = delete;
  ~ForkUndo();

  static void RunInChild();

 private:
  UndoLog& log_;
  const std::thread::id thread_ = std::this_thread::get_id();
  ForkUndo* next_ = nullptr;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_EXECUTABLE_FORK_UNDO_H_
