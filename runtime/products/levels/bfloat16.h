// Between float32 and the bfloat16 that is its upper half.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_BFLOAT16_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_BFLOAT16_H_

#include <cstdint>

#include "runtime/products/levels/vector.h"

namespace lithe::core::products {
namespace {

// To nearest even. A NaN could carry into its sign, or lose its whole fraction.
template <typename Floats>
[[gnu::always_inline]] inline Floats Rounded(Floats x) {
  using Bits = Vector<uint32_t, sizeof(Floats)>;
  const auto bits = __builtin_bit_cast(Bits, x);
  const Bits nearest = bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_bit_cast(Floats,
                            (x == x ? nearest : bits | 0x400000) & 0xffff0000);
}

template <typename Map>
[[gnu::always_inline]] inline void MapFloats(const char* from, int64_t count,
                                             char* to, Map map) {
  int64_t at = 0;
  _Pragma("GCC unroll 2") for (; at + kVectorBytes <= 4 * count;
                               at += kVectorBytes) {
    Store(to + at, map(Load<Vector<float>>(from + at)));
  }
  _Pragma("GCC unroll 1") for (; at < 4 * count; at += 4) {
    Store(to + at, map(Broadcast<float>(from + at))[0]);
  }
}

inline void Round(const char* from, int64_t count, char* to) {
  MapFloats(from, count, to, [](Vector<float> x) { return Rounded(x); });
}

inline void RoundMultiples(char* data, int64_t count, float factor) {
  const float inverse = 1 / factor;
  MapFloats(data, count, data,
            [&](Vector<float> x) { return Rounded(x * factor) * inverse; });
}

inline void Widen(const char* from, int64_t count, char* to) {
  using Halves = Vector<uint16_t, kVectorBytes / 2>;
  int64_t i = 0;
  _Pragma("GCC unroll 4") for (; i + kLanes<float> <= count;
                               i += kLanes<float>) {
    const auto halves = Load<Halves>(from + 2 * i);
    Store(to + 4 * i, __builtin_convertvector(halves, Vector<uint32_t>) << 16);
  }
  _Pragma("GCC unroll 1") for (; i < count; ++i) {
    Store(to + 4 * i, uint32_t{Load<uint16_t>(from + 2 * i)} << 16);
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_BFLOAT16_H_
