// Rules for convolution, pooling, attention and the norm.

#include <numeric>

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// A divisor of `count`, or 1.
int64_t DivisorOf(int64_t count, Builder& b) {
  const int64_t divisor = b.random().Between(1, 4);
  return count > 0 && count % divisor == 0 ? divisor : 1;
}

void Window(Builder& b) {
  const Expr x = b.random().OneIn(2) ? b.Sequences() : b.Features(3);
  if (!b.Affords(x, 9) || FirstInnerAxis(x) > 2 ||
      (x.is_ragged() && x.rank() > 3)) {
    return;
  }
  const bool pools = b.random().OneIn(2);
  std::vector<int64_t> window, strides, dilations;
  ExplicitPadding sides;
  for (int axis = 2; axis < x.rank(); ++axis) {
    window.push_back(b.random().Between(1, 3));
    strides.push_back(b.random().Between(1, 2));
    dilations.push_back(pools ? 1 : b.random().Between(1, 2));
    // Enough for a dense axis of any length.
    const int lost = static_cast<int>((window.back() - 1) * dilations.back());
    const int before = b.random().Between(0, lost);
    sides.emplace_back(before, lost - before + (!pools && b.random().OneIn(2)));
  }
  const Padding padding =
      b.random().Of({Padding::kSame, Padding::kCausal, Padding::kValid});
  if (padding != Padding::kValid || (x.is_ragged() && b.random().OneIn(2))) {
    sides.clear();
  }
  if (pools) {
    const Expr active = b.random().Of({x, Elu(x), Relu(x + 0.137)});
    return b.Add((b.random().OneIn(2) ? MaxPool : AveragePool)(
        active, {window, strides, padding, sides}));
  }
  const int64_t channels = *x.dim(-1).static_value();
  const int64_t groups = DivisorOf(channels, b);
  window.push_back(channels / groups);
  window.push_back(groups * (groups == 1 ? b.random().Width() : 2));
  b.Add(
      Conv(x, b.Weight(window), {strides, dilations, padding, sides, groups}));
}

void Norm(Builder& b) {
  Expr x = b.Features();
  std::vector<int> axes(b.random().OneIn(2) ? 0 : FirstInnerAxis(x));
  std::iota(axes.begin(), axes.end(), 0);
  for (int axis = FirstInnerAxis(x); axis < x.rank(); ++axis) {
    if (b.random().OneIn(2)) axes.push_back(axis);
  }
  const bool rms = b.random().OneIn(4);
  NormalizeOptions options = {.epsilon = 0.1};
  const int64_t width = *x.dim(-1).static_value();
  if (b.random().OneIn(2)) options.scale = b.Weight({width});
  if (b.random().OneIn(2)) options.offset = b.Weight({width});
  if (x.rank() > 1 && b.random().OneIn(3)) {
    x = x.WithMask(Chance(ReduceSum(x, -1)) > -0.2);
  }
  const Expr y = rms ? RmsNormalize(x, {axes, options.epsilon, options.scale})
                     : Normalize(x, axes, options);
  b.Add(y.WithMask({}));
}

void Attention(Builder& b) {
  const Expr x = b.random().OneIn(2) ? b.Sequences() : b.Features(3);
  if (x.rank() != 3 || (x.is_ragged() && !x.is_ragged_axis(1)) ||
      !b.Affords(x, x.is_ragged() ? SizeExpr(16) : x.dim(1))) {
    return;
  }
  const int64_t width = *x.dim(-1).static_value();
  const int64_t heads = DivisorOf(width, b);
  Expr query = ReshapeTrailing(x, 1, {heads, width / heads});
  Expr key = Sin(query)[{Slice(), Slice(), Slice(0, DivisorOf(heads, b))}];
  if (b.random().OneIn(2)) query = query[{Slice(), Slice(1, {})}];
  const Expr value = Cos(3 * key);
  AttentionOptions options = {
      .causal = b.random().OneIn(2),
      .alignment =
          b.random().Of({CausalAlignment::kEnd, CausalAlignment::kStart})};
  if (b.random().OneIn(3)) options.scale = 0.3;
  if (b.random().OneIn(3)) {
    options.bias = b.Weight({heads, 1, 1}) *
                   Sin(Cast(Range(ToPadded(key).dim(1)), b.dtype()));
  }
  if (b.random().OneIn(3)) {
    options.dropout = 0.3;
    options.generator = b.NewGenerator();
  }
  if (b.random().OneIn(3)) key = key.WithMask(Chance(ReduceSum(x, -1)) > -0.2);
  b.Add(ReshapeTrailing(ScaledDotProductAttention(query, key, value, options),
                        2, {width}));
}

}  // namespace

std::vector<Rule> CompositeRules() {
  return {{"Window", Window, 2}, {"Norm", Norm}, {"Attention", Attention}};
}

}  // namespace lithe::fuzz
