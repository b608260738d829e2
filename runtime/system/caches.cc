#include "runtime/system/caches.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace lithe::core {
namespace {

// Each is 0 until it is first needed.
std::atomic<int64_t> level1_bytes = 0;
std::atomic<int64_t> level2_bytes = 0;

// The C library does not know the sizes on every processor.
int64_t SizeOf(std::atomic<int64_t>& known, int name, int64_t usual) {
  int64_t bytes = known.load(std::memory_order_relaxed);
  if (bytes == 0) [[unlikely]] {
    bytes = sysconf(name);
    if (bytes <= 0) bytes = usual;
    known.store(bytes, std::memory_order_relaxed);
  }
  return bytes;
}

}  // namespace

CacheSizes HostCacheSizes() {
  const int64_t level1 = SizeOf(level1_bytes, _SC_LEVEL1_DCACHE_SIZE, 32 << 10);
  const int64_t level2 = SizeOf(level2_bytes, _SC_LEVEL2_CACHE_SIZE, 512 << 10);
  return {std::clamp<int64_t>(level1, 16 << 10, 128 << 10),
          std::clamp<int64_t>(level2, 128 << 10, 4 << 20)};
}

void AssumeCacheSizes(CacheSizes sizes) {
  level1_bytes = sizes.level1;
  level2_bytes = sizes.level2;
}

}  // namespace lithe::core
