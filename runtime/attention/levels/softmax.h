// The softmax of a block. A query is a lane, so nothing is summed across lanes.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_SOFTMAX_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_SOFTMAX_H_

#include "runtime/attention/levels/lanes.h"

namespace lithe::core::attention {
namespace {

// 2^r for |r| <= 1/2, and exactly 1 for 0.
template <typename T>
[[gnu::always_inline]] inline Vector<T> SmallPowerOfTwo(Vector<T> r) {
  if constexpr (sizeof(T) == 4) {
    // The least greatest relative error, which is 9e-8.
    constexpr T kTerms[] = {0.00967151299F, 0.0555073358F, 0.240222424F,
                            0.693147004F, 1};
    Vector<T> sum = Splat<T>(0.00132647273F);
    LITHE_UNROLL for (int i = 0; i < 5; ++i) {
      sum = MultiplyAdd<T>(sum, r, Splat(kTerms[i]));
    }
    return sum;
  } else {
    // Taylor's series.
    r *= 0.693147180559945309;
    T factorial = 6227020800;
    Vector<T> sum = Splat(1 / factorial);
    LITHE_UNROLL for (int n = 13; n > 0; --n) {
      factorial /= n;
      sum = MultiplyAdd<T>(sum, r, Splat(1 / factorial));
    }
    return sum;
  }
}

// For x <= 0. NaN stays, and what would be subnormal is 0.
template <typename T>
[[gnu::always_inline]] inline Vector<T> Exp(Vector<T> x) {
  using V = Vector<T>;
  V t = x * static_cast<T>(1.44269504088896341);
#if defined(__AVX512DQ__)
  // The fraction of -inf is 0.
  constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  if constexpr (sizeof(T) == 4) {
    const V r = _mm512_reduce_ps(t, kNearest);
    return _mm512_maskz_scalef_ps(0xffff, SmallPowerOfTwo<T>(r), t - r);
  } else {
    const V r = _mm512_reduce_pd(t, kNearest);
    return _mm512_maskz_scalef_pd(0xff, SmallPowerOfTwo<T>(r), t - r);
  }
#else
  using Bits = Vector<std::make_unsigned_t<IntegerLike<T>>>;
  constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
  constexpr T kBias = sizeof(T) == 4 ? 127 : 1023;
  // Adding this leaves the biased exponent in the lowest bits.
  constexpr T kRounder = T{3} * (int64_t{1} << (kFractionBits - 1)) + kBias;
  t = Greater(Splat(-kBias), t);
  const V rounded = t + kRounder;
  const Bits power = __builtin_bit_cast(Bits, rounded) << kFractionBits;
  return SmallPowerOfTwo<T>(t - (rounded - kRounder)) *
         __builtin_bit_cast(V, power);
#endif
}

template <typename T>
void Hide(char* scores, int64_t rows, int64_t vectors, int64_t first,
          const int64_t* begins, const int64_t* ends) {
  using V = Vector<T>;
  using Index = IntegerLike<T>;
  using Wide = Vector<int64_t, 8 * kLanes<T>>;
  auto in_block = [&](const int64_t* keys) {
    Wide wide;
    __builtin_memcpy(&wide, keys, sizeof(Wide));
    wide -= first;
    wide = wide < 0 ? 0 : wide;
    return __builtin_convertvector(wide > rows ? rows : wide, Vector<Index>);
  };
  for (int64_t v = 0; v < vectors; ++v) {
    const Vector<Index> begin = in_block(begins + v * kLanes<T>);
    const Vector<Index> end = in_block(ends + v * kLanes<T>);
    Vector<Index> key = {};
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < rows; ++i, key += 1) {
      char* at = scores + i * kPanelStride + v * kVectorBytes;
      Store(at, ((key >= begin) & (key < end)) ? Load<V>(at)
                                               : Splat<T>(-__builtin_inff()));
    }
  }
}

template <typename T>
bool Exponentiate(char* scores, int64_t rows, int64_t vectors, char* running) {
  using V = Vector<T>;
  Vector<IntegerLike<T>> rose = {};
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    char* const column = scores + at;
    auto score = [&](int64_t i) { return Load<V>(column + i * kPanelStride); };
    const V before = Load<V>(running + at);
    V highs[4] = {before, before, before, before};
    int64_t i = 0;
    _Pragma("GCC unroll 1") for (; i + 4 <= rows; i += 4) {
      LITHE_UNROLL for (int j = 0; j < 4; ++j) {
        highs[j] = Greater(score(i + j), highs[j]);
      }
    }
    _Pragma("GCC unroll 1") for (; i < rows; ++i) {
      highs[0] = Greater(score(i), highs[0]);
    }
    const V highest =
        Greater(Greater(highs[0], highs[1]), Greater(highs[2], highs[3]));
    V sum = {};
    _Pragma("GCC unroll 2") for (i = 0; i < rows; ++i) {
      const V weight = Exp<T>(score(i) - highest);
      Store(column + i * kPanelStride, weight);
      sum += weight;
    }
    const V shrink = Exp<T>(before - highest);
    char* const total = running + kPanelStride + at;
    Store(running + at, highest);
    Store(total, Load<V>(total) * shrink + sum);
    Store(total + kPanelStride, shrink);
    rose |= highest != before;
  }
  return JoinLanes(rose) != 0;
}

