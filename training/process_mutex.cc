#include "training/process_mutex.h"

#include <pthread.h>

namespace lithe::internal {
namespace {

// Ahead of the runtime's, so that a fork takes the mutex last: the traces that
// the runtime waits for may need it.
[[gnu::constructor(101)]] void HoldAcrossForks() {
  const auto unlock = [] { process_mutex.unlock(); };
  pthread_atfork([] { process_mutex.lock(); }, unlock, unlock);
}

}  // namespace

constinit std::mutex process_mutex;

}  // namespace lithe::internal
