#include "runtime/job/votes.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

using core::Motion;

thread_local Communicator* current = nullptr;

// The error of the latest vote, which the other ranks know of. It is a digest,
// because a static MpiJob votes after this thread's objects are destroyed.
struct SharedError {
  bool IsPartOf(absl::string_view text) const {
    for (size_t at = 0; length > 0 && at + length <= text.size(); ++at) {
      if (Hash(text.substr(at, length)) == hash) return true;
    }
    return false;
  }
  static size_t Hash(absl::string_view text) {
    return std::hash<std::string_view>()({text.data(), text.size()});
  }

  size_t length = 0;
  size_t hash = 0;
};
thread_local SharedError shared_error;

struct Ballot {
  absl::StatusCode code = absl::StatusCode::kOk;
  Motion motion = Motion::kFinish;
  uint64_t subject = 0;
  // A number for the other ranks. With an error, the length of its message.
  int64_t note = 0;
};
using Ballots = std::vector<Ballot>;

const char* Describe(Motion motion) {
  switch (motion) {
    case Motion::kSum:
      return "is summing values";
    case Motion::kCommit:
      return "is ending a call";
    case Motion::kShare:
      return "is sharing state";
    case Motion::kAsk:
      return "is in OnAnyRank";
    case Motion::kFinish:
      return "has finished its work";
    case Motion::kLeave:
      break;
  }
  return "has left the job";
}

absl::Status Count(const Ballots& ballots, std::string message) {
  const int ranks = static_cast<int>(ballots.size());
  for (int rank = 0; rank < ranks; ++rank) {
    if (ballots[rank].code == absl::StatusCode::kOk) continue;
    message.resize(ballots[rank].note);
    current->Broadcast(message.data(), ballots[rank].note, rank);
    return {ballots[rank].code, absl::StrCat("rank ", rank, ": ", message)};
  }
  const Ballot& first = ballots[0];
  for (int rank = 1; rank < ranks; ++rank) {
    const Ballot& other = ballots[rank];
    if (other.motion == first.motion && other.subject == first.subject) {
      continue;
    }
    return absl::FailedPreconditionError(absl::StrCat(
        "the ranks are out of step: rank 0 ", Describe(first.motion),
        ", but rank ", rank, " ", Describe(other.motion),
        other.motion == first.motion ? " of other types or shapes" : "",
        ". Every rank must make the same distributed calls in the same order"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Ballots> Cast(const Ballot& own, std::string message = {}) {
  Ballots ballots(RankCount(), own);
  if (current == nullptr) return ballots;
  absl::Status outcome = current->CheckUsable();
  if (outcome.ok()) {
    current->AllGather(ballots.data(), sizeof(Ballot));
    outcome = Count(ballots, std::move(message));
  }
  shared_error = {};
  if (outcome.ok()) return ballots;
  shared_error = {outcome.message().size(),
                  SharedError::Hash(outcome.message())};
  return outcome;
}

}  // namespace

CommunicatorScope::CommunicatorScope(Communicator& communicator)
    : outer_(std::exchange(current, &communicator)) {}

CommunicatorScope::~CommunicatorScope() { current = outer_; }

int ThisRank() { return current != nullptr ? current->rank() : 0; }
int RankCount() { return current != nullptr ? current->rank_count() : 1; }

absl::Status RunTogether(absl::FunctionRef<absl::Status()> work) {
  LITHE_RETURN_IF_ERROR(core::ShareFailure(work));
  return core::Vote(Motion::kFinish);
}

absl::StatusOr<bool> OnAnyRank(bool flag) {
  LITHE_ASSIGN_OR_RETURN(const Ballots ballots,
                         Cast({.motion = Motion::kAsk, .note = flag}));
  return std::ranges::count(ballots, 1, &Ballot::note) > 0;
}

namespace core {

Communicator* CurrentCommunicator() { return current; }

absl::Status Vote(Motion motion, uint64_t subject) {
  return Cast({.motion = motion, .subject = subject}).status();
}

absl::Status ShareFailure(absl::FunctionRef<absl::Status()> work) {
  shared_error = {};
  absl::Status status = work();
  if (status.ok() || current == nullptr) return status;
  // `work` may have got over a shared error, and then met one of its own.
  if (shared_error.IsPartOf(status.message())) {
    return status;
  }
  return Cast({.code = status.code(), .note = std::ssize(status.message())},
              std::string(status.message()))
      .status();
}

void LeaveJob() {
  while (!Vote(Motion::kLeave).ok() && current->CheckUsable().ok()) {
  }
}

void BroadcastBytes(Communicator& job, void* data, int64_t bytes) {
  constexpr int64_t kMostAtOnce = int64_t{1} << 30;
  for (int64_t done = 0; done < bytes; done += kMostAtOnce) {
    job.Broadcast(static_cast<char*>(data) + done,
                  std::min(kMostAtOnce, bytes - done), 0);
  }
}

absl::Status BroadcastText(std::string& text) {
  LITHE_ASSIGN_OR_RETURN(
      const Ballots ballots,
      Cast({.motion = Motion::kShare, .note = std::ssize(text)}));
  text.resize(ballots[0].note);
  if (current != nullptr)
    BroadcastBytes(*current, text.data(), ballots[0].note);
  return absl::OkStatus();
}

}  // namespace core
}  // namespace lithe
