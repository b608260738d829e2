// Masks and probabilities: known values, and what is refused.

#include <cmath>

#include "lithe/dataset.h"
#include "tests/training/support.h"

namespace lithe {
namespace {

// One sequence of one feature, masked where `real` is 0.
Expr Sequence(const Expr& values, const std::vector<bool>& real) {
  return Reshape(values, {1, std::ssize(real), 1})
      .WithMask(ExpandDims(Tensor::Vector(real), 0));
}

Expr ErrorFromZero(const Expr& x) {
  return MeanSquaredError(Zeros(x.shape()), x);
}

std::vector<double> Joined(const Values& results) {
  std::vector<double> all;
  for (const Value& result : results) {
    for (double element : Elements(result)) all.push_back(element);
  }
  return all;
}

TEST(Masks, FollowPlainOpsUntilDropped) {
  nn::GlobalAveragePooling mean;
  const Values results = Results({Floats({1, 2, 3})}, [&](const Exprs& in) {
    const Expr x = Sequence(in[0], {true, true, false});
    const Expr doubled = (x + Relu(x)).WithMask({});
    return Exprs{ErrorFromZero(Squeeze(x, -1)),
                 ErrorFromZero(Reshape(x, {-1, 1})), mean(x + Relu(x)),
                 mean(doubled), Gradient(doubled, x)};
  });
  EXPECT_THAT(Joined(results), Near({2.5, 2.5, 3, 4, 2, 2, 2}));
}

TEST(Masks, AWindowSkipsHoles) {
  nn::Conv1D conv(nullptr, "conv",
                  {.filters = 1,
                   .kernel_size = 3,
                   .padding = Padding::kSame,
                   .kernel_initializer = init::Ones()});
  const Values results = Results({Floats({1, 9, 2, 4})}, [&](const Exprs& in) {
    return Exprs{conv(Sequence(in[0], {true, false, true, true}))};
  });
  EXPECT_THAT(Joined(results), Near({3, 0, 7, 6}));
}

TEST(Masks, NanInPaddingReachesNothing) {
  nn::Dense dense(
      nullptr, "dense",
      {.units = 1, .use_bias = false, .kernel_initializer = init::Ones()});
  nn::Masking masking(nullptr, "masking", {.mask_value = NAN});
  nn::GlobalAveragePooling mean;
  const Values results = Results({Floats({1, 2, NAN})}, [&](const Exprs& in) {
    const Expr x = Sequence(in[0], {true, true, false});
    const Expr loss = ErrorFromZero(dense(x));
    return Exprs{Gradient(loss, dense.trainable_variables()[0]),
                 mean(masking(x.WithMask({})))};
  });
  EXPECT_THAT(Joined(results), Near({5, 1.5}));
}

TEST(Masks, PaddedImagesAreAsIfAlone) {
  const Values images = {Noise({2, 3, 2}, 1), Noise({5, 2, 2}, 2),
                         Noise({4, 4, 2}, 3)};
  std::vector<Fields> examples;
  for (const Value& image : images) examples.push_back({{"x", image}});
  const Dataset data = Dataset::FromExamples(examples);
  nn::Sequential model;
  model.Add<nn::Conv2D>(
      "same", {.filters = 2, .kernel_size = {3, 2}, .padding = Padding::kSame});
  model.Add<nn::AveragePooling>("mean", {.window = {2, 2}, .strides = {1, 1}});
  model.Add<nn::Conv2D>("strided", {.filters = 2,
                                    .kernel_size = {3, 3},
                                    .strides = {2, 2},
                                    .padding = Padding::kSame});
  model.Add<nn::MaxPooling>("max",
                            {.window = {2, 2}, .padding = Padding::kSame});
  model.Add<nn::GlobalAveragePooling>("pool");
  EXPECT_THAT(Elements(Ok(Predict(
                  model, data.PaddedBatch(3, {.padding = {{"x", NAN}}})))),
              Near(Elements(Ok(Predict(model, data.Batch(1))))));

  const Value pixels = Ok(Predict(model[0], data.PaddedBatch(2)));
  EXPECT_EQ(pixels.TypeString(), "f32[3, ragged, ragged, 2]");
  EXPECT_EQ(Elements(pixels).size(), (2 * 3 + 5 * 2 + 4 * 4) * 2);

  nn::GlobalAveragePooling mean;
  const Dataset flat = Dataset::FromExamples(
      {{{"x", Floats({{{8}}})}}, {{"x", Floats({{{4}, {4}}, {{4}, {4}}})}}});
  EXPECT_THAT(Elements(Ok(Predict(mean, flat.PaddedBatch(2)))), Near({8, 4}));
}

TEST(Masks, ALostMaskFailsOnlyWhereItIsNeeded) {
  auto through = [](const std::function<Expr(const Expr&)>& use) {
    return [=](const Exprs& in) {
      const Expr x = Sequence(in[0], {true, true, false});
      return Exprs{use(Exp(TensorArrayExpr::Unstack(x).Read(0)))};
    };
  };
  const Values zeros = {Floats({0, 0, 0})};
  EXPECT_THAT(Joined(Results(zeros, through(std::identity()))),
              Near({1, 1, 1}));
  EXPECT_THAT(Joined(Results(zeros, through([](const Expr& y) {
                               return ReduceSum(y.WithMask({}));
                             }))),
              Near({3}));
  const auto names_the_op =
      Says({"Unstack at mask_rules_test.cc:", "WithMask({})"});
  EXPECT_THAT(ErrorOf(zeros, through(ErrorFromZero)), names_the_op);
  EXPECT_THAT(
      ErrorOf(zeros, through([](const Expr& y) { return ReduceMean(y); })),
      names_the_op);
}

TEST(Masks, SingleStepsDoNotHideShortRows) {
  const auto last_state = [](const Exprs& in) {
    const Exprs steps = SplitEvenly(Sequence(in[0], {true, true, false}), 3, 1);
    return Exprs{ErrorFromZero(steps[0] + steps[1] + steps[2])};
  };
  EXPECT_THAT(ErrorOf({Floats({1, 2, 3})}, last_state),
              Says({"SplitEvenly at mask_rules_test.cc:", "WithMask({})"}));
}

TEST(Masks, PassIntoAFunctionOrAreRefused) {
  auto mean = [](Expr x) { return ReduceMean(x); };
  auto apply = [](const Function& f) {
    return [f](const Exprs& in) {
      return Exprs{f.Apply({Sequence(in[0], {true, true, false})})};
    };
  };
  const Values x = {Floats({1, 2, 9})};
  EXPECT_THAT(Joined(Results(x, apply(TraceOnCall(mean)))), Near({1.5}));
  const Function declared =
      Ok(Trace({TensorSpec("x", kFloat32, {1, None, 1})}, mean));
  EXPECT_THAT(ErrorOf(x, apply(declared)), Says({"would count the padding"}));
}

TEST(Masks, ComeOutOfAFunction) {
  const Function positive =
      Ok(Trace({TensorSpec("x", kFloat32, {"n", "t"})},
               [](Expr x) { return std::pair(x.WithMask(x > 0), x); }));
  const Tensor x = Floats({{1, 3, -7}});
  EXPECT_EQ(Ok(positive.Call<Values>(x)).size(), 2);
  const Values results = Results({x}, [&](const Exprs& in) {
    const auto [masked, plain] =
        positive.Apply<std::tuple<Expr, Expr>>({in[0]});
    return Exprs{ReduceMean(masked), ReduceMean(plain)};
  });
  EXPECT_THAT(Joined(results), Near({2, -1}));
}

TEST(Masks, AShortRowIsNotLeftOutQuietly) {
  auto step = [](int64_t index) {
    return [=](const Exprs& in) {
      return Exprs{ReduceMean(in[0].WithMask(in[0] > 0)[{Slice(), index}])};
    };
  };
  const Values x = {Floats({{1, 2, 3}, {0, 0, 0}, {0, 5, 6}})};
  EXPECT_THAT(Joined(Results(x, step(1))), Near({4}));
  EXPECT_THAT(Joined(Results(x, step(-2))), Near({3.5}));
  for (int64_t index : {2, -3}) {
    EXPECT_THAT(ErrorOf(x, step(index)), Says({"has only 2", "WithMask"}));
  }
}

TEST(Masks, ALoopStateThatGainsOneLosesIt) {
  auto sum = [](bool like) {
    return [=](const Exprs& in) {
      const Expr x = Sequence(in[0], {true, true, false});
      const auto [count, total] = While(
          std::pair(0, like ? ZerosLike(x) : Zeros(x.shape())),
          [](Expr i, Expr) { return i < 2; },
          [&](Expr i, Expr y) { return std::pair(i + 1, y + x); });
      return Exprs{ReduceMean(total)};
    };
  };
  EXPECT_THAT(Joined(Results({Floats({1, 2, 9})}, sum(true))), Near({3}));
  EXPECT_THAT(ErrorOf({Floats({1, 2, 9})}, sum(false)), Says({"While at"}));
}

TEST(Probabilities, CrossEntropiesGoBackToTheLogits) {
  const LossOptions scaled = {.from_logits = false};
  const Values results =
      Results({Floats({{-20, 20}}), Floats({{1, 0}})}, [&](const Exprs& in) {
        const Expr &z = in[0], &y = in[1];
        auto moved = [](const Expr& p) {
          const Expr wide = Cast(Transpose(Stack({p, p})[1]), kFloat64);
          return Cast(Concat(SplitEvenly(Reshape(wide, {-1, 2}), 2, 1), 1),
                      kFloat32);
        };
        Exprs all;
        for (const Expr& loss :
             {BinaryCrossEntropy(y, Sigmoid(z), scaled),
              BinaryCrossEntropy(y, moved(Sigmoid(z)), scaled),
              BinaryCrossEntropy(y, Softmax(z), scaled),
              CrossEntropy(y, moved(Softmax(z)), scaled),
              SparseCrossEntropy(ArgMax(y), Softmax(z), scaled)}) {
          all.insert(all.end(), {loss, Gradient(loss, z)});
        }
        return all;
      });
  EXPECT_THAT(Joined(results), Near({20, -.5, .5, 20, -.5, .5, 40, -1, 1, 40,
                                     -1, 1, 40, -1, 1}));
}

TEST(Probabilities, ThatAreCertainAndRightCostNothing) {
  const Values results =
      Results({Floats({{INFINITY, -INFINITY}}), Floats({{0, -INFINITY}})},
              [](const Exprs& in) {
                Exprs all;
                for (int i : {0, 1}) {
                  const Expr loss = BinaryCrossEntropy(
                      in[i] >= 0, i == 0 ? Sigmoid(in[i]) : Softmax(in[i]),
                      {.from_logits = false});
                  all.insert(all.end(), {loss, Gradient(loss, in[i])});
                }
                return all;
              });
  EXPECT_THAT(Joined(results), Near({0, 0, 0, 0, 0, 0}));
}

TEST(Probabilities, AreRefusedAsLogits) {
  nn::Dense dense(nullptr, "dense", {.units = 1, .activation = "sigmoid"});
  const std::function<Expr(const Expr&)> models[] = {
      [](const Expr& z) { return Squeeze(Sigmoid(z), 1); },
      [&](const Expr& z) { return dense(z.WithMask(z[{Slice(), 0}] == 0)); },
      [](const Expr& z) {
        return Map(z, [](Expr row) { return Sigmoid(row); });
      },
      [](const Expr& z) { return Clip(Sigmoid(z), 0.1, 0.9); },
      [](const Expr& z) { return BooleanMask(Sigmoid(z), z == 0); },
      [](const Expr& z) { return Recompute([&] { return Sigmoid(z); }); }};
  for (const auto& model : models) {
    EXPECT_THAT(ErrorOf({Floats({{0}})},
                        [&](const Exprs& in) {
                          const Expr p = model(in[0]);
                          return Exprs{BinaryCrossEntropy(OnesLike(p), p)};
                        }),
                Says({"Sigmoid", "from_logits = false"}));
  }
}

TEST(Probabilities, CostNothingUntilTheirLogitsAreAskedFor) {
  auto count_ops = [](Expr activation(const Operand&)) {
    const Function f = Ok(TraceFor({Floats({{1, 2}})}, [&](const Exprs& in) {
      const Expr p = Reshape(activation(in[0]), {-1, 2});
      return Exprs{Stack(SplitEvenly(Cast(p, kFloat64), 2, 1))[0]};
    }));
    return std::ranges::count(f.IrText(), '\n');
  };
  EXPECT_EQ(count_ops(Sigmoid), count_ops(Tanh));
}

TEST(Probabilities, ThatALossBypassesAreNoSource) {
  EXPECT_THAT(
      ErrorOf({Floats({0})},
              [](const Exprs& in) {
                const Expr p = Sigmoid(in[0]);
                return Exprs{Gradient(
                    BinaryCrossEntropy(in[0], p, {.from_logits = false}), p)};
              }),
      Says({"gone back to their logits"}));
}

}  // namespace
}  // namespace lithe
