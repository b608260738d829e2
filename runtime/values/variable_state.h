// The storage of a variable, and the locks that make a call a transaction.

#ifndef LITHE_RUNTIME_VALUES_VARIABLE_STATE_H_
#define LITHE_RUNTIME_VALUES_VARIABLE_STATE_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "lithe/variable.h"
#include "runtime/system/fork.h"
#include "runtime/values/kept_copies.h"

namespace lithe::internal {

struct VariableState {
  static VariableState& Of(const Variable& variable) {
    return *variable.state_;
  }

  ~VariableState() { pthread_rwlock_destroy(&lock); }

  void RenewLock();

  std::string name;
  DType dtype;
  std::vector<int64_t> shape;
  int64_t id;
  std::atomic<bool> trainable;
  std::atomic<bool> row_wise = false;

  // Guards what follows. Writers go first, so that threads which predict
  // without a pause cannot starve the one that trains.
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  // The process in which `lock` was last made. Its holders are not in a child.
  std::atomic<uint32_t> generation = core::ForkGeneration();
  // Changes only under a ForkGuard.
  Tensor value;
  // A second buffer, for calls that cannot update in place. Made on first use.
  Tensor spare;
  // Whoever takes the exclusive lock drops them.
  KeptCopies copies;
};

struct LockRequest {
  VariableState* variable;
  bool exclusive;
};

// Puts requests in the one order that all threads lock in, which rules out
// deadlock, and merges those for the same variable.
std::vector<LockRequest> InLockOrder(std::vector<LockRequest> requests);

class VariableLocks {
 public:
  explicit VariableLocks(absl::Span<const LockRequest> in_order)
      : requests_(in_order) {
    for (const auto& [variable, exclusive] : requests_) {
      if (variable->generation != core::ForkGeneration()) variable->RenewLock();
      if (exclusive) {
        pthread_rwlock_wrlock(&variable->lock);
        variable->copies.Drop();
      } else {
        pthread_rwlock_rdlock(&variable->lock);
      }
    }
  }
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  ~VariableLocks() {
    for (const LockRequest& request : requests_) {
      pthread_rwlock_unlock(&request.variable->lock);
    }
  }

 private:
  absl::Span<const LockRequest> requests_;
};

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_VARIABLE_STATE_H_
