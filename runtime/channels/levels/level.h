// The loops for the CPU level of the including file. Lanes are channels. As in
// runtime/products/levels, everything has internal linkage.

#ifndef LITHE_RUNTIME_CHANNELS_LEVELS_LEVEL_H_
#define LITHE_RUNTIME_CHANNELS_LEVELS_LEVEL_H_

#include <cstdint>

#include "runtime/channels/levels/strips.h"
#include "runtime/channels/levels/taps.h"

namespace lithe::core::channels {
namespace {

template <typename T, typename V>
constexpr Loops MakeLoops() {
  return {.lanes = sizeof(V) / sizeof(T),
          .convolve = FoldRun<T, V, Convolve<T, V>>,
          .sum = FoldRun<T, V, Sum<T, V>>,
          .maximum = FoldRun<T, V, Maximum<T, V, false>>,
          .choose = FoldRun<T, V, Maximum<T, V, true>>,
          .route = FoldRun<T, V, Route<T, V>>,
          .correlate = Correlate<T, V>,
          .strips = {}};
}

constexpr LevelLoops MakeLevel() {
  LevelLoops level = {MakeLoops<float, Floats>(),
                      MakeLoops<double, products::Vector<double>>()};
  level.f32.strips[3] = kStripLoopsOf<3>;
  level.f32.strips[5] = kStripLoopsOf<5>;
  level.f32.strips[7] = kStripLoopsOf<7>;
  return level;
}

// A constant, so no code of this level runs while the program starts.
constexpr LevelLoops kThisLevel = MakeLevel();

}  // namespace
}  // namespace lithe::core::channels

#endif  // LITHE_RUNTIME_CHANNELS_LEVELS_LEVEL_H_
