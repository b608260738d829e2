// What tests of the public tracing API share.

#ifndef LITHE_TESTS_TRACER_HARNESS_H_
#define LITHE_TESTS_TRACER_HARNESS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "lithe/lithe.h"

namespace lithe::harness {

// The value, or else the test ends with the error.
template <typename T>
T Must(absl::StatusOr<T> outcome) {
  if (!outcome.ok()) throw std::runtime_error(outcome.status().ToString());
  return *std::move(outcome);
}

inline Tensor F32(const NestedList<float>& list) {
  return Must(Tensor::FromList(list));
}
inline Tensor F64(const NestedList<double>& list) {
  return Must(Tensor::FromList(list));
}
inline Tensor I32(const NestedList<int32_t>& list) {
  return Must(Tensor::FromList(list));
}
inline Tensor HostZeros(ShapeView shape) {
  return Must(Tensor::Zeros(kFloat32, shape));
}
inline RaggedTensor Rows(const NestedList<float>& list, int ragged_rank = 1) {
  return Must(RaggedTensor::FromList(list, ragged_rank));
}

inline bool AreClose(const Tensor& found, const Tensor& wanted) {
  return found.dtype() == wanted.dtype() && found.shape() == wanted.shape() &&
         std::ranges::equal(found.ToVector<double>(), wanted.ToVector<double>(),
                            [](double a, double b) {
                              return std::abs(a - b) <=
                                     1e-5 * std::max(1.0, std::abs(b));
                            });
}

inline bool AreClose(const Value& found, const Value& wanted) {
  if (found.kind() != wanted.kind()) return false;
  if (const RaggedTensor* rows = wanted.ragged()) {
    return AreClose(found.ragged()->values(), rows->values()) &&
           Must(found.ragged()->WithValues(rows->values())) == *rows;
  }
  if (wanted.tensor()) return AreClose(*found.tensor(), *wanted.tensor());
  return std::ranges::equal(
      *found.array(), *wanted.array(),
      [](const Tensor& a, const Tensor& b) { return AreClose(a, b); });
}

// Whether a call gives these results, to 1e-5.
template <typename Callable>
testing::AssertionResult Gives(const Callable& function,
                               const std::vector<Value>& arguments,
                               const std::vector<Value>& wanted) {
  const auto found = function.template Call<std::vector<Value>>(arguments);
  if (!found.ok()) return testing::AssertionFailure() << found.status();
  if (found->size() != wanted.size()) {
    return testing::AssertionFailure() << found->size() << " results";
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (AreClose((*found)[i], wanted[i])) continue;
    return testing::AssertionFailure()
           << "result " << i << " is " << (*found)[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

// Whether a Status or a StatusOr is an error whose message has all `parts`.
template <typename Outcome>
testing::AssertionResult Fails(const Outcome& outcome,
                               const std::vector<std::string>& parts) {
  if (outcome.ok()) return testing::AssertionFailure() << "it succeeded";
  const std::string message(internal::StatusOf(outcome).message());
  for (const std::string& part : parts) {
    if (message.find(part) != std::string::npos) continue;
    return testing::AssertionFailure() << "no '" << part << "' in: " << message;
  }
  return testing::AssertionSuccess();
}

// "file.cc:41: ", for the line of the call.
inline std::string Here(Location loc = Location::current()) {
  const std::string file = loc.file_name();
  return file.substr(file.rfind('/') + 1) + ":" + std::to_string(loc.line()) +
         ": ";
}

class OnBackend : public testing::TestWithParam<Backend> {
 protected:
  TraceOptions Options() const { return {.backend = GetParam()}; }

  template <typename Body>
  Function Traced(const Signature& signature, Body body) const {
    return Must(Trace(signature, body, Options()));
  }
};

}  // namespace lithe::harness

// Runs the tests of a subclass of OnBackend on the JIT and on the interpreter.
#define LITHE_ON_BOTH_BACKENDS(Suite)                                  \
  INSTANTIATE_TEST_SUITE_P(                                            \
      , Suite, testing::Values(Backend::kJit, Backend::kInterpreter),  \
      [](const testing::TestParamInfo<Backend>& backend) {             \
        return backend.param == Backend::kJit ? "Jit" : "Interpreter"; \
      })

#endif  // LITHE_TESTS_TRACER_HARNESS_H_
