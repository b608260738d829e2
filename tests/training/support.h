#ifndef LITHE_TESTS_TRAINING_SUPPORT_H_
#define LITHE_TESTS_TRAINING_SUPPORT_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "lithe/training.h"

namespace lithe {

using Exprs = std::vector<Expr>;
using Values = std::vector<Value>;
using Body = std::function<Exprs(const Exprs&)>;

// The value, or a default one after failing the test.
template <typename T>
T Ok(absl::StatusOr<T> outcome, Location loc = Location::current()) {
  if (outcome.ok()) return *std::move(outcome);
  ADD_FAILURE_AT(loc.file_name(), loc.line()) << outcome.status();
  return T();
}

inline Tensor Floats(const NestedList<float>& list) {
  return Ok(Tensor::FromList(list));
}
inline Tensor Ints(const NestedList<int32_t>& list) {
  return Ok(Tensor::FromList(list));
}
inline RaggedTensor RaggedFloats(const NestedList<float>& list) {
  return Ok(RaggedTensor::FromList(list, 1));
}
inline RaggedTensor RaggedInts(const NestedList<int32_t>& list) {
  return Ok(RaggedTensor::FromList(list, 1));
}
// Seeded values in [-1, 1).
Tensor Noise(std::vector<int64_t> shape, uint64_t seed = 1,
             DType dtype = kFloat32);

// Traces `body` in training mode, with the first axis of each argument unknown.
absl::StatusOr<Function> TraceFor(const Values& arguments, const Body& body);
// The same, and calls it once.
Values Results(const Values& arguments, const Body& body,
               Location loc = Location::current());
// The same, for the message of the trace or the call that must fail.
std::string ErrorOf(const Values& arguments, const Body& body);

// All the elements, of a dense or a ragged value.
std::vector<double> Elements(const Value& value);
std::vector<double> Elements(const Variable& variable);

::testing::Matcher<std::vector<double>> Near(std::vector<double> expected,
                                             double tolerance = 1e-5);
// Contains every one of `parts`.
::testing::Matcher<std::string> Says(std::vector<std::string> parts);

}  // namespace lithe

#endif  // LITHE_TESTS_TRAINING_SUPPORT_H_
