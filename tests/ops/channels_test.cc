// Depthwise convolutions, pools and norms down columns, at sizes that reach
// each of their loops. Compiled code must agree with the interpreter in values
// and gradients, and keep its bits on any number of threads.

#include <cstring>

#include "lithe/settings.h"
#include "runtime/services/parallel.h"
#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

using Dims = std::vector<int64_t>;

// Eighths, so that maxima tie.
Tensor Steps(const Dims& shape, double phase = 0, DType dtype = kFloat32) {
  Tensor steps = Must(Tensor::Zeros(kFloat64, shape));
  for (int64_t i = 0; i < steps.size(); ++i) {
    steps.mutable_data<double>()[i] =
        std::round(8 * std::sin(0.37 * i * i + phase)) / 8;
  }
  return steps.Cast(dtype);
}

Tensor With(Tensor tensor, std::vector<std::pair<int64_t, float>> changes) {
  for (auto [place, value] : changes) {
    tensor.mutable_data<float>()[place] = value;
  }
  return tensor;
}

std::vector<double> NumbersOf(const Value& value) {
  return (value.ragged() ? value.ragged()->values() : *value.tensor())
      .ToVector<double>();
}

class Channels : public OnBackend {
 protected:
  Channels() { core::AssumeCpus(16); }
  ~Channels() override {
    core::AssumeCpus(0);
    EXPECT_EQ(SetThreadCount(0), absl::OkStatus());
  }

  // Each of `inputs` goes with the same `weights`. The first has a signature
  // in which only its channels are known.
  void Check(const std::vector<Value>& inputs,
             const std::vector<Value>& weights, const Formula& formula,
             Location loc = Location::current()) const {
    SCOPED_TRACE(Here(loc));
    Signature signature = {SpecOf(inputs[0])};
    for (const Value& weight : weights) {
      const Tensor& it = *weight.tensor();
      signature.push_back(
          TensorSpec("w" + std::to_string(signature.size()), it.dtype(),
                     std::vector<Dim>(it.shape().begin(), it.shape().end())));
    }
    auto body = [&](In in) {
      const Expr y = formula(in);
      std::vector<Expr> all =
          Gradients(y * StopGradient(Select(IsFinite(y), Cos(y) + y, 2)), in);
      all.push_back(y);
      return all;
    };
    const Function compiled = Traced(signature, body);
    const Function reference =
        Must(Trace(signature, body, {.backend = Backend::kInterpreter}));
    for (const Value& input : inputs) {
      std::vector<Value> arguments = {input};
      arguments.insert(arguments.end(), weights.begin(), weights.end());
      auto run = [&](const Function& function, int threads) {
        EXPECT_EQ(SetThreadCount(threads), absl::OkStatus());
        return Must(function.Call<std::vector<Value>>(arguments));
      };
      const auto wanted = run(reference, 1), alone = run(compiled, 1),
                 shared = run(compiled, 7);
      for (size_t i = 0; i < wanted.size(); ++i) {
        SCOPED_TRACE(testing::Message() << "result " << i);
        const std::vector<double> found = NumbersOf(alone[i]);
        ExpectNear(found, NumbersOf(wanted[i]));
        EXPECT_THAT(
            NumbersOf(shared[i]),
            testing::Pointwise(testing::NanSensitiveDoubleNear(0), found));
      }
    }
  }

 private:
  static Signature::value_type SpecOf(const Value& input) {
    if (const RaggedTensor* rows = input.ragged()) {
      return RaggedTensorSpec(
          "x", kFloat32, {"rows", Ragged("length"), rows->values().shape()[1]});
    }
    const Tensor& it = *input.tensor();
    std::vector<Dim> dims;
    for (int i = 1; i < it.rank(); ++i)
      dims.emplace_back("d" + std::to_string(i));
    dims.emplace_back(it.shape().back());
    return TensorSpec("x", it.dtype(), dims);
  }

  static void ExpectNear(const std::vector<double>& found,
                         const std::vector<double>& wanted) {
    double largest = 1;
    for (double it : wanted) {
      if (std::isfinite(it)) largest = std::max(largest, std::abs(it));
    }
    EXPECT_THAT(found,
                testing::Pointwise(
                    testing::NanSensitiveDoubleNear(1e-5 * largest), wanted));
  }
};
// The interpreter is the oracle.
INSTANTIATE_TEST_SUITE_P(, Channels, testing::Values(Backend::kJit),
                         [](const auto&) { return "Jit"; });

