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

TEST(Optimizers, S20TheRateChangesWithNoRetrace) {
  const Variable w = Scalar(10);
  Sgd sgd({.learning_rate = 1});
  const Function step = StepOf(sgd, w);
  EXPECT_THAT(Walk(step, w, {1}), Near({9}));
  ASSERT_TRUE(sgd.set_learning_rate(0.5).ok());
  EXPECT_FALSE(sgd.set_learning_rate(NAN).ok());
  EXPECT_THAT(Walk(step, w, {1}), Near({8.5}));
  EXPECT_EQ(step.trace_count(), 1);
}

TEST(Optimizers, S21TwoModelsShareStepCode) {
  struct Model : nn::Module {
    explicit Model(double start) : start(start) {}
    Function TraceStep() {
      return Ok(Trace({}, [&] {
        sgd.Minimize(Square(Weight("w", {}, {init::Constant(start)})), *this);
      }));
    }
    double start;
    Sgd sgd{{.learning_rate = 0.1, .momentum = 0.9}};
  };
  Model a(1), b(2);
  ASSERT_TRUE(a.TraceStep().Call().ok());
  EXPECT_THAT(Elements(a.variables().at(0)), Near({0.8}));
  ASSERT_TRUE(b.TraceStep().Call().ok());
  ASSERT_TRUE(a.TraceStep().Call().ok());
  EXPECT_THAT(Elements(a.variables().at(0)), Near({0.46}));
  EXPECT_THAT(Elements(b.variables().at(0)), Near({1.6}));
  EXPECT_EQ(a.variables().size(), 1u);

  EXPECT_THAT(ErrorOf({}, [](const Exprs&) { return Exprs{Scalar(1)}; }),
              Says({"optimizers_test.cc:", "\"w\""}));
}

TEST(Optimizers, S24AResumeHasTheSameBits) {
  const AdamOptions options = {.learning_rate = 0.1, .epsilon = 1e-8};
  const Variable w = Scalar(1);
  Adam adam(options);
  const Function step = StepOf(adam, w);
  EXPECT_THAT(Walk(step, w, {1, 1}), Near({0.9, 0.8}));
  const std::string saved = Ok(Checkpoint().Add(w).Add(adam).SaveToBuffer());
  const std::vector<double> unbroken = Walk(step, w, {-1, -1});
  EXPECT_THAT(unbroken, Near({0.773801, 0.784298}));

  for (bool restore_before_tracing : {true, false}) {
    const Variable fresh = Scalar(1);
    Adam resumed(options);
    if (!restore_before_tracing) StepOf(resumed, fresh);
    Ok(Checkpoint().Add(fresh).Add(resumed).RestoreFromBuffer(saved));
    EXPECT_EQ(Walk(StepOf(resumed, fresh), fresh, {-1, -1}), unbroken);
    EXPECT_EQ(resumed.iterations(), 4);
  }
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
