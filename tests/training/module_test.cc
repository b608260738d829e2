#include <cmath>
#include <numeric>

#include "tests/training/support.h"

namespace lithe {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> Names(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name());
  return names;
}

struct Mlp : nn::Layer {
  Expr Forward(const Expr& x) override { return out(hidden(x)); }
  nn::Dense hidden{this, "hidden", {.units = 3, .activation = Tanh}};
  nn::Dense out{this, "out", {.units = 2, .use_bias = false}};
};

TensorSpec Rows(int64_t width) { return TensorSpec(kFloat32, {None, width}); }

std::string LayerError(nn::Layer& layer, Value input) {
  return ErrorOf({input}, [&](const Exprs& in) { return Exprs{layer(in[0])}; });
}

TEST(Module, InitialValuesFollowSeedAndPathAlone) {
  Mlp a, b, c;
  c.set_seed(1);
  ASSERT_TRUE(b.out.Build(Rows(3)).ok());
  for (Mlp* model : {&a, &b, &c}) ASSERT_TRUE(model->Build(Rows(4)).ok());
  EXPECT_THAT(Names(a.variables()),
              ElementsAre("hidden/kernel", "hidden/bias", "out/kernel"));
  EXPECT_EQ(ReadVariables(a.variables()), ReadVariables(b.variables()));
  EXPECT_NE(ReadVariables(a.variables()), ReadVariables(c.variables()));
  a.out.set_trainable(false);
  EXPECT_THAT(a.Summary(), Says({"kernel [4, 3], bias [3]", "out (frozen)",
                                 "21 parameters: 15 trainable, 6 not"}));
}

TEST(Module, AFailedTraceLeavesNoWeightOfTheWrongShape) {
  Mlp model;
  EXPECT_THAT(
      ErrorOf({Noise({1, 9})},
              [&](const Exprs& in) { return Exprs{model(in[0]) + in[0]}; }),
      Says({"Add"}));
  EXPECT_TRUE(model.variables().empty());
  EXPECT_TRUE(model.Build(Rows(4)).ok());
  EXPECT_THAT(
      LayerError(model, Noise({1, 9})),
      Says({"module_test.cc:", "hidden/kernel", "f32[4, 3]", "f32[9, 3]"}));
}

TEST(Module, ARestoreMayComeBeforeTheVariables) {
  Mlp trained, fresh;
  trained.set_seed(5);
  ASSERT_TRUE(trained.Build(Rows(4)).ok());
  const std::string saved = Ok(Checkpoint().Add(trained).SaveToBuffer());
  Ok(Checkpoint().Add(fresh).RestoreFromBuffer(saved));
  EXPECT_THAT(fresh.Build(Rows(5)).ToString(), Says({"hidden/kernel"}));
  ASSERT_TRUE(fresh.Build(Rows(4)).ok());
  EXPECT_EQ(ReadVariables(fresh.variables()),
            ReadVariables(trained.variables()));

  nn::Dense no_bias(nullptr, "hidden", {.units = 3, .use_bias = false});
  Ok(Checkpoint().Add(no_bias).RestoreFromBuffer(
      Ok(Checkpoint().Add(trained.hidden).SaveToBuffer())));
  EXPECT_THAT(no_bias.Build(Rows(4)).ToString(), Says({"hidden/bias"}));
}

TEST(Module, FrozenWeightsGetNoSlotsAndOldStepsRefuseToRun) {
  Mlp model;
  Adam adam;
  const Values x = {Noise({2, 4})};
  const Body body = [&](const Exprs& in) {
    adam.Minimize(ReduceSum(model(in[0])), model);
    return Exprs{};
  };
  model.hidden.set_trainable(false);
  const Function step = Ok(TraceFor(x, body));
  const std::vector<Tensor> before = ReadVariables(model.hidden.variables());
  ASSERT_TRUE(step.Call(x).ok());
  EXPECT_EQ(ReadVariables(model.hidden.variables()), before);
  EXPECT_THAT(Names(adam.variables()),
              ElementsAre("adam/learning_rate", "adam/iterations",
                          "adam/out/kernel/m", "adam/out/kernel/v"));

  model.set_trainable(true);
  EXPECT_THAT(step.Call(x).ToString(), Says({"hidden/"}));
  Results(x, body);
  EXPECT_NE(ReadVariables(model.hidden.variables()), before);
}