template <typename T>
void InvertSums(char* running, int64_t vectors, double if_zero) {
  for (int64_t v = 0; v < vectors; ++v) {
    char* const at = running + kPanelStride + v * kVectorBytes;
    const auto sum = Load<Vector<T>>(at);
    Store(at, sum == 0 ? Splat(static_cast<T>(if_zero)) : 1 / sum);
  }
}

template <typename T>
void Weigh(char* scores, int64_t rows, int64_t vectors,
           const char* statistics) {
  using V = Vector<T>;
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    const V highest = Load<V>(statistics + at);
    const V factor = Load<V>(statistics + kPanelStride + at);
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < rows; ++i) {
      char* const score = scores + i * kPanelStride + at;
      Store(score, Exp<T>(Load<V>(score) - highest) * factor);
    }
  }
}

template <typename T>
void PullSoftmax(char* cotangents, const char* weights, int64_t rows,
                 int64_t vectors, const char* means) {
  using V = Vector<T>;
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    const V mean = Load<V>(means + at);
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < rows; ++i) {
      const int64_t place = i * kPanelStride + at;
      Store(cotangents + place,
            Load<V>(weights + place) * (Load<V>(cotangents + place) - mean));
    }
  }
}

template <typename T>
Sight Look(const char* ceilings, int64_t rows, double unhidden) {
  using V = Vector<T>;
  using Indices = Vector<IntegerLike<T>>;
  auto ceiling = [&](int64_t i) {
    return Load<V>(ceilings + i * kPanelStride);
  };
  const V faint = Splat(static_cast<T>(kFaint));
  const V clear = Splat(static_cast<T>(unhidden));
  Indices key = {}, end = {}, clear_end = {};
  _Pragma("GCC unroll 2") for (int64_t i = 0; i < rows; ++i) {
    const V x = ceiling(i);
    clear_end = x == clear ? clear_end : Greater(clear_end, kBlockKeys - key);
    key += 1;
    end = x < faint ? end : key;
  }
  const int64_t last = GreatestLane(end);
  V rest = Splat<T>(-__builtin_inff());
  _Pragma("GCC unroll 2") for (int64_t i = last; i < rows; ++i) {
    rest = Greater(ceiling(i), rest);
  }
  // Rounding a double must not lower the bound.
  const T highest = GreatestLane(rest);
  const T bound =
      highest == -__builtin_inff() ? highest : Greater<T>(highest, -1e38F);
  return {static_cast<float>(bound) * 0.999F, static_cast<int16_t>(last),
          static_cast<int16_t>(kBlockKeys - GreatestLane(clear_end))};
}

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_SOFTMAX_H_
