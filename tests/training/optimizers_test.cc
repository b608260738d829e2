#include <cmath>

#include "tests/training/support.h"

namespace lithe {
namespace {

Variable Scalar(float value, std::string name = "w") {
  return Variable(std::move(name), Tensor::Scalar(value));
}

// A step whose argument is the gradient of `w`.
Function StepOf(Optimizer& optimizer, const Variable& w,
                const UpdateOptions& options = {}) {
  return Ok(Trace({TensorSpec(kFloat32, {})}, [&](Expr gradient) {
    optimizer.Minimize(w * gradient, {w}, options);
  }));
}

// The value of `w` after each step.
std::vector<double> Walk(const Function& step, const Variable& w,
                         const std::vector<float>& gradients) {
  std::vector<double> path;
  for (float gradient : gradients) {
    EXPECT_EQ(step.Call(gradient), absl::OkStatus());
    path.push_back(Elements(w)[0]);
  }
  return path;
}

TEST(Optimizers, AdamTakesEitherFormOfEpsilon) {
  for (bool after : {false, true}) {
    const Variable w = Scalar(0);
    Adam adam({.learning_rate = 1,
               .beta_2 = 0.75,
               .epsilon = 1,
               .epsilon_after_correction = after});
    EXPECT_THAT(Walk(StepOf(adam, w), w, {1}), Near({after ? -0.5 : -1. / 3}));
  }
}

TEST(Optimizers, SchedulesScaleTheRate) {
  const std::pair<Schedule, std::vector<double>> cases[] = {
      {schedule::WarmUp(4), {.25, .5, .75, 1, 1}},
      {schedule::InverseSqrt(2), {.5, 1, std::sqrt(2. / 3), std::sqrt(.5)}},
      {schedule::Cosine(2, 0.2), {1, .6, .2, .2}},
      {schedule::Step(2, 0.1), {1, 1, .1, .1, .01}},
      {schedule::WarmUp(2, schedule::Cosine(2)), {.5, 1, 1, .5, 0}},
      {[](const Expr& step) { return 1 / (step + 1); }, {1, .5}}};
  for (const auto& [schedule, factors] : cases) {
    const Variable w = Scalar(0);
    Sgd sgd({.learning_rate = 2}, {.schedule = schedule});
    std::vector<double> expected;
    double total = 0;
    for (double factor : factors) expected.push_back(total -= 2 * factor);
    EXPECT_THAT(Walk(StepOf(sgd, w), w, std::vector<float>(factors.size(), 1)),
                Near(expected));
  }
}

TEST(Optimizers, AccumulationUpdatesFromTheClippedMean) {
  const Variable w = Scalar(0);
  Sgd sgd({.learning_rate = 1, .momentum = 0.5},
          {.global_clipnorm = 4, .accumulation_steps = 2});
  EXPECT_THAT(Walk(StepOf(sgd, w), w, {1, 5, 10, 20, 7}),
              Near({0, -3, -3, -8.5, -8.5}));
  EXPECT_EQ(sgd.iterations(), 2);
}

TEST(Optimizers, AccumulationWeighsStepsAndCanApplyTheRest) {
  const Variable w = Scalar(0), other = Scalar(0, "other");
  Sgd sgd({.learning_rate = 1}, {.accumulation_steps = 3});
  const Function step = Ok(Trace({TensorSpec(kFloat32, {None})}, [&](Expr x) {
    sgd.Minimize(ReduceMean(w * x), {w}, {.count = x.dim(0)});
  }));
  const Function rest = Ok(Trace({}, [&] { sgd.ApplyAccumulated(); }));
  EXPECT_TRUE(step.Call(Floats({1, 2, 3})).ok());
  EXPECT_TRUE(step.Call(Floats({10})).ok());
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(rest.Call().ok());
    EXPECT_EQ(*w.Read().Item<float>(), -4);
    EXPECT_EQ(sgd.iterations(), 1);
  }
  EXPECT_THAT(
      Trace({}, [&] { sgd.Minimize(other * 2, {other}); }).status().ToString(),
      Says({"also accumulates gradients for \"w\""}));
}

TEST(Optimizers, ARestoreKeepsARateThatTheProgramChanged) {
  const Variable w = Scalar(0);
  Sgd saved({.learning_rate = 1}), same({.learning_rate = 1}),
      changed({.learning_rate = 2});
  StepOf(saved, w);
  EXPECT_TRUE(saved.set_learning_rate(0.5).ok());
  const std::string bytes = Ok(Checkpoint().Add(saved).SaveToBuffer());
  for (Sgd* each : {&same, &changed}) {
    Ok(Checkpoint().Add(*each).RestoreFromBuffer(bytes));
  }
  EXPECT_EQ(same.learning_rate(), 0.5);
  EXPECT_EQ(changed.learning_rate(), 2);
}

// The penalty is (2wx - 1)^2, whose gradient in w is 4x(2wx - 1).
TEST(Optimizers, MinimizeAPenaltyOnAnInnerGradient) {
  const Variable w = Scalar(1);
  Sgd sgd({.learning_rate = 0.125});
  const Function step = Ok(Trace({TensorSpec(kFloat32, {})}, [&](Expr x) {
    sgd.Minimize(Square(Gradient(w * x * x, x) - 1), {w});
  }));
  EXPECT_THAT(Walk(step, w, {1, 2}), Near({0.5, -0.5}));
}

TEST(Optimizers, ANonFiniteStepFailsAndChangesNothing) {
  const Variable w = Scalar(1, "scale");
  Adam adam;
  const Function step = Ok(Trace({TensorSpec(kFloat32, {})}, [&](Expr x) {
    adam.Minimize(Sqrt(w * x), {w}, {.check_finite = true});
  }));
  const std::vector<Tensor> before = ReadVariables(adam.variables());
  EXPECT_THAT(step.Call(0.f).ToString(), Says({"gradient of \"scale\""}));
  EXPECT_THAT(step.Call(-1.f).ToString(), Says({"the loss is"}));
  EXPECT_EQ(ReadVariables(adam.variables()), before);
  EXPECT_THAT(Walk(step, w, {1}), Near({0.999}));
}

TEST(Optimizers, AUsersOwnGetsSlotsAndGivenGradients) {
  struct SignMomentum : Optimizer {
    SignMomentum() : Optimizer("sign", 0.5, {}) {}
    void Update(const Step& step) override {
      for (size_t i = 0; i < step.weights.size(); ++i) {
        const Variable sum = Slot(step.weights[i], "sum");
        AssignAdd(sum, step.gradients[i]);
        AssignSub(step.weights[i],
                  Sign(sum) * Cast(step.learning_rate, kFloat32));
      }
    }
  } optimizer;
  const Variable w = Scalar(0), skipped = Scalar(0, "skipped");
  const Function step = Ok(Trace({TensorSpec(kFloat32, {})}, [&](Expr g) {
    optimizer.ApplyGradients({g, Expr()}, {w, skipped});
  }));
  EXPECT_THAT(Walk(step, w, {3, -1, -5}), Near({-0.5, -1, -0.5}));
  EXPECT_EQ(optimizer.variables().back().name(), "sign/w/sum");
}

TEST(Optimizers, MistakesNameTheCauseAndTheFix) {
  const Variable w = Scalar(1), twin = Scalar(2);
  auto error = [](const std::function<void(Adam&, const Expr&)>& use) {
    Adam adam;
    return ErrorOf({Floats({1, 2})}, [&](const Exprs& in) {
      use(adam, in[0]);
      return Exprs{};
    });
  };
  EXPECT_THAT(error([&](Adam& adam, Expr x) {
                adam.Minimize(ReduceSum(Cast(x > w, kFloat32)), {w});
              }),
              Says({"optimizers_test.cc:", "reaches none", "\"w\""}));
  EXPECT_THAT(error([&](Adam& adam, Expr x) { adam.Minimize(x * w, {w}); }),
              Says({"must be a float scalar"}));
  EXPECT_THAT(error([&](Adam& adam, Expr x) { adam.ApplyGradients({x}, {w}); }),
              Says({"\"w\" is f32[]", "its gradient is f32["}));
  EXPECT_THAT(error([&](Adam& adam, Expr) { adam.Minimize(w * 2, {w, w}); }),
              Says({"listed twice"}));
  EXPECT_THAT(
      error([&](Adam& adam, Expr) { adam.Minimize(w * twin, {w, twin}); }),
      Says({"two variables are named \"w\""}));
}

}  // namespace
}  // namespace lithe
