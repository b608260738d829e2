#include "runtime/system/affinity.h"

#include <dirent.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "runtime/system/fork.h"
#include "runtime/system/quotas.h"

namespace lithe::core {
namespace {

constexpr int64_t kReviewMilliseconds = 100;

cpu_set_t starting_cpus;

std::atomic<int> allowed = 0;
std::atomic<int> usable = 0;
std::atomic<int> share = 0;
// The fork generation in which the counts were read, and the same if they are
// final.
std::atomic<uint32_t> read_in = 0;
std::atomic<uint32_t> final_in = 0;
std::atomic<int64_t> next_review = 0;

void AddCpusOf(pid_t thread, cpu_set_t& cpus) {
  cpu_set_t more;
  if (sched_getaffinity(thread, sizeof(more), &more) == 0) {
    CPU_OR(&cpus, &cpus, &more);
  }
}

[[gnu::constructor(101)]] void NoteStartingCpus() {
  AddCpusOf(getpid(), starting_cpus);
}

cpu_set_t WithStartingCpus(cpu_set_t cpus) {
  CPU_OR(&cpus, &cpus, &starting_cpus);
  return cpus;
}

int64_t CoarseMilliseconds() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

void ReadCounts() {
  const cpu_set_t cpus = ReadProcessCpus();
  const cpu_set_t widest = WithStartingCpus(cpus);
  int count = CPU_COUNT(&cpus);
  // The set is too small for this host.
  if (count == 0) count = std::max<int>(1, sysconf(_SC_NPROCESSORS_ONLN));
  // A lone thread that pins itself may still ask for helpers.
  allowed = count > 1 ? count : std::max(1, CPU_COUNT(&widest));
  if (const double quota = ReadCpuQuota().cpus; quota > 0) {
    count = static_cast<int>(std::clamp<double>(quota, 1, count));
  }
  usable = share > 0 ? std::min<int>(count, share) : count;
  next_review = CoarseMilliseconds() + kReviewMilliseconds;
  read_in = ForkGeneration();
  final_in = CPU_EQUAL(&cpus, &widest) ? ForkGeneration() : 0;
}

int Current(const std::atomic<int>& count) {
  const uint32_t generation = ForkGeneration();
  if (final_in != generation &&
      (read_in != generation || CoarseMilliseconds() >= next_review)) {
    ReadCounts();
  }
  return count.load(std::memory_order_relaxed);
}

}  // namespace

cpu_set_t ReadProcessCpus() {
  cpu_set_t cpus = {};
  AddCpusOf(0, cpus);
  AddCpusOf(getpid(), cpus);
  if (DIR* threads = opendir("/proc/self/task")) {
    while (const dirent* entry = readdir(threads)) {
      if (const pid_t id = std::atoi(entry->d_name)) AddCpusOf(id, cpus);
    }
    closedir(threads);
  }
  return cpus;
}

int AllowedCpus() { return Current(allowed); }
int UsableCpus() { return Current(usable); }

void ReviewCpus() {
  if (final_in != ForkGeneration()) ReadCounts();
}

void SetCpuShare(int cpus) {
  share = cpus;
  ReadCounts();
}

void Unpin(pthread_t thread, int threads) {
  cpu_set_t cpus = {};
  AddCpusOf(0, cpus);
  if (CPU_COUNT(&cpus) >= AllowedCpus()) return;
  cpus = ReadProcessCpus();
  if (CPU_COUNT(&cpus) < std::max(threads, UsableCpus())) {
    cpus = WithStartingCpus(cpus);
  }
  pthread_setaffinity_np(thread, sizeof(cpus), &cpus);
}

}  // namespace lithe::core
