// Winograd's transforms, for a vector of channels at a time.
//
// Along one axis, outputs = At (G weights * Bt inputs), and the gradient of the
// weights is Gt (A outputs * Bt inputs). A square is transformed along both.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TRANSFORMS_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TRANSFORMS_H_

#include <cstdint>

#include "runtime/convolutions/kernels.h"
#include "runtime/convolutions/levels/lanes.h"

namespace lithe::core::convolutions {
namespace {

// factor * x + y
[[gnu::always_inline]] inline Floats Scaled(float factor, Floats x, Floats y) {
  return MultiplyAdd<float>(factor - Floats{}, x, y);
}

// Two outputs, from the points 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kSide = 2;

  [[gnu::always_inline]] static void Bt(const Floats* x, Floats* y) {
    y[0] = x[0] - x[2];
    y[1] = x[1] + x[2];
    y[2] = x[2] - x[1];
    y[3] = x[3] - x[1];
  }
  [[gnu::always_inline]] static void G(const Floats* x, Floats* y) {
    const Floats even = 0.5F * (x[0] + x[2]);
    y[0] = x[0];
    y[1] = Scaled(0.5F, x[1], even);
    y[2] = Scaled(-0.5F, x[1], even);
    y[3] = x[2];
  }
  [[gnu::always_inline]] static void Gt(const Floats* x, Floats* y) {
    const Floats sum = x[1] + x[2];
    y[0] = Scaled(0.5F, sum, x[0]);
    y[1] = 0.5F * (x[1] - x[2]);
    y[2] = Scaled(0.5F, sum, x[3]);
  }
  [[gnu::always_inline]] static void A(const Floats* x, Floats* y) {
    y[0] = x[0];
    y[1] = x[0] + x[1];
    y[2] = x[0] - x[1];
    y[3] = x[1];
  }
  [[gnu::always_inline]] static void At(const Floats* x, Floats* y) {
    y[0] = x[0] + (x[1] + x[2]);
    y[1] = x[3] + (x[1] - x[2]);
  }
};

// Three outputs, from the points 0, 1, -1, 2 and infinity.
struct ThreeOutputs {
  static constexpr int kSide = 3;
  static constexpr float kSixth = 1.0F / 6;

  [[gnu::always_inline]] static void Bt(const Floats* x, Floats* y) {
    y[3] = x[3] - x[1];
    y[0] = Scaled(2, x[0] - x[2], y[3]);
    y[1] = Scaled(2, x[1], x[2] - x[3]);
    y[2] = Scaled(2, x[2] - x[1], x[2] - x[3]);
    y[4] = Scaled(-2, y[3], x[4] - x[2]);
  }
  [[gnu::always_inline]] static void G(const Floats* x, Floats* y) {
    const Floats even = x[0] + x[2];
    y[0] = 0.5F * x[0];
    y[1] = 0.5F * (even + x[1]);
    y[2] = kSixth * (even - x[1]);
    y[3] = kSixth * Scaled(2, Scaled(2, x[2], x[1]), x[0]);
    y[4] = x[2];
  }
  [[gnu::always_inline]] static void Gt(const Floats* x, Floats* y) {
    const Floats plus = 0.5F * x[1], minus = kSixth * x[2], two = kSixth * x[3];
    y[0] = Scaled(0.5F, x[0], plus + minus + two);
    y[1] = Scaled(2, two, plus - minus);
    y[2] = Scaled(4, two, plus + minus + x[4]);
  }
  [[gnu::always_inline]] static void A(const Floats* x, Floats* y) {
    const Floats even = x[0] + x[2];
    y[0] = x[0];
    y[1] = even + x[1];
    y[2] = even - x[1];
    y[3] = Scaled(2, Scaled(2, x[2], x[1]), x[0]);
    y[4] = x[2];
  }
  [[gnu::always_inline]] static void At(const Floats* x, Floats* y) {
    const Floats even = x[1] + x[2];
    y[0] = x[0] + even + x[3];
    y[1] = Scaled(2, x[3], x[1] - x[2]);
    y[2] = Scaled(4, x[3], even + x[4]);
  }
};

// Four outputs, from the points 0, a, -a, b, -b and infinity. These have half
// the error of the usual 1 and 2, and their powers are exact.
struct FourOutputs {
  static constexpr int kSide = 4;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;
  // The reciprocals of the denominators of Lagrange's polynomials.
  static constexpr float kFor0 = 1 / (kA2 * kB2);
  static constexpr float kForA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr float kForB = 1 / (2 * kB2 * (kB2 - kA2));

