#include "lithe/checkpoint.h"
#include "lithe/communicator.h"
#include "lithe/status_macros.h"
#include "runtime/job/votes.h"

namespace lithe {

absl::Status BroadcastState(Stateful& state) {
  if (RankCount() == 1) return absl::OkStatus();
  Checkpoint checkpoint;
  checkpoint.Add(state);
  return RunTogether([&]() -> absl::Status {
    std::string bytes;
    if (ThisRank() == 0) {
      LITHE_ASSIGN_OR_RETURN(bytes, checkpoint.SaveToBuffer());
    }
    LITHE_RETURN_IF_ERROR(core::BroadcastText(bytes));
    return ThisRank() == 0 ? absl::OkStatus()
                           : checkpoint.RestoreFromBuffer(bytes).status();
  });
}

}  // namespace lithe
