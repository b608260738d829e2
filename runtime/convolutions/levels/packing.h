// Copies between the layouts of tensors and those that tiles read and write.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_PACKING_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_PACKING_H_

#include <cstdint>
#include <utility>

#include "runtime/convolutions/kernels.h"
#include "runtime/convolutions/levels/lanes.h"
#include "runtime/products/levels/shuffles.h"

namespace lithe::core::convolutions {
namespace {

// A transposition moves *quads*, of four floats. Loads and stores put them in
// place, so it needs no shuffle across them.
constexpr int64_t kQuadBytes = products::kSegmentBytes;

template <int kBytes = kVectorBytes>
[[gnu::always_inline]] inline Vector<float, kBytes> LoadQuads(const char* from,
                                                              int64_t stride) {
  if constexpr (kBytes == kQuadBytes) {
    return Load<Vector<float, kBytes>>(from);
  } else {
    const char* second = from + kBytes / 2 / kQuadBytes * stride;
    return products::Join(LoadQuads<kBytes / 2>(from, stride),
                          LoadQuads<kBytes / 2>(second, stride),
                          std::make_integer_sequence<int, kBytes / 4>());
  }
}

template <int kQuad = 0>
[[gnu::always_inline]] inline void StoreQuads(char* to, int64_t stride,
                                              Floats quads) {
  constexpr int kAt = 4 * kQuad;
  Store(to + kQuad * stride,
        __builtin_shufflevector(quads, quads, kAt, kAt + 1, kAt + 2, kAt + 3));
  if constexpr (kAt + 4 < kLanes<float>) {
    StoreQuads<kQuad + 1>(to, stride, quads);
  }
}

// One axis of weights, in both layouts.
struct Line {
  int64_t count;
  int64_t stride;
  int64_t packed_stride;
};

// For a vector of columns, along a line of at least four adjacent floats.
template <bool kPacks>
[[gnu::always_inline]] inline void TransposeLine(char* weights,
                                                 int64_t column_stride,
                                                 char* packed, Line line) {
  for (int64_t next = 0; next < line.count; next += 4) {
    // The last four may overlap those before them.
    const int64_t first = next + 4 <= line.count ? next : line.count - 4;
    Floats rows[4];
    LITHE_UNROLL for (int i = 0; i < 4; ++i) {
      rows[i] = kPacks
                    ? LoadQuads(weights + first * 4 + i * column_stride,
                                4 * column_stride)
                    : Load<Floats>(packed + (first + i) * line.packed_stride);
    }
    products::TransposeSegments<float>(rows);
    LITHE_UNROLL for (int i = 0; i < 4; ++i) {
      if constexpr (kPacks) {
        Store(packed + (first + i) * line.packed_stride, rows[i]);
      } else {
        StoreQuads(weights + first * 4 + i * column_stride, 4 * column_stride,
                   rows[i]);
      }
    }
  }
}

// For at most a vector of columns.
template <typename T, bool kPacks>
[[gnu::always_inline]] inline void MoveLine(char* weights, int64_t columns,
                                            int64_t column_stride, char* packed,
                                            Line line) {
  constexpr int64_t kSize = sizeof(T);
  if (kSize == 4 && line.stride == 4 && line.count >= 4 &&
      columns == kLanes<T>) {
    return TransposeLine<kPacks>(weights, column_stride, packed, line);
  }
  for (int64_t i = 0; i < line.count; ++i) {
    char* plain = weights + i * line.stride;
    char* vector = packed + i * line.packed_stride;
    if (column_stride == kSize) {
      kPacks ? Store(vector, LoadFirst(plain, columns * kSize))
             : CopyFirst(plain, vector, columns * kSize);
      continue;
    }
    if (kPacks) Store(vector, Floats{});
    _Pragma("GCC unroll 1") for (int64_t j = 0; j < columns; ++j) {
      kPacks ? Store(vector + j * kSize, Load<T>(plain + j * column_stride))
             : Store(plain + j * column_stride, Load<T>(vector + j * kSize));
    }
  }
}

template <typename T, bool kPacks>
void MoveWeights(const WeightBlock block, const PackedWeights packed) {
  Line outer = {block.taps, block.tap_stride, packed.tap_stride};
  Line inner = {block.depth, block.depth_stride, packed.depth_stride};
  if (outer.count > 1 && outer.stride == sizeof(T)) {
    const Line taps = outer;
    outer = inner;
    inner = taps;
  }
  if (outer.stride == inner.count * inner.stride &&
      outer.packed_stride == inner.count * inner.packed_stride) {
    inner.count *= outer.count;
    outer.count = 1;
  }
  for (int64_t column = 0; column < block.columns; column += kLanes<T>) {
    const int64_t left = block.columns - column;
    for (int64_t i = 0; i < outer.count; ++i) {
      MoveLine<T, kPacks>(
          block.data + i * outer.stride + column * block.column_stride,
          left < kLanes<T> ? left : kLanes<T>, block.column_stride,
          packed.data + i * outer.packed_stride + column * sizeof(T), inner);
    }
  }
}

template <typename T>
void Pack(const WeightBlock& from, const PackedWeights& to) {
  MoveWeights<T, true>(from, to);
}

template <typename T>
void Unpack(const PackedWeights& from, const WeightBlock& to) {
  MoveWeights<T, false>(to, from);
}

void PackRows(const char* from, int64_t stride, int64_t rows, int64_t bytes,
              char* to) {
  for (; rows > 0; --rows, from += stride) {
    for (int64_t at = 0; at < bytes; at += kVectorBytes, to += kVectorBytes) {
      Store(to, LoadFirst(from + at, bytes - at));
    }
  }
}

void UnpackRows(const char* from, int64_t rows, int64_t bytes, char* const* to,
                int64_t offset) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < bytes; at += kVectorBytes, from += kVectorBytes) {
      CopyFirst(to[row] + offset + at, from, bytes - at);
    }
  }
}

template <typename T>
void AddParts(char* first, int64_t part_stride, int64_t parts,
              int64_t vectors) {
  for (int64_t part = 1; part < parts; ++part) {
    const char* other = first + part * part_stride;
    for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
      Store(first + at,
            Load<Vector<T>>(first + at) + Load<Vector<T>>(other + at));
    }
  }
}

template <typename T>
bool AllFinite(const char* from, int64_t vectors) {
  using V = Vector<T>;
  decltype(V{} != V{}) bad = {};
  for (; vectors > 0; --vectors, from += kVectorBytes) {
    bad |= Load<V>(from) * V{} != V{};
  }
  return JoinLanes(bad) == 0;
}

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_PACKING_H_
