// Branches, loops, arrays and gradients through them.

#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

using testing::HasSubstr;
using testing::Not;

class ControlFlow : public OnBackend {};
LITHE_ON_BOTH_BACKENDS(ControlFlow);

const TensorSpec kFlag(kBool, {});
const TensorSpec kVector(kFloat32, {"n"});
const RaggedTensorSpec kRows(kFloat32, {"n", Ragged});
const RaggedTensorSpec kDeep(kFloat32, {"n", Ragged, Ragged});

Tensor Flag(bool value) { return Tensor::Scalar(value); }

TEST_P(ControlFlow, CondJoinsRaggedValuesAndArrays) {
  Function f = Traced({kFlag, kRows}, [](Expr flag, Expr x) {
    auto [rows, array] = Cond(
        flag,
        [&] { return std::pair(Concat({x, x}), TensorArrayExpr::Unstack(x)); },
        [&] { return std::pair(-x, TensorArrayExpr::Unstack(Ones({1, 2}))); });
    return std::tuple(rows, array, Gradient(rows, x));
  });
  const RaggedTensor x = Rows({{1, 2}, {3}});
  EXPECT_TRUE(Gives(f, {Flag(true), x},
                    {Rows({{1, 2}, {3}, {1, 2}, {3}}),
                     TensorArray{F32({1, 2}), F32({3})}, Rows({{2, 2}, {2}})}));
  EXPECT_TRUE(Gives(f, {Flag(false), x},
                    {Rows({{-1, -2}, {-3}}), TensorArray{F32({1, 1})},
                     Rows({{-1, -1}, {-1}})}));
}

TEST_P(ControlFlow, RowsThatAreKeptNeedNoCheck) {
  Function f = Traced({kFlag, kRows}, [](Expr flag, Expr x) {
    Expr y = Cond(flag, [&] { return x * 2; }, [&] { return x; });
    return x + While(
                   y, [](Expr y) { return ReduceSum(y) < 10; },
                   [&](Expr y) { return y + x; });
  });
  EXPECT_THAT(f.IrText(), Not(HasSubstr("check")));
  EXPECT_TRUE(Gives(f, {Flag(true), Rows({{1}, {2}})}, {Rows({{5}, {10}})}));
}

TEST_P(ControlFlow, WhileGrowsRaggedState) {
  Function f = Traced({kRows}, [](Expr x) {
    Expr y = While(
        x, [](Expr y) { return y.dim(0) < 4; },
        [&](Expr y) { return Concat({y, 2 * x}); }, {.changing = {{0, 0}}});
    return std::pair(y, Gradient(y, x));
  });
  EXPECT_TRUE(Gives(f, {Rows({{1, 2}, {}})},
                    {Rows({{1, 2}, {}, {2, 4}, {}}), Rows({{3, 3}, {}})}));
}

TEST_P(ControlFlow, VariablesAreAssignedInsideRegions) {
  Variable sum("sum", F32(0));
  Function f = Traced({kVector}, [&](Expr xs) {
    return Map(xs, [&](Expr x) {
      Cond(x > 0, [&] { AssignAdd(sum, x); }, [] {});
      return sum;
    });
  });
  EXPECT_TRUE(Gives(f, {F32({1, -5, 2})}, {F32({1, 1, 3})}));
  EXPECT_EQ(sum.Read(), F32(3));
}

TEST_P(ControlFlow, ScanRunsBothWays) {
  for (bool reverse : {false, true}) {
    Function f = Traced({kVector}, [&](Expr xs) {
      return Scan(Zeros({}), xs,
                  [](Expr h, Expr x) { return std::pair(2 * h + x, h); },
                  {.reverse = reverse});
    });
    EXPECT_TRUE(Gives(
        f, {F32({1, 2, 3})},
        {F32(reverse ? 17 : 11), reverse ? F32({8, 3, 0}) : F32({0, 1, 4})}));
    EXPECT_TRUE(Gives(f, {HostZeros({0})}, {F32(0), HostZeros({0})}));
  }
}

