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

// factor * exp(x - highest) for x <= highest, in two halves. NaN stays, and
// what would be subnormal is 0. The factor costs nothing as part of the terms.
template <typename T>
class Exponential {
 public:
  using V = Vector<T>;

  // 2^fraction times a whole power of two, or with AVX-512 its exponent.
  struct Reduced {
    V fraction;
    V whole;
  };

  [[gnu::always_inline]] Exponential(V highest, V factor) : highest_(highest) {
    // Without the pins, the compiler loads constants again for each vector.
    LITHE_UNROLL for (int n = 0; n < kTerms; ++n) {
      terms_[n] = factor * kPowerOfTwo<T>.terms[n];
      Pin(terms_[n]);
    }
    Pin(to_bits_);
    Pin(deepest_);
    Pin(rounder_);
  }

  [[gnu::always_inline]] Reduced Reduce(V x) const {
    V depth = highest_ - x;
#if defined(__AVX512DQ__)
    const V t = depth * to_bits_;
    // The fraction of -inf is 0.
    constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
    V fraction;
    if constexpr (sizeof(T) == 4) fraction = _mm512_reduce_ps(t, kNearest);
    if constexpr (sizeof(T) == 8) fraction = _mm512_reduce_pd(t, kNearest);
    return {fraction, t - fraction};
#else
    using Bits = Vector<std::make_unsigned_t<IntegerLike<T>>>;
    depth = deepest_ < depth ? deepest_ : depth;
    const V rounded = MultiplyAdd<T>(depth, to_bits_, rounder_);
    const Bits power = __builtin_bit_cast(Bits, rounded) << kFractionBits;
    return {MultiplyAdd<T>(depth, to_bits_, rounder_ - rounded),
            __builtin_bit_cast(V, power)};
#endif
  }

  [[gnu::always_inline]] V Finish(const Reduced& x) const {
    V sum = terms_[0];
    LITHE_UNROLL for (int n = 1; n < kTerms; ++n) {
      sum = MultiplyAdd<T>(sum, x.fraction, terms_[n]);
    }
#if defined(__AVX512DQ__)
    if constexpr (sizeof(T) == 4)
      return _mm512_maskz_scalef_ps(0xffff, sum, x.whole);
    if constexpr (sizeof(T) == 8)
      return _mm512_maskz_scalef_pd(0xff, sum, x.whole);
#else
    return sum * x.whole;
#endif
  }

 private:
  static constexpr int kTerms = PowerOfTwo<T>::kCount;
  static constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
  static constexpr T kBias = sizeof(T) == 4 ? 127 : 1023;
  static constexpr auto kLog2OfE = static_cast<T>(1.44269504088896341);

  V highest_;
  V to_bits_ = Splat(-kLog2OfE);
  // Its power has a biased exponent of 0, and so is 0.
  V deepest_ = Splat(kBias / kLog2OfE);
  // Adding this leaves the biased exponent in the lowest bits.
  V rounder_ = Splat(T{3} * (int64_t{1} << (kFractionBits - 1)) + kBias);
  V terms_[kTerms];
};

// Replaces each score of a column by its exponential, and shows those to `use`
// in order. The steps of one exponential wait for each other, and would fill
// the core's queues. So the first half runs some rows ahead of the second.
template <typename T, typename Use>
[[gnu::always_inline]] inline void ExpOfColumn(char* column, int64_t rows,
                                               const Exponential<T>& exp,
                                               Use use) {
  constexpr int kLead = kRegisters == 32 ? 4 : 2;
  using Reduced = typename Exponential<T>::Reduced;
  auto reduce = [&](int i) __attribute__((always_inline)) {
    return exp.Reduce(Load<Vector<T>>(column + i * kPanelStride));
  };
  auto finish = [&](int i, const Reduced& x) __attribute__((always_inline)) {
    const Vector<T> weight = exp.Finish(x);
    Store(column + i * kPanelStride, weight);
    use(weight);
  };
  if (rows >= kLead) {
    Reduced ahead[kLead];
    LITHE_UNROLL for (int i = 0; i < kLead; ++i) ahead[i] = reduce(i);
    _Pragma("GCC unroll 1") for (rows -= kLead; rows >= kLead; rows -= kLead) {
      LITHE_UNROLL for (int i = 0; i < kLead; ++i) {
        finish(i, ahead[i]);
        ahead[i] = reduce(kLead + i);
      }
      column += kLead * kPanelStride;
    }
    LITHE_UNROLL for (int i = 0; i < kLead; ++i) finish(i, ahead[i]);
    column += kLead * kPanelStride;
  }
  _Pragma("GCC unroll 1") for (int i = 0; i < rows; ++i) finish(i, reduce(i));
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
    const Exponential<T> exp(highest, Splat<T>(1));
    ExpOfColumn<T>(column, rows, exp, [&](V weight) { sum += weight; });
    const V shrink = exp.Finish(exp.Reduce(Load<V>(running + at)));
    char* const total = running + kPanelStride + at;
    rose |= highest != Load<V>(running + at);
    Store(running + at, highest);
    Store(total, Load<V>(total) * shrink + sum);
    Store(total + kPanelStride, shrink);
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
    ExpOfColumn<T>(scores + at, rows, Exponential<T>(highest, factor),
                   [](V) {});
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
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < rows; ++i) {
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
  // Most blocks are all clear or all faint, so rows go in runs while they can.
  constexpr int kRun = 8;
  int64_t clear_end = 0, end = rows;
  V rest = Splat<T>(-__builtin_inff());
  auto take_clear = [&](int count) __attribute__((always_inline)) {
    for (; clear_end + count <= rows; clear_end += count) {
      Indices differs = {};
      LITHE_UNROLL for (int i = 0; i < count; ++i) {
        differs |= ceiling(clear_end + i) != clear;
      }
      if (JoinLanes(differs) != 0) break;
    }
  };
  auto take_faint = [&](int count) __attribute__((always_inline)) {
    for (; end >= count; end -= count) {
      V highest = ceiling(end - 1);
      Indices are_faint = highest < faint;
      LITHE_UNROLL for (int i = 2; i <= count; ++i) {
        are_faint &= ceiling(end - i) < faint;
        highest = Greater(ceiling(end - i), highest);
      }
      if (JoinLanes(~are_faint) != 0) break;
      rest = Greater(highest, rest);
    }
  };
  take_clear(kRun);
  take_clear(1);
  take_faint(kRun);
  take_faint(1);
  // Rounding a double must not lower the bound.
  const T highest = GreatestLane(rest);
  const T bound =
      highest == -__builtin_inff() ? highest : Greater<T>(highest, -1e38F);
  return {static_cast<float>(bound) * 0.999F, static_cast<int16_t>(end),
          static_cast<int16_t>(clear_end)};
}

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_SOFTMAX_H_
