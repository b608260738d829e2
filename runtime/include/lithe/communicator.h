// The processes of a job, which are called ranks, and what they do together.
// lithe/mpi.h has the usual way to start a job.

#ifndef LITHE_COMMUNICATOR_H_
#define LITHE_COMMUNICATOR_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace lithe {

class Stateful;

// Moves bytes between ranks. Every rank makes the same calls in the same order,
// with the same sizes, each below 2 GiB. Ranks that cannot reach each other
// cannot agree on an error either, so a transfer that fails must end the job.
class Communicator {
 public:
  virtual ~Communicator() = default;

  // From 0 to rank_count() - 1.
  virtual int rank() const = 0;
  virtual int rank_count() const = 0;

  // Copies the bytes of rank `root` to the others.
  virtual void Broadcast(void* data, int64_t bytes, int root) = 0;
  // `blocks` has a block for each rank. Each fills its own, and gets the rest.
  virtual void AllGather(void* blocks, int64_t block_bytes) = 0;
  // Block j of `sent` on rank i becomes block i of `received` on rank j.
  virtual void AllToAll(const void* sent, void* received,
                        int64_t block_bytes) = 0;

  // An error if this thread cannot start a transfer now. The distributed call
  // then fails with it, on this rank alone.
  virtual absl::Status CheckUsable() const { return absl::OkStatus(); }
  // If not, calls use one thread, whatever SetThreadCount says.
  virtual bool allows_threads() const { return true; }
};

// While it lives, this thread is a rank of the job of `communicator`.
class CommunicatorScope {
 public:
  explicit CommunicatorScope(Communicator& communicator);
  CommunicatorScope(const CommunicatorScope&) = delete;
  CommunicatorScope& operator=(const CommunicatorScope&) = delete;
  ~CommunicatorScope();

 private:
  Communicator* outer_;
};

// 0 and 1 on a thread that is in no job.
int ThisRank();
int RankCount();

// Every rank calls each of the rest, and all get the same status. In no job,
// they act as in a job of one rank.

// Runs `work`, which may call distributed functions. If it fails on any rank it
// fails on all, with "rank N: " before the message, and none is left waiting.
// Every rank gets the error of such a call, so all return it or all go on.
absl::Status RunTogether(absl::FunctionRef<absl::Status()> work);

// Whether `flag` is true on any rank.
absl::StatusOr<bool> OnAnyRank(bool flag);

// Gives every rank the state of rank 0, as a checkpoint would carry it.
absl::Status BroadcastState(Stateful& state);

}  // namespace lithe

#endif  // LITHE_COMMUNICATOR_H_
