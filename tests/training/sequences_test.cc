#include <cmath>

#include "tests/training/support.h"

namespace lithe {
namespace {

using nn::Sequential;

constexpr int64_t kWidth = 4;

RaggedTensor Sequences() {
  return Ok(RaggedTensor::FromLengths(Noise({13, kWidth}, 3, kFloat64),
                                      Ints({5, 0, 1, 7})));
}

// h = 0.5 * h + tanh(x W), written as a user would.
struct LeakyCell : nn::Cell {
  LeakyCell(Module* parent, std::string name, int64_t units)
      : Cell(parent, std::move(name)), units(units) {}
  std::vector<int64_t> StateWidths() const override { return {units}; }
  nn::State Step(const Expr& x, const nn::State& state) override {
    const Expr w = Weight("w", {x.dim(-1), units}, {.dtype = x.dtype()});
    return {0.5 * state[0] + Tanh(Matmul(x, w))};
  }
  int64_t units;
};

struct CrossAttention : nn::Layer {
  using Layer::Layer;
  Expr Forward(const Expr& x) override { return decoder(x, pool(x)); }
  nn::MaxPooling pool{this, "pool", {.window = {2}}};
  nn::TransformerDecoderLayer decoder{
      this, "decoder", {.width = kWidth, .heads = 2, .feed_forward = 3}};
};

struct Case {
  std::string name;
  std::function<void(Sequential&)> add_layers;
};

template <typename L, typename... Options>
Case Of(std::string name, Options... options) {
  return {name, [=](Sequential& model) { model.Add<L>("layer", options...); }};
}

class RaggedAndPadded : public ::testing::TestWithParam<Case> {};

TEST_P(RaggedAndPadded, GiveTheSameOutputsAndGradients) {
  Sequential model;
  // Its bias makes the padding differ from zero for the layer under test.
  model.Add<nn::Dense>("first",
                       {.units = kWidth, .bias_initializer = init::Ones()});
  GetParam().add_layers(model);
  auto observe = [&](const Expr& x) {
    const Expr y = model(x);
    Exprs seen = Gradients(ReduceLoss(Sin(y)), model.trainable_variables());
    seen.push_back(y.mask().empty() ? y : RaggedFromMask(y, y.mask()));
    return seen;
  };
  const RaggedTensor rows = Sequences();
  const Values ragged =
      Results({rows}, [&](const Exprs& in) { return observe(in[0]); });
  for (bool padding_first : {false, true}) {
    SCOPED_TRACE(padding_first ? "padding first" : "padding last");
    const Values padded = Results({rows}, [&](const Exprs& in) {
      auto pad = [&](const Expr& x, const Operand& fill) {
        if (!padding_first) return ToPadded(x, fill);
        return Reverse(ToPadded(Reverse(x, 1), fill), 1);
      };
      return observe(pad(in[0], padding_first ? 9 : NAN)
                         .WithMask(pad(RowPositions(in[0]) >= 0, false)));
    });
    ASSERT_EQ(padded.size(), ragged.size());
    for (size_t i = 0; i < ragged.size(); ++i) {
      EXPECT_EQ(padded[i].TypeString(), ragged[i].TypeString());
      EXPECT_THAT(Elements(padded[i]), Near(Elements(ragged[i]), 1e-9)) << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Layers, RaggedAndPadded,
    ::testing::Values(
        Of<nn::Lstm>("LstmLast", nn::RnnOptions{.units = 3}),
        Of<nn::Gru>("GruBackwards", nn::RnnOptions{.units = 3,
                                                   .return_sequences = true,
                                                   .go_backwards = true}),
        Of<nn::Bidirectional<nn::Lstm>>(
            "Bidirectional",
            nn::RnnOptions{.units = 2, .return_sequences = true}),
        Of<nn::Bidirectional<nn::Rnn<LeakyCell>>>("OwnCell", nn::RnnOptions{},
                                                  nn::Merge::kMean, 3),
        Of<nn::BatchNorm>("BatchNorm"),
        Of<nn::Conv1D>("ConvSame",
                       nn::ConvLayerOptions{2, 3, 1, Padding::kSame}),
        Of<nn::Conv1D>("ConvStrided",
                       nn::ConvLayerOptions{2, 3, 2, Padding::kSame}),
        Of<nn::Conv1D>("ConvValid", nn::ConvLayerOptions{2, 3}),
        Of<nn::MaxPooling>("MaxPooling", PoolOptions{{2}}),
        Of<nn::AveragePooling>("AveragePooling",
                               PoolOptions{{3}, {1}, Padding::kSame}),
        Of<nn::GlobalMaxPooling>("GlobalMax"),
        Of<nn::GlobalAveragePooling>("GlobalAverage"),
        Of<nn::PositionalEncoding>("Positions"),
        Of<nn::TransformerEncoderLayer>("Encoder",
                                        nn::TransformerOptions{kWidth, 2, 3}),
        Of<CrossAttention>("Decoder")),
    [](const auto& info) { return info.param.name; });

TEST(Sequences, MaskingAndMaskZeroHidePadding) {
  nn::Masking masking(nullptr, "masking", {.mask_value = -1});
  nn::Embedding embedding(
      nullptr, "embedding",
      {.rows = 3,
       .width = 1,
       .mask_zero = true,
       .initializer = init::Values(Floats({{9}, {1}, {3}}))});
  nn::GlobalAveragePooling mean;
  const Values results =
      Results({Floats({{{2, -1}, {-1, -1}, {4, 3}}}), Ints({{1, 2, 0}})},
              [&](const Exprs& in) {
                return Exprs{mean(masking(in[0])), mean(embedding(in[1]))};
              });
  EXPECT_THAT(Elements(results[0]), Near({3, 1}));
  EXPECT_THAT(Elements(results[1]), Near({2}));
}

TEST(Sequences, AnEmptyRowKeepsItsInitialState) {
  nn::Gru gru(nullptr, "gru", {.units = 1});
  const Values results =
      Results({RaggedFloats({{{1}}, {}}), Floats({{0.5}, {0.25}})},
              [&](const Exprs& in) {
                const nn::RnnResult run = gru.Run(in[0], {in[1]});
                return Exprs{run.output[1], run.state[0][1]};
              });
  EXPECT_THAT(Elements(results[0]), Near({0}));
  EXPECT_THAT(Elements(results[1]), Near({0.25}));
}

TEST(Sequences, AStatefulLayerCarriesOnAndResets) {
  nn::Lstm lstm(nullptr, "lstm", {.units = 3, .stateful = true});
  auto trace = [&](Dim batch) {
    return Trace({TensorSpec(kFloat32, {batch, None, 2})},
                 [&](Expr x) { return lstm(x); });
  };
  const Function run = Ok(trace(2));
  const Tensor x = Noise({2, 3, 2});
  const Tensor whole = Ok(run.Call<Tensor>(x));
  lstm.ResetState();
  Tensor last;
  for (int step = 0; step < 3; ++step) {
    last = Ok(run.Call<Tensor>(Ok(x.Slice(step, step + 1, 1))));
  }
  EXPECT_THAT(Elements(last), Near(Elements(whole)));
  EXPECT_THAT(trace(5).status().ToString(), Says({"rnn_state", "f32[5, 3]"}));
  EXPECT_THAT(trace(None).status().ToString(), Says({"fix the batch size"}));
}

TEST(Attention, TakesAnyMaskAndReturnsItsWeights) {
  nn::MultiHeadAttention attention(nullptr, "attention", {.heads = 2});
  const Values results = Results({Sequences()}, [&](const Exprs& in) {
    const Expr steps = Range(ToPadded(in[0]).dim(1));
    const nn::AttentionResult masked =
        attention.WithWeights(in[0], {.mask = steps <= ExpandDims(steps, 1)});
    return Exprs{masked.output, attention(in[0], {.causal = true}),
                 masked.weights,
                 ReduceSum(masked.weights, -1)[{Slice(), 0, 0}]};
  });
  EXPECT_THAT(Elements(results[0]), Near(Elements(results[1]), 1e-9));
  EXPECT_EQ(results[2].TypeString(), "f64[4, 2, 7, 7]");
  EXPECT_THAT(Elements(results[3]), Near({1, 0, 1, 1}));
}

// The norms state their own gradients, which must be differentiable too.
TEST(Sequences, NormsHaveSecondDerivatives) {
  nn::LayerNorm layer(nullptr, "layer");
  nn::BatchNorm batch(nullptr, "batch");
  const std::pair<nn::Layer*, int> cases[] = {{&layer, 1}, {&batch, 0}};
  for (const auto& each : cases) {
    const Values results =
        Results({Noise({3, 4}, 2, kFloat64)}, [&](const Exprs& in) {
          const Expr x = in[0];
          auto second = [&](const Expr& y) {
            return Gradient(Square(Gradient(Sin(y), x)), x);
          };
          const Expr plain =
              (x - ReduceMean(x, each.second, {true})) *
              Rsqrt(ReduceVariance(x, each.second, {true}) + 1e-3);
          return Exprs{second((*each.first)(x)), second(plain)};
        });
    EXPECT_THAT(Elements(results[0]), Near(Elements(results[1]), 1e-8));
  }
}

}  // namespace
}  // namespace lithe
