// Private steps, their batches and their accountant.

#include <set>

#include "lithe/layers.h"
#include "lithe/poisson_batches.h"
#include "lithe/privacy.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

using Example = const std::vector<Expr>&;

class PrivateStepTest : public OnBackend {
 protected:
  absl::StatusOr<Function> Step(PrivateTraining& privacy,
                                const PrivateTraining::ExampleLoss& loss,
                                bool distributed = false) {
    return Trace({TensorSpec(kFloat32, {"batch", 2})},
                 [&](Expr x) {
                   batch = x;
                   return privacy.Minimize(sgd, {x}, loss, {w});
                 },
                 {.mode = Mode::kTraining,
                  .backend = GetParam(),
                  .distributed = distributed});
  }

  // Its gradient is the example.
  Function LinearStep(PrivateTraining& privacy) {
    return Must(Step(privacy, [&](Example x) { return ReduceSum(x[0] * w); }));
  }

  Variable w{"w", F32({0, 0})};
  Sgd sgd{{.learning_rate = 1}};
  Expr batch;
  const PrivacyOptions usual = {.example_count = 100, .batch_size = 4};
};
LITHE_ON_BOTH_BACKENDS(PrivateStepTest);

TEST_P(PrivateStepTest, ClipsEachExampleAndDividesByTheExpectedSize) {
  PrivateTraining privacy({.example_count = 100,
                           .batch_size = 4,
                           .clip_norm = 5,
                           .noise_multiplier = 0});
  const Tensor rows =
      F32({{30, 40}, {1, 0}, {0, 0}, {NAN, 1}, {INFINITY, 1}, {0, -3e30F}});
  ASSERT_TRUE(LinearStep(privacy).Call(rows).ok());
  EXPECT_TRUE(AreClose(w.Read(), F32({-1, 0.25}))) << w.Read();
  EXPECT_EQ(Must(privacy.Epsilon(1e-5)), INFINITY);
}

TEST_P(PrivateStepTest, AnEmptyBatchGetsNoiseOfTheStatedSize) {
  PrivateTraining privacy({.example_count = 100,
                           .batch_size = 4,
                           .clip_norm = 3,
                           .noise_multiplier = 2,
                           .seed = 1});
  const Function step = LinearStep(privacy);
  double squares = 0;
  for (int i = 0; i < 4000; ++i) {
    ASSERT_TRUE(w.Assign(F32({0, 0})).ok() &&
                step.Call(HostZeros({0, 2})).ok());
    for (double each : w.Read().ToVector<double>()) squares += each * each;
  }
  EXPECT_NEAR(std::sqrt(squares / 8000), 1.5, 0.04);
  EXPECT_EQ(privacy.steps(), 4000);
  EXPECT_NEAR(Must(privacy.Epsilon(1e-5)),
              Must(EpsilonFor(2, {.sampling_rate = 0.04, .steps = 4000})),
              1e-9);
}

TEST_P(PrivateStepTest, ARestoreKeepsTheAccountButRepeatsNoNoise) {
  const std::string path = testing::TempDir() + "lithe-private-" +
                           std::to_string(getpid()) + ".safetensors";
  PrivateTraining first(usual);
  EXPECT_EQ(Must(first.Epsilon(1e-5)), 0);
  ASSERT_TRUE(LinearStep(first).Call(HostZeros({1, 2})).ok());
  ASSERT_TRUE(Checkpoint().Add(first).Add(w).Save(path).ok());
  std::set<float> weights;
  for (int run = 0; run < 2; ++run) {
    PrivateTraining resumed(usual);
    ASSERT_TRUE(Checkpoint().Add(resumed).Add(w).Restore(path).ok());
    ASSERT_TRUE(LinearStep(resumed).Call(HostZeros({1, 2})).ok());
    weights.insert(w.Read().ToVector<float>()[0]);
    EXPECT_NEAR(Must(resumed.Epsilon(1e-5)),
                Must(EpsilonFor(1, {.sampling_rate = 0.04, .steps = 2})), 1e-9);
  }
  EXPECT_EQ(weights.size(), 2);
  std::remove(path.c_str());
}

