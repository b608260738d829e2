// Real Fourier transforms of many rows, as compiled for one kind of vector.

#ifndef LITHE_RUNTIME_SIGNALS_TRANSFORM_H_
#define LITHE_RUNTIME_SIGNALS_TRANSFORM_H_

#include <cstdint>

namespace lithe::core::signals {

// Signals of `length` elements, and their spectra.
struct Rows {
  int64_t length;
  // Whether it goes from spectra to signals, by the transposed map.
  bool adjoint;
  const void* from;
  void* to;
  // If not null, where each signal starts in `from`, and what multiplies it.
  const int64_t* starts;
  const void* window;
};

// Each row has a lane of its own, so its bits depend on nothing but itself: not
// even on the kind of vector. `plan` and `run` may throw std::bad_alloc.
struct Transform {
  int64_t lanes;
  void* (*plan)(int64_t length);
  void (*destroy)(void* plan);
  // `scratch` is for length + 2 vectors.
  void (*run)(const void* plan, const Rows& rows, int64_t begin, int64_t end,
              void* scratch);
};

struct Transforms {
  Transform f32;
  Transform f64;
};

extern const Transforms kScalarTransforms;
extern const Transforms kBaselineTransforms;
#if defined(__x86_64__)
extern const Transforms kAvx2Transforms;
#endif

}  // namespace lithe::core::signals

#endif  // LITHE_RUNTIME_SIGNALS_TRANSFORM_H_
