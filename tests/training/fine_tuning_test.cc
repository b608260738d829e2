// Groups, row-wise updates, Lion, Adafactor, averaging and LoRA.

#include <cmath>

#include "tests/training/support.h"

namespace lithe {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<double>;
using Lookup = std::function<Expr(const Variable& table, const Expr& ids)>;

Variable Table() {
  return {"table", Floats({{.5, -1}, {2, .25}, {-.75, 1.5}, {1, 1}})};
}

Expr Plain(const Variable& table, const Expr& ids) {
  return Gather(table, ids);
}

Function TableStep(Optimizer& optimizer, const Variable& table,
                   const Lookup& lookup = Plain, double penalty = 0) {
  return Ok(Trace({TensorSpec(kInt32, {"n"}), TensorSpec(kFloat32, {"n"})},
                  [&](Expr ids, Expr scales) {
                    Expr loss = ReduceSum(Square(lookup(table, ids)) *
                                          ExpandDims(scales, 1));
                    if (penalty > 0) loss += ReduceSum(Square(table)) * penalty;
                    optimizer.Minimize(loss, {table}, {.check_finite = true});
                  }));
}

// The second batch looks up row 0 with a gradient of 0.
Numbers AfterThreeBatches(const Function& step, const Variable& table,
                          int repeats = 1) {
  for (const auto& [ids, scales] :
       {std::pair(Ints({0, 2, 2}), Floats({1, 2, -1})),
        std::pair(Ints({1, 0}), Floats({1, 0})),
        std::pair(Ints({3}), Floats({2}))}) {
    for (int i = 0; i < repeats; ++i) {
      EXPECT_EQ(step.Call(ids, scales), absl::OkStatus());
    }
  }
  return Elements(table);
}

// From torch.optim.SparseAdam(lr=0.1, eps=0.01).
const Numbers kSparseAdam = {0.3731240,  -0.8557989, 1.9310382, 0.2044161,
                             -0.6674112, 1.4095358,  0.9407989, 0.9407989};

TEST(RowWise, AdamGivesPyTorchsNumbers) {
  for (int accumulation : {1, 2}) {
    const Variable table = Table();
    table.set_row_wise(accumulation == 1);
    Adam adam(
        {.learning_rate = 0.1, .epsilon = 0.01, .row_wise = accumulation == 2},
        {.accumulation_steps = accumulation});
    EXPECT_THAT(AfterThreeBatches(TableStep(adam, table), table, accumulation),
                Near(kSparseAdam));
  }
}

TEST(RowWise, AdagradGivesPyTorchsNumbers) {
  const Variable table = Table();
  table.set_row_wise(true);
  Adagrad adagrad({.learning_rate = 0.1, .epsilon = 1e-12});
  EXPECT_THAT(AfterThreeBatches(TableStep(adagrad, table), table),
              Near({0.4046537, -0.9012270, 1.9003110, 0.1654846, -0.6521508,
                    1.4005510, 0.9003110, 0.9003110}));
}

TEST(RowWise, SeesTheLookupsOfAMap) {
  const Variable table = Table();
  Adam adam({.learning_rate = 0.1, .epsilon = 0.01, .row_wise = true});
  const Lookup mapped = [](const Variable& table, const Expr& ids) {
    return Map(ids, [&](Expr id) { return Gather(table, id); });
  };
  EXPECT_THAT(AfterThreeBatches(TableStep(adam, table, mapped), table),
              Near(kSparseAdam));
}

TEST(RowWise, GoesByTheGradientWhereLookupsAreOutOfSight) {
  const Variable branched = Table(), given = Table();
  given.set_row_wise(true);
  Adam first({.learning_rate = 0.1, .epsilon = 0.01, .row_wise = true});
  Adam second({.learning_rate = 0.1, .epsilon = 0.01});
  const Numbers found = AfterThreeBatches(
      TableStep(first, branched,
                [](const Variable& table, const Expr& ids) {
                  return Cond(
                      ReduceSum(ids) >= 0, [&] { return Gather(table, ids); },
                      [&] { return Gather(table, -ids); });
                }),
      branched);
  EXPECT_THAT(Numbers(found.begin() + 2, found.end()),
              Near({kSparseAdam.begin() + 2, kSparseAdam.end()}));
  const Function step =
      Ok(Trace({TensorSpec(kInt32, {"n"}), TensorSpec(kFloat32, {"n"})},
               [&](Expr ids, Expr scales) {
                 const Expr loss =
                     Square(Gather(given, ids)) * ExpandDims(scales, 1);
                 second.ApplyGradients({Gradient(loss, given)}, {given});
               }));
  EXPECT_THAT(AfterThreeBatches(step, given), Near(found));
}

TEST(RowWise, DecaysOnlyTheRowsLookedUp) {
  const Variable table = Table();
  AdamW adam({.learning_rate = 1, .weight_decay = 0.5, .row_wise = true});
  ASSERT_EQ(TableStep(adam, table).Call(Ints({1, 1}), Floats({0, 0})),
            absl::OkStatus());
  EXPECT_THAT(Elements(table), ElementsAre(.5, -1, 1, .125, -.75, 1.5, 1, 1));
}

TEST(Optimizers, AdafactorGivesPyTorchsNumbers) {
  const Variable table = Table();
  Adafactor adafactor({.learning_rate = 0.6, .weight_decay = 0.1});
  EXPECT_THAT(
      AfterThreeBatches(TableStep(adafactor, table, Plain, 0.25), table),
      Near({-0.0445951, -0.2546006, 0.0938158, 0.0518316, -0.1250382, 0.6401714,
            -0.0262801, -0.0205177}));
  int64_t state = 0;
  for (const Variable& each : adafactor.variables()) state += each.size();
  EXPECT_EQ(state, 2 + 4 + 2);
}

TEST(Optimizers, AdafactorLeavesRowsWithNoGradient) {
  const Variable table = Table();
  Adafactor adafactor;
  const Function step = TableStep(adafactor, table);
  ASSERT_EQ(step.Call(Ints({}), Floats({})), absl::OkStatus());
  ASSERT_EQ(step.Call(Ints({3}), Floats({1e15f})), absl::OkStatus());
  EXPECT_THAT(Elements(table), Near(Elements(Table()), 0.01));
}

// Each call's argument is the gradient of every element.
Function Descent(Optimizer& optimizer, const std::vector<Variable>& weights) {
  return Ok(Trace({TensorSpec(kFloat32, {})}, [&](Expr gradient) {
    Expr loss = Constant(0, kFloat32);
    for (const Variable& each : weights) loss += ReduceSum(each * gradient);
    optimizer.Minimize(loss, weights);
  }));
}

TEST(Optimizers, LionStepsByTheSignOfItsMomentum) {
  const Variable w("w", Floats({1}));
  Lion lion(
      {.learning_rate = 0.5, .weight_decay = 1, .beta_1 = 0.75, .beta_2 = 0.5});
  const Function step = Descent(lion, {w});
  Numbers path;
  for (float gradient : {4.f, -5.f, -1.f}) {
    ASSERT_EQ(step.Call(gradient), absl::OkStatus());
    path.push_back(Elements(w)[0]);
  }
  EXPECT_THAT(path, ElementsAre(0, -.5, .25));
}

TEST(Groups, GiveEachSettingFromTheFirstThatStatesIt) {
  const Tensor one = Floats({{1}}).Reshape({1, 1}).value();
  const std::vector<Variable> weights = {{"body/0/kernel", one},
                                         {"body/0/bias", one},
                                         {"bodyguard/kernel", one},
                                         {"head/scale", Floats({1})}};
  Sgd sgd({.learning_rate = 0.5},
          {.schedule = [](const Expr& step) { return step * 0 + 0.5; },
           .groups = {NoDecayOnBiasesAndNorms(),
                      {.names = {"body"}, .learning_rate = 0.25},
                      {.names = {"*"}, .weight_decay = 2}}});
  const Function step = Descent(sgd, weights);
  ASSERT_EQ(sgd.set_learning_rate(1), absl::OkStatus());
  ASSERT_EQ(step.Call(1.f), absl::OkStatus());
  Numbers found;
  for (const Variable& each : weights) found.push_back(Elements(each)[0]);
  EXPECT_THAT(found, ElementsAre(.25, .75, -.5, .5));
}

TEST(Groups, RefuseMistakes) {
  const Variable table = Table();
  const auto error = [&](const ParameterGroup& group, double rate = 1) {
    Sgd sgd({.learning_rate = rate}, {.groups = {group}});
    return ErrorOf({}, [&](const Exprs&) {
      sgd.Minimize(ReduceSum(table), {table});
      return Exprs();
    });
  };
  EXPECT_THAT(error({.names = {"tabel"}}), Says({"\"tabel\"", "\"table\""}));
  EXPECT_THAT(error({.learning_rate = 1}), Says({"picks no variable"}));
  EXPECT_THAT(error({.variables = {table}, .weight_decay = -1}),
              Says({"weight_decay"}));
  EXPECT_THAT(error({.variables = {table}, .learning_rate = 1}, 0),
              Says({"above 0"}));
}

TEST(Averaging, StandsInForTheWeights) {
  // The weight goes 1, 2, 3, 4, 5.
  const std::pair<OptimizerOptions, double> cases[] = {
      {{.averaging = WeightAveraging::kExponential, .average_decay = 0.5},
       4.0625},
      {{.averaging = WeightAveraging::kEqual}, 3},
      {{.averaging = WeightAveraging::kEqual,
        .average_start = 1,
        .average_every = 3},
       3.5},
      {{.averaging = WeightAveraging::kEqual, .average_start = 9}, 5}};
  for (const auto& [options, average] : cases) {
    const Variable w("w", Floats({0}));
    Sgd sgd({.learning_rate = 1}, options);
    EXPECT_THAT(std::string(sgd.AssignAveragedWeights().message()),
                Says({"trace the training step"}));
    const Function step = Descent(sgd, {w});
    for (int i = 0; i < 5; ++i) ASSERT_EQ(step.Call(-1.f), absl::OkStatus());
    Numbers seen;
    EXPECT_EQ(sgd.WithAveragedWeights([&] {
      seen = Elements(w);
      return absl::UnknownError("passed on");
    }),
              absl::UnknownError("passed on"));
    EXPECT_THAT(seen, Near({average}));
    EXPECT_THAT(Elements(w), ElementsAre(5));
    EXPECT_EQ(sgd.AssignAveragedWeights(), absl::OkStatus());
    EXPECT_EQ(Elements(w), seen);
  }
}

template <typename Kind, typename Options>
void ExpectToResumeAndToSurviveFailures(const Options& own) {
  const OptimizerOptions options = {.global_clipnorm = 1,
                                    .averaging = WeightAveraging::kEqual};
  const Variable table = Table(), other_table = Table();
  Kind optimizer(own, options), other(own, options);
  Checkpoint state, other_state;
  state.Add(table).Add(optimizer);
  other_state.Add(other_table).Add(other);
  const Function step = TableStep(optimizer, table);
  AfterThreeBatches(step, table);
  const std::string saved = Ok(state.SaveToBuffer());
  EXPECT_FALSE(step.Call(Ints({0, 1}), Floats({1, NAN})).ok());
  EXPECT_FALSE(step.Call(Ints({0, 4}), Floats({1, 1})).ok());
  EXPECT_EQ(Ok(state.SaveToBuffer()), saved);
  Ok(other_state.RestoreFromBuffer(saved));
  AfterThreeBatches(step, table);
  AfterThreeBatches(TableStep(other, other_table), other_table);
  EXPECT_EQ(Ok(other_state.SaveToBuffer()), Ok(state.SaveToBuffer()));
}

TEST(Optimizers, KeepAllStateInCheckpoints) {
  ExpectToResumeAndToSurviveFailures<AdamW>(AdamWOptions{.row_wise = true});
  ExpectToResumeAndToSurviveFailures<Lion>(LionOptions{});
  ExpectToResumeAndToSurviveFailures<Adafactor>(AdafactorOptions{});
}

TEST(ReduceOnPlateau, LowersTheRateAcrossRestarts) {
  std::string saved;
  Numbers rates;
  for (double loss : {3., 2., 2., 2.5, 2., 2., std::nan(""), 1., 1., 1.}) {
    Sgd sgd({.learning_rate = 8});
    ReduceOnPlateau plateau(sgd, {.factor = 0.5,
                                  .patience = 2,
                                  .cooldown = 1,
                                  .min_learning_rate = 1.5});
    Checkpoint state;
    state.Add(sgd).Add(plateau);
    if (!saved.empty()) Ok(state.RestoreFromBuffer(saved));
    EXPECT_EQ(plateau.Observe(loss), absl::OkStatus());
    rates.push_back(sgd.learning_rate());
    saved = Ok(state.SaveToBuffer());
  }
  EXPECT_THAT(rates, ElementsAre(8, 8, 8, 4, 4, 4, 2, 2, 2, 1.5));
  Sgd sgd;
  EXPECT_FALSE(ReduceOnPlateau(sgd, {.factor = 1}).Observe(1).ok());
}

struct Encoder : nn::Module {
  nn::MultiHeadAttention attention{
      this, "attention", {.heads = 2, .key_dim = 3}};
  nn::Dense head{this, "head", {.units = 2}};
  Expr operator()(Expr x) { return head(attention(x)); }

