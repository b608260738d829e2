#include "runtime/executable/fork_undo.h"

#include <pthread.h>

#include "runtime/system/fork.h"

namespace lithe::core {
namespace {

constinit std::mutex list_mutex;
ForkUndo* list = nullptr;

[[gnu::constructor(103)]] void UndoAfterForks() {
  pthread_atfork(nullptr, nullptr, ForkUndo::RunInChild);
}

}  // namespace

ForkUndo::ForkUndo(UndoLog& log) : log_(log) {
  const BriefLock lock(list_mutex);
  next_ = list;
  list = this;
}

ForkUndo::~ForkUndo() {
  const BriefLock lock(list_mutex);
  ForkUndo** link = &list;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

void ForkUndo::RunInChild() {
  for (ForkUndo* each = list; each != nullptr; each = each->next_) {
    if (each->thread_ != std::this_thread::get_id()) each->log_.Undo();
  }
}

}  // namespace lithe::core