TEST(Layers, MistakesNameTheCauseAndTheFix) {
  nn::Dense dense(nullptr, "dense", {.units = 2});
  EXPECT_THAT(LayerError(dense, Ints({{1, 2}})),
              Says({"module_test.cc:", "in dense", "i32", "Embedding"}));

  nn::Sequential masked;
  masked.Add<nn::Embedding>("embedding", {.rows = 3, .width = 2});
  masked.Add<nn::Masking>("masking");
  EXPECT_THAT(LayerError(masked, Ints({{1, 0}})), Says({"mask_zero"}));

  nn::Lstm lstm(nullptr, "lstm", {.units = 2});
  EXPECT_THAT(LayerError(lstm, Noise({5, 3})), Says({"batch axis is missing"}));
  EXPECT_THAT(LayerError(lstm, Noise({1, 1, 5, 3})), Says({"batched twice"}));

  nn::MaxPooling pool(nullptr, "pool", {.window = {4}});
  EXPECT_THAT(LayerError(pool, Noise({1, 3, 2})),
              Says({"in pool", "spans 4 steps", "smaller window"}));

  nn::Sequential twins;
  twins.Add<nn::Dense>("dense", {.units = 2});
  twins.Add<nn::Dense>("dense", {.units = 2});
  EXPECT_THAT(LayerError(twins, Noise({1, 2})), Says({"two modules"}));

  nn::Dense no_units(nullptr, "no_units");
  EXPECT_THAT(LayerError(no_units, Noise({1, 2})), Says({"`units`"}));
  nn::Activation typo(nullptr, "typo", "rellu");
  EXPECT_THAT(LayerError(typo, Noise({1, 2})), Says({"rellu", "relu,"}));

  nn::Dropout dropout(nullptr, "dropout");
  EXPECT_THAT(
      Trace({Rows(2)}, [&](Expr x) { return dropout(x); }).status().ToString(),
      Says({"Mode::kTraining"}));
}

TEST(Layers, BatchNormOverOneValueRunsAndWarnsOnce) {
  nn::BatchNorm norm(nullptr, "norm");
  const Body body = [&](const Exprs& in) { return Exprs{norm(in[0])}; };
  const Function run = Ok(TraceFor({Noise({1, 2})}, body));
  std::vector<std::string> lines;
  SetPrintSink([&](std::string_view line) { lines.emplace_back(line); });
  Ok(run.Call<Tensor>(Noise({3, 2})));
  EXPECT_TRUE(lines.empty());
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(Elements(Ok(run.Call<Tensor>(Noise({1, 2})))), Near({0, 0}));
  }
  SetPrintSink(nullptr);
  EXPECT_THAT(lines, ElementsAre(Says({"blocks the gradient"})));
}

TEST(Layers, DropoutKeepsTheMeanAndItsGradientMatches) {
  nn::Dropout dropout(nullptr, "dropout", {.rate = 0.2});
  const Values ones = {Ok(Tensor::Ones(kFloat32, {4000}))};
  const Function run = Ok(TraceFor(ones, [&](const Exprs& in) {
    const Expr y = dropout(in[0]);
    ModeScope inference(Mode::kInference);
    return Exprs{y, Gradient(y, in[0]), dropout(in[0])};
  }));
  const Values first = Ok(run.Call<Values>(ones));
  ASSERT_EQ(first.size(), 3u);
  const std::vector<double> kept = Elements(first[0]);
  EXPECT_THAT(kept, ::testing::Each(::testing::AnyOf(0, 1.25)));
  EXPECT_NEAR(std::accumulate(kept.begin(), kept.end(), 0.0) / 4000, 1, 0.03);
  EXPECT_EQ(first[1], first[0]);
  EXPECT_EQ(first[2], ones[0]);
  EXPECT_NE(Ok(run.Call<Values>(ones)), first);
  dropout.set_seed(0);
  EXPECT_EQ(Ok(run.Call<Values>(ones)), first);
}

TEST(Layers, ImagesGoThroughPoolingAndFlatten) {
  nn::AveragePooling average(nullptr, "average", {.window = {1, 2}});
  nn::GlobalMaxPooling largest;
  nn::GlobalAveragePooling mean;
  nn::Flatten flatten;
  const Values results =
      Results({Floats({{{{1}, {3}}, {{5}, {9}}}})}, [&](const Exprs& in) {
        return Exprs{flatten(average(in[0])), largest(in[0]), mean(in[0])};
      });
  EXPECT_EQ(results[0], Value(Floats({{2, 7}})));
  EXPECT_THAT(Elements(results[1]), Near({9}));
  EXPECT_THAT(Elements(results[2]), Near({4.5}));
}

TEST(Initializers, HaveTheStatedSpread) {
  const init::Request request = {{100, 200}, kFloat32, 100, 200, 7};
  const std::pair<init::Initializer, double> cases[] = {
      {init::GlorotUniform(), 2. / 300},
      {init::GlorotNormal(), 2. / 300},
      {init::HeUniform(), 2. / 100},
      {init::HeNormal(), 2. / 100},
      {init::VarianceScaling({3, init::Fan::kOut, init::Distribution::kNormal}),
       3. / 200}};
  for (const auto& [initializer, variance] : cases) {
    const std::vector<double> x = Elements(Ok(initializer(request)));
    EXPECT_NEAR(std::accumulate(x.begin(), x.end(), 0.0) / x.size(), 0, 0.005);
    EXPECT_NEAR(
        std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / x.size(),
        variance, 0.04 * variance);
  }
}

TEST(Initializers, OrthogonalSuitsWideAndTallMatrices) {
  for (bool wide : {true, false}) {
    const Tensor q = Ok(init::Orthogonal(2)({{wide ? 2 : 11, wide ? 11 : 2}}));
    const Values gram = Results({q}, [&](const Exprs& in) {
      return Exprs{Matmul(in[0], in[0], {!wide, wide})};
    });
    EXPECT_THAT(Elements(gram[0]), Near({4, 0, 0, 4}));
  }
}

}  // namespace
}  // namespace lithe
