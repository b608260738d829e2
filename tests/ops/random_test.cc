// The distributions of seeded draws. Each bound is over five standard errors.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class RandomOps : public OpTest {};
LITHE_ON_BOTH_BACKENDS(RandomOps);

constexpr int kDraws = 20000;

std::vector<double> Sorted(const Value& draws) {
  std::vector<double> sample = draws.tensor()->ToVector<double>();
  std::ranges::sort(sample);
  return sample;
}

// The Kolmogorov-Smirnov distance from a distribution.
double Distance(const std::vector<double>& sample,
                const std::function<double(double)>& cdf) {
  double distance = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    distance = std::max(distance,
                        std::abs(cdf(sample[i]) - (i + 0.5) / sample.size()));
  }
  return distance;
}
constexpr double kMostDistance = 0.02;

double Share(const std::vector<double>& sample, double value) {
  return static_cast<double>(std::ranges::count(sample, value)) / sample.size();
}

double NormalCdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

TEST_P(RandomOps, FloatsFollowTheirDistributions) {
  const Generator random(1);
  for (DType dtype : {kFloat32, kFloat64}) {
    auto uniform = Sorted(
        Must(Evaluate({}, FORMULA(random.Uniform({kDraws}, {-1, 3, dtype})))));
    EXPECT_LT(Distance(uniform, [](double x) { return (x + 1) / 4; }),
              kMostDistance);
    EXPECT_GE(uniform.front(), -1);
    EXPECT_LT(uniform.back(), 3);

    auto normal = Sorted(
        Must(Evaluate({}, FORMULA(random.Normal({kDraws}, {5, 2, dtype})))));
    EXPECT_LT(Distance(normal, [](double x) { return NormalCdf((x - 5) / 2); }),
              kMostDistance);

    auto truncated = Sorted(Must(Evaluate(
        {}, FORMULA(random.TruncatedNormal({kDraws}, {.dtype = dtype})))));
    auto cdf = [](double x) {
      return (NormalCdf(x) - NormalCdf(-2)) / (NormalCdf(2) - NormalCdf(-2));
    };
    EXPECT_LT(Distance(truncated, cdf), kMostDistance);
    EXPECT_NEAR(truncated.front(), -1.99, 0.01);
    EXPECT_NEAR(truncated.back(), 1.99, 0.01);
  }
}

TEST_P(RandomOps, UniformNeverReachesItsUpperBound) {
  const Generator random(2);
  auto sample = Sorted(
      Must(Evaluate({}, FORMULA(random.Uniform({100}, {0x1p23, 0x1p23 + 1})))));
  EXPECT_EQ(sample.back(), 0x1p23);
}

TEST_P(RandomOps, DiscreteDrawsHaveTheirShares) {
  const Generator random(3);
  auto draw = [&](const Formula& formula) {
    return Sorted(Must(Evaluate({F32({0.25, 0, 0.75})}, formula)));
  };
  EXPECT_NEAR(Share(draw(FORMULA(random.Bernoulli({kDraws}, 0.9))), 1), 0.9,
              0.02);
  EXPECT_NEAR(Share(draw(FORMULA(random.Bernoulli({kDraws}, x[0]))), 1), 0.25,
              0.02);
  EXPECT_EQ(Share(draw(FORMULA(random.Bernoulli({kDraws}, 0))), 1), 0);
  EXPECT_EQ(Share(draw(FORMULA(random.Bernoulli({kDraws}, 1))), 1), 1);

  auto integers = draw(FORMULA(random.Integers({kDraws}, x.dim(0))));
  for (int value : {0, 1, 2}) EXPECT_NEAR(Share(integers, value), 1. / 3, 0.02);

  auto classes =
      draw(FORMULA(random.Categorical(BroadcastTo(Log(x), {kDraws, 3}))));
  EXPECT_NEAR(Share(classes, 0), 0.25, 0.02);
  EXPECT_EQ(Share(classes, 1), 0);
}

TEST_P(RandomOps, DrawsAreIndependent) {
  const Generator random(4);
  auto product = [&](In) {
    Expr first = random.Normal({kDraws});
    return ReduceMean(first * random.Normal({kDraws}));
  };
  EXPECT_NEAR(Sorted(Must(Evaluate({}, product)))[0], 0, 0.04);
}

TEST_P(RandomOps, ARaggedDrawNumbersItsElementsInOrder) {
  const Generator random(5);
  const RaggedTensor rows = Rows({{1, 2, 3}, {}, {4, 5}});
  Value ragged =
      Must(Evaluate({rows}, FORMULA(random.Uniform(DrawShape::Like(x)))));
  random.Seed(5);
  Value flat = Must(Evaluate({}, FORMULA(random.Uniform({5}))));
  EXPECT_EQ(ragged, Value(Must(rows.WithValues(*flat.tensor()))));
}

TEST_P(RandomOps, RefusesBadParameters) {
  const Generator random;
  EXPECT_TRUE(Refuses({}, FORMULA(random.Uniform({2}, {1, 1})), {"less than"}));
  EXPECT_TRUE(Refuses({}, FORMULA(random.Normal({2}, {0, -1})), {"stddev"}));
  EXPECT_TRUE(
      Refuses({}, FORMULA(random.Normal({2}, {.dtype = kInt32})), {"floats"}));
  EXPECT_TRUE(Refuses({}, FORMULA(random.Integers({2}, 0)), {"positive"}));
  EXPECT_TRUE(Refuses({}, FORMULA(random.Bernoulli({2}, 1.5)), {"[0, 1]"}));
  EXPECT_TRUE(Refuses({F32(-1)}, FORMULA(random.Bernoulli({2}, x)), {"is -1"}));
  EXPECT_TRUE(Refuses({}, FORMULA(Generator().Uniform({2})), {"generator"}));
  EXPECT_EQ(random.state().Read(), Tensor::Scalar<int64_t>(0));
}

}  // namespace
}  // namespace lithe::harness
