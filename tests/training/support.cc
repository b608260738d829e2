#include "tests/training/support.h"

namespace lithe {
namespace {

absl::StatusOr<Values> TraceAndCall(const Values& arguments, const Body& body) {
  LITHE_ASSIGN_OR_RETURN(Function function, TraceFor(arguments, body));
  return function.Call<Values>(arguments);
}

}  // namespace

Tensor Noise(std::vector<int64_t> shape, uint64_t seed, DType dtype) {
  return Ok(init::Uniform(
      -1, 1)({.shape = std::move(shape), .dtype = dtype, .seed = seed}));
}

absl::StatusOr<Function> TraceFor(const Values& arguments, const Body& body) {
  Signature signature;
  for (const Value& argument : arguments) {
    const Spec exact = argument.ToSpec();
    std::vector<Dim> dims = exact.dims();
    if (!dims.empty()) dims[0] = None;
    signature.emplace_back(exact.kind(), "", exact.dtype(), dims);
  }
  return Trace(signature, [&](Exprs inputs) { return body(inputs); },
               {.mode = Mode::kTraining});
}

Values Results(const Values& arguments, const Body& body, Location loc) {
  absl::StatusOr<Values> results = TraceAndCall(arguments, body);
  // A failed test may still index its results.
  if (!results.ok()) return Ok(results, loc), Values(32);
  return *results;
}

std::string ErrorOf(const Values& arguments, const Body& body) {
  return std::string(TraceAndCall(arguments, body).status().message());
}

std::vector<double> Elements(const Value& value) {
  return (value.ragged() ? value.ragged()->values() : *value.tensor())
      .ToVector<double>();
}

std::vector<double> Elements(const Variable& variable) {
  return variable.Read().ToVector<double>();
}

::testing::Matcher<std::vector<double>> Near(std::vector<double> expected,
                                             double tolerance) {
  return ::testing::Pointwise(::testing::DoubleNear(tolerance), expected);
}

::testing::Matcher<std::string> Says(std::vector<std::string> parts) {
  std::vector<::testing::Matcher<std::string>> each;
  for (const std::string& part : parts) {
    each.push_back(::testing::HasSubstr(part));
  }
  return ::testing::AllOfArray(each);
}

}  // namespace lithe
