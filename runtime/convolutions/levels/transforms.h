// Winograd's transforms, for a vector of channels at a time. A square is
// transformed along both axes.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TRANSFORMS_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TRANSFORMS_H_

#include <cstdint>

#include "runtime/convolutions/kernels.h"
#include "runtime/convolutions/levels/formulas.h"

namespace lithe::core::convolutions {
namespace {

using Step = void(const Floats* x, Floats* y);

// One square of vectors.
struct Square {
  char* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Returns the sum of the results, which most callers drop.
template <int kFrom, int kTo, Step kStep>
[[gnu::always_inline]] inline Floats Transform(Square from, Square to) {
  Floats half[kFrom][kTo];
  LITHE_UNROLL for (int j = 0; j < kFrom; ++j) {
    Floats column[kFrom];
    LITHE_UNROLL for (int i = 0; i < kFrom; ++i) {
      column[i] = Load<Floats>(from.data + i * from.row_stride);
    }
    kStep(column, half[j]);
    from.data += from.column_stride;
    // Else the compiler keeps every offset, on the stack.
    asm("" : "+r"(from.data));
  }
  Floats total = {};
  LITHE_UNROLL for (int i = 0; i < kTo; ++i) {
    Floats row[kFrom], result[kTo];
    LITHE_UNROLL for (int j = 0; j < kFrom; ++j) row[j] = half[j][i];
    kStep(row, result);
    Floats sum = result[0];
    LITHE_UNROLL for (int j = 0; j < kTo; ++j) {
      Store(to.data + j * to.column_stride, result[j]);
      if (j > 0) sum += result[j];
    }
    total += sum;
    to.data += to.row_stride;
    asm("" : "+r"(to.data));
  }
  return total;
}

template <int kPoints>
[[gnu::always_inline]] inline Square SquareOf(const Points& points,
                                              int64_t index, int64_t offset) {
  return {points.data + index * points.step + offset,
          kPoints * points.point_stride, points.point_stride};
}

[[gnu::always_inline]] inline Square SquareOf(const Squares& squares,
                                              int64_t index, int64_t offset) {
  return {squares.data + index * squares.step + offset, squares.row_stride,
          squares.column_stride};
}

// Stands in for a patch at the edge of the image, or of the channels.
template <int kSide>
struct Stage {
  static bool IsNeeded(const Patch& patch, int64_t bytes) {
    return bytes < kVectorBytes || patch.end_row - patch.first_row != kSide ||
           patch.end_column - patch.first_column != kSide;
  }

  Square square() {
    return {reinterpret_cast<char*>(vectors), sizeof(vectors[0]), kVectorBytes};
  }

  template <bool kFills>
  [[gnu::always_inline]] void Move(const Patch patch, Square image,
                                   int64_t bytes) {
    for (int64_t i = patch.first_row; i < patch.end_row; ++i) {
      _Pragma("GCC unroll 1") for (int64_t j = patch.first_column;
                                   j < patch.end_column; ++j) {
        char* pixel =
            image.data + i * image.row_stride + j * image.column_stride;
        if constexpr (kFills) {
          vectors[i][j] = LoadFirst(pixel, bytes);
        } else {
          CopyFirst(pixel, reinterpret_cast<char*>(&vectors[i][j]), bytes);
        }
      }
    }
  }

  Floats vectors[kSide][kSide];
};

template <int kSide, int kPoints, Step kStep>
void FromPatches(const Patches& patches, const Points& points) {
  const Patches from = patches;
  const Points to = points;
  const int64_t bytes = from.channels * int64_t{sizeof(float)};
  Stage<kSide> stage;
  for (int64_t index = 0; index < from.count; ++index) {
    const Patch patch = from.list[index];
    if (Stage<kSide>::IsNeeded(patch, kVectorBytes)) {
      LITHE_UNROLL for (auto& row : stage.vectors) {
        LITHE_UNROLL for (Floats& vector : row) {
          Floats zero = {};
          Pin(zero);  // Or this becomes a call.
          vector = zero;
        }
      }
    }
    for (int64_t at = 0; at < bytes; at += kVectorBytes) {
      Square square = {from.image + patch.offset + at, from.row_stride,
                       from.column_stride};
      if (Stage<kSide>::IsNeeded(patch, bytes - at)) {
        stage.template Move<true>(patch, square, bytes - at);
        square = stage.square();
      }
      Transform<kSide, kPoints, kStep>(square,
                                       SquareOf<kPoints>(to, index, at));
    }
  }
}

template <int kPoints, int kSide, Step kStep>
bool ToPatches(const Points& points, const Patches& patches) {
  const Points from = points;
  const Patches to = patches;
  const int64_t bytes = to.channels * int64_t{sizeof(float)};
  Stage<kSide> stage;
  Floats total = {};
  for (int64_t index = 0; index < to.count; ++index) {
    const Patch patch = to.list[index];
    for (int64_t at = 0; at < bytes; at += kVectorBytes) {
      const Square image = {to.image + patch.offset + at, to.row_stride,
                            to.column_stride};
      const bool staged = Stage<kSide>::IsNeeded(patch, bytes - at);
      total += Transform<kPoints, kSide, kStep>(
          SquareOf<kPoints>(from, index, at), staged ? stage.square() : image);
      if (staged) stage.template Move<false>(patch, image, bytes - at);
    }
  }
  return IsFinite(total);
}

template <int kWindow, int kPoints, Step kStep>
void FromWeights(const Squares& squares, const Points& points, int64_t count,
                 int64_t vectors) {
  const Squares from = squares;
  const Points to = points;
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
      Transform<kWindow, kPoints, kStep>(SquareOf(from, index, at),
                                         SquareOf<kPoints>(to, index, at));
    }
  }
}

template <int kPoints, int kWindow, Step kStep>
void ToWeights(const Points& points, const Squares& squares, int64_t count,
               int64_t vectors) {
  const Points from = points;
  const Squares to = squares;
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
      Transform<kPoints, kWindow, kStep>(SquareOf<kPoints>(from, index, at),
                                         SquareOf(to, index, at));
    }
  }
}

template <typename Size>
constexpr Transforms TransformsOf() {
  constexpr int kPoints = Size::kSide + Size::kWindow - 1;
  return {.window = Size::kWindow,
          .side = Size::kSide,
          .from_inputs = FromPatches<kPoints, kPoints, Size::Bt>,
          .from_outputs = FromPatches<Size::kSide, kPoints, Size::A>,
          .to_outputs = ToPatches<kPoints, Size::kSide, Size::At>,
          .from_weights = FromWeights<Size::kWindow, kPoints, Size::G>,
          .to_weights = ToWeights<kPoints, Size::kWindow, Size::Gt>};
}

constexpr Transforms kWinograd[kWinogradSizes] = {
    TransformsOf<TwoOutputs>(), TransformsOf<ThreeOutputs>(),
    TransformsOf<FourOutputs>(), TransformsOf<WideWindow>()};

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TRANSFORMS_H_
