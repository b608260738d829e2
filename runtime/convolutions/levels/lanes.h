// The vectors of products, and moves of their first lanes. The rules of
// runtime/products/levels/vector.h hold for this folder too.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_LANES_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_LANES_H_

#include <cstdint>

#include "runtime/products/levels/vector.h"

namespace lithe::core::convolutions {
namespace {

using products::Broadcast;
using products::JoinLanes;
using products::kLanes;
using products::kRegisters;
using products::kVectorBytes;
using products::Load;
using products::MultiplyAdd;
using products::Pin;
using products::Store;
using products::Vector;

using Floats = Vector<float>;

// These two move at most a vector of any type, in a multiple of 4 bytes.

[[gnu::always_inline]] inline Floats LoadFirst(const char* from,
                                               int64_t bytes) {
  if (bytes >= kVectorBytes) return Load<Floats>(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1U << (bytes / 4)) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(
      reinterpret_cast<const float*>(from),
      _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(bytes)),
                         _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28)));
#else
  return Floats{Load<float>(from), bytes > 4 ? Load<float>(from + 4) : 0,
                bytes > 8 ? Load<float>(from + 8) : 0, 0};
#endif
}

[[gnu::always_inline]] inline void CopyFirst(char* to, const char* from,
                                             int64_t bytes) {
  if (bytes >= kVectorBytes) return Store(to, Load<Floats>(from));
  products::CopyShortRows(to, 0, from, 0, 1, bytes);
}

template <typename V>
[[gnu::always_inline]] inline bool IsFinite(V value) {
  return JoinLanes(value * V{} != V{}) == 0;
}

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_LANES_H_
