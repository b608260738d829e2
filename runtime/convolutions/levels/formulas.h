// Winograd's matrices, as the steps that multiply a line of vectors by them.
//
// Along one axis, outputs = At (G weights * Bt inputs), and the gradient of the
// weights is Gt (A outputs * Bt inputs).

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_FORMULAS_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_FORMULAS_H_

#include "runtime/convolutions/levels/lanes.h"

namespace lithe::core::convolutions {
namespace {

// factor * x + y
[[gnu::always_inline]] inline Floats Scaled(float factor, Floats x, Floats y) {
  return MultiplyAdd<float>(factor - Floats{}, x, y);
}

// Two outputs, from the points 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kWindow = 3;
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
  static constexpr int kWindow = 3;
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
  static constexpr int kWindow = 3;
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

// Two outputs of a window of five, from the same points.
struct WideWindow : FourOutputs {
  static constexpr int kWindow = 5;
  static constexpr int kSide = 2;

  [[gnu::always_inline]] static void G(const Floats* x, Floats* y) {
    y[0] = kFor0 * x[0];
    PlusAndMinus(kForA * Scaled(kA2, Scaled(kA2, x[4], x[2]), x[0]), kForA * kA,
                 Scaled(kA2, x[3], x[1]), y + 1);
    PlusAndMinus(kForB * Scaled(kB2, Scaled(kB2, x[4], x[2]), x[0]), kForB * kB,
                 Scaled(kB2, x[3], x[1]), y + 3);
    y[5] = x[4];
  }
  [[gnu::always_inline]] static void Gt(const Floats* x, Floats* y) {
    const Floats even_a = kForA * (x[1] + x[2]), even_b = kForB * (x[3] + x[4]);
    const Floats odd_a = kForA * kA * (x[1] - x[2]);
    const Floats odd_b = kForB * kB * (x[3] - x[4]);
    y[0] = Scaled(kFor0, x[0], even_a + even_b);
    y[1] = odd_a + odd_b;
    y[2] = Scaled(kA2, even_a, kB2 * even_b);
    y[3] = Scaled(kA2, odd_a, kB2 * odd_b);
    y[4] = Scaled(kA2 * kA2, even_a, Scaled(kB2 * kB2, even_b, x[5]));
  }
  [[gnu::always_inline]] static void A(const Floats* x, Floats* y) {
    y[0] = x[0];
    PlusAndMinus(x[0], kA, x[1], y + 1);
    PlusAndMinus(x[0], kB, x[1], y + 3);
    y[5] = x[1];
  }
  [[gnu::always_inline]] static void At(const Floats* x, Floats* y) {
    y[0] = x[0] + (x[1] + x[2]) + (x[3] + x[4]);
    y[1] = Scaled(kA, x[1] - x[2], Scaled(kB, x[3] - x[4], x[5]));
  }
};

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_FORMULAS_H_