TEST_P(ControlFlow, RaggedScanTakesPerRowInputsBackwards) {
  Function f = Traced({kRows, kVector}, [](Expr xs, Expr rate) {
    auto [last, all] = RaggedScan(ZerosLike(rate), std::pair(rate, xs),
                                  [](Expr h, std::pair<Expr, Expr> step) {
                                    h = step.first * h + step.second;
                                    return std::pair(h, h);
                                  },
                                  {.reverse = true});
    return std::tuple(last, all, Gradient(last, rate));
  });
  EXPECT_THAT(f.IrText(), Not(HasSubstr("check")));
  EXPECT_TRUE(Gives(
      f, {Rows({{1, 2}, {}, {3, 4, 5}}), F32({10, 7, 2})},
      {F32({21, 0, 31}), Rows({{21, 2}, {}, {31, 14, 5}}), F32({2, 0, 24})}));
}

TEST_P(ControlFlow, MapKeepsTheRowsOfEachInput) {
  Function f = Traced({kRows, kRows}, [](Expr a, Expr b) {
    auto [like_a, like_b] = Map(std::pair(a, b), [](Expr p, Expr q) {
      return std::pair(p * ReduceSum(q), q + ReduceSum(p));
    });
    return std::tuple(like_a + a, like_b + b, Gradient(like_a, b));
  });
  EXPECT_THAT(f.IrText(), Not(testing::ContainsRegex("check|array")));
  EXPECT_TRUE(
      Gives(f, {Rows({{1, 2}, {}}), Rows({{3}, {4, 5}})},
            {Rows({{4, 8}, {}}), Rows({{9}, {8, 10}}), Rows({{3}, {0, 0}})}));
}

TEST_P(ControlFlow, MapCollectsShapesThatOnlyARowKnows) {
  Function f = Traced({kRows}, [](Expr x) {
    auto [kept, table] = Map(x, [](Expr row) {
      return std::pair(BooleanMask(row, row > 1), ExpandDims(row, 1) * row);
    });
    return std::tuple(kept, table, Gradient(table, x));
  });
  EXPECT_TRUE(
      Gives(f, {Rows({{1, 2}, {}, {3}})},
            {Rows({{2}, {}, {3}}), Rows({{{1, 2}, {2, 4}}, {}, {{9}}}, 2),
             Rows({{6, 6}, {}, {6}})}));
  const RaggedTensor none =
      Must(RaggedTensor::FromSplits(HostZeros({0}), I32({0})));
  EXPECT_TRUE(Gives(
      f, {none}, {none, Must(RaggedTensor::FromSplits(none, I32({0}))), none}));
}

TEST_P(ControlFlow, MapTakesRowsThatAreRagged) {
  Function f = Traced({kDeep}, [](Expr x) {
    return Map(x, [](Expr row) {
      return std::tuple(row * 2, ReduceSum(row, 1), Concat({row, row}));
    });
  });
  EXPECT_TRUE(
      Gives(f, {Rows({{{1, 2}, {}}, {}, {{3}}}, 2)},
            {Rows({{{2, 4}, {}}, {}, {{6}}}, 2), Rows({{3, 0}, {}, {3}}),
             Rows({{{1, 2}, {}, {1, 2}, {}}, {}, {{3}, {3}}}, 2)}));

  Function pairs =
      Traced({RaggedTensorSpec(kFloat32, {None, None, Ragged})}, [](Expr x) {
        return Map(x, [](Expr row) { return ReduceSum(row, 1); });
      });
  const RaggedTensor x = Must(RaggedTensor::FromPartitions(
      F32({1, 2, 3, 4}), {{{2, 2}, I32({0, 2, 2, 3, 4})}}));
  EXPECT_TRUE(Gives(pairs, {x}, {F32({{3, 0}, {3, 4}})}));
}

TEST_P(ControlFlow, MapChecksTheNumberOfRows) {
  Function f =
      Traced({TensorSpec(kFloat32, {None}), kRows}, [](Expr a, Expr b) {
        return Map(std::pair(a, b), [](Expr p, Expr q) { return p * q; });
      });
  EXPECT_TRUE(Gives(f, {F32({2}), Rows({{1, 2}})}, {Rows({{2, 4}})}));
  EXPECT_TRUE(Fails(f.Call(F32({2, 3}), Rows({{1, 2}})),
                    {"input 1 has 1 rows, but input 0 has 2"}));
}

