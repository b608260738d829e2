// Compares gradients with central differences in float64.

#ifndef LITHE_TESTS_GRADIENTS_CHECKER_H_
#define LITHE_TESTS_GRADIENTS_CHECKER_H_

#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "lithe/lithe.h"

namespace lithe {

using Calls = std::vector<std::vector<Value>>;

inline Spec Floats(std::vector<Dim> dims) { return TensorSpec(kFloat64, dims); }
inline Spec Rows(std::vector<Dim> dims) {
  return RaggedTensorSpec(kFloat64, dims);
}
inline Spec List(std::vector<Dim> dims) {
  return TensorArraySpec(kFloat64, dims);
}
inline Spec Integers(std::vector<Dim> dims = {}) {
  return TensorSpec(kInt64, dims);
}

inline Tensor Count(int64_t count) { return Tensor::Scalar(count); }
inline Tensor Ids(const std::vector<int64_t>& ids) {
  return Tensor::Vector(ids);
}
inline Expr Zero() { return Constant(0, kInt64); }

// Each test runs on both back ends.
class GradientTest : public testing::TestWithParam<Backend> {
 protected:
  // Uniform in (-1, 1).
  Tensor Random(const std::vector<int64_t>& shape);
  RaggedTensor RandomRows(const std::vector<int64_t>& lengths,
                          std::vector<int64_t> inner);

  // Checks the gradient of a weighted sum of what `body` returns, for each
  // float argument and each of `variables`. The differences always come from
  // the interpreter.
  template <typename Body>
  void Check(const Signature& signature, Body body, const Calls& calls,
             const std::vector<Variable>& variables = {}) {
    CheckErased(signature, Erase(std::function(body)), calls, variables);
  }

  // For gradients that differences cannot confirm: that of the sum of
  // `body(x)`, for a vector.
  std::vector<double> GradientAt(const std::vector<double>& x,
                                 const std::function<Expr(Expr)>& body);

 private:
  using Erased = std::function<Expr(const std::vector<AnyExpr>&)>;

  template <typename... Parameters>
  static Erased Erase(std::function<Expr(Parameters...)> body) {
    return [body](const std::vector<AnyExpr>& arguments) {
      return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        return body(std::get<Parameters>(arguments[kIndex])...);
      }(std::index_sequence_for<Parameters...>());
    };
  }

  void CheckErased(const Signature& signature, const Erased& body,
                   const Calls& calls, const std::vector<Variable>& variables);

  std::mt19937 random_{1};
};

}  // namespace lithe

#endif  // LITHE_TESTS_GRADIENTS_CHECKER_H_
