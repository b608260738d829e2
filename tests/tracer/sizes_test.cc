// Sizes that come from many steps: their values, proofs and text.

#include <numeric>
#include <random>

#include "tests/tracer/harness.h"

namespace lithe {
namespace {

using namespace harness;  // NOLINT

class Sizes : public OnBackend {};
LITHE_ON_BOTH_BACKENDS(Sizes);

int64_t Floor(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(std::floor(static_cast<double>(lhs) / rhs));
}
SizeExpr Floor(const SizeExpr& lhs, int64_t rhs) { return lhs / rhs; }
int64_t Least(int64_t lhs, int64_t rhs) { return std::min(lhs, rhs); }
SizeExpr Least(const SizeExpr& lhs, const SizeExpr& rhs) {
  return MinSize(lhs, rhs);
}
int64_t Most(int64_t lhs, int64_t rhs) { return std::max(lhs, rhs); }
SizeExpr Most(const SizeExpr& lhs, const SizeExpr& rhs) {
  return MaxSize(lhs, rhs);
}

// The same steps, on sizes or on numbers.
template <typename T>
std::vector<T> RandomSteps(int seed, const T& m, const T& n) {
  std::mt19937 random(seed);
  std::vector<T> made = {m, n, m * n};
  while (made.size() < 40) {
    const T a = made[made.size() - 1 - random() % 3];
    const T b = made[random() % made.size()];
    const int64_t small = static_cast<int64_t>(random() % 9) - 4;
    const T choices[] = {a + b,
                         a - b,
                         a * (small % 3) + small,
                         Floor(a + small, small == 0 ? 2 : small),
                         Floor(a + small, 2),
                         Least(a, b),
                         Most(a, b),
                         Least(a, T(small)),
                         Most(a + small, T(0))};
    made.push_back(choices[random() % std::size(choices)]);
  }
  return made;
}

TEST_P(Sizes, RandomOnesHaveTheirValuesAndNoProofIsFalse) {
  struct Claim {
    size_t lhs, rhs;
    bool equal;
  };
  size_t claim_count = 0;
  for (int seed = 0; seed < 12; ++seed) {
    std::vector<Claim> claims;
    const Function f =
        Traced({TensorSpec("x", kFloat32, {"m", "n", 0})}, [&](Expr x) {
          const std::vector<SizeExpr> sizes =
              RandomSteps(seed, x.dim(0), x.dim(1));
          for (size_t i = 0; i < sizes.size(); ++i) {
            for (size_t j = i - std::min<size_t>(i, 6); j < i; ++j) {
              if (ProvablyEqual(sizes[i], sizes[j]))
                claims.push_back({i, j, true});
              if (ProvablyDifferent(sizes[i], sizes[j]))
                claims.push_back({i, j, false});
            }
          }
          return Stack(std::vector<Expr>(sizes.begin(), sizes.end()), 0);
        });
    claim_count += claims.size();
    for (int64_t m : {0, 1, 2, 3, 7, 12, 101}) {
      for (int64_t n : {0, 1, 2, 5, 8, 64}) {
        const std::vector<int64_t> wanted = RandomSteps(seed, m, n);
        ASSERT_EQ(
            Must(f.Call<Tensor>(HostZeros({m, n, 0}))).ToVector<int64_t>(),
            wanted)
            << "seed " << seed << ", m " << m << ", n " << n;
        for (const Claim& claim : claims) {
          ASSERT_EQ(wanted[claim.lhs] == wanted[claim.rhs], claim.equal)
              << "seed " << seed;
        }
      }
    }
  }
  EXPECT_GT(claim_count, 50u);
}

Expr Roll(const Expr& x) {
  return Concat({x[Slice(1, {})], x[Slice({}, 1)]}, 0);
}

TEST_P(Sizes, ChainsOfSlicesStayShort) {
  Traced({TensorSpec("x", kFloat32, {"n"})}, [](Expr x) {
    Expr rolled = x, cropped = x, halved = x;
    for (int i = 0; i < 10; ++i) {
      rolled = Roll(rolled);
      cropped = Roll(cropped[Slice(1, -1)]);
      if (i < 3) halved = halved[Slice(2, {}, 2)];
    }
    EXPECT_EQ(rolled.ToString(), "f32[n]");
    EXPECT_EQ(cropped.ToString(), "f32[max(n - 20, 0)]");
    EXPECT_EQ(halved.ToString(), "f32[max(floordiv(n + 1, 8) - 1, 0)]");
  });
}

// Appends every 16th element, so that each dim holds the one before it twice.
template <typename Values, typename Extend>
Values Grow(Values values, Extend extend) {
  for (int i = 0; i < 60; ++i) values = extend(values);
  return values;
}

Expr GrowTraced(const Expr& x) {
  return Grow(
      x, [](const Expr& y) { return Concat({y, y[Slice({}, {}, 16)]}, 0); });
}

TEST_P(Sizes, NestedOnesRunInlineAndDifferentiate) {
  const Signature signature = {TensorSpec("x", kFloat32, {"n"})};
  const Function inner = Traced(signature, GrowTraced);
  const Function f =
      Traced({TensorSpec("x", kFloat32, {"length"})}, [&](Expr x) {
        const Expr y = inner.Apply({x});
        EXPECT_THAT(y.ToString(), testing::HasSubstr("(length)"));
        EXPECT_LT(y.ToString().size(), 400u);
        return std::tuple(y, Gradient(ReduceSum(y), x));
      });
  EXPECT_LT(inner.IrText().size(), 200'000u);
  for (int64_t n : {0, 1, 19}) {
    std::vector<float> x(n), counts(n);
    std::iota(x.begin(), x.end(), 0.f);
    const std::vector<float> y = Grow(x, [](std::vector<float> values) {
      for (size_t i = 0, end = values.size(); i < end; i += 16)
        values.push_back(float{values[i]});
      return values;
    });
    for (float source : y) ++counts[static_cast<size_t>(source)];
    EXPECT_TRUE(
        Gives(f, {Tensor::Vector<float>(x)},
              {Tensor::Vector<float>(y), Tensor::Vector<float>(counts)}));
  }
}

TEST_P(Sizes, ALongSumStillEqualsItsParts) {
  Signature signature;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g"}) {
    signature.push_back(TensorSpec(name, kFloat32, {name}));
  }
  Traced(signature, [](const std::vector<Expr>& parts) {
    SizeExpr total = 0;
    for (const Expr& part : parts) total = total + part.dim(0);
    EXPECT_TRUE(ProvablyEqual(Concat(parts, 0).dim(0), total));
  });
}

TEST(SizeLimit, RefusesEndlessNesting) {
  const auto traced = Trace({TensorSpec("x", kFloat32, {"n"})}, [](Expr x) {
    SizeExpr size = x.dim(0);
    for (int i = 0; i < 2100; ++i) size = (size * 3 + 1) / 4;
    return Expr(size);
  });
  EXPECT_TRUE(Fails(traced, {"more than 2000", "While"}));
}

}  // namespace
}  // namespace lithe
