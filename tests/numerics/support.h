// What the tests of linear algebra and signals share.

#ifndef LITHE_TESTS_NUMERICS_SUPPORT_H_
#define LITHE_TESTS_NUMERICS_SUPPORT_H_

#include <random>

#include "tests/ops/evaluate.h"

namespace lithe::harness {

// Standard normal elements, the same in every run.
inline Tensor Noise(ShapeView shape, DType dtype = kFloat64) {
  std::vector<double> elements(Must(Tensor::Zeros(kBool, shape)).size());
  std::mt19937 random(elements.size());
  std::normal_distribution<double> normal;
  for (double& element : elements) element = normal(random);
  return Must(Tensor::FromBytes(kFloat64, shape, elements.data(),
                                elements.size() * sizeof(double)))
      .Cast(dtype);
}

// The greatest difference: NaN if there is one, and 0 for no elements.
inline Expr Distance(const Expr& x, const Operand& y) {
  return Maximum(ReduceMax(Abs(x - y)), 0);
}

// Whether the function gives equal results on one thread and on three.
inline bool IgnoresThreads(const Function& function,
                           const std::vector<Value>& arguments) {
  std::vector<Tensor> results[2];
  for (const int run : {0, 1}) {
    EXPECT_TRUE(SetThreadCount(1 + 2 * run).ok());
    for (const Value& each :
         Must(function.Call<std::vector<Value>>(arguments))) {
      results[run].push_back(*each.tensor());
    }
  }
  EXPECT_TRUE(SetThreadCount(0).ok());
  return results[0] == results[1];
}

}  // namespace lithe::harness

#endif  // LITHE_TESTS_NUMERICS_SUPPORT_H_
