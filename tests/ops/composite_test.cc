// The options of convolution, pooling, the norm and attention. Each case runs
// on the lowering and on the interpreter's own loops.

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class CompositeOps : public OpTest {
 protected:
  // Whether two formulas give the same, with unknown dims.
  testing::AssertionResult Agree(const std::vector<Value>& arguments,
                                 const Formula& found, const Formula& wanted) {
    const Value a = Must(Evaluate(arguments, found));
    const Value b = Must(Evaluate(arguments, wanted));
    if (AreClose(a, b)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << a << " is not " << b;
  }
};
LITHE_ON_BOTH_BACKENDS(CompositeOps);

Tensor Waves(const std::vector<int64_t>& shape, double phase = 0,
             DType dtype = kFloat32) {
  Tensor waves = Must(Tensor::Zeros(kFloat64, shape));
  for (int64_t i = 0; i < waves.size(); ++i) {
    waves.mutable_data<double>()[i] = std::sin(0.37 * i * i + phase);
  }
  return waves.Cast(dtype);
}

const RaggedTensor kRows = Rows({{{1}, {2}, {3}}, {}, {{4}, {5}}});

TEST_P(CompositeOps, GroupsConvolveTheirOwnChannels) {
  const Tensor kernel = Waves({3, 2, 2, 9}, 1);
  const ConvOptions same = {.strides = {2, 1}, .padding = Padding::kSame};
  ConvOptions grouped = same;
  grouped.groups = 3;
  EXPECT_TRUE(Agree({Waves({2, 5, 4, 6})}, FORMULA(Conv(x, kernel, grouped)),
                    [&](In in) {
                      std::vector<Expr> parts = SplitEvenly(in[0], 3, -1);
                      const auto kernels = SplitEvenly(Expr(kernel), 3, -1);
                      for (int i = 0; i < 3; ++i) {
                        parts[i] = Conv(parts[i], kernels[i], same);
                      }
                      return Concat(parts, -1);
                    }));
  EXPECT_EQ(Show({Rows({{{1, 2}, {3, 4}}, {}})},
                 FORMULA(Conv(x, F32({{{10, 100}}, {{1, 1}}}), {.groups = 2}))),
            "[[[13, 204]], []]");
}

TEST_P(CompositeOps, ExplicitPaddingIsZerosAroundEachRow) {
  const Tensor kernel = Waves({2, 3, 2, 3}, 1);
  for (int64_t height : {0, 4}) {
    EXPECT_TRUE(
        Agree({Waves({2, height, 5, 2})},
              FORMULA(Conv(x, kernel,
                           {.strides = {2, 1},
                            .dilations = {1, 2},
                            .explicit_padding = {{3, 1}, {0, 2}}})),
              FORMULA(Conv(Pad(x, {{0, 0}, {3, 1}, {0, 2}, {0, 0}}), kernel,
                           {.strides = {2, 1}, .dilations = {1, 2}}))));
  }
  const auto full = FORMULA(Squeeze(
      Conv(x, F32({{{10}}, {{1}}}), {.explicit_padding = {{1, 1}}}), 2));
  EXPECT_EQ(Show({kRows}, full), "[[1, 12, 23, 30], [0], [4, 45, 50]]");
}

TEST_P(CompositeOps, PoolsLeaveExplicitPaddingOut) {
  const PoolOptions options = {
      .window = {2}, .strides = {1}, .explicit_padding = {{1, 1}}};
  EXPECT_EQ(Show({kRows}, FORMULA(Squeeze(MaxPool(-x, options), 2))),
            "[[-1, -1, -2, -3], [], [-4, -4, -5]]");
  EXPECT_EQ(Show({kRows}, FORMULA(Squeeze(AveragePool(x, options), 2))),
            "[[1, 1.5, 2.5, 3], [], [4, 4.5, 5]]");
  EXPECT_EQ(Show({F32({{{2}, {4}}})}, FORMULA(AveragePool(x, options))),
            "[[[2], [3], [4]]]");
  EXPECT_TRUE(Refuses({HostZeros({1, 0, 1})}, FORMULA(MaxPool(x, options)),
                      {"all padding"}));
}

TEST_P(CompositeOps, WindowsRefuseBadOptions) {
  auto conv = [&](const ConvOptions& options, const std::string& part) {
    return Refuses({HostZeros({2, 2, 4})},
                   FORMULA(Conv(x, Ones({4, 2, 3}), options)), {part});
  };
  EXPECT_TRUE(conv({.groups = 0}, "number of groups"));
  EXPECT_TRUE(
      conv({.padding = Padding::kSame, .groups = 3}, "in its 3 groups"));
  EXPECT_TRUE(conv({.padding = Padding::kSame, .groups = 2}, "3 filters"));
  EXPECT_TRUE(conv({.explicit_padding = {{-1, 0}}}, "but is -1"));
  EXPECT_TRUE(conv({.explicit_padding = {{1, 1}, {1, 1}}}, "each of 1"));
  EXPECT_TRUE(conv({.padding = Padding::kSame, .explicit_padding = {{1, 1}}},
                   "one or the other"));
  EXPECT_TRUE(conv({.explicit_padding = {{1, 0}}, .groups = 2}, "3 "));
  EXPECT_TRUE(Refuses(
      {HostZeros({2, 2, 4})},
      FORMULA(MaxPool(x, {.window = {2}, .explicit_padding = {{2, 0}}})),
      {"all padding"}));
}

TEST_P(CompositeOps, EqualValuesNormalizeToExactlyZero) {
  for (int64_t count : {1, 7, 100, 5000}) {
    Tensor values = HostZeros({5, count});
    const float levels[] = {0.1f, 1234.567f, -7e8f, 3e30f, 1e37f};
    for (int64_t i = 0; i < values.size(); ++i) {
      values.mutable_data<float>()[i] = levels[i / count];
    }
    const NormalizeOptions tiny = {.epsilon = 1e-12};
    EXPECT_EQ(Show({values}, FORMULA(ReduceMax(Abs(Normalize(x, 1, tiny))))),
              "0");
    EXPECT_EQ(Show({values},
                   FORMULA(ReduceMax(Abs(Normalize(Transpose(x), 0, tiny))))),
              "0");
  }
}

TEST_P(CompositeOps, ALargeMeanCostsTheNormNoAccuracy) {
  for (int axis : {0, 1}) {
    auto all = [&](const Expr& x) {
      const Expr y = Normalize(x, axis, {.epsilon = 1e-12});
      return Concat({Reshape(y, {-1}), Reshape(Gradient(Sin(y), x), {-1}),
                     Moments(x, axis).variance});
    };
    // The same numbers on both sides.
    const auto far = FORMULA(Round(x * 16) / 16 + 1e6);
    EXPECT_TRUE(Agree(
        {Waves({300, 70})}, [&](In in) { return all(far(in)); },
        [&](In in) {
          return Cast(all(Cast(far(in), kFloat64) - 1e6), kFloat32);
        }));
  }
}

TEST_P(CompositeOps, OneOpIsTheRmsGroupAndInstanceNorm) {
  const std::vector<Value> in = {Waves({2, 3, 2, 4}), Waves({2, 4}, 1),
                                 Waves({4}, 2)};
  EXPECT_TRUE(
      Agree(in, FORMULA(RmsNormalize(x, {.epsilon = 1e-5, .scale = z})),
            FORMULA(x * Rsqrt(ReduceMean(x * x, -1, {true}) + 1e-5) * z)));
  for (const Axes& axes : {Axes{1, 3}, Axes{1}}) {
    EXPECT_TRUE(
        Agree(in, FORMULA(Normalize(x, axes, {.scale = y, .offset = z})),
              FORMULA((x - ReduceMean(x, axes, {true})) *
                          Rsqrt(ReduceVariance(x, axes, {true}) + 1e-5) * y +
                      z)));
  }
}

TEST_P(CompositeOps, TheNormCountsOnlyRealElements) {
  const std::vector<Value> in = {F32({{{1}, {NAN}}, {{3}, {INFINITY}}}),
                                 I32({{1, 0}, {1, 0}})};
  auto norm = [](const Expr& x, const Expr& y) {
    return Normalize(x.WithMask(y > 0), {0, 1}, {.epsilon = 3}).WithMask({});
  };
  EXPECT_EQ(Show(in, FORMULA(norm(x, y))), "[[[-0.5], [0]], [[0.5], [0]]]");
  EXPECT_EQ(Show(in, FORMULA(Gradient(norm(x, y)[0], x))),
            "[[[0.1875], [0]], [[-0.1875], [0]]]");
  EXPECT_EQ(Show(in, FORMULA(Moments(x.WithMask(y > 0), {0, 1}).mean)), "[2]");
  EXPECT_EQ(Show({kRows}, FORMULA(Moments(x, {0, 1}).variance)), "[2]");
  EXPECT_EQ(Show({HostZeros({0, 2})}, FORMULA(Moments(x, 0).mean)), "[0, 0]");
  EXPECT_TRUE(Refuses({kRows}, FORMULA(Normalize(x, 1)), {"Map"}));
  EXPECT_TRUE(
      Refuses({kRows}, FORMULA(Normalize(x, 2, {.epsilon = 0})), {"epsilon"}));
}

// With equal scores, a query gives the mean of the values that it sees.
Expr MeanOfSeen(const Expr& queries, const Expr& values,
                const AttentionOptions& options) {
  auto one_head = [](const Expr& x) {
    return ExpandDims(ExpandDims(x.WithMask({}), -1), -1).WithMask(x.mask());
  };
  const Expr mixed = ScaledDotProductAttention(
      one_head(queries), one_head(values), one_head(values), [&] {
        AttentionOptions flat = options;
        flat.scale = 0;
        return flat;
      }());
  return Squeeze(Squeeze(mixed.WithMask({}), -1), -1);
}

const AttentionOptions kAtEnd = {.causal = true};
const AttentionOptions kAtStart = {.causal = true,
                                   .alignment = CausalAlignment::kStart};

TEST_P(CompositeOps, CausalIsAlignedAtTheEnd) {
  const Tensor values = F32({2, 4, 9});
  EXPECT_EQ(Show({F32({1}), values}, FORMULA(MeanOfSeen(x, y, kAtEnd))), "[5]");
  EXPECT_EQ(Show({F32({1, 1}), values}, FORMULA(MeanOfSeen(x, y, kAtStart))),
            "[2, 3]");
  EXPECT_EQ(Show({values, F32({2, 4})}, FORMULA(MeanOfSeen(x, y, kAtEnd))),
            "[0, 2, 3]");
}

TEST_P(CompositeOps, CausalFollowsTheLengthsOfEachRow) {
  const std::vector<Value> ragged = {Rows({{1}, {1, 1}, {1}}),
                                     Rows({{2, 4}, {1, 3, 2, 10}, {}})};
  EXPECT_EQ(Show(ragged, FORMULA(MeanOfSeen(x, y, kAtEnd))),
            "[[3], [2, 4], [0]]");
  // A bias makes the op pad.
  EXPECT_EQ(Show(ragged, FORMULA(MeanOfSeen(
                             x, y, {.bias = Zeros({}), .causal = true}))),
            "[[3], [2, 4], [0]]");

  const std::vector<Value> holes = {
      F32({{NAN, 1, NAN}, {1, NAN, 1}}),
      F32({{2, NAN, 4, NAN, NAN}, {NAN, 1, 3, 2, 10}})};
  auto real_outputs = [](const Expr& x, const Expr& y,
                         const AttentionOptions& options) {
    return RaggedFromMask(
        MeanOfSeen(x.WithMask(x == x), y.WithMask(y == y), options), x == x);
  };
  EXPECT_EQ(Show(holes, FORMULA(real_outputs(x, y, kAtEnd))), "[[3], [2, 4]]");
  EXPECT_EQ(Show(holes, FORMULA(real_outputs(x, y, kAtStart))),
            "[[2], [1, 2]]");
  EXPECT_EQ(Show(holes, FORMULA(Gradient(real_outputs(x, y, kAtStart), y)[0])),
            "[1, 0, 0, 0, 0]");
}

TEST_P(CompositeOps, AQueryThatSeesNoKeyGivesZeros) {
  const std::vector<Value> in = {F32({1, 1}), F32({2, 4}),
                                 F32({{0, 0}, {-INFINITY, -INFINITY}})};
  EXPECT_EQ(Show(in, FORMULA(MeanOfSeen(x, y, {.bias = z}))), "[3, 0]");
  EXPECT_EQ(Show(in, FORMULA(MeanOfSeen(x, y, {.mask = z == 0}))), "[3, 0]");
  EXPECT_EQ(Show(in, FORMULA(Gradient(MeanOfSeen(x, y, {.bias = z}), z))),
            "[[-0.5, 0.5], [0, 0]]");
  EXPECT_EQ(Show({F32({1, 1}), HostZeros({0})}, FORMULA(MeanOfSeen(x, y, {}))),
            "[0, 0]");
}

TEST_P(CompositeOps, KeyHeadsServeRunsOfQueryHeads) {
  const Tensor bias = Waves({4, 1, 5}, 3);
  EXPECT_TRUE(Agree(
      {Waves({2, 3, 4, 6}), Waves({2, 5, 2, 6}, 1), Waves({5, 2, 7}, 2)},
      FORMULA(ScaledDotProductAttention(x, y, z, {.bias = Expr(bias)})),
      [&](In in) {
        auto repeated = [](const Expr& x) {
          return Gather(x, I32({0, 0, 1, 1}), {.axis = -2});
        };
        const Expr scores = Einsum("bqhd,bkhd->bhqk", {in[0], repeated(in[1])});
        return Einsum("bhqk,khd->bqhd",
                      {Softmax(scores / std::sqrt(6) + bias), repeated(in[2])});
      }));
}

TEST_P(CompositeOps, DropoutDropsWeightsAfreshOnEachCall) {
  const Generator generator(3);
  // Each value picks out one weight.
  const Function weights = Traced({}, [&] {
    const Expr keys = Ones({50, 1, 1});
    return ScaledDotProductAttention(Ones({40, 1, 1}), keys,
                                     ExpandDims(OneHot(Range(50), 50), 1),
                                     {.dropout = 0.2, .generator = generator});
  });
  const Tensor first = Must(weights.Call<Tensor>());
  const std::vector<float> all = first.ToVector<float>();
  EXPECT_THAT(all, testing::Each(testing::AnyOf(0, testing::FloatEq(0.025))));
  EXPECT_NEAR(std::ranges::count(all, 0.0f), 400, 60);
  EXPECT_NE(Must(weights.Call<Tensor>()), first);
  generator.Seed(3);
  EXPECT_EQ(Must(weights.Call<Tensor>()), first);
}

TEST_P(CompositeOps, AttentionRefusesWhatDoesNotFit) {
  auto refuses = [&](ShapeView key, ShapeView value,
                     const std::function<AttentionOptions()>& options,
                     const std::string& part) {
    return Refuses({HostZeros({2, 4, 3}), HostZeros(key), HostZeros(value)},
                   FORMULA(ScaledDotProductAttention(x, y, z, options())),
                   {part});
  };
  auto none = [] { return AttentionOptions(); };
  EXPECT_TRUE(refuses({5, 3}, {5, 3}, none, "steps, heads, width"));
  EXPECT_TRUE(refuses({5, 3, 3}, {5, 3, 3}, none, "among 3 key heads"));
  EXPECT_TRUE(refuses({5, 2, 2}, {5, 2, 3}, none, "the width 2"));
  EXPECT_TRUE(refuses({5, 2, 3}, {6, 2, 3}, none, "6 steps"));
  EXPECT_TRUE(refuses(
      {5, 2, 3}, {5, 2, 3},
      [] { return AttentionOptions{.bias = Zeros({2, 4})}; }, "the bias"));
  EXPECT_TRUE(refuses(
      {5, 2, 3}, {5, 2, 3}, [] { return AttentionOptions{.dropout = 0.5}; },
      "`generator`"));
}

TEST_P(CompositeOps, SecondDerivatives) {
  auto waves = [](const std::vector<int64_t>& shape) {
    return Waves(shape, 1, kFloat64);
  };
  // The first argument feeds every operand, so mixed derivatives count.
  ExpectDerivatives({waves({2, 4, 4})}, [](In in) {
    const Expr kernel = Reshape(Sin(in[0][0]), {2, 2, 4});
    return Conv(in[0], kernel,
                {.strides = {2}, .explicit_padding = {{1, 2}}, .groups = 2});
  });
  const PoolOptions pool = {{2, 3}, {1, 2}, Padding::kSame};
  ExpectDerivatives({waves({1, 3, 4, 2})},
                    FORMULA(MaxPool(x, pool) * AveragePool(x, pool)));
  ExpectDerivatives(
      {waves({4, 3})},
      FORMULA(Normalize(x, 0, {.epsilon = 0.1, .scale = x[0], .offset = x[1]}) *
              RmsNormalize(x, {.epsilon = 1e-5, .scale = x[2]})));
  ExpectDerivatives({waves({3, 2, 3})}, [](In in) {
    const Expr shared = in[0][{Slice(), Slice(0, 1)}];
    return ScaledDotProductAttention(in[0][Slice(1, {})], shared, shared,
                                     {.bias = in[0][{0, 0}], .causal = true});
  });
}

}  // namespace
}  // namespace lithe::harness
