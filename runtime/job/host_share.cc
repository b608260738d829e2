#include "runtime/job/host_share.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

#include "lithe/status_macros.h"
#include "runtime/call/call.h"
#include "runtime/job/votes.h"
#include "runtime/system/affinity.h"

namespace lithe::core {
namespace {

// Two containers may each have a process of one number.
uint64_t ProcessId() {
  struct stat space = {};
  stat("/proc/self/ns/pid", &space);
  return Digest(space.st_ino << 32, getpid());
}

}  // namespace

int CpuShareOf(const Seat& own, absl::Span<const Seat> seats) {
  // Ranks that are threads of one process have one pool between them.
  std::map<uint64_t, const Seat*> neighbours;
  for (const Seat& seat : seats) {
    if (seat.host == own.host) neighbours.emplace(seat.process, &seat);
  }
  neighbours[own.process] = &own;
  const auto count = [&](auto shares) {
    return std::ranges::count_if(
        neighbours, [&](const auto& entry) { return shares(*entry.second); });
  };
  double cpus = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &own.cpus)) continue;
    cpus += 1.0 / count([&](const Seat& s) { return CPU_ISSET(cpu, &s.cpus); });
  }
  if (own.quota.cpus > 0) {
    cpus = std::min(cpus, own.quota.cpus / count([&](const Seat& s) {
                            return s.quota.group == own.quota.group;
                          }));
  }
  constexpr double kRounding = 1e-6;
  return std::max(1, static_cast<int>(cpus + kRounding));
}

absl::Status ShareHost() {
  Communicator& job = *CurrentCommunicator();
  LITHE_RETURN_IF_ERROR(Vote(Motion::kShare, sizeof(Seat)));
  if (job.rank_count() > 1) {
    const Seat own = {ReadHostId(), ProcessId(), ReadCpuQuota(),
                      ReadProcessCpus()};
    std::vector<Seat> seats(job.rank_count(), own);
    job.AllGather(seats.data(), sizeof(Seat));
    // A job of some of the ranks does not see all who are here.
    const int share = CpuShareOf(own, seats);
    if (share < UsableCpus()) SetCpuShare(share);
  }
  if (job.allows_threads()) return absl::OkStatus();
  if (ThreadsOfACall() > 1 && job.rank() == 0) {
    std::fputs(
        "lithe: calls use one thread, as the transport allows no more. For "
        "MPI, ask MPI_Init_thread for MPI_THREAD_FUNNELED\n",
        stderr);
  }
  ForbidThreads(true);
  return absl::OkStatus();
}

}  // namespace lithe::core