TEST_P(PrivateStepTest, DrawsAreSecretAndTheirGeneratorTellsNothing) {
  PrivateTraining privacy(usual);
  const Generator generator(1);
  const Function step = Must(Step(privacy, [&](Example x) {
    return ReduceSum(x[0] * w) + generator.Uniform(ShapeExpr());
  }));
  std::set<float> draws;
  std::set<int64_t> states;
  for (int64_t rows : {1, 2, 3}) {
    generator.Seed(1);
    draws.insert(
        Must(step.Call<Tensor>(HostZeros({rows, 2}))).ToVector<float>()[0]);
    states.insert(generator.state().Read().ToVector<int64_t>()[0]);
  }
  EXPECT_GT(draws.size(), 1);
  EXPECT_EQ(states.size(), 1);
}

TEST_P(PrivateStepTest, RefusesWhatWouldBreakTheGuarantee) {
  PrivateTraining privacy(usual);
  const auto linear = [&](Example x) { return ReduceSum(x[0] * w); };
  const Variable seen("seen", F32({0, 0}), {.trainable = false});
  EXPECT_TRUE(Fails(
      Step(privacy, [&](Example x) { return Assign(seen, x[0]), linear(x); }),
      {"assigns \"seen\""}));
  EXPECT_TRUE(Fails(
      Step(privacy, [&](Example x) { return linear(x) * ReduceSum(batch); }),
      {"whole batch"}));
  EXPECT_TRUE(
      Fails(Step(privacy, [&](Example x) { return linear(x) / batch.dim(0); }),
            {"size of the batch"}));
  nn::BatchNorm norm(nullptr, "norm");
  EXPECT_TRUE(Fails(
      Step(privacy,
           [&](Example x) { return linear({norm(ExpandDims(x[0], 0))}); }),
      {"BatchNorm", "inside a Map"}));
  EXPECT_TRUE(Fails(Step(privacy, linear, /*distributed=*/true),
                    {"cannot be distributed"}));
  EXPECT_TRUE(Fails(Step(privacy, [&](Example x) { return x[0] * w; }),
                    {"must be a float scalar"}));
  PrivateTraining unsized({});
  EXPECT_TRUE(Fails(Step(unsized, linear), {"example_count"}));
}

TEST_P(PrivateStepTest, RefusesStatisticsOfTheBatchWhereverTheyAreTaken) {
  PrivateTraining privacy(usual);
  const auto trace = [&](const std::function<Expr(Expr)>& prepare,
                         bool uses_all_labels) {
    const auto step = [&](Expr xs, Expr labels) {
      const auto loss = [&](Example x) {
        return ReduceSum(x[0] * w * (uses_all_labels ? labels[0] : x[0][0]));
      };
      return privacy.Minimize(sgd, {prepare(xs)}, loss, {w});
    };
    return Trace(
        {TensorSpec(kFloat32, {"batch", 2}), TensorSpec(kFloat32, {"batch"})},
        step, {.mode = Mode::kTraining, .backend = GetParam()});
  };
  const auto each = [](Expr xs) { return Normalize(xs, 1); };
  EXPECT_EQ(trace(each, false).status(), absl::OkStatus());
  EXPECT_TRUE(Fails(trace(each, true), {"whole batch"}));
  EXPECT_TRUE(
      Fails(trace([](Expr xs) { return xs - ReduceMean(xs, 0); }, false),
            {"statistic"}));
  nn::BatchNorm norm(nullptr, "norm");
  EXPECT_TRUE(
      Fails(trace([&](Expr xs) { return norm(xs); }, false), {"statistic"}));
}

