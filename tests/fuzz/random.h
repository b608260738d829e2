// Seeded choices that are the same on every platform.

#ifndef LITHE_TESTS_FUZZ_RANDOM_H_
#define LITHE_TESTS_FUZZ_RANDOM_H_

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "lithe/tensor.h"

namespace lithe::fuzz {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Seed() { return engine_(); }
  int Below(size_t limit) { return static_cast<int>(engine_() % limit); }
  int Between(int low, int high) { return low + Below(high - low + 1); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  // In [-1, 1).
  double Real() { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; }

  template <typename T>
  T Of(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  // Static dims, on either side of the vector widths.
  int64_t Width() { return Of({1, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33}); }

  // Elements are in [-scale, scale).
  Tensor Fill(DType dtype, ShapeView shape, double scale = 1) {
    Tensor tensor = *Tensor::Uninitialized(kFloat64, shape);
    double* elements = tensor.mutable_data<double>();
    for (int64_t i = 0; i < tensor.size(); ++i) elements[i] = scale * Real();
    return tensor.Cast(dtype);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace lithe::fuzz

#endif  // LITHE_TESTS_FUZZ_RANDOM_H_
