// Programs that a loop on the host makes long.

#include <numeric>

#include "tests/tracer/harness.h"

namespace lithe {
namespace {

using namespace harness;  // NOLINT

class Unrolled : public OnBackend {};
LITHE_ON_BOTH_BACKENDS(Unrolled);

// Enough for a join in stages, with a short last one, and for shared kernels.
constexpr int kParts = 309;

TEST_P(Unrolled, StackedValuesKeepTheirOwnConstants) {
  for (DType dtype : {kFloat32, kFloat64, kInt32, kInt64}) {
    const Function f =
        Traced({TensorSpec("x", dtype, {kParts + 1})}, [](Expr x) {
          std::vector<Expr> parts;
          for (int i = 0; i < kParts; ++i)
            parts.push_back(x[Slice(i, i + 2)] * (i + 2) - (i + 1));
          return Concat(parts, 0);
        });
    std::vector<double> x(kParts + 1), wanted;
    std::iota(x.begin(), x.end(), -100.0);
    for (int i = 0; i < kParts; ++i) {
      for (int j : {i, i + 1}) wanted.push_back(x[j] * (i + 2) - (i + 1));
    }
    EXPECT_TRUE(Gives(f, {Tensor::Vector(x).Cast(dtype)},
                      {Tensor::Vector(wanted).Cast(dtype)}));
  }
}

TEST_P(Unrolled, PartsOfManyUnknownLengthsJoin) {
  const Function f = Traced({TensorSpec("x", kFloat32, {None})}, [](Expr x) {
    std::vector<Expr> parts;
    for (int i = 0; i < 40; ++i) parts.push_back(x[Slice(i, {})]);
    const Expr joined = Concat(parts, 0);
    return std::tuple(joined, Gradient(joined, x));
  });
  EXPECT_TRUE(
      Gives(f, {F32({7, 8, 9})}, {F32({7, 8, 9, 8, 9, 9}), F32({1, 2, 3})}));
}

TEST_P(Unrolled, AStackHasAGradient) {
  const Function f = Traced({TensorSpec("x", kFloat64, {None})}, [](Expr x) {
    std::vector<Expr> parts;
    for (int i = 0; i < kParts; ++i) parts.push_back(x * (i - 150.5));
    return Gradient(ReduceSum(Square(Stack(parts, 1))), x);
  });
  double slope = 0;
  for (int i = 0; i < kParts; ++i) slope += 2 * (i - 150.5) * (i - 150.5);
  EXPECT_TRUE(Gives(f, {F64({1, -2, 0})}, {F64({slope, -2 * slope, 0})}));
}

}  // namespace
}  // namespace lithe
