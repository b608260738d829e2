// Control flow inside control flow, with gradients checked against float64
// finite differences.

#include <functional>

#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

class Nested : public OnBackend {
 protected:
  // `program` takes ragged rows `[4, ragged, 2]`, one empty, and a `[2, 2]`.
  void ExpectGradient(const std::function<Expr(Expr x, Expr w)>& program) {
    Function f =
        Traced({TensorSpec(kFloat64, {None}), TensorSpec(kInt32, {None})},
               [&](Expr numbers, Expr lengths) {
                 Expr w = Reshape(numbers[Slice({}, 4)], {2, 2});
                 Expr x = RaggedFromLengths(
                     Reshape(numbers[Slice(4, {})], {-1, 2}), lengths);
                 Expr loss = ReduceSum(Sin(program(x, w)));
                 return std::pair(loss, Gradient(loss, numbers));
               });
    std::vector<double> numbers;
    for (int i = 0; i < 16; ++i) numbers.push_back(std::sin(1.7 * i + 0.4));
    auto call = [&] {
      return Must(
          f.Call<double, Tensor>(Tensor::Vector(numbers), I32({2, 0, 3, 1})));
    };
    const std::vector<double> gradient = std::get<1>(call()).ToVector<double>();
    EXPECT_THAT(gradient, testing::Contains(testing::Ne(0)));
    constexpr double kStep = 1e-6;
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] += kStep;
      const double above = std::get<0>(call());
      numbers[i] -= 2 * kStep;
      const double below = std::get<0>(call());
      numbers[i] += kStep;
      EXPECT_NEAR(gradient[i], (above - below) / (2 * kStep), 1e-6) << i;
    }
  }
};

LITHE_ON_BOTH_BACKENDS(Nested);

TEST_P(Nested, ScanInMap) {
  ExpectGradient([](Expr x, Expr w) {
    return Map(x, [&](Expr row) {
      return Scan(w[0], row,
                  [&](Expr h, Expr step) {
                    h = Tanh(ReduceSum(w * h, 1) + step);
                    return std::pair(h, h);
                  })
          .second;
    });
  });
}

TEST_P(Nested, ScanOverRaggedRowsWithState) {
  ExpectGradient([](Expr x, Expr w) {
    auto [last, all] =
        Scan(w, x,
             [](Expr h, Expr row) {
               Expr y = Tanh(Matmul(row, h));
               return std::pair(h + ReduceSum(y, 0), Concat({y, row}));
             },
             {.reverse = true});
    return all * ReduceSum(last);
  });
}

TEST_P(Nested, WhileAndCondInMap) {
  ExpectGradient([](Expr x, Expr w) {
    return Map(x, [&](Expr row) {
      return While(
          row, [](Expr y) { return y.dim(0) % 4 != 0; },
          [&](Expr y) {
            Expr last = y[Slice(-1, {})];
            return Concat(
                {y, Cond(
                        ReduceSum(last) > 0, [&] { return Matmul(last, w); },
                        [&] { return Cos(last); })});
          },
          {.changing = {{0, 0}}});
    });
  });
}

TEST_P(Nested, MapAndRecomputeInRaggedScan) {
  ExpectGradient([](Expr x, Expr w) {
    return RaggedScan(ReduceSum(x, 1), x,
                      [&](Expr h, Expr step) {
                        h = Recompute([&] { return Tanh(Matmul(h, w)); });
                        h = Map(std::pair(h, step), [](Expr a, Expr b) {
                          return a * ReduceSum(b);
                        });
                        return std::pair(h, h + step);
                      })
        .second;
  });
}

TEST_P(Nested, RaggedScanInWhile) {
  ExpectGradient([](Expr x, Expr w) {
    auto [count, y] = While(
        std::tuple(0, x), [](Expr i, Expr) { return i < 2; },
        [&](Expr i, Expr y) {
          auto [last, all] =
              RaggedScan(ReduceSum(y, 1), y,
                         [&](Expr h, Expr step) {
                           return std::pair(Tanh(Matmul(h, w) + step), h);
                         },
                         {.reverse = true});
          return std::tuple(i + 1, all);
        });
    return y;
  });
}

TEST_P(Nested, AGradientForEachRow) {
  ExpectGradient([](Expr x, Expr w) {
    return Map(x, [&](Expr row) { return Gradient(Tanh(Matmul(row, w)), w); });
  });
}

TEST_P(Nested, SecondDerivativeOfARaggedScan) {
  ExpectGradient([](Expr x, Expr w) {
    auto [last, none] = RaggedScan(ReduceSum(x, 1), x, [&](Expr h, Expr step) {
      return std::pair(Tanh(Matmul(h, w) + step), std::tuple());
    });
    return Gradient(last, x);
  });
}

TEST_P(Nested, ArraysAsScanStateAndMapInput) {
  ExpectGradient([](Expr x, Expr w) {
    auto [kept, none] = Scan(
        TensorArrayExpr::Growing(kFloat64, {kVarying, 2}), x,
        [&](TensorArrayExpr array, Expr row) {
          return std::pair(
              Cond(
                  row.dim(0) > 1, [&] { return array.Append(Matmul(row, w)); },
                  [&] { return array; }),
              std::tuple());
        });
    return Map(kept, [](Expr element) { return Cumsum(element); });
  });
}

TEST_P(Nested, ACalledFunctionInsideALoop) {
  Function attend = Traced(
      {TensorSpec(kFloat64, {None, "d"}), TensorSpec(kFloat64, {"d", "d"})},
      [](Expr row, Expr w) {
        return Map(Matmul(row, w), [&](Expr query) {
          return ReduceSum(
              row * ExpandDims(Softmax(ReduceSum(row * query, 1)), 1), 0);
        });
      });
  ExpectGradient([&](Expr x, Expr w) {
    return Map(
        x, [&](Expr row) { return attend.Apply({attend.Apply({row, w}), w}); });
  });
}

}  // namespace
}  // namespace lithe::harness
