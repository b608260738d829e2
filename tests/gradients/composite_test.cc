// The rules of convolution, pooling, attention and the norm.

#include "tests/gradients/checker.h"

namespace lithe {
namespace {

Expr Joined(std::vector<Expr> parts) {
  for (Expr& part : parts) {
    part = Reshape(part.WithMask({}).flat_values(),
                   {ElementCount(part.WithMask({}))});
  }
  return Concat(parts);
}

TEST_P(GradientTest, Convolution) {
  Check(
      {Floats({None, None, None, 4}), Floats({2, 3, 2, 6})},
      [](Expr x, Expr w) {
        return Joined(
            {Conv(x, w, {{2, 1}, {}, Padding::kSame, {}, 2}),
             Conv(x, w, {{1, 2}, {2, 1}, Padding::kValid, {{3, 0}, {1, 2}}, 2}),
             Conv(x, Concat({w, w}, 2), {.padding = Padding::kCausal})});
      },
      {{Random({2, 3, 2, 4}), Random({2, 3, 2, 6})},
       {Random({1, 0, 1, 4}), Random({2, 3, 2, 6})}});
}

TEST_P(GradientTest, WindowsOnRaggedRows) {
  Check({Rows({None, Ragged, 2}), Floats({3, 1, 4})},
        [](Expr x, Expr w) {
          const PoolOptions padded = {{3}, {2}, Padding::kValid, {{2, 1}}};
          return Joined(
              {Conv(x, w, {.groups = 2}),
               Conv(x, w, {.explicit_padding = {{2, 2}}, .groups = 2}),
               Conv(x, w, {{2}, {}, Padding::kSame, {}, 2}), MaxPool(x, padded),
               AveragePool(x, padded), MaxPool(x, {{2}})});
        },
        {{RandomRows({4, 0, 1, 3}, {2}), Random({3, 1, 4})},
         {RandomRows({0, 0}, {2}), Random({3, 1, 4})}});
}

TEST_P(GradientTest, Pooling) {
  Check({Floats({None, None, None, 2})},
        [](Expr x) {
          const PoolOptions same = {{3, 2}, {2, 1}, Padding::kSame};
          return Joined({MaxPool(x, same), AveragePool(x, same),
                         MaxPool(x, {{2, 2}}), AveragePool(x, {{2, 1}})});
        },
        {{Random({2, 5, 3, 2})}, {Random({0, 2, 2, 2})}});
}

TEST_P(GradientTest, Norms) {
  Check({Floats({"b", "t", 3}), Floats({3}), Floats({3})},
        [](Expr x, Expr scale, Expr offset) {
          const NormalizeOptions options = {0.1, scale, offset};
          const Expr masked =
              x.WithMask(SequenceMask(Range(x.dim(0)), x.dim(1)));
          const MomentsResult moments = Moments(masked, {0, 1});
          return Joined({Normalize(x, 2, options), Normalize(x, 1, options),
                         RmsNormalize(x, {2, 0.1, scale}),
                         Normalize(x, {}, {.offset = offset}),
                         Normalize(masked, {0, 1}, options),
                         Normalize(masked, 2, options), moments.mean,
                         moments.variance});
        },
        {{Random({3, 3, 3}), Random({3}), Random({3})},
         {Random({2, 0, 3}), Random({3}), Random({3})}});
}

TEST_P(GradientTest, Attention) {
  const Generator generator;
  Check(
      {Floats({"b", "q", 4, 2}), Floats({"b", "k", 2, 2}),
       Floats({"b", "k", 2, 3}), Floats({4, 1, "k"})},
      [&](Expr q, Expr k, Expr v, Expr bias) {
        // Each call must drop the same weights.
        Assign(generator.state(), 5);
        return Joined(
            {ScaledDotProductAttention(q, k, v, {.bias = bias, .causal = true}),
             ScaledDotProductAttention(
                 q, k, v, {.scale = 2, .dropout = 0.4, .generator = generator}),
             ScaledDotProductWeights(q, k, {.mask = Range(k.dim(1)) != 1})});
      },
      {{Random({2, 3, 4, 2}), Random({2, 2, 2, 2}), Random({2, 2, 2, 3}),
        Random({4, 1, 2})},
       {Random({1, 1, 4, 2}), Random({1, 0, 2, 2}), Random({1, 0, 2, 3}),
        Random({4, 1, 0})}});
}

TEST_P(GradientTest, AttentionOnRaggedRows) {
  Check({Rows({None, Ragged, 2, 2}), Rows({None, Ragged, 1, 2})},
        [](Expr q, Expr k) {
          return ScaledDotProductAttention(q, k, Sin(k), {.causal = true});
        },
        {{RandomRows({2, 0, 3, 1}, {2, 2}), RandomRows({3, 1, 2, 0}, {1, 2})}});
}

TEST_P(GradientTest, CompositesInALoop) {
  Check({Floats({None, 2, 4, 2}), Floats({3, 2, 2})},
        [](Expr steps, Expr w) {
          const ConvOptions same = {.padding = Padding::kSame};
          return Scan(Zeros({2, 4, 2}, kFloat64), steps,
                      [&](Expr h, Expr x) {
                        const Expr pooled =
                            MaxPool(x, {{2}, {1}, Padding::kSame});
                        h = Normalize(
                            Conv(pooled, w, same) + Conv(h, w, same), 1,
                            {.epsilon = 0.5, .scale = Normalize(w, 0)[{0, 0}]});
                        return std::pair(h, ScaledDotProductAttention(h, x, x));
                      })
              .second;
        },
        {{Random({3, 2, 4, 2}), Random({3, 2, 2})},
         {Random({0, 2, 4, 2}), Random({3, 2, 2})}});
}

}  // namespace
}  // namespace lithe
