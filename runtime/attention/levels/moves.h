// Copies between operands and panels.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_MOVES_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_MOVES_H_

#include "runtime/attention/levels/lanes.h"
#include "runtime/products/levels/packing.h"

namespace lithe::core::attention {
namespace {

using products::kSegmentLanes;
using products::TransposeRows;

template <typename T, typename Scale>
[[gnu::always_inline]] inline void TurnToLanes(const Rows& from, Scale scale,
                                               char* panel, int64_t stride) {
  using V = Vector<T>;
  constexpr int kStep = kSegmentLanes<T>;
  const int64_t length = from.length, step = from.column_stride;
  for (int64_t first = 0; first < from.count; first += kLanes<T>) {
    char* const to = panel + first * sizeof(T);
    if (step != sizeof(T) || length < kStep) {
      for (int64_t i = 0; i < length; ++i) {
        _Pragma("GCC unroll 4") for (int lane = 0; lane < kLanes<T>; ++lane) {
          Store(to + i * stride + lane * sizeof(T),
                scale(Load<T>(from.starts[first + lane] + i * step)));
        }
      }
      continue;
    }
    // The last step overlaps the one before.
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < length; i += kStep) {
      if (i > length - kStep) i = length - kStep;
      const char* sources[kLanes<T>];
      LITHE_UNROLL for (int j = 0; j < kLanes<T>; ++j) {
        sources[j] = from.starts[first + j] + i * sizeof(T);
      }
      char turned[kStep * kVectorBytes];
      TransposeRows<T>(sources, 0, turned, kVectorBytes);
      LITHE_UNROLL for (int j = 0; j < kStep; ++j) {
        Store(to + (i + j) * stride, scale(Load<V>(turned + j * kVectorBytes)));
      }
    }
  }
}

template <typename T>
void ToLanes(const Rows& from, double factor, char* panel, int64_t stride) {
  if (factor == 1) {
    return TurnToLanes<T>(from, [](auto x) { return x; }, panel, stride);
  }
  const auto times = static_cast<T>(factor);
  TurnToLanes<T>(from, [times](auto x) { return x * times; }, panel, stride);
}

template <typename T>
void FromLanes(const char* panel, const char* factors, const Rows& to) {
  auto factor = [&](int64_t lane) {
    return Load<T>(factors + lane * sizeof(T));
  };
  constexpr int kStep = kSegmentLanes<T>;
  const int64_t length = to.length, count = to.count;
  if (length < kLanes<T>) {
    for (int64_t lane = 0; lane < count; ++lane) {
      char* const row = to.starts[lane];
      _Pragma("GCC unroll 1") for (int64_t i = 0; i < length; ++i) {
        Store(row + i * sizeof(T),
              factor(lane) *
                  Load<T>(panel + i * kPanelStride + lane * sizeof(T)));
      }
    }
    return;
  }
  for (int64_t i = 0; i < length; i += kLanes<T>) {
    if (i > length - kLanes<T>) i = length - kLanes<T>;
    _Pragma("GCC unroll 1") for (int64_t lane = 0; lane < count;
                                 lane += kStep) {
      const char* sources[kLanes<T>];
      LITHE_UNROLL for (int j = 0; j < kLanes<T>; ++j) {
        sources[j] = panel + (i + j) * kPanelStride + lane * sizeof(T);
      }
      char turned[kStep * kVectorBytes];
      TransposeRows<T>(sources, 0, turned, kVectorBytes);
      LITHE_UNROLL for (int j = 0; j < kStep; ++j) {
        if (lane + j >= count) break;
        Store(to.starts[lane + j] + i * sizeof(T),
              Load<Vector<T>>(turned + j * kVectorBytes) * factor(lane + j));
      }
    }
  }
}

template <typename T>
void CopyRows(const Rows& from, double factor, char* to, int64_t to_stride) {
  using V = Vector<T>;
  const auto times = static_cast<T>(factor);
  const int64_t length = from.length, step = from.column_stride;
  const int64_t bytes = length * sizeof(T);
  const int64_t whole = bytes / kVectorBytes * kVectorBytes;
  for (int64_t row = 0; row < from.count; ++row, to += to_stride) {
    const char* const source = from.starts[row];
    if (whole < bytes) Store(to + whole, V{});
    if (step != sizeof(T) || whole == 0) {
      _Pragma("GCC unroll 1") for (int64_t i = 0; i < length; ++i) {
        Store(to + i * sizeof(T), Load<T>(source + i * step) * times);
      }
      continue;
    }
    // The last vector overlaps the one before.
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < bytes; i += kVectorBytes) {
      const int64_t at = i < whole ? i : bytes - kVectorBytes;
      Store(to + at, Load<V>(source + at) * times);
    }
  }
}

template <typename T, int kBytes = kVectorBytes>
[[gnu::always_inline]] inline void PutRow(const char* from, int64_t bytes,
                                          T factor, bool adds, char* to) {
  using V = Vector<T, kBytes>;
  int64_t at = 0;
  _Pragma("GCC unroll 1") for (; at + kBytes <= bytes; at += kBytes) {
    const V term = Load<V>(from + at) * factor;
    Store(to + at, adds ? Load<V>(to + at) + term : term);
  }
  if constexpr (kBytes > sizeof(T)) {
    if (at == bytes) return;
    PutRow<T, kBytes / 2>(from + at, bytes - at, factor, adds, to + at);
  }
}

