#include "tests/gradients/checker.h"

#include <cmath>

namespace lithe {
namespace {

constexpr double kStep = 1e-6;
constexpr double kTolerance = 1e-7;

// Unequal weights, so that a gradient in the wrong place shows.
Expr WeightedSum(const Expr& value) {
  Expr flat = value.flat_values();
  const SizeExpr count = ElementCount(flat);
  Expr weights = Cos(Cast(Range(count), kFloat64) * 0.7 + 0.3);
  return ReduceSum(Reshape(flat, {count}) * weights);
}

// The tensors that hold the elements of a value, which they share with it.
std::vector<Tensor> Storage(const Value& value) {
  if (value.tensor()) return {*value.tensor()};
  if (value.ragged()) return {value.ragged()->values()};
  return {value.array()->begin(), value.array()->end()};
}

// `loss` reads the elements of `point`, which are moved in place.
void ExpectSlopes(const Value& point, const Value& gradient,
                  const std::function<double()>& loss) {
  std::vector<Tensor> points = Storage(point);
  const std::vector<Tensor> gradients = Storage(gradient);
  ASSERT_EQ(gradients.size(), points.size());
  for (size_t part = 0; part < points.size(); ++part) {
    ASSERT_EQ(gradients[part].TypeString(), points[part].TypeString());
    for (int64_t i = 0; i < points[part].size(); ++i) {
      double& element = points[part].mutable_data<double>()[i];
      const double middle = element;
      element = middle + kStep;
      const double above = loss();
      element = middle - kStep;
      const double below = loss();
      element = middle;
      const double slope = (above - below) / (2 * kStep);
      ASSERT_NEAR(gradients[part].data<double>()[i], slope,
                  kTolerance * (1 + std::abs(slope) + std::abs(above)))
          << "element " << i << " of tensor " << part;
    }
  }
}

}  // namespace

Tensor GradientTest::Random(const std::vector<int64_t>& shape) {
  Tensor tensor = Tensor::Uninitialized(kFloat64, shape).value();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.mutable_data<double>()[i] = std::ldexp(random_(), -31) - 1;
  }
  return tensor;
}

RaggedTensor GradientTest::RandomRows(const std::vector<int64_t>& lengths,
                                      std::vector<int64_t> inner) {
  inner.insert(inner.begin(), 0);
  for (int64_t length : lengths) inner[0] += length;
  return RaggedTensor::FromLengths(Random(inner), Ids(lengths)).value();
}

std::vector<double> GradientTest::GradientAt(
    const std::vector<double>& x, const std::function<Expr(Expr)>& body) {
  absl::StatusOr<Function> function =
      Trace({Floats({None})}, [&](Expr at) { return Gradient(body(at), at); },
            {.backend = GetParam()});
  absl::StatusOr<Tensor> gradient =
      function.ok() ? function->Call<Tensor>(Tensor::Vector(x))
                    : function.status();
  EXPECT_TRUE(gradient.ok()) << gradient.status();
  return gradient.value_or(Tensor()).ToVector<double>();
}

void GradientTest::CheckErased(const Signature& signature, const Erased& body,
                               const Calls& calls,
                               const std::vector<Variable>& variables) {
  absl::StatusOr<Function> forward =
      Trace(signature,
            [&](std::vector<AnyExpr> arguments) {
              return WeightedSum(body(arguments));
            },
            {.backend = Backend::kInterpreter});
  ASSERT_TRUE(forward.ok()) << forward.status();
  absl::StatusOr<Function> backward =
      Trace(signature,
            [&](std::vector<AnyExpr> arguments) {
              std::vector<GradientSource> sources;
              for (size_t i = 0; i < arguments.size(); ++i) {
                if (signature[i].dtype() != kFloat64) continue;
                std::visit([&](auto source) { sources.emplace_back(source); },
                           arguments[i]);
              }
              sources.insert(sources.end(), variables.begin(), variables.end());
              Expr loss = WeightedSum(body(arguments));
              std::vector<AnyExpr> results =
                  VectorJacobianProduct({loss}, {}, sources);
              results.push_back(loss);
              return results;
            },
            {.backend = GetParam()});
  ASSERT_TRUE(backward.ok()) << backward.status();

  std::vector<Tensor> weights;
  for (const Variable& variable : variables) {
    weights.push_back(variable.Read().Clone());
  }
  for (size_t call = 0; call < calls.size(); ++call) {
    SCOPED_TRACE("call " + std::to_string(call));
    auto run = [&](const Function& function) {
      EXPECT_TRUE(AssignVariables(variables, weights).ok());
      return function.Call<std::vector<Value>>(calls[call]);
    };
    auto loss = [&] {
      return *run(*forward).value()[0].tensor()->data<double>();
    };
    absl::StatusOr<std::vector<Value>> results = run(*backward);
    ASSERT_TRUE(results.ok()) << results.status();
    const double expected = loss();
    EXPECT_NEAR(*results->back().tensor()->data<double>(), expected,
                1e-11 * (1 + std::abs(expected)));

    std::vector<Value> points;
    for (size_t i = 0; i < signature.size(); ++i) {
      if (signature[i].dtype() == kFloat64) points.push_back(calls[call][i]);
    }
    points.insert(points.end(), weights.begin(), weights.end());
    for (size_t i = 0; i < points.size(); ++i) {
      SCOPED_TRACE("source " + std::to_string(i));
      ExpectSlopes(points[i], (*results)[i], loss);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GradientTest,
                         testing::Values(Backend::kInterpreter, Backend::kJit),
                         [](const testing::TestParamInfo<Backend>& info) {
                           return info.param == Backend::kJit ? "Jit"
                                                              : "Interpreter";
                         });

}  // namespace lithe