Dataset Numbers(int count) {
  std::vector<int64_t> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = i;
  return Dataset::FromTensors({{"x", Tensor::Vector(numbers)}});
}

std::vector<std::vector<int64_t>> Epoch(const Dataset& batches, int epoch = 0) {
  std::vector<std::vector<int64_t>> all;
  for (const Fields& batch : Must(batches.ToVector(epoch))) {
    all.push_back(batch.Find("x")->tensor()->ToVector<int64_t>());
  }
  return all;
}

TEST(PoissonBatches, TakeEachExampleByItsOwnChance) {
  const Dataset batches = PoissonBatches(Numbers(10), 2, {.seed = 3});
  std::vector<double> taken(10);
  double empty = 0;
  for (int epoch = 0; epoch < 400; ++epoch) {
    for (const std::vector<int64_t>& batch : Epoch(batches, epoch)) {
      EXPECT_EQ(std::set(batch.begin(), batch.end()).size(), batch.size());
      for (int64_t example : batch) taken[example] += 1.0 / 2000;
      if (batch.empty()) empty += 1.0 / 2000;
    }
  }
  EXPECT_THAT(taken, testing::Each(testing::DoubleNear(0.2, 0.03)));
  EXPECT_NEAR(empty, std::pow(0.8, 10), 0.02);
  EXPECT_EQ(Epoch(batches), Epoch(batches));
}

TEST(PoissonBatches, AreNewInEachPassWithoutASeed) {
  const Dataset batches = PoissonBatches(Numbers(200), 100);
  EXPECT_NE(Epoch(batches), Epoch(batches));
  EXPECT_EQ(Epoch(PoissonBatches(Numbers(3), 3)),
            (std::vector<std::vector<int64_t>>{{0, 1, 2}}));
}

TEST(PoissonBatches, RefuseExamplesThatTheAccountantDoesNotAssume) {
  EXPECT_TRUE(Fails(PoissonBatches(Numbers(9), 10).status(), {"from 1 to"}));
  EXPECT_TRUE(
      Fails(PoissonBatches(Numbers(9).Repeat(2), 1).status(), {"once"}));
  EXPECT_TRUE(
      Fails(PoissonBatches(Numbers(9).Batch(3), 1).status(), {"single"}));
  const PrivateTraining privacy({.example_count = 10, .batch_size = 2});
  EXPECT_TRUE(Fails(privacy.Batches(Numbers(9)).status(), {"example_count"}));
}

// The figures are those of the RDPAccountant of Opacus 1.6.
TEST(Accountant, AgreesWithOpacus) {
  EXPECT_NEAR(Must(EpsilonFor(1.1, {256.0 / 60000, 14063, 1e-05})), 2.596656,
              1e-5);
  EXPECT_NEAR(Must(EpsilonFor(0.5, {0.01, 100, 1e-06})), 9.498215, 1e-5);
  EXPECT_NEAR(Must(EpsilonFor(4, {0.1, 50, 1e-05})), 0.757679, 1e-5);
  EXPECT_NEAR(Must(EpsilonFor(2, {1, 10, 1e-05})), 8.079406, 1e-5);
}

TEST(Accountant, FindsTheLeastNoiseForABudget) {
  const PrivacyPlanOptions plan = {.sampling_rate = 0.01, .steps = 1000};
  const double noise = Must(NoiseMultiplierFor(3, plan));
  EXPECT_LE(Must(EpsilonFor(noise, plan)), 3);
  EXPECT_GT(Must(EpsilonFor(noise / 1.002, plan)), 3);
  EXPECT_TRUE(Fails(NoiseMultiplierFor(1e-9, plan), {"no noise"}));
  EXPECT_TRUE(Fails(EpsilonFor(1, {.steps = 1}), {"sampling_rate"}));
  EXPECT_TRUE(Fails(EpsilonFor(1, {0.1, 1, 0}), {"delta"}));
}

}  // namespace
}  // namespace lithe::harness
