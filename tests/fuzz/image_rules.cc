// Rules for the ops of image_ops.h and norm_ops.h, and for padding modes.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// [batch, space..., channels], or empty.
Expr Images(Builder& b, int64_t growth) {
  const Expr x = b.random().OneIn(2) ? b.Sequences() : b.Features(3);
  const bool fits = b.Affords(x, growth) && x.rank() <= 4 &&
                    (!x.is_ragged() || (x.rank() == 3 && x.is_ragged_axis(1) &&
                                        x.ragged_rank() == 1));
  return fits ? x : Expr();
}

int64_t ChannelsOf(const Expr& x) { return *x.dim(-1).static_value(); }

PadMode AnyPadMode(Builder& b) {
  return b.random().Of({PadMode::kZeros, PadMode::kReflect, PadMode::kReplicate,
                        PadMode::kCircular});
}

void Transposed(Builder& b) {
  const Expr x = Images(b, 36);
  if (x.empty()) return;
  std::vector<int64_t> shape;
  ConvTransposeOptions options = {
      .padding =
          b.random().Of({Padding::kSame, Padding::kCausal, Padding::kValid}),
      .groups = ChannelsOf(x) % 2 == 0 && b.random().OneIn(2) ? 2 : 1};
  for (int axis = 2; axis < x.rank(); ++axis) {
    shape.push_back(b.random().Between(1, 3));
    options.strides.push_back(b.random().Between(1, 2));
    options.dilations.push_back(b.random().Between(1, 2));
  }
  shape.insert(shape.end(), {b.random().Between(1, 3), ChannelsOf(x)});
  b.Add(ConvTranspose(x, b.Weight(shape), options));
}

void Padded(Builder& b) {
  const Expr x = Images(b, 16);
  if (x.empty()) return;
  if (b.random().OneIn(2)) {
    std::vector<std::pair<SizeExpr, SizeExpr>> sides(x.rank());
    sides[b.random().Between(1, x.rank() - 1)] = {b.random().Between(0, 3),
                                                  b.random().Between(0, 3)};
    return b.Add(Pad(x, sides, AnyPadMode(b)));
  }
  std::vector<int64_t> shape(x.rank() - 2, b.random().Between(1, 3));
  shape.insert(shape.end(), {ChannelsOf(x), b.random().Width()});
  b.Add(Conv(x, b.Weight(shape),
             {.strides = b.random().Between(1, 2),
              .padding = Padding::kSame,
              .padding_mode = AnyPadMode(b)}));
}

void Resized(Builder& b) {
  const Expr x = Images(b, 16);
  if (x.empty()) return;
  const ShapeExpr size = {b.random().Between(1, 5)};
  // The nearest modes are left to exact factors: elsewhere, the checker's
  // changes of rounding would pick other elements.
  const ResizeOptions smooth = {
      b.random().Of({Interpolation::kBilinear, Interpolation::kBicubic}),
      b.random().OneIn(2), b.random().OneIn(3)};
  switch (b.random().Between(0, 4)) {
    case 0:
      return b.Add(Resize(x, size, smooth));
    case 1:
      return b.Add(ResizeBy(x, {b.random().Of({0.5, 1.5, 2.0})}, smooth));
    case 2:
      return b.Add(
          ResizeBy(x, {b.random().Of({0.5, 2.0})}, {Interpolation::kNearest}));
    case 3:
      return b.Add(AdaptiveAveragePool(x, size));
    default:
      return b.Add(AdaptiveMaxPool(x, size));
  }
}

void Sampled(Builder& b) {
  const Expr x = Images(b, 16);
  if (x.empty()) return;
  const int axes = x.rank() - 2;
  if (ChannelsOf(x) % (1 << axes) == 0 && b.random().OneIn(2)) {
    const Expr wide = PixelShuffle(x, 2);
    return b.Add(b.random().OneIn(2) ? wide : PixelUnshuffle(Sin(wide), 2));
  }
  const Expr grid = 1.3 * Sin(3 * Matmul(x, b.Weight({ChannelsOf(x), axes})));
  b.Add(GridSample(
      x, grid,
      {Interpolation::kBicubic,
       b.random().Of({PadMode::kZeros, PadMode::kReplicate, PadMode::kReflect}),
       b.random().OneIn(2)}));
}

void Normed(Builder& b) {
  const Expr x = Images(b, 1);
  if (x.empty()) return;
  const int64_t channels = ChannelsOf(x);
  switch (b.random().Between(0, 3)) {
    case 0:
      return b.Add(GroupNormalize(x, channels % 2 == 0 ? 2 : 1,
                                  {0.1, b.Weight({channels})}));
    case 1:
      return b.Add(InstanceNormalize(x, {0.1}));
    case 2:
      return b.Add(RmsNormalize(x, {b.random().Of({1, 2}), 0.1}));
    default:
      return b.Add(L2Normalize(x, {b.random().Of({1, 2}), 0.1}));
  }
}

}  // namespace

std::vector<Rule> ImageRules() {
  return {{"Transposed", Transposed},
          {"Padded", Padded},
          {"Resized", Resized},
          {"Sampled", Sampled},
          {"Normed", Normed}};
}

}  // namespace lithe::fuzz