  [[gnu::always_inline]] static void PlusAndMinus(Floats even, float factor,
                                                  Floats odd, Floats* y) {
    y[0] = Scaled(factor, odd, even);
    y[1] = Scaled(-factor, odd, even);
  }

  [[gnu::always_inline]] static void Bt(const Floats* x, Floats* y) {
    const Floats even = Scaled(-kB2, x[2], x[4]);
    y[0] = Scaled(kA2 * kB2, x[0], Scaled(-kA2, x[2], even));
    PlusAndMinus(even, kA, Scaled(-kB2, x[1], x[3]), y + 1);
    PlusAndMinus(Scaled(-kA2, x[2], x[4]), kB, Scaled(-kA2, x[1], x[3]), y + 3);
    y[5] = Scaled(kA2 * kB2, x[1], Scaled(-kA2 - kB2, x[3], x[5]));
  }
  [[gnu::always_inline]] static void G(const Floats* x, Floats* y) {
    y[0] = kFor0 * x[0];
    PlusAndMinus(kForA * Scaled(kA2, x[2], x[0]), kForA * kA, x[1], y + 1);
    PlusAndMinus(kForB * Scaled(kB2, x[2], x[0]), kForB * kB, x[1], y + 3);
    y[5] = x[2];
  }
  [[gnu::always_inline]] static void Gt(const Floats* x, Floats* y) {
    const Floats at_a = kForA * (x[1] + x[2]), at_b = kForB * (x[3] + x[4]);
    y[0] = Scaled(kFor0, x[0], at_a + at_b);
    y[1] = Scaled(kForA * kA, x[1] - x[2], kForB * kB * (x[3] - x[4]));
    y[2] = Scaled(kA2, at_a, Scaled(kB2, at_b, x[5]));
  }
  [[gnu::always_inline]] static void A(const Floats* x, Floats* y) {
    y[0] = x[0];
    PlusAndMinus(Scaled(kA2, x[2], x[0]), kA, Scaled(kA2, x[3], x[1]), y + 1);
    PlusAndMinus(Scaled(kB2, x[2], x[0]), kB, Scaled(kB2, x[3], x[1]), y + 3);
    y[5] = x[3];
  }
  [[gnu::always_inline]] static void At(const Floats* x, Floats* y) {
    const Floats even_a = x[1] + x[2], odd_a = x[1] - x[2];
    const Floats even_b = x[3] + x[4], odd_b = x[3] - x[4];
    y[0] = x[0] + even_a + even_b;
    y[1] = Scaled(kA, odd_a, kB * odd_b);
    y[2] = Scaled(kA2, even_a, kB2 * even_b);
    y[3] = Scaled(kA2 * kA, odd_a, Scaled(kB2 * kB, odd_b, x[5]));
  }
};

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

template <int kPoints, Step kStep>
void FromWeights(const Squares& squares, const Points& points, int64_t count,
                 int64_t vectors) {
  const Squares from = squares;
  const Points to = points;
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
      Transform<3, kPoints, kStep>(SquareOf(from, index, at),
                                   SquareOf<kPoints>(to, index, at));
    }
  }
}

template <int kPoints, Step kStep>
void ToWeights(const Points& points, const Squares& squares, int64_t count,
               int64_t vectors) {
  const Points from = points;
  const Squares to = squares;
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
      Transform<kPoints, 3, kStep>(SquareOf<kPoints>(from, index, at),
                                   SquareOf(to, index, at));
    }
  }
}

template <typename Size>
constexpr Transforms TransformsOf() {
  constexpr int kPoints = Size::kSide + 2;
  return {.side = Size::kSide,
          .from_inputs = FromPatches<kPoints, kPoints, Size::Bt>,
          .from_outputs = FromPatches<Size::kSide, kPoints, Size::A>,
          .to_outputs = ToPatches<kPoints, Size::kSide, Size::At>,
          .from_weights = FromWeights<kPoints, Size::G>,
          .to_weights = ToWeights<kPoints, Size::Gt>};
}

constexpr Transforms kWinograd[kWinogradSizes] = {TransformsOf<TwoOutputs>(),
                                                  TransformsOf<ThreeOutputs>(),
                                                  TransformsOf<FourOutputs>()};

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_TRANSFORMS_H_