std::vector<Value> Images(int64_t channels, DType dtype = kFloat32) {
  std::vector<Value> images;
  for (Dims dims : {Dims{2, 9, 21}, {1, 1, 1}, {9, 2, 5}, {0, 4, 4}}) {
    dims.push_back(channels);
    images.emplace_back(Steps(dims, 0, dtype));
  }
  return images;
}

RaggedTensor RowsOf(int64_t channels) {
  return Must(RaggedTensor::FromLengths(
      Steps({330, channels}),
      Tensor::Vector<int64_t>({0, 1, 300, 0, 2, 27, 0})));
}

TEST_P(Channels, DepthwiseTakesAnyWidth) {
  for (int64_t channels : {2, 5, 12, 16, 83}) {
    Check(Images(channels), {Steps({3, 3, 1, channels}, 1)},
          FORMULA(Conv(x, y, {.padding = Padding::kSame, .groups = channels})));
  }
  Check(Images(11, kFloat64), {Steps({2, 3, 1, 11}, 1, kFloat64)},
        FORMULA(Conv(x, y, {.padding = Padding::kSame, .groups = 11})));
}

TEST_P(Channels, DepthwiseTakesAnyWindow) {
  const std::pair<Dims, ConvOptions> cases[] = {
      {{3, 3}, {.strides = {2, 2}, .explicit_padding = {{1, 1}, {1, 1}}}},
      {{5, 5}, {.strides = {2, 3}, .padding = Padding::kSame}},
      {{2, 5}, {.strides = {2, 1}, .explicit_padding = {{3, 1}, {6, 1}}}},
      {{7, 7}, {.padding = Padding::kSame}},
      {{2, 3},
       {.strides = {3, 2},
        .dilations = {2, 4},
        .explicit_padding = {{4, 0}, {1, 9}}}},
      {{1, 1}, {.strides = {2, 2}}}};
  for (auto [window, given] : cases) {
    ConvOptions options = given;
    options.groups = 18;
    Check(Images(18), {Steps({window[0], window[1], 1, 18}, 1)},
          FORMULA(Conv(x, y, options)));
  }
  Check({Steps({2, 4, 5, 9, 6})}, {Steps({3, 2, 3, 1, 6}, 1)},
        FORMULA(Conv(
            x, y,
            {.strides = {1, 2, 1}, .padding = Padding::kSame, .groups = 6})));
  for (Padding padding : {Padding::kSame, Padding::kCausal, Padding::kValid}) {
    Check({RowsOf(20)}, {Steps({5, 1, 20}, 1)},
          FORMULA(Conv(x, y, {.padding = padding, .groups = 20})));
    Check({RowsOf(20)}, {Steps({4, 1, 20}, 1)},
          FORMULA(
              Conv(x, y, {.strides = {2}, .padding = padding, .groups = 20})));
  }
}

TEST_P(Channels, DepthwiseHasAMultiplierAndAnEpilogue) {
  Check(
      Images(7), {Steps({3, 3, 1, 21}, 1), Steps({21}, 2)},
      FORMULA(Relu(Conv(Tanh(x), y, {.padding = Padding::kSame, .groups = 7}) +
                   z + 0.01)));
  Check({Steps({1, 700, 300}), Steps({1, 40, 300})}, {Steps({3, 1, 300}, 1)},
        FORMULA(Conv(x, y, {.padding = Padding::kCausal, .groups = 300}) + x));
}

TEST_P(Channels, OnlyTheirOwnWindowsMeetInfinitiesAndNans) {
  const Tensor odd =
      With(Steps({1, 6, 12, 17}),
           {{0, INFINITY}, {700, NAN}, {717, NAN}, {900, -INFINITY}});
  const auto conv =
      FORMULA(Conv(x, y, {.padding = Padding::kSame, .groups = 17}));
  Check({odd}, {Steps({3, 3, 1, 17}, 1)}, conv);
  Check({Steps({1, 6, 12, 17})},
        {With(Steps({3, 3, 1, 17}, 1), {{3, INFINITY}})}, conv);
  const PoolOptions options = {
      .window = {3, 3}, .strides = {2, 2}, .padding = Padding::kSame};
  Check({odd}, {}, FORMULA(MaxPool(x, options)));
  Check({odd}, {}, FORMULA(AveragePool(x, options)));
}

