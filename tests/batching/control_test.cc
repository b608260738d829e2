// Branches, loops and draws in batched maps.

#include "tests/batching/support.h"

namespace lithe::harness {
namespace {

Expr Int(int64_t value) { return Constant(value, kInt64); }

Expr Recurrence(const Expr& x, const Expr& first, const Expr& w, bool reverse) {
  const auto [last, all] =
      Scan(ExpandDims(first, 0), x,
           [&](Expr h, Expr step) {
             h = Tanh(Matmul(h, w) + step * first) / (x.dim(0) + 1);
             return std::pair(h, h[0]);
           },
           {.reverse = reverse});
  return all + last;
}

TEST(ControlRules, Branches) {
  ExpectBatched(ROW(Cond(
      ReduceSum(x) > 0, [&] { return Matmul(x, w); },
      [&] { return Sin(x) * ReduceSum(y); })));
  ExpectBatched(ROW(Cond(
      ReduceSum(w) > 0, [&] { return x * w[0]; }, [&] { return Sin(x); })));
}

TEST(ControlRules, ARowNeitherFailsNorSpoilsABranchThatItDoesNotTake) {
  ExpectBatched(ROW(Cond(
      n > 1, [&] { return x[1] * Log(Cast(n - 1, kFloat64)); },
      [&] { return w[0]; })));
  ExpectBatched(ROW(Cond(
      ReduceSum(x) > 100, [&] { return x * Sqrt(w[0] * 0); },
      [&] { return x; })));
}

TEST(ControlRules, LoopsOfEqualAndOfUnequalTrips) {
  const auto loop = [](const Expr& x, const Expr& w, const Expr& trips) {
    return std::get<1>(While(
        std::tuple(Int(0), x), [&](Expr i, Expr) { return i < trips; },
        [&](Expr i, Expr h) { return std::tuple(i + 1, Sin(Matmul(h, w))); }));
  };
  ExpectBatched(ROW(loop(x, w, Int(3))));
  ExpectBatched(ROW(loop(x, w, Cast(Abs(ReduceSum(y)) * 2, kInt64))));
}

TEST(ControlRules, ALoopLooksUpItsOwnRow) {
  ExpectBatched(ROW(std::get<1>(While(
      std::tuple(Int(0), w[0]), [&](Expr i, Expr) { return i < n; },
      [&](Expr i, Expr h) { return std::tuple(i + 1, Sin(h * x[i])); }))));
}

TEST(ControlRules, AScanIsOneLoopForAllRows) {
  for (bool reverse : {false, true}) {
    ExpectBatched(ROW(Recurrence(x, ReduceSum(y, 0), w, reverse)),
                  {.ragged_loops = 1, .dense_loops = 1});
  }
}

TEST(ControlRules, AScanOverSharedStepsKeepsRaggedState) {
  const auto step = [](Expr h, Expr row) {
    return std::pair(Sin(h * row), std::tuple());
  };
  ExpectBatched(ROW(Scan(x, w, step).first),
                {.ragged_loops = 1, .dense_loops = 1});
}

TEST(ControlRules, ALoopOverRowsTellsApartInputsWithTheSameSplits) {
  const Program program = [](const std::vector<AnyExpr>& in) {
    const Expr rows = std::get<Expr>(in[0]);
    const auto copy = [&] {
      return RaggedFromSplits(rows.flat_values(), RowSplits(rows));
    };
    return Map(std::tuple(copy(), copy()), [](Expr x, Expr y) {
      return std::vector{ReduceProd(x, 0), ReduceProd(y + 1, 0)};
    });
  };
  CompareWithLoop({RaggedTensorSpec(kFloat64, {"rows", Ragged})}, program,
                  {{NumberRows({2, 0, 3}, {})}});
}

TEST(ControlRules, ARuleThatIsNotLinearSeesEachRowsOwnCotangent) {
  const auto with_rule = [](const Expr& w, Expr (*rule)(Expr g, Expr w)) {
    return CustomGradient(
        {w}, w, [&](const Expr& g) { return std::vector{rule(g, w)}; });
  };
  const auto clip = [](Expr g, Expr) { return Tanh(g); };
  const auto decay = [](Expr g, Expr w) { return g + w; };
  const auto gate = [](Expr g, Expr w) { return Select(w > 0, g * w / 2, 0); };
  ExpectBatched(ROW(Matmul(x, with_rule(w, clip))), {1, 1});
  ExpectBatched(ROW(Matmul(x, with_rule(w, decay))), {1, 1});
  ExpectBatched(ROW(Matmul(x, with_rule(w, gate))));
}

TEST(ControlRules, RecomputedAttentionTakesAMaskFromOutsideItsRegion) {
  const auto attend = [](const Expr& x) {
    const Expr places = Range(x.dim(0));
    const Expr mask = ExpandDims(places, 1) + places != 3;
    const Expr heads = Reshape(x, {x.dim(0), 2, 2});
    return Recompute([&] {
      return ScaledDotProductAttention(heads, heads, Sin(heads),
                                       {.mask = mask});
    });
  };
  ExpectBatched(ROW(attend(x)));
}

TEST(ControlRules, RowsDrawTheNumbersOfALoop) {
  const Generator generator;
  const Program program = [&](const std::vector<AnyExpr>& in) {
    Assign(generator.state(), Int(5));
    return Map(std::get<Expr>(in[0]), [&](Expr x) {
      return std::vector{x * generator.Uniform(x.shape(), {.dtype = kFloat64}),
                         Recompute([&] { return generator.Uniform({3}); }),
                         generator.Uniform({2})};
    });
  };
  EXPECT_EQ(CompareWithLoop(
                {RaggedTensorSpec(kFloat64, {"rows", Ragged, 3})}, program,
                {{NumberRows({2, 0, 19}, {3})}, {NumberRows({}, {3})}}),
            0);
}

}  // namespace
}  // namespace lithe::harness
