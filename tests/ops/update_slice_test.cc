#include <limits>

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class UpdateSliceTest : public OpTest {};
LITHE_ON_BOTH_BACKENDS(UpdateSliceTest);

Tensor At(int64_t start) { return Tensor::Scalar(start); }

TEST_P(UpdateSliceTest, ReplacesASliceOnAnyAxes) {
  const Tensor grid = I32({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  EXPECT_EQ(Show({grid, I32({{-1, -2}, {-3, -4}}), At(1)},
                 FORMULA(UpdateSlice(x, y, {z, z}))),
            "[[1, 2, 3], [4, -1, -2], [7, -3, -4]]");
  EXPECT_EQ(
      Show({grid}, FORMULA(UpdateSlice(x, x[Slice(0, 2)], {x.dim(0) - 2, 0}))),
      "[[1, 2, 3], [1, 2, 3], [4, 5, 6]]");
  EXPECT_EQ(
      Show({I32({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}), At(1)},
           FORMULA(UpdateSlice(x > 0, Zeros({2, 2, 1}, kBool), {0, 0, y}))),
      "[[[true, false], [true, false]], [[true, false], "
      "[true, false]]]");
}

TEST_P(UpdateSliceTest, TakesScalarsAndEmptySlices) {
  EXPECT_EQ(Show({At(4)}, FORMULA(UpdateSlice(x, 7, {}))), "7");
  EXPECT_EQ(Show({F32({1, 2}), HostZeros({0}), At(2)},
                 FORMULA(UpdateSlice(x, y, {z}))),
            "[1, 2]");
  EXPECT_EQ(Show({HostZeros({0, 2})}, FORMULA(UpdateSlice(x, x, {0, 0}))),
            "[]");
}

TEST_P(UpdateSliceTest, DiffersFromRowToRowInAMap) {
  EXPECT_EQ(Show({I32({{1, 2}, {3, 4}}), I32({1, 0})},
                 FORMULA(Map(std::tuple(x, y),
                             [](Expr row, Expr at) {
                               return UpdateSlice(row, Zeros({1}, kInt32),
                                                  {at});
                             }))),
            "[[1, 0], [0, 4]]");
}

TEST_P(UpdateSliceTest, RefusesASliceThatIsNotInside) {
  auto refuses = [&](int64_t start, const std::string& message) {
    return Refuses({F32({1, 2, 3}), F32({4, 5}), At(start)},
                   FORMULA(UpdateSlice(x, y, {z})),
                   {"update_slice_test.cc:", "UpdateSlice: ", message});
  };
  EXPECT_TRUE(refuses(2, "length 2 at start 2 is out of range for size 3"));
  EXPECT_TRUE(refuses(-1, "the start on axis 0 must not be negative"));
  EXPECT_TRUE(refuses(std::numeric_limits<int64_t>::max(), "out of range"));
  EXPECT_TRUE(Refuses({F32({1, 2}), F32({3, 4, 5})},
                      FORMULA(UpdateSlice(x, y, {0})), {"out of range"}));
}

TEST_P(UpdateSliceTest, RefusesOperandsThatDoNotFit) {
  const Tensor row = F32({1, 2});
  EXPECT_TRUE(
      Refuses({row}, FORMULA(UpdateSlice(x, x[0], {0})), {"ExpandDims"}));
  EXPECT_TRUE(Refuses({row}, FORMULA(UpdateSlice(x, x, {0, 0})),
                      {"a start for each axis"}));
  EXPECT_TRUE(Refuses({row}, FORMULA(UpdateSlice(x, x, {x[0]})),
                      {"must be an integer scalar"}));
  EXPECT_TRUE(Refuses({Rows({{1}, {}})}, FORMULA(UpdateSlice(x, x, {0, 0})),
                      {"needs dense values"}));
}

TEST_P(UpdateSliceTest, HasTwoDerivatives) {
  const Tensor grid = F64({{0.1, 0.7, -0.4}, {0.9, -0.2, 0.3}});
  ExpectDerivatives({grid, At(1)},
                    FORMULA(Sin(UpdateSlice(
                        x * x, Exp(x[{Slice(0, 1), Slice(0, 2)}]), {y, y}))));
  auto step = [](Expr i, Expr cache) {
    const Expr row = Tanh(ReduceSum(cache, 0, {.keepdims = true}));
    return std::tuple(i + 1, UpdateSlice(cache, row, {i, 0}));
  };
  ExpectDerivatives(
      {grid},
      FORMULA(std::get<1>(
          While(std::tuple(0, x), [](Expr i, Expr) { return i < 2; }, step))));
}

}  // namespace
}  // namespace lithe::harness
