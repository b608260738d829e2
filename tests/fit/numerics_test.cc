// Clipping and initial values at the ends of their ranges.

#include <cmath>

#include "tests/fit/models.h"

namespace lithe {
namespace {

struct ClipCase {
  DType dtype;
  double unit;  // The gradients are 3 and 4 of these.
  double limit;
};

TEST(Clipping, HoldsForGradientsAndLimitsOfAnySize) {
  const ClipCase cases[] = {{kFloat32, 1e20, 1},     {kFloat32, 8e37, 1},
                            {kFloat32, 8e37, 1e-9},  {kFloat32, 1e-25, 1e-30},
                            {kFloat32, 1e20, 1e30},  {kFloat32, 0, 1},
                            {kFloat32, 1, INFINITY}, {kFloat64, 1, 1},
                            {kFloat64, 1e160, 1},    {kFloat64, 4e307, 1e-9},
                            {kFloat64, 1e-200, 1},   {kFloat64, 1e-200, 1e-250},
                            {kFloat64, 1, 1e-300},   {kFloat64, 1e300, 1e305},
                            {kFloat64, 0, 1e-300}};
  for (const Backend backend : {Backend::kJit, Backend::kInterpreter}) {
    for (const auto& [dtype, unit, limit] : cases) {
      const Variable a("a", *Tensor::Zeros(dtype, {})),
          b("b", *Tensor::Zeros(dtype, {}));
      Sgd sgd({.learning_rate = 1}, {.global_clipnorm = limit});
      const auto body = [&](Expr g, Expr h) {
        sgd.ApplyGradients({g, h}, {a, b});
      };
      const Spec scalar = TensorSpec(dtype, {});
      EXPECT_OK(Trace({scalar, scalar}, body, {.backend = backend})
                    .value()
                    .Call(3 * unit, 4 * unit));
      const double fifth = std::min(unit, limit / 5);
      const double error = fifth * (dtype == kFloat32 ? 1e-6 : 1e-14);
      EXPECT_NEAR(*a.Read().Item<double>(), -3 * fifth, error)
          << unit << " " << limit;
      EXPECT_NEAR(*b.Read().Item<double>(), -4 * fifth, error)
          << unit << " " << limit;
    }
  }
}

TEST(Orthogonal, ALargeOneIsOrthogonalAndUnbiased) {
  const std::pair<std::vector<int64_t>, DType> cases[] = {
      {{900, 900}, kFloat32},
      {{600, 1700}, kFloat64},
      {{3, 700, 520}, kFloat32}};
  for (const auto& [shape, dtype] : cases) {
    const Tensor made =
        init::Orthogonal(2)({.shape = shape, .dtype = dtype}).value();
    EXPECT_EQ(made.shape(), ShapeView(shape));
    const Tensor matrix = *made.Cast(kFloat64).Reshape({-1, made.dim(-1)});
    const bool tall = matrix.dim(0) > matrix.dim(1);
    const auto measure = [&](Expr q) {
      const Expr gram =
          Matmul(q, q, {.transpose_a = tall, .transpose_b = !tall});
      return std::pair(
          ReduceMax(Abs(gram - 4 * BandPart(OnesLike(gram), 0, 0))),
          ReduceSum(BandPart(q, 0, 0)) / 2);
    };
    const auto [error, trace] =
        Trace({Value(matrix).ToSpec()}, measure, {.backend = Backend::kJit})
            .value()
            .Call<double, double>(matrix)
            .value();
    EXPECT_LT(error, dtype == kFloat32 ? 2e-5 : 1e-13);
    // That of a uniform draw is normal, with a variance of at most 1.
    EXPECT_LT(std::abs(trace), 4);
  }
}

TEST(Orthogonal, ALargeOneCanBeMadeWithinATrace) {
  nn::Dense dense(nullptr, "dense",
                  {.units = 900, .kernel_initializer = init::Orthogonal()});
  EXPECT_OK(dense.Build(TensorSpec(kFloat32, {None, 900})));
}

}  // namespace
}  // namespace lithe
