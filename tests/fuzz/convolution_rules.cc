// Convolutions that are large enough for each algorithm of the runtime.

#include <functional>
#include <numeric>

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

using Dims = std::vector<int64_t>;

struct Layer {
  int64_t images;
  Dims space;
  // Of one group.
  int64_t channels;
  int64_t filters;
  int64_t window = 3;
  int64_t groups = 1;
  int64_t dilation = 1;
  Dims strides = {};
};

// Stored as PyTorch does, half of the time.
Expr KernelOf(Builder& b, const Layer& layer) {
  const int axes = static_cast<int>(layer.space.size());
  const int64_t filters = layer.groups * layer.filters;
  Dims shape(axes, layer.window);
  if (b.random().OneIn(2)) {
    shape.insert(shape.end(), {layer.channels, filters});
    return b.Weight(shape) / layer.window;
  }
  shape.insert(shape.begin(), {filters, layer.channels});
  std::vector<int> order(axes);
  std::iota(order.begin(), order.end(), 2);
  order.insert(order.end(), {1, 0});
  return Transpose(b.Weight(shape), order) / layer.window;
}

// On images of a static size that depend on a value in scope.
void Convolve(Builder& b, const Layer& layer) {
  Dims shape = layer.space;
  shape.insert(shape.begin(), layer.images);
  shape.push_back(layer.groups * layer.channels);
  const Expr level = b.Partner(Zeros({1}));
  if (!b.Affords(level, std::accumulate(shape.begin(), shape.end(), int64_t{1},
                                        std::multiplies<>()))) {
    return;
  }
  const Expr x = 0.2 * (b.Weight(shape) + level);
  const Expr y = Conv(x, KernelOf(b, layer),
                      {.strides = layer.strides,
                       .dilations = Dims(layer.space.size(), layer.dilation),
                       .padding = Padding::kSame,
                       .groups = layer.groups});
  b.Add(Tanh(y + b.Weight({layer.groups * layer.filters})));
}

// Each has just over the terms that the algorithm needs, with any vectors.
void Winograd(Builder& b) {
  const int64_t channels = b.random().Between(16, 19);
  const int64_t filters = b.random().Between(16, 20);
  const Layer layers[] = {
      // Each size of tile.
      {61, {2, 2}, channels, filters},
      {27, {3, 3}, channels, filters},
      {5, {7, 7}, channels, filters},
      {2, {8, 7}, channels, filters, 5},
      // Groups that share a vector, a dilation, and a third axis.
      {2, {12, 11}, 4, 4, 3, 8},
      {1, {15, 16}, channels, filters, 3, 1, 2},
      {1, {2, 7, 8}, channels, filters},
      // Tiles enough to share the weights, and to sum their gradient in parts.
      {260, {3, 3}, 8, 8}};
  Convolve(b, layers[b.random().Below(std::size(layers))]);
}

// Its input's gradient has few channels, and phases. With many pixels, its
// kernel's gradient is summed in parts.
void Stem(Builder& b) {
  const bool is_large = b.random().OneIn(4);
  Convolve(b, {.images = 2,
               .space = {is_large ? 75 : b.random().Between(5, 11),
                         is_large ? 42 : 9},
               .channels = b.random().Between(1, 3),
               .filters = b.random().Between(8, is_large ? 9 : 40),
               .window = b.random().Between(2, is_large ? 3 : 5),
               .strides = {b.random().Between(1, 3), 2}});
}

// Each tap is a run, and a sum has more terms than one tile adds.
void Strided(Builder& b) {
  Convolve(b, {.images = 1,
               .space = {b.random().Between(3, 7), 5},
               .channels = b.random().Between(33, 40),
               .filters = b.random().Between(5, 40),
               .groups = b.random().Between(1, 2),
               .strides = {2, b.random().Between(1, 4)}});
}

void LargeConvolution(Builder& b) {
  b.random().Of({Winograd, Winograd, Stem, Strided})(b);
}

}  // namespace

std::vector<Rule> ConvolutionRules() {
  return {{"LargeConvolution", LargeConvolution}};
}

}  // namespace lithe::fuzz
