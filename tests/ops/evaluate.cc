#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

Signature SignatureOf(const std::vector<Value>& arguments, bool static_dims) {
  Signature signature;
  for (const Value& argument : arguments) {
    Spec spec = argument.ToSpec();
    std::vector<Dim> dims = spec.dims();
    for (Dim& dim : dims) {
      if (!static_dims && dim.is_static() && dim.size() != 1) dim = None;
    }
    signature.emplace_back(spec.kind(), "", spec.dtype(), dims);
  }
  return signature;
}

const Tensor& FlatValues(const Value& value) {
  return value.ragged() ? value.ragged()->values() : *value.tensor();
}

Value Nudged(const Value& value, int64_t element, double step) {
  Tensor flat = FlatValues(value).Clone();
  flat.mutable_data<double>()[element] += step;
  if (value.ragged()) return Must(value.ragged()->WithValues(flat));
  return flat;
}

// A scalar in which each element has a weight of its own.
Expr WeightedSum(const Expr& value) {
  Expr flat = Reshape(value.flat_values(), {-1});
  return ReduceSum(Sin(flat) * Cos(Cast(Range(flat.dim(0)), kFloat64)));
}

}  // namespace

absl::StatusOr<Value> OpTest::Evaluate(const std::vector<Value>& arguments,
                                       const Formula& formula,
                                       bool static_dims) const {
  LITHE_ASSIGN_OR_RETURN(
      Function function,
      Trace(
          SignatureOf(arguments, static_dims),
          [&](std::vector<Expr> in) { return formula(in); }, Options()));
  return function.Call<Value>(arguments);
}

std::string OpTest::Show(const std::vector<Value>& arguments,
                         const Formula& formula) const {
  auto show = [&](bool static_dims) {
    absl::StatusOr<Value> result = Evaluate(arguments, formula, static_dims);
    return result.ok() ? result->ToString() : result.status().ToString();
  };
  std::string unknown = show(false);
  std::string known = show(true);
  return known == unknown ? known : unknown + ", but with static dims " + known;
}

testing::AssertionResult OpTest::Refuses(
    const std::vector<Value>& arguments, const Formula& formula,
    const std::vector<std::string>& parts) const {
  testing::AssertionResult unknown = Fails(Evaluate(arguments, formula), parts);
  return unknown ? Fails(Evaluate(arguments, formula, true), parts) : unknown;
}

void OpTest::ExpectDerivatives(const std::vector<Value>& arguments,
                               const Formula& formula, Location loc) const {
  SCOPED_TRACE(Here(loc));
  Function function =
      Traced(SignatureOf(arguments, false), [&](std::vector<Expr> in) {
        Expr value = WeightedSum(formula(in));
        Expr gradient = Gradient(value, in[0]);
        Expr slope = WeightedSum(gradient);
        return std::vector{value, slope, gradient, Gradient(slope, in[0])};
      });
  auto call = [&](int64_t element, double step) {
    std::vector<Value> nudged = arguments;
    nudged[0] = Nudged(arguments[0], element, step);
    return Must(function.Call<std::vector<Value>>(nudged));
  };
  constexpr double kStep = 1e-6;
  const std::vector<Value> exact = call(0, 0);
  for (int64_t i = 0; i < FlatValues(arguments[0]).size(); ++i) {
    const std::vector<Value> above = call(i, kStep);
    const std::vector<Value> below = call(i, -kStep);
    for (int order : {0, 1}) {
      double difference = *above[order].tensor()->data<double>() -
                          *below[order].tensor()->data<double>();
      EXPECT_NEAR(FlatValues(exact[2 + order]).data<double>()[i],
                  difference / (2 * kStep), 1e-6)
          << "derivative " << order + 1 << " of element " << i;
    }
  }
}

}  // namespace lithe::harness
