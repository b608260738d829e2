// What is not chosen gets a gradient of exactly zero, whatever its slope.

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class Choices : public OpTest {
 protected:
  // The gradient for the first argument.
  std::string Slope(const std::vector<Value>& arguments,
                    const Formula& formula) const {
    // A NaN shows as 999, and a zero without its sign.
    return Show(arguments, [&](In in) {
      const Expr slope = Gradient(formula(in), in[0]);
      return Select(IsNan(slope), 999, Select(slope == 0, 0, slope));
    });
  }
};
LITHE_ON_BOTH_BACKENDS(Choices);

const Tensor kSigned = F32({-1, 0, 4});
const Tensor kFromZero = F32({0, 4});

TEST_P(Choices, ThroughChainsOfElementwiseOps) {
  EXPECT_EQ(Slope({kSigned}, FORMULA(Select(x > 0, Sqrt(x), 0))),
            "[0, 0, 0.25]");
  EXPECT_EQ(
      Slope({kSigned}, FORMULA(Select(x <= 0, x, -Square(Sqrt(x)) * 3 + 1))),
      "[1, 1, -3]");
  EXPECT_EQ(Slope({kSigned}, FORMULA(Select(x > 0, 16 / x + Pow(x, 0.5), 0))),
            "[0, 0, -0.75]");
  EXPECT_EQ(
      Slope({kSigned}, FORMULA(Select(x > 0, Softplus(100 * Sqrt(x)), 0))),
      "[0, 0, 25]");
  EXPECT_EQ(
      Slope({kSigned},
            FORMULA(Select(x > 0, Cast(Sqrt(Cast(x, kFloat64)), kFloat32), 0))),
      "[0, 0, 0.25]");
  EXPECT_EQ(Slope({F32(2), F32({NAN, 3})}, FORMULA(Select(IsNan(y), 0, x * y))),
            "3");
}

TEST_P(Choices, ThroughBroadcastsAndLayout) {
  const Tensor column = F32({{-1}, {4}});
  const Tensor weights = F32({{0, 0, 0}, {1, 0, 3}});
  EXPECT_EQ(Slope({column, weights}, FORMULA(Select(y > 0, Sqrt(x) * y, 0))),
            "[[0], [1]]");
  EXPECT_EQ(Slope({column, Rows({{0, 0}, {1, 0, 3}})},
                  FORMULA(Select(y > 0, Sqrt(x) * y, 0))),
            "[[0], [1]]");
  auto moved = [](const Expr& x) {
    return Concat({Transpose(x)[0], Gather(x, I32({1, 1}))[{Slice(), 0}]});
  };
  EXPECT_EQ(Slope({column}, FORMULA(Select(moved(x) > 0, moved(Sqrt(x)), 0))),
            "[[0], [0.75]]");
}

TEST_P(Choices, SharedAndNested) {
  auto both_sides = [](const Expr& x) {
    const Expr root = Sqrt(x);
    return Select(x > 2, root, Select(x > 0, 2 * root, x));
  };
  EXPECT_EQ(Slope({F32({-1, 1, 4})}, FORMULA(both_sides(x))), "[1, 1, 0.25]");
  auto used_elsewhere = [](const Expr& x) {
    const Expr root = Sqrt(x);
    return Select(x > 2, root, 0) + root;
  };
  EXPECT_EQ(Slope({F32({-1, 1, 4})}, FORMULA(used_elsewhere(x))),
            "[999, 0.5, 0.5]");
}

TEST_P(Choices, InSecondDerivatives) {
  EXPECT_EQ(Slope({kSigned}, FORMULA(Gradient(Select(x > 0, Sqrt(x), 0), x))),
            "[0, 0, -0.03125]");
  // A cotangent that only happens to be zero has its derivative.
  EXPECT_EQ(Slope({F32({-1, 4})},
                  FORMULA(Gradient(Square(Select(x > 0, Sqrt(x) - 2, 0)), x))),
            "[0, 0.125]");
}

TEST_P(Choices, OfExtremes) {
  EXPECT_EQ(Slope({kFromZero}, FORMULA(Maximum(Sqrt(x), 1))), "[0, 0.25]");
  EXPECT_EQ(Slope({kFromZero}, FORMULA(Minimum(1, 1 / x))), "[0, -0.0625]");
  EXPECT_EQ(Slope({kFromZero}, FORMULA(Clip(Log(x), -100, 100))), "[0, 0.25]");
  EXPECT_EQ(Slope({kFromZero}, FORMULA(Relu(Log(x)))), "[0, 0.25]");
  EXPECT_EQ(Slope({kFromZero}, FORMULA(ReduceMax(Log(x)))), "[0, 0.25]");
  EXPECT_EQ(Slope({Rows({{0, 4}, {}})}, FORMULA(ReduceMax(Sqrt(x), 1))),
            "[[0, 0.25], []]");
}

TEST_P(Choices, ANanThatIsChosenStays) {
  const Tensor negative = F32({-1, 4});
  EXPECT_EQ(Slope({negative}, FORMULA(Select(x < 0, Sqrt(x), 0))), "[999, 0]");
  EXPECT_EQ(Slope({negative}, FORMULA(0 * Select(x < 0, Sqrt(x), 0))),
            "[999, 0]");
  EXPECT_EQ(Slope({negative}, FORMULA(Maximum(Sqrt(x), 1))), "[999, 0.25]");
  EXPECT_EQ(Slope({negative}, FORMULA(Maximum(1, Sqrt(x)))), "[999, 0.25]");
  EXPECT_EQ(Slope({negative}, FORMULA(Relu(Sqrt(x)))), "[999, 0.25]");
  EXPECT_EQ(Slope({negative}, FORMULA(ReduceMax(Sqrt(x)))), "[999, 0]");
}

TEST_P(Choices, InAndAroundRegions) {
  auto root = [](const Expr& x) { return Sqrt(x); };
  EXPECT_EQ(Slope({kSigned}, FORMULA(Select(x > 0, Map(x, root), 0))),
            "[0, 0, 0.25]");
  EXPECT_EQ(
      Slope({kSigned},
            FORMULA(Select(x > 0, Recompute([&] { return root(x); }), 0))),
      "[0, 0, 0.25]");
  // The root is the same on each trip, and the choice is not.
  auto each = [](const Expr& x, const Expr& y) {
    return Map(y, [&](const Expr& row) { return Select(x > row, Sqrt(x), 0); });
  };
  EXPECT_EQ(Slope({kSigned, F32({0, 1, 9})}, FORMULA(each(x, y))),
            "[0, 0, 0.5]");
}

}  // namespace
}  // namespace lithe::harness
