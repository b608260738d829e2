// A rule for layers of which a few tokens are read, and only those computed.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

Expr Layer(Builder& b, const Expr& x) {
  const int64_t width = *x.dim(-1).static_value();
  const Expr y = Matmul(x, b.Weight({width, width}));
  switch (b.random().Below(6)) {
    case 0:
      return Gelu(y + b.Weight({width})) + x;
    case 1:
      return Softmax(y) * Sin(b.Partner(y));
    case 2:
      return Select(b.NewGenerator().Bernoulli(DrawShape::Like(y), 0.7), y, x);
    case 3:
      return y - Average(y, {b.random().Of({1, 2})});
    case 4:
      return Transpose(Sin(Transpose(y, {1, 0, 2})), {1, 0, 2});
    default: {
      const Expr keys = ExpandDims(x, 2);
      return Squeeze(
          ScaledDotProductAttention(ExpandDims(y, 2), keys, Cos(keys),
                                    {.causal = b.random().OneIn(2),
                                     .window = b.random().Of({0, 0, 2})}),
          2);
    }
  }
}

void FewTokens(Builder& b) {
  const Expr x = b.Features(2);
  if (x.is_ragged() || x.rank() > 3 || x.dim(-1).static_value() == 0 ||
      !b.Affords(x, x.dim(-2) + 2)) {
    return;
  }
  Expr y = Tanh(x.rank() == 2 ? ExpandDims(x, 0) : x);
  // Two more tokens, so that an index is in range.
  y = Concat({y, Average(y, {1}), Average(Cos(y), {1})}, 1);
  for (int64_t i = b.random().Between(1, 3); i > 0; --i) y = Layer(b, y);
  const Expr read =
      b.random().OneIn(2)
          ? ExpandDims(y[{Slice(), b.random().Of({0, 1, -1})}], 1)
          : y[{Slice(), b.random().Of({Slice(0, 3), Slice(-2, {})})}];
  b.Add(x + b.Fit(read, x) * 0.5);
}

}  // namespace

std::vector<Rule> TokenRules() { return {{"FewTokens", FewTokens}}; }

}  // namespace lithe::fuzz