  Numbers Output() {
    return Elements(Results({Noise({2, 3, 4})}, [&](const Exprs& in) {
      return Exprs{(*this)(in[0])};
    })[0]);
  }
};

TEST(Lora, TrainsAdaptersAloneAndMergesThem) {
  Encoder model;
  const Numbers before = model.Output();
  const std::string base = Ok(Checkpoint().Add(model).SaveToBuffer());
  const nn::LoraOptions options = {
      .rank = 2, .alpha = 4, .targets = {"*/query", "*/output", "head/kernel"}};
  nn::Lora lora(model, options);
  EXPECT_EQ(model.Output(), before);
  EXPECT_EQ(model.parameter_count(), 2 * ((4 + 6) + (6 + 4) + (4 + 2)));

  Adam adam({.learning_rate = 0.02});
  const Function step = Ok(TraceFor({Noise({2, 3, 4})}, [&](const Exprs& in) {
    const Expr loss = ReduceMean(Square(model(in[0]) - 1));
    adam.Minimize(loss, model);
    return Exprs{loss};
  }));
  Numbers losses;
  for (int i = 0; i < 30; ++i)
    losses.push_back(Ok(step.Call<float>(Noise({2, 3, 4}))));
  EXPECT_LT(losses.back(), losses[0] / 2);
  const Numbers tuned = model.Output();

  // The adapters alone bring another copy of the base to the same place.
  Encoder other;
  Ok(Checkpoint().Add(other).RestoreFromBuffer(base));
  EXPECT_EQ(other.Output(), before);
  nn::Lora loaded(other, options);
  Ok(Checkpoint().Add(loaded).RestoreFromBuffer(
      Ok(Checkpoint().Add(lora).SaveToBuffer())));
  ASSERT_EQ(loaded.Merge(), absl::OkStatus());
  EXPECT_THAT(other.Output(), Near(tuned));

  ASSERT_EQ(lora.Merge(), absl::OkStatus());
  EXPECT_FALSE(step.Call(Noise({2, 3, 4})).ok());
  Encoder plain;
  Ok(Checkpoint().Add(plain).RestoreFromBuffer(
      Ok(Checkpoint().Add(model).SaveToBuffer())));
  EXPECT_THAT(plain.Output(), Near(tuned));
  EXPECT_EQ(model.variables().size(), plain.variables().size());
}

TEST(Lora, WithNoNameMergesOnce) {
  Encoder model;
  model.Output();
  const size_t own = model.variables().size();
  nn::Lora lora(model, {.rank = 1, .name = ""});
  const Tensor x = Noise({2, 3, 4});
  const Function early =
      Ok(Trace({TensorSpec(kFloat32, {2, 3, 4})},
               [&](Expr in) { return model(in); }, {.mode = Mode::kInference}));
  for (const Variable& factor : model.trainable_variables()) {
    ASSERT_EQ(factor.Assign(Ok(Tensor::Ones(kFloat32, factor.shape()))),
              absl::OkStatus());
  }
  const Numbers tuned = Elements(Ok(early.Call<Tensor>(x)));
  ASSERT_EQ(lora.Merge(), absl::OkStatus());
  EXPECT_THAT(Elements(Ok(early.Call<Tensor>(x))), Near(tuned, 1e-3));
  EXPECT_EQ(model.variables().size(), own);
}

TEST(Lora, AdaptsAVariableOfNoLayer) {
  nn::Module model;
  nn::Lora lora(model, {.rank = 1});
  const Variable table = Table();
  Sgd sgd;
  const Values results = Results({}, [&](const Exprs&) {
    const Expr loss = ReduceSum(Square(lora.Adapt(table)));
    sgd.Minimize(loss, model);
    return Exprs{lora.Adapt(table)};
  });
  EXPECT_EQ(Elements(table), Elements(Table()));
  EXPECT_NE(Elements(results[0]), Elements(table));
  ASSERT_EQ(lora.Merge(), absl::OkStatus());
  EXPECT_THAT(Elements(table), Near(Elements(results[0])));
}

TEST(Lora, RefusesATargetThatIsNotThere) {
  Encoder model;
  EXPECT_FALSE(nn::Lora(model).Merge().ok());
  model.Output();
  nn::Lora lora(model, {.targets = {"head", "*/quarry"}});
  EXPECT_THAT(ErrorOf({Noise({2, 3, 4})},
                      [&](const Exprs& in) { return Exprs{model(in[0])}; }),
              Says({"\"*/quarry\"", "attention/query/kernel"}));
  EXPECT_FALSE(lora.Merge().ok());
}

}  // namespace
}  // namespace lithe
