#ifndef LITHE_RUNTIME_JOB_CALLBACKS_H_
#define LITHE_RUNTIME_JOB_CALLBACKS_H_

#include "lithe/c_api.h"
#include "lithe/communicator.h"
#include "runtime/system/fork.h"

namespace lithe::core {

// A communicator that was given in C.
class CallbackCommunicator final : public Communicator {
 public:
  explicit CallbackCommunicator(const lithe_communicator& c) : c_(c) {}

  int rank() const override { return c_.rank; }
  int rank_count() const override { return c_.rank_count; }

  void Broadcast(void* data, int64_t bytes, int root) override {
    c_.broadcast(c_.context, data, bytes, root);
  }
  void AllGather(void* blocks, int64_t block_bytes) override {
    c_.all_gather(c_.context, blocks, block_bytes);
  }
  void AllToAll(const void* sent, void* received,
                int64_t block_bytes) override {
    c_.all_to_all(c_.context, sent, received, block_bytes);
  }

  absl::Status CheckUsable() const override {
    const char* reason = nullptr;
    if (forked()) {
      reason =
          "this process was forked from a rank, and is not one itself; make "
          "distributed calls in the parent";
    } else if (c_.why_unusable != nullptr) {
      reason = c_.why_unusable(c_.context);
    }
    return reason ? absl::FailedPreconditionError(reason) : absl::OkStatus();
  }
  bool allows_threads() const override { return !c_.single_threaded; }

  bool forked() const { return generation_ != ForkGeneration(); }

 private:
  uint32_t generation_ = ForkGeneration();
  lithe_communicator c_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_JOB_CALLBACKS_H_
