// How ranks stay in step.
//
// Everything that ranks do together starts with a vote, and nothing can fail
// between a vote and the transfers that follow it. A rank that fails casts one
// failing vote. Whatever the others were about to do, it meets their next vote,
// so they all stop at the same point with the same error.

#ifndef LITHE_RUNTIME_JOB_VOTES_H_
#define LITHE_RUNTIME_JOB_VOTES_H_

#include <cstdint>
#include <string>

#include "lithe/communicator.h"

namespace lithe::core {

// That of the innermost scope of this thread, or null.
Communicator* CurrentCommunicator();

enum class Motion : int32_t { kSum, kCommit, kShare, kAsk, kFinish, kLeave };

// Succeeds if every rank has come here with the same motion and `subject`,
// which is a digest of the sizes of what is to be sent.
absl::Status Vote(Motion motion, uint64_t subject = 0);

// Runs `work`. If it fails, and not through a vote, casts the failing vote.
absl::Status ShareFailure(absl::FunctionRef<absl::Status()> work);

// Fails whatever the other ranks try to do together, until all have left too.
void LeaveJob();

// Sends rank 0's bytes, however many, after a vote has passed.
void BroadcastBytes(Communicator& job, void* data, int64_t bytes);

// Replaces `text` with that of rank 0.
absl::Status BroadcastText(std::string& text);

// One step of a digest for Vote.
constexpr uint64_t Digest(uint64_t so_far, uint64_t value) {
  return (so_far ^ value) * 0x100000001b3 + 1;
}

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_JOB_VOTES_H_
