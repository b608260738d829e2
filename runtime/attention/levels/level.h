// The table of routines for the CPU level of the including file.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_LEVEL_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_LEVEL_H_

#include "runtime/attention/levels/moves.h"
#include "runtime/attention/levels/products.h"
#include "runtime/attention/levels/softmax.h"

namespace lithe::core::attention {
namespace {

template <typename T>
constexpr Routines kRoutines = {.element_bytes = sizeof(T),
                                .lanes = kLanes<T>,
                                .lanes_log2 = __builtin_ctz(kLanes<T>),
                                .multiply = Multiply<T>,
                                .dots = Dots<T>,
                                .lane_dots = LaneDots<T>,
                                .to_lanes = ToLanes<T>,
                                .from_lanes = FromLanes<T>,
                                .copy_rows = CopyRows<T>,
                                .put_rows = PutRows<T>,
                                .scale_lanes = ScaleLanes<T>,
                                .largest_magnitude = LargestMagnitude<T>,
                                .hide = Hide<T>,
                                .exponentiate = Exponentiate<T>,
                                .invert_sums = InvertSums<T>,
                                .weigh = Weigh<T>,
                                .pull_softmax = PullSoftmax<T>,
                                .look = Look<T>};

constexpr LevelRoutines kThisLevel = {kRoutines<float>, kRoutines<double>,
                                      BoolsToLanes, DrawBits, Repeat};

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_LEVEL_H_
