// What the loops of this folder share. They follow the rules of
// runtime/products/levels/vector.h.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_LANES_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_LANES_H_

#include "runtime/attention/routines.h"
#include "runtime/products/levels/vector.h"

namespace lithe::core::attention {
namespace {

using products::Broadcast;
using products::JoinLanes;
using products::kLanes;
using products::kRegisters;
using products::kVectorBytes;
using products::Load;
using products::MultiplyAdd;
using products::Pin;
using products::Store;
using products::Vector;

constexpr int64_t kPanelStride = int64_t{kTileVectors} * kVectorBytes;

template <typename T>
using IntegerLike = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

template <typename T>
[[gnu::always_inline]] inline Vector<T> Splat(T value) {
  return value - Vector<T>{};
}

// `a` only if it is the greater, so a NaN in `a` is dropped.
template <typename V>
[[gnu::always_inline]] inline V Greater(V a, V b) {
  return a > b ? a : b;
}

// Combines all lanes, half with half.
template <typename V, typename Combine>
[[gnu::always_inline]] inline auto Fold(V x, Combine combine) {
  using Lane = std::remove_reference_t<decltype(x[0])>;
  if constexpr (sizeof(V) == 2 * sizeof(Lane)) {
    return combine(x[0], x[1]);
  } else {
    Vector<Lane, sizeof(V) / 2> halves[2];
    __builtin_memcpy(halves, &x, sizeof(V));
    return Fold(combine(halves[0], halves[1]), combine);
  }
}

template <typename V>
[[gnu::always_inline]] inline auto GreatestLane(V x) {
  return Fold(x, [](auto a, auto b) { return Greater(a, b); });
}

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_LANES_H_
