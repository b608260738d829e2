// Situations that people meet when they train: losses, masks, optimiser state
// and resuming.

#include "lithe/training.h"

#include "tests/scenarios/scenario.h"

namespace lithe::harness {
namespace {

class Training : public Scenario {
 protected:
  // A step whose argument is the gradient of `w`.
  Program StepOf(Optimizer& optimizer, const Variable& w) const {
    return Traced({TensorSpec(kFloat32, {})}, [&](Expr gradient) {
      optimizer.Minimize(w * gradient, {w});
    });
  }
};
LITHE_IN_EVERY_FORM(Training);

const float kLn3 = std::log(3.0f);

float ValueOf(const Variable& w) { return Must(w.Read().Item<float>()); }

// The value of `w` after each step.
std::vector<float> Walk(const Program& step, const Variable& w,
                        const std::vector<float>& gradients) {
  std::vector<float> path;
  for (float gradient : gradients) {
    EXPECT_EQ(step.Call(gradient), absl::OkStatus());
    path.push_back(ValueOf(w));
  }
  return path;
}

testing::Matcher<std::vector<float>> Near(const std::vector<float>& wanted) {
  return testing::Pointwise(testing::FloatNear(1e-5f), wanted);
}

TEST_P(Training, S07AColumnAgainstAVector) {
  const Signature signature = {TensorSpec(kFloat32, {"n"}),
                               TensorSpec(kFloat32, {"n", 1})};
  const auto loss = Trace(signature, [](Expr y, Expr predicted) {
    return MeanSquaredError(y, predicted);
  });
  EXPECT_TRUE(Fails(loss, {"training_test.cc:", "MeanSquaredError", "f32[n]",
                           "f32[n, 1]", "Squeeze"}));
  const Program table =
      Traced(signature, [](Expr y, Expr predicted) { return predicted - y; });
  EXPECT_TRUE(Gives(table, {F32({1, 2, 3}), F32({{1}, {2}, {3}})},
                    {F32({{0, -1, -2}, {1, 0, -1}, {2, 1, 0}})}));
}

TEST_P(Training, S08AnEmptyBatch) {
  const Variable w("w", F32({1, 2}));
  nn::BatchNorm norm(nullptr, "norm");
  Sgd sgd({.learning_rate = 0.1});
  const Program step =
      Traced({TensorSpec(kFloat32, {"n", 2}), TensorSpec(kFloat32, {"n"})},
             [&](Expr x, Expr y) {
               const Expr predicted = Matmul(norm(x), w);
               const Expr sum = MeanSquaredError(
                   y, predicted, {.reduction = Reduction::kSum});
               const Expr mean = MeanSquaredError(y, predicted);
               const std::vector<Expr> results = {sum, mean, Gradient(sum, w),
                                                  Gradient(mean, w)};
               sgd.Minimize(sum, {w});
               return results;
             });
  const Variable moving_mean = norm.FindVariable("moving_mean").value();
  ASSERT_TRUE(moving_mean.Assign(F32({0.5, 0.5})).ok());
  EXPECT_EQ(
      Must(step.Call<std::vector<Value>>(HostZeros({0, 2}), HostZeros({0}))),
      (std::vector<Value>{F32(0), F32(0), F32({0, 0}), F32({0, 0})}));
  EXPECT_EQ(w.Read(), F32({1, 2}));
  EXPECT_EQ(moving_mean.Read(), F32({0.5, 0.5}));
}

TEST_P(Training, S12RaggedLabels) {
  auto loss_and_gradient = [](Expr labels, Expr logits) {
    const Expr loss = SparseCrossEntropy(labels, logits);
    return std::pair(loss, Gradient(loss, logits));
  };
  const RaggedTensorSpec logits(kFloat32, {None, Ragged, 2});
  const Program f = Traced({RaggedTensorSpec(kInt32, {None, Ragged}), logits},
                           loss_and_gradient);
  EXPECT_TRUE(Gives(
      f,
      {Must(RaggedTensor::FromList<int32_t>({{0, 1}, {1}})),
       Rows({{{0, 0}, {0, kLn3}}, {{kLn3, 0}}})},
      {F32(0.789041f),
       Rows({{{-1 / 6.f, 1 / 6.f}, {1 / 12.f, -1 / 12.f}}, {{0.25, -0.25}}})}));
  EXPECT_TRUE(
      Fails(Trace({TensorSpec(kInt32, {None}), logits}, loss_and_gradient),
            {"SparseCrossEntropy", "one label for each sequence"}));
}

TEST_P(Training, S15AQueryWithNothingToLookAt) {
  // With queries of [1] and one key vector each, the keys are the scores.
  const Program f =
      Traced({TensorSpec(kFloat32, {"n", 3, 1}), TensorSpec(kFloat32, {3, 1}),
              TensorSpec(kInt32, {"n", 1, 3})},
             [](Expr keys, Expr values, Expr seen) {
               const Expr weights =
                   ScaledDotProductWeights(Ones({1, 1, 1}), ExpandDims(keys, 2),
                                           {.mask = ExpandDims(seen == 1, 1)});
               const Expr output = Matmul(Squeeze(weights, 1), values);
               return std::pair(output, Gradients(output, {keys, values}));
             });
  EXPECT_TRUE(Gives(
      f,
      {F32({{{0}, {kLn3}, {50}}, {{0}, {kLn3}, {50}}}), F32({{4}, {8}, {100}}),
       I32({{{1, 1, 0}}, {{0, 0, 0}}})},
      {F32({{{7}}, {{0}}}), F32({{{-0.75}, {0.75}, {0}}, {{0}, {0}, {0}}}),
       F32({{0.25}, {0.75}, {0}})}));
}

TEST_P(Training, S20TheLearningRateChanges) {
  const Variable w("w", F32(10));
  Sgd sgd({.learning_rate = 1});
  const Program step = StepOf(sgd, w);
  EXPECT_THAT(Walk(step, w, {1}), Near({9}));
  ASSERT_TRUE(sgd.set_learning_rate(0.5).ok());
  EXPECT_FALSE(sgd.set_learning_rate(NAN).ok());
  EXPECT_THAT(Walk(step, w, {1}), Near({8.5}));
  EXPECT_EQ(step.function().trace_count(), 1);
}

TEST_P(Training, S21TwoModelsOnePieceOfStepCode) {
  struct Model : nn::Module {
    explicit Model(double start) : start(start) {}
    void Step() {
      sgd.Minimize(Square(Weight("w", {}, {init::Constant(start)})), *this);
    }
    double start;
    Sgd sgd{{.learning_rate = 0.1, .momentum = 0.9}};
  };
  auto step = [&](Model& model) {
    EXPECT_EQ(Traced({}, [&] { model.Step(); }).Call(), absl::OkStatus());
    return ValueOf(model.variables().at(0));
  };
  Model a(1);
  Model b(2);
  EXPECT_THAT((std::vector{step(a), step(b), step(a)}), Near({0.8, 1.6, 0.46}));
  EXPECT_EQ(a.variables().size(), 1u);
  EXPECT_TRUE(Fails(Trace({}, [] { return Expr(Variable("w", F32(1))); }),
                    {"training_test.cc:", "\"w\""}));
}

TEST_P(Training, S24StopAndResume) {
  const AdamOptions options = {.learning_rate = 0.1, .epsilon = 1e-8};
  const Variable w("w", F32(1));
  Adam adam(options);
  const Program step = StepOf(adam, w);
  EXPECT_THAT(Walk(step, w, {1, 1}), Near({0.9, 0.8}));
  const std::string saved = Must(Checkpoint().Add(w).Add(adam).SaveToBuffer());
  const std::vector<float> unbroken = Walk(step, w, {-1, -1});
  EXPECT_THAT(unbroken, Near({0.773801, 0.784298}));

  for (bool restore_before_tracing : {true, false}) {
    const Variable fresh("w", F32(1));
    Adam resumed(options);
    if (!restore_before_tracing) StepOf(resumed, fresh);
    Must(Checkpoint().Add(fresh).Add(resumed).RestoreFromBuffer(saved));
    EXPECT_EQ(Walk(StepOf(resumed, fresh), fresh, {-1, -1}), unbroken);
    EXPECT_EQ(resumed.iterations(), 4);
  }
}

// tests/aot checks that a program which does this links no compiler.
TEST_P(Training, S25BatchesOfAnySize) {
  const Variable w("w", F32(0));
  Sgd sgd({.learning_rate = 0.1});
  const TensorSpec batch(kFloat32, {"n"});
  const Program step = Traced({batch, batch}, [&](Expr x, Expr y) {
    const Expr loss = MeanSquaredError(y, w * x);
    sgd.Minimize(loss, {w});
    return std::pair(loss, Expr(w));
  });
  EXPECT_TRUE(Gives(step, {F32({1, 2}), F32({2, 4})}, {F32(10), F32(1)}));
  EXPECT_TRUE(Gives(step, {F32({3}), F32({6})}, {F32(9), F32(2.8)}));
  EXPECT_TRUE(
      Gives(step, {F32({1, 1, 2}), F32({2, 2, 4})}, {F32(1.28), F32(2.48)}));
}

}  // namespace
}  // namespace lithe::harness
