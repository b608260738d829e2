// Rules that lengthen a value, to reach the tiles and the skipped blocks of
// streamed attention, as the op and as plain ops.

#include <cmath>

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// [steps, heads, width], made from the elements of some value.
Expr Steps(Builder& b, const Expr& seed, int64_t steps, int64_t heads,
           int64_t width) {
  const Expr places = Cast(Range(steps * heads * width), b.dtype());
  return Reshape(Sin(places * b.random().Of({0.37, 0.91, 1.3}) + seed),
                 {steps, heads, width});
}

Expr Changed(Builder& b, const Expr& scores, const Expr& lag) {
  switch (b.random().Between(0, 4)) {
    case 0:
      return Select(lag >= 0, scores, -HUGE_VAL);
    case 1:
      return scores +
             Cast(Select(Abs(lag) < 20 || lag > 30, 0.0, -1e9), b.dtype());
    case 2:
      return Select(lag >= 0, 2 * Tanh(scores), -1e30);
    case 3:
      return scores - b.Weight({1}) * Cast(Abs(lag), b.dtype()) / 32;
    default:
      return scores;
  }
}

void LongAttention(Builder& b) {
  const Expr x = b.Dense();
  if (!b.Affords(Zeros({400}, b.dtype()), 50)) return;
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  const Expr seed = Average(x, axes, /*keepdims=*/false);
  const int64_t queries = b.random().Of({1, 5, 40, 70});
  const int64_t keys = b.random().Of({70, 135});
  const int64_t heads = b.random().Between(1, 2);
  const int64_t width = b.random().Of({3, 8, 17});
  const Expr q = Steps(b, seed, queries, heads, width) / 2;
  const Expr k = Steps(b, 2 * seed, keys, 1, width);
  const Expr v = Steps(b, -seed, keys, 1, 2);
  const Expr lag = ExpandDims(Range(queries), 1) - Range(keys);
  Expr y;
  if (b.random().OneIn(2)) {
    AttentionOptions options = {.causal = b.random().OneIn(2),
                                .window = b.random().Of({0, 0, 30})};
    if (b.random().OneIn(2)) options.mask = lag > -10;
    y = ScaledDotProductAttention(q, k, v, options);
  } else {
    const Expr scores =
        Matmul(Transpose(q, {1, 0, 2}), Transpose(k, {1, 2, 0}));
    Expr weights = Softmax(Changed(b, scores / 2, lag));
    if (b.random().OneIn(3)) {
      const Expr kept =
          b.NewGenerator().Bernoulli(DrawShape::Like(weights), 0.7);
      weights = Select(kept, weights / 0.7, 0);
    }
    y = Transpose(Matmul(weights, Transpose(v, {1, 0, 2})), {1, 0, 2});
  }
  b.Add(Reshape(Average(Sin(3 * y), {0}), {2 * heads}));
}

}  // namespace

std::vector<Rule> AttentionRules() {
  return {{"LongAttention", LongAttention}};
}

}  // namespace lithe::fuzz
