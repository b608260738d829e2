#include "training/fit/inference.h"

#include <cmath>

#include "tests/fit/models.h"

namespace lithe {
namespace {

int64_t Compiles() { return internal::InferenceCode().compile_count(); }

TEST(Evaluate, CompilesOnceForAProgramAndUsesEachModelsWeights) {
  const int64_t before = Compiles();
  for (float w : {1.0f, 3.0f, 4.0f}) {
    // Most likely at the same addresses each time.
    nn::Dense model(nullptr, "once",
                    {.units = 1,
                     .use_bias = false,
                     .kernel_initializer = init::Constant(w)});
    MeanMetric mae("mae", MeanAbsoluteError);
    const EvaluateOptions options = {
        .batch_size = 2, .metrics = {&mae}, .backend = Backend::kJit};
    const auto first = Evaluate(model, MeanSquaredError, Doubling(), options);
    const auto second = Evaluate(model, MeanSquaredError,
                                 Points(List({1}), List({0})), options);
    EXPECT_EQ(first.value().at("mae"), 2 * std::abs(w - 2));
    EXPECT_EQ(second.value().at("loss"), w * w);
    EXPECT_EQ(
        Predict(model, Doubling(), {.batch_size = 3, .backend = Backend::kJit})
            .value(),
        Value(List({{w}, {2 * w}, {3 * w}})));
  }
  EXPECT_EQ(Compiles() - before, 2);
}

TEST(Evaluate, NeverUsesTheCodeOfAnotherProgram) {
  nn::Module module;
  const Dataset one = Points(List({1}), List({0})).Batch(1);
  for (float value : {2.0f, std::nextafter(2.0f, 3.0f), 5.0f}) {
    const ModelRef scaled(module, [&](const auto& x) { return x[0] * value; });
    EXPECT_EQ(Evaluate(scaled, MeanAbsoluteError, one).value().at("loss"),
              value);
    EXPECT_EQ(Evaluate(scaled, MeanSquaredError, one).value().at("loss"),
              value * value);

    Tensor table = *Tensor::Zeros(kFloat32, {100'000});
    table.mutable_data<float>()[54'321] = value;
    const ModelRef looked_up(module, [&](const auto& x) {
      return Gather(table, Cast(x[0] * 54'321, kInt32));
    });
    EXPECT_EQ(Predict(looked_up, one).value(), Value(List({{value}})));
  }
}

TEST(Predict, SharedCodeNamesEachCallersLine) {
  nn::Embedding model(nullptr, "embedding", {.rows = 2, .width = 1});
  const Dataset bad =
      Dataset::FromTensors({{"ids", List<int32_t>({7})}}).Batch(1);
  for (uint32_t line : {11, 22}) {
    EXPECT_ERROR(Predict(model, bad, {}, Location::At("dir/mine.cc", line)),
                 "mine.cc:" + std::to_string(line) + ": in embedding");
  }
}

TEST(CodePool, DropsTheProgramThatWasUsedLeastRecently) {
  const CodePool pool(2);
  for (const auto& [factor, compiles] :
       {std::pair(2, 1), {3, 2}, {2, 2}, {4, 3}, {2, 3}, {3, 4}}) {
    const Function times = Trace({TensorSpec(kInt32, {})},
                                 [by = factor](Expr x) { return x * by; },
                                 {.backend = Backend::kJit})
                               .value();
    EXPECT_OK(pool.Compile(times));
    EXPECT_EQ(times.Call<int32_t>(5).value(), 5 * factor);
    EXPECT_EQ(pool.compile_count(), compiles);
  }
}

}  // namespace
}  // namespace lithe
