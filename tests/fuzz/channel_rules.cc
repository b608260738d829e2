// Rules that widen a value, to reach the vector loops of depthwise
// convolutions, pools and norms down columns.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// [batch, space..., channels] with up to several vectors of channels, or empty.
Expr WideImages(Builder& b) {
  const Expr x = b.random().OneIn(3) ? b.Sequences() : b.Features(3);
  if (!b.Affords(x, 40) || x.rank() > 4 || FirstInnerAxis(x) > 2 ||
      (x.is_ragged() && x.rank() > 3)) {
    return {};
  }
  const int64_t channels = b.random().Of({4, 10, 16, 36, 70});
  return Tanh(Matmul(x, b.Weight({*x.dim(-1).static_value(), channels})));
}

void Depthwise(Builder& b) {
  const Expr x = WideImages(b);
  if (x.empty()) return;
  const int64_t channels = *x.dim(-1).static_value();
  std::vector<int64_t> window, strides, dilations;
  for (int axis = 2; axis < x.rank(); ++axis) {
    window.push_back(b.random().Of({1, 2, 3, 3, 5}));
    strides.push_back(b.random().Of({1, 1, 2, 3}));
    dilations.push_back(b.random().Of({1, 1, 2}));
  }
  const Padding padding = b.random().Of({Padding::kSame, Padding::kCausal});
  if (b.random().OneIn(3)) {
    return b.Add((b.random().OneIn(2) ? MaxPool : AveragePool)(
        x, {window, strides, padding}));
  }
  window.insert(window.end(), {1, channels});
  b.Add(Tanh(
      Conv(x, b.Weight(window), {strides, dilations, padding, {}, channels})));
}

void ColumnNorm(Builder& b) {
  const Expr x = WideImages(b);
  if (x.empty()) return;
  const int64_t channels = *x.dim(-1).static_value();
  const Expr scale = b.Weight({channels});
  const Expr offset = b.Weight({channels});
  const Axes places = x.rank() == 3 ? Axes{0, 1} : Axes{0, 1, 2};
  b.Add(Silu(
      b.random().OneIn(2)
          ? GroupNormalize(x, channels / 2, {0.1, scale, offset})
          : Normalize(x, places,
                      {.epsilon = 0.1, .scale = scale, .offset = offset})));
}

}  // namespace

std::vector<Rule> ChannelRules() {
  return {{"Depthwise", Depthwise}, {"ColumnNorm", ColumnNorm}};
}

}  // namespace lithe::fuzz
