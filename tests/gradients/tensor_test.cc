// The rules of the tensor ops, and the ops that steer gradients.

#include "gmock/gmock.h"
#include "tests/gradients/checker.h"

namespace lithe {
namespace {

using testing::ElementsAre;

TEST_P(GradientTest, UnaryOps) {
  Check({Floats({None})},
        [](Expr x) {
          Expr positive = x + 2;
          return Concat({-x, Abs(x), Sign(x) * x, Floor(x * 3) * x, Ceil(x) * x,
                         Round(x) * x, Sqrt(positive), Exp(x), Expm1(x),
                         Log(positive), Log1p(positive), Sin(x), Cos(x),
                         Tanh(x), Sigmoid(x), Erf(x)});
        },
        {{Random({9})}, {Random({0})}});
}

TEST_P(GradientTest, BinaryOpsAndSelect) {
  Check({Floats({"n"}), Floats({"n"})},
        [](Expr x, Expr y) {
          return Concat({x + y, x - y, x * y, x * x, x / (y + 2), Pow(x + 2, y),
                         Pow(x, 3), Maximum(x, y), Minimum(x, y),
                         Select(x > y, Sin(x), x * y)});
        },
        {{Random({7}), Random({7})}, {Random({1}), Random({1})}});
}

TEST_P(GradientTest, MovingElements) {
  Check({Floats({"n", 6}), Floats({1, 6})},
        [](Expr x, Expr row) {
          std::vector<Expr> thirds = SplitEvenly(x, 3, 1);
          std::vector<Expr> parts = {
              x * row,
              Transpose(Reshape(x, {x.dim(0), 2, 3}), {2, 0, 1}),
              thirds[0] * thirds[2],
              x[{Slice(), Slice(1, 4)}],
              x[{Slice({}, {}, -2), Slice({}, {}, 2)}],
              x[Slice(1, {})] * x[Slice({}, -1)],
              Pad(x, {{1, 2}, {0, 1}}),
              Concat({x, row, x}),
          };
          for (Expr& part : parts) part = Reshape(part, {ElementCount(part)});
          return Sin(Concat(parts));
        },
        {{Random({3, 6}), Random({1, 6})},
         {Random({1, 6}), Random({1, 6})},
         {Random({0, 6}), Random({1, 6})}});
}

TEST_P(GradientTest, SlicesAtUnknownPlaces) {
  Check({Floats({None}), Floats({None})},
        [](Expr x, Expr y) {
          std::vector<Expr> parts =
              Split(Sin(Concat({x, y})), {y.dim(0), x.dim(0)});
          return Concat({parts[1] * x, parts[0] * y});
        },
        {{Random({3}), Random({2})}, {Random({0}), Random({2})}});
}

TEST_P(GradientTest, GatherAndScatter) {
  Check({Floats({4, 2}), Floats({"n", 2}), Integers({"n"})},
        [](Expr table, Expr rows, Expr ids) {
          return Concat({Gather(table, ids) * Gather(table, 3 - ids),
                         Sin(ScatterAdd(table, ids, rows)),
                         Tanh(SegmentMax(rows, ids, 4)),
                         Tanh(SegmentMin(rows, ids, 4))});
        },
        {{Random({4, 2}), Random({5, 2}), Ids({3, 0, 3, 3, 1})},
         {Random({4, 2}), Random({0, 2}), Ids({})}});
}

TEST_P(GradientTest, ReductionsAndRunningSums) {
  Check({Floats({None, 3})},
        [](Expr x) {
          return Concat({ReduceSum(x * x, 0), ReduceProd(x, 0),
                         ReduceProd(x, 1), ReduceMax(x, 1), ReduceMin(x, 0),
                         ReduceSum(Sin(Cumsum(x, 0, {.exclusive = true})), 1),
                         ReduceSum(Sin(Cumsum(x, 1, {.reverse = true})), 0)});
        },
        {{Random({4, 3})}, {Random({1, 3})}});
}

TEST_P(GradientTest, ProductWithZerosToSecondOrder) {
  const Calls calls = {
      {Tensor::FromList<double>({{2, 0, 3}, {0, 0, 5}, {0, 0, 0}, {1, 2, 3}})
           .value()}};
  Check({Floats({None, 3})}, [](Expr x) { return ReduceProd(x, 1); }, calls);
  Check(
      {Floats({None, 3})}, [](Expr x) { return Gradient(ReduceProd(x, 1), x); },
      calls);
}

TEST_P(GradientTest, RaggedReductionsAndBroadcasts) {
  Check({Rows({"b", Ragged, 2}), Floats({"b", 1, 2})},
        [](Expr x, Expr scale) {
          return ReduceSum(Sin(x * scale), 1) + Tanh(ReduceMax(x, 1));
        },
        {{RandomRows({2, 0, 3}, {2}), Random({3, 1, 2})},
         {RandomRows({}, {2}), Random({0, 1, 2})}});
}

TEST_P(GradientTest, ProductsInEachLayout) {
  Check({Floats({"b", 2, 3}), Floats({3, 3})},
        [](Expr x, Expr w) {
          Expr turned = Matmul(x, w, {.transpose_b = true});
          Expr gram = Matmul(x, turned, {.transpose_a = true});
          return Matmul(gram, Matmul(w, w, {true, true})) + Matmul(w, gram);
        },
        {{Random({2, 2, 3}), Random({3, 3})},
         {Random({0, 2, 3}), Random({3, 3})}});
}

TEST_P(GradientTest, ChecksPassGradients) {
  Check({Floats({None}), Floats({None})},
        [](Expr x, Expr y) {
          Assert(x < 5, "too large");
          return x * y;
        },
        {{Random({3}), Random({3})}});
}

TEST_P(GradientTest, Ties) {
  EXPECT_THAT(GradientAt({0, 1, -1}, [](Expr x) { return Maximum(x, 0); }),
              ElementsAre(1, 1, 0));
  EXPECT_THAT(GradientAt({0, 1, -1}, [](Expr x) { return Maximum(0, x); }),
              ElementsAre(0, 1, 0));
  EXPECT_THAT(GradientAt({2, 1, 2}, [](Expr x) { return ReduceMax(x); }),
              ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(
      GradientAt({2, 1, 2, 7},
                 [](Expr x) { return SegmentMax(x, Ids({0, 0, 0, 1}), 2); }),
      ElementsAre(0.5, 0, 0.5, 1));
  EXPECT_THAT(GradientAt({0}, [](Expr x) { return Abs(x); }), ElementsAre(0));
}

TEST_P(GradientTest, PowAtZero) {
  EXPECT_THAT(GradientAt({0, 0, 0},
                         [](Expr x) {
                           return Pow(x, Tensor::Vector<double>({0, 1, 2}));
                         }),
              ElementsAre(0, 1, 0));
  EXPECT_THAT(GradientAt({2}, [](Expr y) { return Pow(0, y); }),
              ElementsAre(0));
}

TEST_P(GradientTest, CastsPassGradientsOnlyBetweenFloats) {
  EXPECT_THAT(GradientAt({1.5},
                         [](Expr x) {
                           return Cast(Cast(x, kFloat32) * 3, kFloat64) +
                                  Cast(Cast(x, kInt32), kFloat64);
                         }),
              ElementsAre(3));
}

TEST_P(GradientTest, StopGradient) {
  EXPECT_THAT(GradientAt({3}, [](Expr x) { return x * StopGradient(x); }),
              ElementsAre(3));
}

TEST_P(GradientTest, CustomGradientInALoop) {
  auto doubled_slope = [](Expr x) {
    return CustomGradient({x}, Round(x),
                          [](const Expr& g) { return std::vector{g * 2}; });
  };
  EXPECT_THAT(GradientAt({0.2, 0.7},
                         [&](Expr xs) {
                           return Scan(Constant(0, kFloat64), xs,
                                       [&](Expr h, Expr x) {
                                         return std::pair(doubled_slope(h + x),
                                                          std::tuple());
                                       })
                               .first;
                         }),
              ElementsAre(4, 2));
}

TEST_P(GradientTest, EqualSourcesStayApart) {
  absl::StatusOr<Function> function =
      Trace({Floats({})},
            [](Expr x) {
              Expr a = x * 2;
              Expr b = x * 2;
              Expr same = a * 1;
              return Stack(Gradients(a + b * b + same * 10, {a, b, same}));
            },
            {.backend = GetParam()});
  ASSERT_TRUE(function.ok()) << function.status();
  EXPECT_THAT(function->Call<Tensor>(3.0).value().ToVector<double>(),
              ElementsAre(11, 12, 10));
}

TEST_P(GradientTest, RecomputeWithASizeOfItsOwn) {
  auto body = [](Expr x, Expr w) {
    return Recompute([&] { return Tanh(BooleanMask(x, x > 0) * w); }) * w;
  };
  const Calls calls = {{Random({6}), Random({})}, {Random({0}), Random({})}};
  Check({Floats({None}), Floats({})}, body, calls);
  Check(
      {Floats({None}), Floats({})},
      [&](Expr x, Expr w) { return Gradient(body(x, w), x); }, calls);
}

}  // namespace
}  // namespace lithe
