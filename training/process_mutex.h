#ifndef LITHE_TRAINING_PROCESS_MUTEX_H_
#define LITHE_TRAINING_PROCESS_MUTEX_H_

#include <mutex>

namespace lithe::internal {

// Guards what all of training shares in a process, and the making of it. A fork
// waits for it, so its holder uses no variable and runs none of the user's
// code.
extern constinit std::mutex process_mutex;

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_PROCESS_MUTEX_H_
