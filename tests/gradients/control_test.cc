// Gradients through branches, loops and tensor arrays.

#include "gmock/gmock.h"
#include "tests/gradients/checker.h"

namespace lithe {
namespace {

using Array = TensorArrayExpr;

// `state = step(i, state)` for each i below `count`.
template <typename State, typename Step>
State Repeat(const Expr& count, const State& state, Step step,
             const WhileOptions& options = {}) {
  return While(
             std::pair(Zero(), state), [&](Expr i, State) { return i < count; },
             [&](Expr i, State current) {
               return std::pair(i + 1, step(i, current));
             },
             options)
      .second;
}

TEST_P(GradientTest, BranchesOfDifferentShapes) {
  Check({Integers(), Floats({None}), Floats({})},
        [](Expr flag, Expr x, Expr y) {
          return Sin(Cond(
                     flag > 0, [&] { return Concat({x, x * x}); },
                     [&] { return x[Slice(1, {})] * y; })) *
                 y;
        },
        {{Count(1), Random({3}), Random({})},
         {Count(0), Random({3}), Random({})},
         {Count(0), Random({0}), Random({})}});
}

TEST_P(GradientTest, BranchNotTakenIsNotRun) {
  auto root = [](Expr xs) {
    return Map(xs, [](Expr x) {
      return Cond(x > 0, [&] { return Sqrt(x); }, [&] { return x * 0; });
    });
  };
  EXPECT_THAT(GradientAt({-1, 4}, root), testing::ElementsAre(0, 0.25));
}

TEST_P(GradientTest, DataDecidesTheTripCount) {
  auto power = [](Expr xs) {
    return Map(xs, [](Expr x) {
      return While(
          x, [](Expr y) { return y < 100; }, [&](Expr y) { return y * x; });
    });
  };
  EXPECT_THAT(GradientAt({3, 20, 200}, power),
              testing::ElementsAre(405, 40, 1));
}

TEST_P(GradientTest, InvariantOfALoopWithNoTripsGivesNoNan) {
  Check({Floats({None}), Floats({})},
        [](Expr xs, Expr w) {
          Expr count = Cast(xs.dim(0), kFloat64);
          Expr y = Repeat(xs.dim(0), w,
                          [&](Expr, Expr h) { return h * Sin(w / count); });
          return Scan(y, xs,
                      [&](Expr h, Expr x) {
                        return std::pair(h + x * (w / count), std::tuple());
                      })
              .first;
        },
        {{Random({0}), Random({})}, {Random({3}), Random({})}});
}

TEST_P(GradientTest, GrowingStateToThirdOrder) {
  for (int order = 0; order < 3; ++order) {
    Check({Floats({None}), Integers()},
          [&](Expr x, Expr count) {
            Expr y = Repeat(count, x,
                            [&](Expr, Expr grown) {
                              Expr last = grown[Slice(-1, {})];
                              return Concat({grown, Tanh(ReduceSum(x) * last)});
                            },
                            {.changing = {{.value = 1, .axis = 0}}});
            for (int i = 0; i < order; ++i) y = Gradient(Sin(y), x);
            return y;
          },
          {{Random({2}), Count(3)}, {Random({2}), Count(0)}});
  }
}

TEST_P(GradientTest, NestedLoopsAndBranchesToSecondOrder) {
  auto body = [](Expr xs, Expr counts) {
    return Repeat(xs.dim(0), Ones({2}, kFloat64), [&](Expr i, Expr outer) {
      return Repeat(counts[i], outer, [&](Expr j, Expr h) {
        return Cond(
            j % 2 == 0, [&] { return Tanh(h * 0.9 + xs[i]); },
            [&] { return h * Cos(outer); });
      });
    });
  };
  const Signature signature = {Floats({"n", 2}), Integers({"n"})};
  const Calls calls = {{Random({3, 2}), Ids({2, 0, 3})},
                       {Random({0, 2}), Ids({})}};
  Check(signature, body, calls);
  Check(
      signature,
      [&](Expr xs, Expr counts) { return Gradient(body(xs, counts), xs); },
      calls);
}

TEST_P(GradientTest, VariablesInNestedControlFlow) {
  const Variable w("w", Random({2}));
  const Variable seen("seen", Count(0));
  Check({Floats({2}), Integers()},
        [&](Expr x, Expr count) {
          Assign(seen, 0);
          return Repeat(count, x, [&](Expr i, Expr h) {
            Cond(i % 2 == 1, [&] { AssignAdd(seen, 1); }, [] {});
            return Sin(h * w + Cast(seen, kFloat64));
          });
        },
        {{Random({2}), Count(4)}, {Random({2}), Count(0)}}, {w});
}

TEST_P(GradientTest, ArrayThatIsReadBackToSecondOrder) {
  auto body = [](Expr xs) {
    Array first = Array::Growing(kFloat64, {2}).Append(xs[0]);
    return Repeat(xs.dim(0) - 1, first,
                  [&](Expr i, Array a) {
                    return a.Append(
                        Tanh(xs[i + 1] + a.Read(i) * a.Read(FloorDiv(i, 2))));
                  })
        .Stack();
  };
  const Calls calls = {{Random({5, 2})}, {Random({1, 2})}};
  Check({Floats({None, 2})}, body, calls);
  Check(
      {Floats({None, 2})}, [&](Expr xs) { return Gradient(body(xs), xs); },
      calls);
}

TEST_P(GradientTest, OverwrittenSlotGetsNothingMore) {
  Check({Floats({None, 2})},
        [](Expr xs) {
          Array old = Array::Unstack(xs);
          Array next = old.Write(0, Sin(old.Read(1)));
          return next.Stack() * old.Read(0) + old.Stack();
        },
        {{Random({3, 2})}});
}

TEST_P(GradientTest, ArrayArgumentOfUnequalElements) {
  Check({List({None, 2}), Floats({2, 2})},
        [](Array a, Expr w) {
          // The first element is never read.
          return Repeat(a.Size() - 1, Array::Growing(kFloat64, {kVarying, 2}),
                        [&](Expr i, Array b) {
                          return b.Append(
                              Tanh(Matmul(a.Read(a.Size() - 1 - i), w)));
                        })
              .Concat();
        },
        {{TensorArray{Random({1, 2}), Random({3, 2}), Random({0, 2}),
                      Random({2, 2})},
          Random({2, 2})},
         {TensorArray(), Random({2, 2})}});
}

TEST_P(GradientTest, RowsThroughAnArrayToSecondOrder) {
  auto body = [](Expr rows) {
    return Sin(Array::Unstack(rows * rows).ToRagged());
  };
  const Calls calls = {{RandomRows({2, 0, 1}, {2})}, {RandomRows({}, {2})}};
  Check({Rows({None, Ragged, 2})}, body, calls);
  Check(
      {Rows({None, Ragged, 2})},
      [&](Expr rows) { return Gradient(body(rows), rows); }, calls);
}

TEST_P(GradientTest, ArrayAsTheStateOfAScanToSecondOrder) {
  auto body = [](Expr xs) {
    Array first = Array::Growing(kFloat64, {2}).Append(Ones({2}, kFloat64));
    return Scan(first, xs,
                [](Array a, Expr x) {
                  Array next = Cond(
                      x[0] > 0,
                      [&] { return a.Append(Sin(a.Read(a.Size() - 1) * x)); },
                      [&] { return a.Write(0, a.Read(0) * x); });
                  return std::pair(next, std::tuple());
                },
                {.reverse = true})
        .first.Stack();
  };
  const Calls calls = {{Random({6, 2})}, {Random({0, 2})}};
  Check({Floats({None, 2})}, body, calls);
  Check(
      {Floats({None, 2})}, [&](Expr xs) { return Gradient(body(xs), xs); },
      calls);
}

// Writes programs that nest every kind of region at random, and use any value
// in scope. All values are [n, 2], and stay small.
class ProgramWriter {
 public:
  ProgramWriter(int seed, const Expr& weight)
      : random_(seed), weight_(weight) {}

