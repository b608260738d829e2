#include "runtime/system/system.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace lithe::core {

int64_t PageBytes() { return sysconf(_SC_PAGESIZE); }

char* MapPages(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

void UnmapPages(void* start, int64_t bytes) { munmap(start, bytes); }

void DiscardPages(void* start, int64_t bytes) {
  madvise(start, bytes, MADV_DONTNEED);
}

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

void WakeAll(const std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace lithe::core
