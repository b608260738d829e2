#ifndef LITHE_RUNTIME_JOB_CALLBACKS_H_
#define LITHE_RUNTIME_JOB_CALLBACKS_H_

#include "lithe/c_api.h"
#include "lithe/communicator.h"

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

 private:
  lithe_communicator c_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_JOB_CALLBACKS_H_
