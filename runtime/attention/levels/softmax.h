// The softmax of a block. A query is a lane, so nothing is summed across lanes.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_SOFTMAX_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_SOFTMAX_H_

#include "runtime/attention/levels/lanes.h"

namespace lithe::core::attention {
namespace {

// The terms of 2^r for |r| <= 1/2, highest first. It is exactly 1 for 0. For
// float they give the least greatest relative error, 9e-8, and for double they
// are Taylor's.
template <typename T>
struct PowerOfTwo {
  static constexpr int kCount = sizeof(T) == 4 ? 6 : 14;
  T terms[kCount];
};

constexpr PowerOfTwo<double> TaylorTerms() {
  PowerOfTwo<double> series = {};
  double term = 1;
  for (int n = 1; n <= series.kCount; ++n) {
    series.terms[series.kCount - n] = term;
    term *= 0.693147180559945309 / n;
  }
  return series;
}

template <typename T>
constexpr PowerOfTwo<T> kPowerOfTwo = TaylorTerms();
template <>
constexpr PowerOfTwo<float> kPowerOfTwo<float> = {
    {0.00132647273F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F,
     1}};

// For x <= 0. NaN stays, and what would be subnormal is 0. One vector alone
// would wait for each of its steps.
template <typename T, int kCount>
[[gnu::always_inline]] inline void Exp(Vector<T> (&x)[kCount]) {
  using V = Vector<T>;
  V fraction[kCount], sum[kCount];
  LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
    V t = x[i] * static_cast<T>(1.44269504088896341);
#if defined(__AVX512DQ__)
    // The fraction of -inf is 0.
    constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
    if constexpr (sizeof(T) == 4) fraction[i] = _mm512_reduce_ps(t, kNearest);
    if constexpr (sizeof(T) == 8) fraction[i] = _mm512_reduce_pd(t, kNearest);
    x[i] = t - fraction[i];
#else
    using Bits = Vector<std::make_unsigned_t<IntegerLike<T>>>;
    constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
    constexpr T kBias = sizeof(T) == 4 ? 127 : 1023;
    // Adding this leaves the biased exponent in the lowest bits.
    constexpr T kRounder = T{3} * (int64_t{1} << (kFractionBits - 1)) + kBias;
    t = Greater(Splat(-kBias), t);
    const V rounded = t + kRounder;
    fraction[i] = t - (rounded - kRounder);
    x[i] = __builtin_bit_cast(V, __builtin_bit_cast(Bits, rounded)
                                     << kFractionBits);
#endif
    sum[i] = Splat(kPowerOfTwo<T>.terms[0]);
  }
  LITHE_UNROLL for (int n = 1; n < PowerOfTwo<T>::kCount; ++n) {
    LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
      sum[i] =
          MultiplyAdd<T>(sum[i], fraction[i], Splat(kPowerOfTwo<T>.terms[n]));
    }
  }
  LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
#if defined(__AVX512DQ__)
    if constexpr (sizeof(T) == 4)
      x[i] = _mm512_maskz_scalef_ps(0xffff, sum[i], x[i]);
    if constexpr (sizeof(T) == 8)
      x[i] = _mm512_maskz_scalef_pd(0xff, sum[i], x[i]);
#else
    x[i] *= sum[i];
#endif
  }
}

// Replaces each score of a column by `use(exp(score - highest))`, in order.
template <typename T, int kCount = kRegisters / 4, typename Use>
[[gnu::always_inline]] inline void ExpOfColumn(char* column, int64_t rows,
                                               Vector<T> highest, Use use) {
  _Pragma("GCC unroll 1") for (; rows >= kCount; rows -= kCount) {
    Vector<T> x[kCount];
    LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
      x[i] = Load<Vector<T>>(column + i * kPanelStride) - highest;
    }
    Exp<T>(x);
    LITHE_UNROLL for (int i = 0; i < kCount; ++i) {
      Store(column + i * kPanelStride, use(x[i]));
    }
    column += kCount * kPanelStride;
  }
  if constexpr (kCount > 1) ExpOfColumn<T, 1>(column, rows, highest, use);
}

template <typename T>
void Hide(char* scores, int64_t rows, int64_t vectors, const int64_t* queries,
          int64_t from, int64_t to) {
  using V = Vector<T>;
  using Index = IntegerLike<T>;
  using Wide = Vector<int64_t, 8 * kLanes<T>>;
  auto in_block = [&](int64_t v, int64_t shift) {
    Wide wide;
    __builtin_memcpy(&wide, queries + v * kLanes<T>, sizeof(Wide));
    wide += shift;
    wide = wide < 0 ? 0 : wide;
    return __builtin_convertvector(wide > rows ? rows : wide, Vector<Index>);
  };
  for (int64_t v = 0; v < vectors; ++v) {
    const Vector<Index> begin = in_block(v, from);
    const Vector<Index> end = in_block(v, to);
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
    ExpOfColumn<T>(column, rows, highest, [&](V weight) {
      sum += weight;
      return weight;
    });
    V shrink[] = {before - highest};
    Exp<T>(shrink);
    char* const total = running + kPanelStride + at;
    Store(running + at, highest);
    Store(total, Load<V>(total) * shrink[0] + sum);
    Store(total + kPanelStride, shrink[0]);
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
    ExpOfColumn<T>(scores + at, rows, highest, [&](V x) { return x * factor; });
  }
}

template <typename T>
[[gnu::always_inline]] inline Vector<T> WeightedMean(const char* column,
                                                     const char* weights,
                                                     int64_t rows) {
  using V = Vector<T>;
  V sums[4] = {};
  auto add = [&](V& sum, int64_t i) {
    sum = MultiplyAdd<T>(Load<V>(weights + i * kPanelStride),
                         Load<V>(column + i * kPanelStride), sum);
  };
  int64_t i = 0;
  _Pragma("GCC unroll 1") for (; i + 4 <= rows; i += 4) {
    LITHE_UNROLL for (int j = 0; j < 4; ++j) add(sums[j], i + j);
  }
  // A row goes to the same sum, however many follow it.
  LITHE_UNROLL for (int j = 0; j < 3; ++j) {
    if (i + j < rows) add(sums[j], i + j);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <typename T>
void PullSoftmax(char* cotangents, const char* weights, int64_t rows,
                 int64_t vectors, const char* means) {
  using V = Vector<T>;
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    const V mean = means != nullptr
                       ? Load<V>(means + at)
                       : WeightedMean<T>(cotangents + at, weights + at, rows);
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