  Expr Block(std::vector<Expr> values, int depth) {
    for (int i = 0; i < 2; ++i) values.push_back(Statement(values, depth));
    return values.back() * 0.5 + Sin(values[values.size() - 2]) * 0.5;
  }

 private:
  Expr Statement(const std::vector<Expr>& values, int depth) {
    const Expr a = values[random_() % values.size()];
    const Expr b = values.back();
    auto nested = [&](std::vector<Expr> locals) {
      locals.insert(locals.begin(), values.begin(), values.end());
      return Block(locals, depth - 1);
    };
    switch (random_() % (depth > 0 ? 11 : 3)) {
      case 0:
        return Sin(a) * b;
      case 1:
        return Tanh(Matmul(a, weight_) + b);
      case 2:
        return Tanh(b + ReduceSum(a, 0, {.keepdims = true}));
      case 3:
        return Cond(
            ReduceSum(a) > 0.1, [&] { return nested({}); },
            [&] { return nested({a}); });
      case 4:
        return Repeat(a.dim(0), a, [&](Expr, Expr h) { return nested({h}); });
      case 5: {
        auto [last, all] = Scan(a, Stack({a, b}),
                                [&](Expr h, Expr x) {
                                  Expr next = nested({x, h});
                                  return std::pair(next, next * x);
                                },
                                {.reverse = random_() % 2 == 0});
        return last * ReduceMean(all, 0);
      }
      case 6:
        return Map(Stack({a, b}), [&](Expr x) { return nested({x}); })[1];
      case 7:
        return Recompute([&] { return nested({}); });
      case 8:
        return Repeat(Constant(2, kInt64), Array::Unstack(Stack({a, b})),
                      [&](Expr i, Array list) {
                        return list.Write(i, nested({list.Read(1 - i)}));
                      })
            .Read(1);
      case 9:
        return Tanh(Gradient(nested({a}), a));
      default:
        return RaggedScan(a, RaggedFromLengths(b, Ones({b.dim(0)}, kInt64)),
                          [&](Expr h, Expr x) {
                            return std::pair(Block({x, h}, depth - 1),
                                             std::tuple());
                          })
            .first;
    }
  }

  std::mt19937 random_;
  Expr weight_;
};

TEST_P(GradientTest, RandomPrograms) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Check({Floats({"n", 2}), Floats({"n", 2}), Floats({2, 2})},
          [&](Expr x, Expr y, Expr w) {
            return ProgramWriter(seed, w).Block({x, y}, /*depth=*/2);
          },
          {{Random({2, 2}), Random({2, 2}), Random({2, 2})},
           {Random({0, 2}), Random({0, 2}), Random({2, 2})}});
  }
}

}  // namespace
}  // namespace lithe
