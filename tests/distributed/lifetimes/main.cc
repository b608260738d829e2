// distributed-lifetimes CASE: jobs of two ranks that start or end in an unusual
// way. MPI starts once in a process, so each case is a run of its own.

#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <source_location>
#include <string>
#include <thread>

#include "lithe/mpi.h"
#include "lithe/settings.h"

namespace lithe {
namespace {

void Expect(bool holds,
            std::source_location at = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "main.cc:%u: failed\n", at.line());
  std::_Exit(1);
}

bool Says(const absl::Status& status, const char* text) {
  return status.ToString().find(text) != std::string::npos;
}

absl::Status Ask() { return OnAnyRank(true).status(); }

void StartMpi(int level) {
  int granted = 0;
  MPI_Init_thread(nullptr, nullptr, level, &granted);
  Expect(granted == level);
}

void Share() {
  const int alone = ThreadCount();
  {
    const MpiJob job;
    Expect(ThreadCount() == std::max(1, alone / 2));
    Expect(SetThreadCount(3).ok() && ThreadCount() == 3);
    Expect(SetThreadCount(0).ok());
  }
  Expect(ThreadCount() == alone);
  const MpiJob too_late;
  Expect(Says(Ask(), "MPI has ended"));
}

void Single() {
  StartMpi(MPI_THREAD_SINGLE);
  Expect(SetThreadCount(2).ok());
  {
    const MpiJob job;
    Expect(ThreadCount() == 1 && Ask().ok());
  }
  Expect(ThreadCount() == 2);
  MPI_Finalize();
}

void OtherThread() {
  StartMpi(MPI_THREAD_FUNNELED);
  std::jthread([] {
    const MpiJob job;
    Expect(Says(Ask(), "MPI_THREAD_SERIALIZED"));
  }).join();
  MPI_Finalize();
}

void Finalize() {
  StartMpi(MPI_THREAD_FUNNELED);
  std::optional<MpiJob> job(std::in_place);
  if (ThisRank() == 1) {
    Expect(Says(Ask(), "rank 0 has left the job"));
    job.reset();
  }
  MPI_Finalize();
  if (job) Expect(Says(Ask(), "MPI has ended"));
}

void Fork() {
  static const MpiJob job;
  const pid_t child = fork();
  if (child == 0) std::exit(Says(Ask(), "forked from a rank") ? 0 : 1);
  int status = -1;
  Expect(waitpid(child, &status, 0) == child && status == 0);
  Expect(Ask().ok());
}

void Recover() {
  const MpiJob job;
  const auto fail_on = [](int rank, const char* text) {
    return ThisRank() == rank ? absl::DataLossError(text) : absl::OkStatus();
  };
  const absl::Status status = RunTogether([&] {
    Expect(Says(RunTogether([&] { return fail_on(0, "first"); }), "first"));
    return fail_on(1, "second");
  });
  Expect(Says(status, "rank 1: second"));
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"share", lithe::Share},        {"single", lithe::Single},
      {"thread", lithe::OtherThread}, {"finalize", lithe::Finalize},
      {"fork", lithe::Fork},          {"recover", lithe::Recover}};
  if (argc != 2 || !cases.contains(argv[1])) return 2;
  cases.at(argv[1])();
  return 0;
}
