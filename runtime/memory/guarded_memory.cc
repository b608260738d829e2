#include "runtime/memory/guarded_memory.h"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/system/system.h"
#include "runtime/values/tensor_access.h"

namespace lithe::core {
namespace {

using internal::kAlignment;

int64_t UsableBytes(int64_t bytes) {
  return RoundUp(kAlignment + RoundUp(bytes, kAlignment), PageBytes());
}

}  // namespace

void* MapGuarded(int64_t bytes) {
  int64_t usable = UsableBytes(bytes);
  char* start = MapPages(usable + PageBytes());
  if (start == nullptr) return nullptr;
  if (!ForbidPages(start + usable, PageBytes())) {
    UnmapPages(start, usable + PageBytes());
    return nullptr;
  }
  std::memset(start, kPoisonByte, usable);
  return start + usable - RoundUp(bytes, kAlignment);
}

void UnmapGuarded(void* data, int64_t bytes) {
  auto* begin = static_cast<unsigned char*>(data);
  int64_t padded = RoundUp(bytes, kAlignment);
  for (int64_t i = bytes; i < padded; ++i) {
    if (begin[i] == kPoisonByte) continue;
    std::fprintf(stderr,
                 "lithe: byte %" PRId64 " of a block of %" PRId64
                 " bytes was written\n",
                 i, bytes);
    std::abort();
  }
  int64_t usable = UsableBytes(bytes);
  UnmapPages(begin + padded - usable, usable + PageBytes());
}

}  // namespace lithe::core