template <typename T>
void PutRows(const Matrix& from, int64_t rows, int64_t length, double factor,
             bool adds, char* to, int64_t to_stride) {
  const char* source = from.data;
  const int64_t stride = from.row_stride;
  for (; rows > 0; --rows, source += stride, to += to_stride) {
    PutRow(source, length * sizeof(T), static_cast<T>(factor), adds, to);
  }
}

template <typename T>
void ScaleLanes(char* panel, int64_t rows, int64_t vectors,
                const char* factors) {
  using V = Vector<T>;
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    const V factor = Load<V>(factors + at);
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < rows; ++i) {
      char* const place = panel + i * kPanelStride + at;
      Store(place, Load<V>(place) * factor);
    }
  }
}

// Without their signs, the bits of floats are in the order of their values, and
// those of NaN come last.
template <typename T>
double LargestMagnitude(const Matrix& x, int64_t rows, int64_t length) {
  using Bits = IntegerLike<T>;
  constexpr Bits kUnsigned = ~std::make_unsigned_t<Bits>{0} >> 1;
  const int64_t last = (length - kLanes<T>)*int64_t{sizeof(T)};
  Vector<Bits> largest = {};
  for (int64_t row = 0; row < rows; ++row) {
    const char* const from = x.data + row * x.row_stride;
    auto take = [&](Vector<Bits> bits) {
      largest = Greater(bits & kUnsigned, largest);
    };
    if (x.column_stride != sizeof(T) || last < 0) {
      _Pragma("GCC unroll 1") for (int64_t i = 0; i < length; ++i) {
        take(Splat(Load<Bits>(from + i * x.column_stride)));
      }
      continue;
    }
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < last; i += kVectorBytes) {
      take(Load<Vector<Bits>>(from + i));
    }
    take(Load<Vector<Bits>>(from + last));
  }
  const T value = __builtin_bit_cast(T, GreatestLane(largest));
  return __builtin_isnan(value) ? __builtin_inf() : value;
}

// Four bools at a time are turned as one word.
void BoolsToLanes(const Rows& from, char* panel, int64_t stride) {
  using Words = Vector<uint32_t>;
  const int64_t words = from.column_stride == 1 ? from.length / 4 : 0;
  ToLanes<float>({from.starts, from.count, words, 4}, 1, panel, 4 * stride);
  for (int64_t first = 0; first < from.count; first += kLanes<uint32_t>) {
    char* const to = panel + 4 * first;
    for (int64_t i = 0; i < 4 * words; i += 4) {
      const auto word = Load<Words>(to + i * stride);
      LITHE_UNROLL for (int byte = 0; byte < 4; ++byte) {
        Store(to + (i + byte) * stride, (word >> (8 * byte)) & 1);
      }
    }
    for (int64_t i = 4 * words; i < from.length; ++i) {
      _Pragma("GCC unroll 4") for (int64_t j = 0; j < kLanes<uint32_t>; ++j) {
        Store<uint32_t>(to + i * stride + 4 * j,
                        from.starts[first + j][i * from.column_stride] != 0);
      }
    }
  }
}

void DrawBits(int64_t seed, const int64_t* positions, int64_t lanes,
              int64_t rows, char* panel, int64_t stride) {
  using Words = Vector<uint32_t>;
  auto mix = [](Words x) {
    x = (x ^ (x >> 16)) * 0x21f0aaadU;
    x = (x ^ (x >> 15)) * 0x735a2d97U;
    return x ^ (x >> 15);
  };
  auto key = static_cast<uint64_t>(seed);
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9U;
  key = (key ^ (key >> 27)) * 0x94d049bb133111ebU;
  key ^= key >> 31;
  for (int64_t first = 0; first < lanes; first += kLanes<uint32_t>) {
    Vector<uint64_t, 2 * kVectorBytes> wide;
    __builtin_memcpy(&wide, positions + first, sizeof(wide));
    const Words start = __builtin_convertvector(wide, Words);
    const Words high = __builtin_convertvector(wide >> 32, Words) +
                       static_cast<uint32_t>(key >> 32);
    Words low = start;
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < rows; ++i, low += 1) {
      Store(panel + i * stride + 4 * first,
            mix(mix(low + static_cast<uint32_t>(key)) ^
                (low < start ? high + 1 : high)));
    }
  }
}

template <typename From, typename To>
[[gnu::always_inline]] inline void RepeatAs(const char* from,
                                            int64_t from_stride, int64_t rows,
                                            int64_t bytes, char* to) {
  for (int64_t at = 0; at < bytes; at += kVectorBytes) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < rows; ++i) {
      Store(to + i * bytes + at, Splat<To>(Load<From>(from + i * from_stride)));
    }
  }
}

void Repeat(const char* from, int64_t from_stride, int64_t element_bytes,
            int64_t rows, int64_t bytes, char* to) {
  if (element_bytes == 8) {
    RepeatAs<uint64_t, uint64_t>(from, from_stride, rows, bytes, to);
  } else if (element_bytes == 4) {
    RepeatAs<uint32_t, uint32_t>(from, from_stride, rows, bytes, to);
  } else {
    RepeatAs<uint8_t, uint32_t>(from, from_stride, rows, bytes, to);
  }
}

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_MOVES_H_
