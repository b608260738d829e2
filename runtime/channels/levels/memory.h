// What the loops of a CPU level share.

#ifndef LITHE_RUNTIME_CHANNELS_LEVELS_MEMORY_H_
#define LITHE_RUNTIME_CHANNELS_LEVELS_MEMORY_H_

#include <cstdint>

#include "runtime/channels/loops.h"
#include "runtime/products/levels/vector.h"

namespace lithe::core::channels {
namespace {

using products::Load;
using products::Store;

// V is a vector of T, or T itself.
template <typename T, typename V>
[[gnu::always_inline]] inline V MultiplyAdd(V a, V b, V c) {
  if constexpr (sizeof(V) == sizeof(T)) {
    return c + a * b;
  } else {
    return products::MultiplyAdd<T>(a, b, c);
  }
}

// Requests the memory ahead of a run, at the pace of the work on it.
class Lookahead {
 public:
  explicit Lookahead(const Run& run)
      : source_{run.source_ahead, run.source_ahead},
        target_{run.target_ahead, run.target_ahead},
        rate_(run.source_rate) {}

  // For this many more bytes of the target.
  [[gnu::always_inline]] void Advance(int64_t bytes) {
    if (rate_ == 0) return;
    source_.Advance(static_cast<uint64_t>(bytes * rate_) / kRateUnit);
    target_.Advance(bytes);
  }

 private:
  struct Stream {
    [[gnu::always_inline]] void Advance(uintptr_t bytes) {
      constexpr int kLineBytes = 64;
      _Pragma("GCC unroll 1") for (end += bytes; next < end;
                                   next += kLineBytes) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const char*>(next), 0, 2);
      }
    }

    uintptr_t next;
    uintptr_t end;
  };

  Stream source_;
  Stream target_;
  int64_t rate_;
};

}  // namespace
}  // namespace lithe::core::channels

#endif  // LITHE_RUNTIME_CHANNELS_LEVELS_MEMORY_H_
