// Windows, offsets and rotary positions with masks, and the key-value cache.

#include "lithe/attention.h"
#include "tests/sequences/support.h"

namespace lithe::harness {
namespace {

class Cache : public SequenceTest {};
LITHE_ON_BOTH_BACKENDS(Cache);

Expr Part(const Expr& x, const Slice& steps) { return x[{Slice(), steps}]; }

Tensor Holes() {
  return I32({{0, 1, 1, 0, 1, 1}, {0, 0, 0, 0, 1, 0}, {1, 1, 1, 1, 0, 1}});
}

TEST_P(Cache, WindowsAndRotaryPositionsCountRealSteps) {
  for (bool causal : {false, true}) {
    auto attend = [&](const Expr& x) {
      const Expr turned = RotaryEmbedding(x, {.interleaved = causal});
      return ScaledDotProductAttention(turned, turned, x,
                                       {.causal = causal, .window = 2});
    };
    EXPECT_LT(
        Largest({Noise({3, 6, 2, 4}), Holes()},
                FORMULA(RaggedFromMask(attend(WithNanPadding(x, y)), y > 0) -
                        attend(RaggedFromMask(x, y > 0))),
                true),
        1e-6);
  }
}

TEST_P(Cache, AnOffsetHidesWhatIsNotWritten) {
  const Tensor room = Must(F32({1, 3, 8, NAN}).Reshape({1, 4, 1, 1}));
  auto mean = FORMULA(
      Reshape(ScaledDotProductAttention(Zeros({1, 2, 1, 1}), x, x,
                                        {.causal = true, .query_offset = y}),
              {2}));
  EXPECT_EQ(Show({room, I32(1)}, mean), "[2, 4]");
  EXPECT_EQ(Show({room, Tensor::Vector<int32_t>({0})}, mean), "[1, 2]");
  EXPECT_EQ(Show({room, I32(0)}, FORMULA(ScaledDotProductWeights(
                                     Zeros({1, 2, 1, 1}), x,
                                     {.causal = true, .query_offset = y}))),
            "[[[[1, 0, 0, 0], [0.5, 0.5, 0, 0]]]]");
  EXPECT_TRUE(Refuses({room, I32(3)}, mean,
                      {"2 queries at the offset 3 do not fit among 4 keys"}));
  EXPECT_TRUE(
      Refuses({room, I32(0)},
              FORMULA(ScaledDotProductAttention(x, x, x, {.query_offset = y})),
              {"`causal`"}));
  EXPECT_TRUE(Refuses(
      {room}, FORMULA(ScaledDotProductAttention(x, x, x, {.window = -1})),
      {"window"}));
  EXPECT_TRUE(Refuses({room}, FORMULA(RotaryEmbedding(x)),
                      {"RotaryEmbedding: ", "even"}));
}

// What `layer` gives if it gets the steps of `x` in these parts.
Expr InParts(
    const std::vector<Expr>& parts,
    const std::function<Expr(const Expr&, const KeyValueCache&)>& layer) {
  std::vector<Expr> state, outputs;
  for (const Expr& part : parts) {
    const KeyValueCache cache(part, state, 9);
    outputs.push_back(layer(part, cache));
    state = cache.state();
  }
  return Concat(outputs, 1);
}

TEST_P(Cache, PartsOfRaggedRowsGiveWhatTheWholeDoes) {
  nn::MultiHeadAttention attention(
      nullptr, "",
      {.heads = 4, .key_heads = 2, .rotary = RotaryOptions(), .window = 3});
  EXPECT_LT(
      Largest(
          {Noise({3, 6, 8}), Holes()},
          [&](In in) {
            const Expr x = RaggedFromMask(in[0], in[1] > 0);
            return attention(x, {.causal = true}) -
                   InParts({Part(x, {0, 2}), Part(x, {2, 3}), Part(x, {3, {}})},
                           [&](const Expr& part, const KeyValueCache& cache) {
                             return attention(part,
                                              {.causal = true, .cache = cache});
                           });
          },
          true),
      1e-5);
}

TEST_P(Cache, ADecoderTakesMaskedPartsAndRemembersItsMemory) {
  nn::PositionalEncoding encoding(nullptr, "");
  nn::TransformerDecoderLayer decoder(
      nullptr, "", {.width = 4, .heads = 2, .feed_forward = 5});
  EXPECT_LT(
      Largest(
          {Noise({3, 6, 4}), Holes()},
          [&](In in) {
            const Expr memory = RaggedFromMask(Sin(3 * in[0]), Equal(in[1], 0));
            auto part = [&](const Slice& steps) {
              return WithNanPadding(Part(in[0], steps), Part(in[1], steps));
            };
            const Expr cached = InParts(
                {part({0, 3}), part({3, 4}), part({4, 6})},
                [&](const Expr& x, const KeyValueCache& cache) {
                  return decoder(encoding(x, cache.positions()), memory, cache);
                });
            return decoder(encoding(part({})), memory) - cached;
          },
          true),
      1e-5);
}

TEST_P(Cache, LivesInVariablesBetweenCalls) {
  const std::vector<Variable> kept = {
      Variable("taken", Tensor::Scalar<int64_t>(0)),
      Variable("positions", I32({{-1, -1, -1}}).Cast(kInt64)),
      Variable("keys", HostZeros({1, 3, 1, 1})),
      Variable("values", HostZeros({1, 3, 1, 1}))};
  const Function mean_so_far =
      Traced({TensorSpec(kFloat32, {None})}, [&](Expr news) {
        const Expr x = Reshape(news, {1, news.dim(0), 1, 1});
        const KeyValueCache cache(x, {kept.begin(), kept.end()}, 3);
        const Expr mean = cache.Attend(x * 0, x, x, {.causal = true});
        for (size_t i = 0; i < kept.size(); ++i)
          Assign(kept[i], cache.state()[i]);
        return Reshape(mean, {news.dim(0)});
      });
  EXPECT_TRUE(Gives(mean_so_far, {F32({1, 3})}, {F32({1, 2})}));
  EXPECT_TRUE(Gives(mean_so_far, {HostZeros({0})}, {HostZeros({0})}));
  EXPECT_TRUE(Fails(mean_so_far.Call(F32({7, 7})), {"capacity of 3"}));
  EXPECT_TRUE(Gives(mean_so_far, {Tensor::Vector<float>({8})},
                    {Tensor::Vector<float>({4})}));
}

TEST_P(Cache, SaysWhatIsWrong) {
  auto after = [](const Expr& x, int uses, int later_uses) {
    std::vector<Expr> state;
    for (int count : {uses, later_uses}) {
      const KeyValueCache cache(x, state, 5);
      for (int i = 0; i < count; ++i) cache.Attend(x, x, x);
      state = cache.state();
    }
    return state.empty() ? Expr() : state.back();
  };
  const Tensor two = Noise({1, 2, 1, 2}), three = Noise({1, 3, 1, 2});
  EXPECT_TRUE(Refuses({three}, FORMULA(after(x, 1, 1)),
                      {"6 steps do not fit a capacity of 5"}));
  EXPECT_TRUE(
      Refuses({two}, FORMULA(after(x, 1, 2)), {"1 entries", "more uses"}));
  EXPECT_TRUE(
      Refuses({two}, FORMULA(after(x, 2, 1)), {"2 entries", "fewer uses"}));
  EXPECT_TRUE(Refuses({two}, FORMULA(KeyValueCache(x, {x}, 5).Attend(x, x, x)),
                      {"state()"}));
  EXPECT_TRUE(Refuses({two, three},
                      FORMULA(KeyValueCache(x, {}, 5).Attend(y, y, y)),
                      {"KeyValueCache::Attend: "}));
}

}  // namespace
}  // namespace lithe::harness