TEST_P(ControlFlow, ArrayGradientsHaveEverySlot) {
  const TensorArraySpec list(kFloat32, {None});
  Function f = Traced({list}, [](TensorArrayExpr a) {
    return std::pair(Gradient(Square(a.Read(0)), a), a.ToRagged());
  });
  EXPECT_TRUE(Gives(f, {TensorArray{F32({3}), F32({1, 2})}},
                    {TensorArray{F32({6}), F32({0, 0})}, Rows({{3}, {1, 2}})}));
  EXPECT_TRUE(Fails(f.Call(TensorArray()), {"Read", "0"}));
}

TEST_P(ControlFlow, AnArrayCotangentMustHaveItsOutputsShapes) {
  Function f =
      Traced({kRows, TensorArraySpec(kFloat32, {None})},
             [](Expr x, TensorArrayExpr cotangent) {
               return VectorJacobianProduct({TensorArrayExpr::Unstack(2 * x)},
                                            {cotangent}, {x});
             });
  const RaggedTensor x = Rows({{1}, {2, 3}});
  EXPECT_TRUE(
      Gives(f, {x, TensorArray{F32({1}), F32({2, 3})}}, {Rows({{2}, {4, 6}})}));
  EXPECT_TRUE(Fails(f.Call(x, TensorArray{F32({1})}), {"2 elements"}));
  EXPECT_TRUE(
      Fails(f.Call(x, TensorArray{F32({1}), F32({2})}), {"element 1 of"}));
}

TEST_P(ControlFlow, AnOpThatChangesNothingStillMakesANewSource) {
  Function f = Traced({kVector}, [](Expr x) {
    std::vector<Expr> same = {Reshape(x, x.shape()),
                              Cast(x, kFloat32),
                              x * 1,
                              x[Slice()],
                              Concat({x}),
                              x + 0};
    Expr loss = x;
    for (const Expr& y : same) loss += 2 * y;
    same.push_back(x);
    return Concat(Gradients(loss, same));
  });
  EXPECT_TRUE(Gives(f, {F32({5})}, {F32({2, 2, 2, 2, 2, 2, 13})}));
}

TEST_P(ControlFlow, ABadReadFailsIfOnlyItsGradientIsUsed) {
  Function f = Traced({kVector, TensorSpec(kInt32, {})}, [](Expr x, Expr i) {
    return Gradient(TensorArrayExpr::Unstack(x).Read(i), x);
  });
  EXPECT_TRUE(Gives(f, {F32({5, 6}), I32(1)}, {F32({0, 1})}));
  EXPECT_TRUE(Fails(f.Call(F32({5, 6}), 2),
                    {"Read: index 2 is out of range for an array of 2"}));
}

TEST_P(ControlFlow, StopCustomAndRecomputedGradients) {
  Function f = Traced({kVector}, [](Expr x) {
    Expr stopped = x * StopGradient(x);
    Expr custom = CustomGradient({x}, Floor(x), [&](const Expr& cotangent) {
      return std::vector{cotangent * x};
    });
    Expr again = Recompute([&] { return Square(BooleanMask(x, x > 0)); });
    return std::tuple(Gradient(stopped, x), Gradient(3 * custom, x),
                      Gradient(again, x), Gradient(Gradient(x * x * x, x), x));
  });
  EXPECT_TRUE(Gives(f, {F32({-1, 2})},
                    {F32({-1, 2}), F32({-3, 6}), F32({0, 4}), F32({-6, 12})}));
}

TEST(GradientReach, FollowsFloatsAndStopsAtConstants) {
  std::vector<Variable> v(1, Variable("direct", F32(1)));
  for (const char* name : {"looped", "stopped", "compared", "unused"}) {
    v.emplace_back(name, F32(1));
  }
  ASSERT_TRUE(Trace({kVector}, [&](Expr xs) {
                Expr y = Map(xs, [&](Expr x) { return x * v[1]; });
                Expr loss = Select(v[3] > 0, y * v[0], StopGradient(v[2]));
                EXPECT_THAT(
                    GradientReaches(loss, v),
                    testing::ElementsAre(true, true, false, false, false));
              }).ok());
}

}  // namespace
}  // namespace lithe::harness
