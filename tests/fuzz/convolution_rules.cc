// Convolutions that are large enough for each algorithm of the runtime.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// Stored as PyTorch does, half of the time.
Expr KernelOf(Builder& b, int64_t window, int64_t channels, int64_t filters) {
  if (b.random().OneIn(2)) {
    return b.Weight({window, window, channels, filters}) / window;
  }
  return Transpose(b.Weight({filters, channels, window, window}), {2, 3, 1, 0});
}

// An image of a static size that depends on a value in scope, or none if that
// would be slow.
Expr ImageOf(Builder& b, const std::vector<int64_t>& shape) {
  const Expr level = b.Partner(Zeros({1}));
  if (!b.Affords(level, shape[0] * shape[1] * shape[2] * shape[3])) return {};
  return 0.2 * (b.Weight(shape) + level);
}

void Winograd(Builder& b) {
  const int64_t groups = b.random().OneIn(4) ? 4 : 1;
  const int64_t channels = groups == 1 ? b.random().Between(16, 19) : 4;
  const int64_t filters = groups == 1 ? b.random().Between(16, 20) : 16;
  // These suit each size of tile.
  const int64_t side = b.random().Of({2, 3, 7, 12});
  const Expr x =
      ImageOf(b, {240 / (side * side) + 1, side, side, groups * channels});
  if (x.empty()) return;
  const Expr y = Conv(x, KernelOf(b, 3, channels, filters),
                      {.padding = Padding::kSame, .groups = groups});
  b.Add(Tanh(y + b.Weight({filters})));
}

// Its input's gradient has few channels, and phases.
void Stem(Builder& b) {
  const int64_t window = b.random().Between(2, 5);
  const int64_t channels = b.random().Between(1, 3);
  const Expr x = ImageOf(b, {2, b.random().Between(5, 11), 9, channels});
  if (x.empty()) return;
  b.Add(Tanh(Conv(
      x, KernelOf(b, window, channels, b.random().Between(8, 40)),
      {.strides = {b.random().Between(1, 3), 2}, .padding = Padding::kSame})));
}

void LargeConvolution(Builder& b) {
  b.random().OneIn(2) ? Winograd(b) : Stem(b);
}

}  // namespace

std::vector<Rule> ConvolutionRules() {
  return {{"LargeConvolution", LargeConvolution}};
}

}  // namespace lithe::fuzz