TEST_P(Channels, PoolsTakeAnyWindow) {
  for (auto pool : {MaxPool, AveragePool}) {
    for (int64_t channels : {3, 40}) {
      Check(Images(channels), {},
            FORMULA(pool(x, {.window = {3, 3},
                             .strides = {2, 2},
                             .explicit_padding = {{1, 1}, {1, 1}}})));
    }
    Check({Steps({2, 9, 21, 16})}, {}, FORMULA(pool(x, {.window = {2, 2}})));
    Check({RowsOf(9)}, {},
          FORMULA(pool(
              x, {.window = {5}, .strides = {1}, .padding = Padding::kSame})));
  }
}

TEST_P(Channels, AWindowMayBeNearlyAWholeImage) {
  for (auto pool : {MaxPool, AveragePool}) {
    for (int64_t stride : {1, 20}) {
      Check(
          {Steps({2, 20, 20, 9}), Steps({1, 22, 43, 9})}, {},
          FORMULA(pool(x, {.window = {20, 20}, .strides = {stride, stride}})));
    }
  }
}

TEST_P(Channels, NormsSumDownColumns) {
  for (int64_t channels : {16, 24, 300}) {
    std::vector<Value> images = Images(channels);
    if (channels < 100) images.emplace_back(Steps({2, 20, 17, channels}));
    images.emplace_back(Steps({2, 0, 3, channels}));
    const std::vector<Value> weights = {Steps({channels}, 1),
                                        Steps({channels}, 2)};
    Check(images, weights,
          FORMULA(Silu(Normalize(x, {0, 1, 2},
                                 {.epsilon = 0.01, .scale = y, .offset = z}))));
    Check(
        images, weights,
        FORMULA(Silu(GroupNormalize(x, channels == 24 ? 1 : 4, {0.01, y, z}))));
  }
  Check(Images(10), {}, FORMULA(InstanceNormalize(x, {0.01})));
  Check(Images(10), {}, FORMULA(RmsNormalize(x, {{1, 2}, 0.01})));
}

TEST_P(Channels, MomentsHaveGradients) {
  Check(Images(6), {}, [](In in) {
    const auto [mean, variance] = Moments(in[0], {0, 1, 2});
    return mean + variance;
  });
}

TEST_P(Channels, AllHaveSecondDerivatives) {
  const std::vector<Value> image = {Steps({2, 5, 6, 16})};
  Check(image, {Steps({16}, 1)},
        FORMULA(Gradient(Sin(GroupNormalize(x, 8, {0.01, y})), x)));
  Check(image, {Steps({3, 3, 1, 16}, 1)}, [](In in) {
    const Expr y =
        Conv(in[0], in[1], {.padding = Padding::kSame, .groups = 16});
    return Gradient(Sin(MaxPool(y, {.window = {2, 2}})), in[0]);
  });
}

TEST_P(Channels, AGroupNormOfPlainOpsIsRight) {
  Check({Steps({2, 20, 17, 16}), Steps({1, 1, 3, 16})}, {}, [](In in) {
    const Expr runs = ReshapeTrailing(in[0], 1, {8, 2});
    const Expr d = runs - ReduceMean(runs, {1, 2, 4}, {true});
    return ReshapeTrailing(
        d * Rsqrt(ReduceMean(d * d, {1, 2, 4}, {true}) + 0.01), 2, {16});
  });
}

TEST_P(Channels, AFirstRowFarFromTheRestCostsTheVarianceNothing) {
  const Tensor x = With(Steps({100'000, 2}), {{0, 3e4f}, {1, -1e9f}});
  const Function ratio =
      Traced({TensorSpec("x", kFloat32, {"n", 2})}, [](const Expr& in) {
        return Cast(Moments(in, 0).variance, kFloat64) /
               Moments(Cast(in, kFloat64), 0).variance;
      });
  EXPECT_THAT(Must(ratio.Call<Tensor>(x)).ToVector<double>(),
              testing::Each(testing::DoubleNear(1, 1e-7)));
}

}  // namespace
}  // namespace lithe::harness
