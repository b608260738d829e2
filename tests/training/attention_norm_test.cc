// The options of attention, and the accuracy and the masks of the norms.

#include <cmath>

#include "tests/training/support.h"

namespace lithe {
namespace {

using ::testing::Each;

TEST(Attention, TheLastQueriesAloneGiveWhatTheyDoAmongAll) {
  nn::MultiHeadAttention attention(nullptr, "", {.heads = 4, .key_heads = 2});
  const Values results = Results({Noise({2, 5, 8})}, [&](const Exprs& in) {
    const Subscripts last = {Slice(), Slice(3, {})};
    const Subscripts first = {Slice(), Slice(0, 2)};
    const Expr x = in[0];
    const Expr all = attention(x, {.causal = true});
    return Exprs{attention(x[last], {.memory = x, .causal = true}), all[last],
                 attention(x[first], {.memory = x,
                                      .causal = true,
                                      .alignment = CausalAlignment::kStart}),
                 all[first],
                 ScaledDotProductWeights(Ones({1, 1, 1}), Ones({4, 1, 1}),
                                         {.causal = true})};
  });
  EXPECT_THAT(Elements(results[0]), Near(Elements(results[1])));
  EXPECT_THAT(Elements(results[2]), Near(Elements(results[3])));
  EXPECT_THAT(Elements(results[4]), Near({0.25, 0.25, 0.25, 0.25}));
  EXPECT_EQ(attention.FindVariable("key/kernel")->Read().TypeString(),
            "f32[8, 2, 2]");
}

TEST(Attention, TakesAScaleAndABias) {
  nn::MultiHeadAttention attention(nullptr, "", {.heads = 1, .scale = 0});
  const Values results = Results(
      {Noise({1, 2, 4}), Floats({{{1, 3}, {0, 1}}})}, [&](const Exprs& in) {
        return Exprs{
            attention.WithWeights(in[0], {.bias = Log(in[1])}).weights};
      });
  EXPECT_THAT(Elements(results[0]), Near({0.25, 0.75, 0, 1}));
  nn::MultiHeadAttention odd(nullptr, "", {.heads = 4, .key_heads = 3});
  EXPECT_THAT(ErrorOf({Noise({1, 2, 4})},
                      [&](const Exprs& in) { return Exprs{odd(in[0])}; }),
              Says({"`key_heads` must divide the 4 heads"}));
}

TEST(Layers, ConvolutionsTakeGroupsAndExplicitPadding) {
  nn::Conv2D conv(nullptr, "",
                  {.filters = 2,
                   .kernel_size = {1, 2},
                   .kernel_initializer = init::Ones(),
                   .explicit_padding = {{0, 0}, {1, 0}},
                   .groups = 2});
  const Values results =
      Results({Floats({{{{1, 10}, {2, 20}}}})},
              [&](const Exprs& in) { return Exprs{conv(in[0])}; });
  EXPECT_THAT(Elements(results[0]), Near({1, 10, 3, 30}));
  nn::Conv1D odd(nullptr, "", {.filters = 2, .kernel_size = 1, .groups = 2});
  EXPECT_THAT(ErrorOf({Noise({1, 2, 3})},
                      [&](const Exprs& in) { return Exprs{odd(in[0])}; }),
              Says({"3 channels do not divide among 2 groups"}));
}

// The real outputs and all gradients, with `fill` in the masked steps.
Values Observed(nn::Layer& layer, double fill, Mode mode) {
  const Tensor real = Ints({{1, 0, 1}, {0, 0, 0}, {1, 1, 0}});
  return Results({Noise({3, 3, 4}), real}, [&](const Exprs& in) {
    const ModeScope scope(mode);
    const Expr mask = in[1] > 0;
    const Expr x = Select(ExpandDims(mask, 2), in[0], fill);
    const Expr y = RaggedFromMask(layer(x.WithMask(mask)).WithMask({}), mask);
    Exprs seen = Gradients(Sin(y), layer.trainable_variables());
    seen.insert(seen.end(), {y, Gradient(Sin(y), x)});
    return seen;
  });
}

TEST(Masks, NanInMaskedStepsReachesNeitherAttentionNorTheNorms) {
  nn::MultiHeadAttention attention(nullptr, "attention", {.heads = 2});
  nn::LayerNorm layer(nullptr, "layer");
  nn::BatchNorm batch(nullptr, "batch");
  const std::pair<nn::Layer*, Mode> cases[] = {{&attention, Mode::kTraining},
                                               {&layer, Mode::kTraining},
                                               {&batch, Mode::kTraining},
                                               {&batch, Mode::kInference}};
  for (const auto& [each, mode] : cases) {
    const Values clean = Observed(*each, 0, mode);
    const Values dirty = Observed(*each, NAN, mode);
    ASSERT_GT(clean.size(), 2u);
    ASSERT_EQ(dirty.size(), clean.size());
    for (size_t i = 0; i < clean.size(); ++i) {
      EXPECT_THAT(Elements(dirty[i]), Near(Elements(clean[i]), 0))
          << each->path() << " " << i;
    }
  }
}

TEST(Norms, EqualValuesGiveExactlyZero) {
  for (float level : {0.1f, 1234.567f}) {
    nn::LayerNorm layer(nullptr, "layer", {.epsilon = 1e-12});
    nn::BatchNorm batch(nullptr, "batch", {.momentum = 0, .epsilon = 1e-12});
    const Values results = Results({Floats({level})}, [&](const Exprs& in) {
      const Expr x = BroadcastTo(in[0][0], {100, 100});
      return Exprs{layer(x), batch(x)};
    });
    ASSERT_EQ(results.size(), 2u);
    EXPECT_THAT(Elements(results[0]), Each(0));
    EXPECT_THAT(Elements(results[1]), Each(0));
    EXPECT_THAT(Elements(*batch.FindVariable("moving_mean")), Each(level));
    EXPECT_THAT(Elements(*batch.FindVariable("moving_variance")), Each(0));
  }
}

}  // namespace
}  // namespace lithe
