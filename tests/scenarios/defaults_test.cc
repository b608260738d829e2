// Programs that must give the right number with no option set.

#include "lithe/training.h"
#include "tests/scenarios/scenario.h"

namespace lithe::harness {
namespace {

class Defaults : public Scenario {
 protected:
  // Whether `body` gives `wanted` for one sequence of scalars and its mask.
  testing::AssertionResult MaskedGives(const std::function<Expr(Expr)>& body,
                                       const std::vector<float>& steps,
                                       const NestedList<bool>& real,
                                       const Tensor& wanted) const {
    const Program f = Traced(
        {TensorSpec(kFloat32, {"b", "t", 1}), TensorSpec(kBool, {"b", "t"})},
        [&](Expr x, Expr mask) { return body(x.WithMask(mask)); });
    return Gives(f,
                 {Must(Tensor::Vector(steps).Reshape({1, -1, 1})),
                  Must(Tensor::FromList(real))},
                 {wanted});
  }

  const Signature vector_ = {TensorSpec(kFloat32, {"n"})};
};
LITHE_IN_EVERY_FORM(Defaults);

Expr ErrorFromZero(const Expr& y) {
  return MeanSquaredError(Zeros(y.shape()), y);
}

TEST_P(Defaults, AMaskFollowsPlainOps) {
  const NestedList<bool> real = {{true, true, false}};
  const Tensor error = Tensor::Scalar(2.5f);
  EXPECT_TRUE(MaskedGives([](Expr x) { return ErrorFromZero(Squeeze(x, 2)); },
                          {1, 2, 3}, real, error));
  EXPECT_TRUE(
      MaskedGives([](Expr x) { return ErrorFromZero(Reshape(x, {-1, 1})); },
                  {1, 2, 3}, real, error));
  nn::GlobalAveragePooling average(nullptr, "average");
  EXPECT_TRUE(MaskedGives([&](Expr x) { return average(x + Relu(x)); },
                          {1, 3, 9}, real, F32({{4}})));
}

TEST_P(Defaults, AWindowSkipsHoles) {
  nn::Conv1D conv(nullptr, "conv",
                  {.filters = 1,
                   .kernel_size = 3,
                   .padding = Padding::kSame,
                   .kernel_initializer = init::Ones()});
  EXPECT_TRUE(MaskedGives(
      [&](Expr x) {
        const Expr y = conv(x);
        return BooleanMask(Reshape(y.WithMask({}), {-1}),
                           Reshape(y.mask(), {-1}));
      },
      {1, 9, 2, 4}, {{true, false, true, true}}, F32({3, 7, 6})));
}

TEST_P(Defaults, NanInPaddingReachesNothing) {
  nn::Dense dense(
      nullptr, "dense",
      {.units = 1, .use_bias = false, .kernel_initializer = init::Ones()});
  EXPECT_TRUE(MaskedGives(
      [&](Expr x) {
        const Expr error = ErrorFromZero(dense(x));
        return Gradient(error, dense.variables()[0]);
      },
      {1, 2, NAN}, {{true, true, false}}, F32({{5}})));

  nn::Masking masking(nullptr, "masking", {.mask_value = NAN});
  nn::GlobalAveragePooling average(nullptr, "average");
  const Program f = Traced(vector_, [&](Expr x) {
    return average(masking(Reshape(x, {1, -1, 1})));
  });
  EXPECT_TRUE(Gives(f, {F32({1, 2, NAN})}, {F32({{1.5}})}));
}

TEST_P(Defaults, ACrossEntropyGoesBackToTheLogits) {
  const Program f = Traced(vector_, [](Expr logits) {
    const Expr loss = BinaryCrossEntropy(F32({1, 0}), Sigmoid(logits),
                                         {.from_logits = false});
    return std::tuple(loss, Gradient(loss, logits));
  });
  EXPECT_TRUE(
      Gives(f, {F32({-20, 20})}, {Tensor::Scalar(20.f), F32({-0.5, 0.5})}));
}

TEST_P(Defaults, AHugeGradientIsClipped) {
  const Variable w("w", F32({0, 0}));
  Sgd sgd({.learning_rate = 1}, {.global_clipnorm = 1});
  const Program step = Traced({TensorSpec(kFloat32, {2})}, [&](Expr gradient) {
    sgd.ApplyGradients({gradient}, {w});
    return Expr(w);
  });
  EXPECT_TRUE(Gives(step, {F32({3e20f, 4e20f})}, {F32({-0.6f, -0.8f})}));
}

TEST_P(Defaults, ASkewedSumIsAccurate) {
  const int64_t terms = 4'000'000, segments = 1'000'000;
  const Program f = Traced({TensorSpec(kInt32, {"n"})}, [&](Expr ids) {
    const Expr table = Zeros({segments});
    const Expr tenths = Zeros({ids.dim(0)}) + 0.1;
    return std::tuple(
        SegmentSum(tenths, ids, segments)[0],
        Gradient(ReduceSum(Gather(table, ids) * tenths), table)[0]);
  });
  const Tensor sum = Tensor::Scalar(terms * 0.1f);
  EXPECT_TRUE(Gives(f, {Must(Tensor::Zeros(kInt32, {terms}))}, {sum, sum}));
}

TEST_P(Defaults, EqualValuesNormalizeToZero) {
  nn::LayerNorm norm(nullptr, "norm", {.epsilon = 1e-12});
  const Program f = Traced({TensorSpec(kFloat32, {"n", 100})},
                           [&](Expr x) { return norm(x); });
  for (float value : {0.1f, 1234.567f}) {
    EXPECT_EQ(Must(f.Call<Tensor>(Must(Tensor::Full({2, 100}, value)))),
              HostZeros({2, 100}));
  }
}

TEST_P(Defaults, EqualValuesHaveNoVariance) {
  const Program f = Traced(vector_, [](Expr x) {
    return std::tuple(ReduceVariance(x), ReduceVariance(x.WithMask(x > 0)));
  });
  const auto [plain, masked] =
      Must(f.Call<float, float>(Must(Tensor::Full({1001}, 1234.567f))));
  EXPECT_EQ(plain, 0);
  EXPECT_EQ(masked, 0);
}

TEST_P(Defaults, AMemberWithNoParentIsRefusedUnlessFrozen) {
  struct Model : nn::Module {
    nn::Dense first{nullptr, "first", {.units = 2}};
    nn::Dense second{this, "second", {.units = 1}};
  } model;
  Sgd sgd;
  const auto trace = [&] {
    return Trace({TensorSpec(kFloat32, {"n", 2})}, [&](Expr x) {
      sgd.Minimize(ReduceSum(model.second(model.first(x))), model);
    });
  };
  EXPECT_TRUE(Fails(trace(), {"first/kernel", "nullptr"}));
  model.first.set_trainable(false);
  EXPECT_EQ(trace().status(), absl::OkStatus());
}

TEST_P(Defaults, OneHotRefusesAClassOutOfRange) {
  const Program f = Traced({TensorSpec(kInt32, {"n"})},
                           [](Expr ids) { return OneHot(ids, 3); });
  EXPECT_TRUE(
      Fails(f.Call<Tensor>(I32({1, 2, 3})), {"defaults_test.cc", "OneHot"}));
}

TEST_P(Defaults, ASideNotChosenHasNoGradient) {
  const Program f = Traced(
      vector_, [](Expr x) { return Gradient(Select(x > 0, Sqrt(x), 0), x); });
  EXPECT_TRUE(Gives(f, {F32({-1, 4})}, {F32({0, 0.25})}));
}

TEST_P(Defaults, OneCausalQuerySeesEveryKey) {
  const Program f = Traced(
      {TensorSpec(kFloat32, {"queries", 1}), TensorSpec(kFloat32, {"keys", 1})},
      [](Expr query, Expr key) {
        return Squeeze(
            ScaledDotProductWeights(ExpandDims(query, 1), ExpandDims(key, 1),
                                    {.causal = true}),
            0);
      });
  const float third = 1.f / 3;
  EXPECT_TRUE(Gives(f, {F32({{0}}), F32({{1}, {2}, {3}})},
                    {F32({{third, third, third}})}));
}

}  // namespace
}  // namespace lithe::harness
