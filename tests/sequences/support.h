#ifndef LITHE_TESTS_SEQUENCES_SUPPORT_H_
#define LITHE_TESTS_SEQUENCES_SUPPORT_H_

#include <random>

#include "tests/ops/evaluate.h"

namespace lithe::harness {

inline RaggedTensor IdRows(const NestedList<int32_t>& list) {
  return Must(RaggedTensor::FromList(list, 1));
}

// Uniform in [-1, 1).
inline Tensor Noise(const std::vector<int64_t>& shape, DType dtype = kFloat32) {
  int64_t count = 1;
  for (int64_t dim : shape) count *= dim;
  std::mt19937 random(count);
  std::vector<double> values(count);
  for (double& value : values) value = std::ldexp(random(), -31) - 1;
  return Must(Tensor::Vector(values).Reshape(shape)).Cast(dtype);
}

// `x` with NaN wherever `real`, which covers its first two axes, is 0.
inline Expr WithNanPadding(const Expr& x, const Expr& real) {
  Expr spread = real > 0;
  while (spread.rank() < x.rank()) spread = ExpandDims(spread, -1);
  return Select(spread, x, NAN).WithMask(real > 0);
}

class SequenceTest : public OpTest {
 protected:
  // The largest magnitude in the result, or NaN if it has one.
  double Largest(const std::vector<Value>& arguments, const Formula& formula,
                 bool static_dims = false) const {
    const Value largest = Must(Evaluate(
        arguments,
        [&](In in) { return ReduceMax(Abs(Cast(formula(in), kFloat64))); },
        static_dims));
    return largest.tensor()->ToVector<double>()[0];
  }
};

}  // namespace lithe::harness

#endif  // LITHE_TESTS_SEQUENCES_SUPPORT_H_
