// The sizes of a core's own caches.

#ifndef LITHE_RUNTIME_SYSTEM_CACHES_H_
#define LITHE_RUNTIME_SYSTEM_CACHES_H_

#include <cstdint>

namespace lithe::core {

// In bytes: from 16 to 128 KiB, and from 128 KiB to 4 MiB.
struct CacheSizes {
  int64_t level1;
  int64_t level2;
};

// For block sizes only: it must not change the order of a sum. It is cheap, and
// safe on any thread.
CacheSizes HostCacheSizes();

// For tests, between calls. Sizes of 0 stand for the machine's.
void AssumeCacheSizes(CacheSizes sizes);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_CACHES_H_
