// Gradients through scans and maps, in the forms that loop rewrites change.

#include "gmock/gmock.h"
#include "tests/gradients/checker.h"

namespace lithe {
namespace {

using State = std::pair<Expr, Expr>;

std::pair<State, Expr> LstmStep(const Expr& z, const State& state) {
  std::vector<Expr> gates = SplitEvenly(z, 4, 1);
  Expr c =
      Sigmoid(gates[1]) * state.second + Sigmoid(gates[0]) * Tanh(gates[2]);
  Expr h = Sigmoid(gates[3]) * Tanh(c);
  return {{h, c}, h};
}

TEST_P(GradientTest, RaggedLstm) {
  Calls calls;
  for (const std::vector<int64_t>& lengths :
       {std::vector<int64_t>{2, 0, 4, 2, 1}, {3}, {0}, {}}) {
    calls.push_back({RandomRows(lengths, {3}), Random({std::ssize(lengths), 2}),
                     Random({3, 8}), Random({2, 8}), Random({8})});
  }
  for (bool reverse : {false, true}) {
    Check(
        {Rows({"b", Ragged, 3}), Floats({"b", 2}), Floats({3, 8}),
         Floats({2, 8}), Floats({8})},
        [&](Expr xs, Expr h0, Expr w, Expr r, Expr bias) {
          auto [last, all] = RaggedScan(
              State(h0, h0 * 2), xs,
              [&](State state, Expr x) {
                return LstmStep(Matmul(x, w) + bias + Matmul(state.first, r),
                                state);
              },
              {.reverse = reverse});
          return Concat({last.first, last.second, all.flat_values()});
        },
        calls);
  }
}

TEST_P(GradientTest, DenseLstmWithOneWeight) {
  Check({Floats({None, "b", 3}), Floats({5, 8}), Floats({8})},
        [](Expr xs, Expr w, Expr bias) {
          Expr zeros = Zeros({xs.dim(1), 2}, kFloat64);
          return Scan(State(zeros, zeros), xs,
                      [&](State state, Expr x) {
                        return LstmStep(
                            Matmul(Concat({x, state.first}, 1), w) + bias,
                            state);
                      })
              .second;
        },
        {{Random({3, 2, 3}), Random({5, 8}), Random({8})},
         {Random({0, 2, 3}), Random({5, 8}), Random({8})},
         {Random({2, 0, 3}), Random({5, 8}), Random({8})},
         {Random({1, 1, 3}), Random({5, 8}), Random({8})}});
}

TEST_P(GradientTest, GruThatSplitsItsWeightInTheLoop) {
  Check(
      {Floats({None, 1, 2}), Floats({1, 2}), Floats({2, 6})},
      [](Expr xs, Expr h0, Expr weight) {
        return Scan(h0, xs,
                    [&](Expr h, Expr x) {
                      std::vector<Expr> w = SplitEvenly(weight, 3, 1);
                      Expr z = Sigmoid(x + Matmul(h, w[0]));
                      Expr r = Sigmoid(Matmul(h, w[1], {.transpose_b = true}));
                      Expr n = Tanh(Matmul(x, Exp(w[2])) + Matmul(r * h, w[2]));
                      return std::pair(z * h + (1 - z) * n, std::tuple());
                    },
                    {.reverse = true})
            .first;
      },
      {{Random({4, 1, 2}), Random({1, 2}), Random({2, 6})},
       {Random({0, 1, 2}), Random({1, 2}), Random({2, 6})}});
}

TEST_P(GradientTest, ScanThatSwapsScalarsAndLooksUpRows) {
  Check({Integers({None}), Floats({3}), Floats({})},
        [](Expr ids, Expr table, Expr first) {
          auto [last, all] =
              Scan(State(Constant(1, kFloat64), first), ids,
                   [&](State state, Expr id) {
                     Expr next = state.first * Gather(table, id) + first;
                     return std::pair(State(state.second, next), state.first);
                   });
          return all * last.first;
        },
        {{Ids({2, 0, 2, 1, 2}), Random({3}), Random({})},
         {Ids({}), Random({3}), Random({})}});
}

TEST_P(GradientTest, AttentionOverRaggedRows) {
  Check({Rows({None, Ragged, 2}), Floats({2, 6}), Floats({})},
        [](Expr xs, Expr w, Expr scale) {
          return Map(xs, [&](Expr x) {
            std::vector<Expr> qkv = SplitEvenly(Matmul(x, w), 3, 1);
            Expr scores = Matmul(qkv[0], qkv[1], {.transpose_b = true}) * scale;
            return Matmul(Softmax(scores), qkv[2]);
          });
        },
        {{RandomRows({3, 0, 1, 2}, {2}), Random({2, 6}), Random({})},
         {RandomRows({}, {2}), Random({2, 6}), Random({})}});
}

TEST_P(GradientTest, MapWhoseResultsDifferInLength) {
  Check({Floats({None, 4})},
        [](Expr xs) {
          return Map(xs, [](Expr x) { return Sin(BooleanMask(x, x > 0)); });
        },
        {{Random({3, 4})}, {Random({0, 4})}});
}

TEST_P(GradientTest, ScanInsideAMap) {
  Check({Rows({None, Ragged, 2}), Floats({2, 2})},
        [](Expr rows, Expr w) {
          return Map(rows, [&](Expr row) {
            return Scan(Ones({2}, kFloat64), row,
                        [&](Expr h, Expr x) {
                          Expr next =
                              Tanh(Matmul(ExpandDims(h * x, 0), w)[0] + x);
                          return std::pair(next, next);
                        })
                .second;
          });
        },
        {{RandomRows({2, 0, 3}, {2}), Random({2, 2})}});
}

TEST_P(GradientTest, SecondDerivativeOfARaggedScan) {
  Check({Rows({"b", Ragged, 2}), Floats({"b", 2}), Floats({2, 2})},
        [](Expr xs, Expr h0, Expr w) {
          auto [last, all] = RaggedScan(h0, xs, [&](Expr h, Expr x) {
            Expr next = Tanh(Matmul(x, w) + Matmul(h, w));
            return std::pair(next, next * x);
          });
          std::vector<Expr> first =
              Gradients(ReduceSum(last * last) + ReduceSum(all.flat_values()),
                        {xs, h0, w});
          return Concat({first[0].flat_values(), first[1], first[2]});
        },
        {{RandomRows({1, 3, 0}, {2}), Random({3, 2}), Random({2, 2})},
         {RandomRows({}, {2}), Random({0, 2}), Random({2, 2})}});
}

TEST_P(GradientTest, RequestInsideAScanReachesEarlierValues) {
  Check({Floats({None, 1, 2}), Floats({2, 2})},
        [](Expr xs, Expr w) {
          Expr squashed = Tanh(w);
          return Scan(Zeros({2, 2}, kFloat64), xs,
                      [&](Expr h, Expr x) {
                        Expr y = Sin(Matmul(x, squashed));
                        return std::pair(h * 0.5 + Gradient(y, w),
                                         std::tuple());
                      })
              .first;
        },
        {{Random({3, 1, 2}), Random({2, 2})}});
}

TEST_P(GradientTest, VariableGradientSumsOverReadsAndSkipsAssigns) {
  // The reads see 2, 2 * 3 and 2 * 3 * 5, and the loss is the sum of each read
  // times its x.
  const Variable v("v", Tensor::Scalar(2.0));
  absl::StatusOr<Function> function =
      Trace({Floats({None})},
            [&](Expr xs) {
              Expr terms = Map(xs, [&](Expr x) {
                Expr term = v * x;
                Assign(v, term);
                return term;
              });
              std::vector<Expr> gradients = Gradients(terms, {v, xs});
              return Concat({ExpandDims(gradients[0], 0), gradients[1]});
            },
            {.backend = GetParam()});
  ASSERT_TRUE(function.ok()) << function.status();
  EXPECT_THAT(function->Call<Tensor>(Tensor::Vector<double>({3, 5, 7}))
                  .value()
                  .ToVector<double>(),
              testing::ElementsAre(15, 2, 6, 30));
  EXPECT_EQ(v.Read().Item<double>().value(), 210);
}

TEST_P(GradientTest, CountersInEitherDirection) {
  for (bool reverse : {false, true}) {
    Check({Floats({None}), Integers()},
          [&](Expr xs, Expr step) {
            auto [last, all] =
                Scan(step * 2, xs,
                     [&](Expr count, Expr x) {
                       Expr half_way = 1 + count;
                       return std::pair(half_way + step,
                                        Sin(x * Cast(half_way, kFloat64)));
                     },
                     {.reverse = reverse});
            return Concat({all, Ones({1}, kFloat64)}) * Cast(last, kFloat64);
          },
          {{Random({4}), Count(-2)}, {Random({0}), Count(3)}});
  }
}

TEST_P(GradientTest, VariablesInARaggedScan) {
  const Variable w("w", Random({2, 2}));
  const Variable steps("steps", Tensor::Scalar(0.0));
  Check({Rows({None, Ragged, 2})},
        [&](Expr xs) {
          Assign(steps, 0);
          return RaggedScan(Zeros({xs.dim(0), 2}, kFloat64), xs,
                            [&](Expr h, Expr x) {
                              AssignAdd(steps, 0.5);
                              return std::pair(Tanh(Matmul(h, w) + x * steps),
                                               std::tuple());
                            })
              .first;
        },
        {{RandomRows({3, 1}, {2})}}, {w});
}

}  // namespace
}  // namespace lithe
