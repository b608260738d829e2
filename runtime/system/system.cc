#include "runtime/system/system.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>

namespace lithe::core {
namespace {

// The first two numbers of a file, with 0 for each that is missing or "max".
std::array<int64_t, 2> ReadNumbers(const char* path) {
  std::array<int64_t, 2> numbers = {};
  if (std::FILE* file = std::fopen(path, "re")) {
    for (int64_t& number : numbers) {
      if (std::fscanf(file, "%" SCNd64, &number) != 1) break;
    }
    std::fclose(file);
  }
  return numbers;
}

}  // namespace

int AllowedCpus() {
  static const int count = [] {
    // The main thread's mask: the caller may be a thread pinned to one CPU.
    cpu_set_t cpus;
    if (sched_getaffinity(getpid(), sizeof(cpus), &cpus) == 0) {
      return CPU_COUNT(&cpus);
    }
    return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
  }();
  return count;
}

int UsableCpus() {
  static const int count = [] {
    auto [quota, period] = ReadNumbers("/sys/fs/cgroup/cpu.max");
    if (period == 0) {
      quota = ReadNumbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")[0];
      period = ReadNumbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us")[0];
    }
    if (quota <= 0 || period <= 0) return AllowedCpus();
    return static_cast<int>(
        std::clamp<int64_t>(quota / period, 1, AllowedCpus()));
  }();
  return count;
}

int64_t MachineMemory() {
  static const int64_t bytes = [] {
    int64_t lowest = sysconf(_SC_PHYS_PAGES) * PageBytes();
    for (const char* path : {"/sys/fs/cgroup/memory.max",
                             "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
      int64_t limit = ReadNumbers(path)[0];
      if (limit > 0) lowest = std::min(lowest, limit);
    }
    return lowest;
  }();
  return bytes;
}

int64_t PageBytes() { return sysconf(_SC_PAGESIZE); }

char* MapPages(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

void UnmapPages(void* start, int64_t bytes) { munmap(start, bytes); }

bool ForbidPages(void* start, int64_t bytes) {
  return mprotect(start, bytes, PROT_NONE) == 0;
}

void AdviseHugePages(void* start, int64_t bytes) {
  auto address = reinterpret_cast<intptr_t>(start);
  int64_t skipped = RoundUp(address, kHugePageBytes) - address;
  int64_t pages = (bytes - skipped) / kHugePageBytes;
  if (pages <= 0) return;
  madvise(static_cast<char*>(start) + skipped, pages * kHugePageBytes,
          MADV_HUGEPAGE);
}

void WaitWhile(const std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void WakeOne(const std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace lithe::core
