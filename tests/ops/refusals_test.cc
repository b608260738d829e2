// Requests for which zeros would be a wrong answer.

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class Refusals : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Refusals);

TEST_P(Refusals, OneHotOutOfRange) {
  EXPECT_TRUE(
      Refuses({I32({1, 2, 3})}, FORMULA(OneHot(x, 3)),
              {"OneHot: index 3 at position 2 is out of range for a depth of 3",
               "zeros_out_of_range"}));
  EXPECT_TRUE(Refuses({Rows({{0}, {}, {-1}})},
                      FORMULA(OneHot(Cast(x, kInt64), 2)), {"index -1"}));
  EXPECT_EQ(Show({I32({-1, 1, 2})},
                 FORMULA(OneHot(x, 2, kInt32, {.zeros_out_of_range = true}))),
            "[[0, 0], [0, 1], [0, 0]]");
}

Expr Flipped(const Expr& source, const Expr& x,
             Location loc = Location::current()) {
  return Gradient(Square(x), source, loc);
}

TEST_P(Refusals, ASourceMadeAfterTheOutput) {
  const std::vector<Formula> late = {FORMULA(x[0]), FORMULA(Reshape(x, {-1})),
                                     FORMULA(Cast(x, kFloat32)),
                                     FORMULA(x * 2)};
  for (const Formula& source : late) {
    EXPECT_TRUE(Refuses({F32({1, 2})},
                        [&](In in) {
                          const Expr loss = ReduceSum(Square(in[0] * 2));
                          return Gradients(loss, {in[0], source(in)})[1];
                        },
                        {"source 1, from ", "was made after the output"}));
  }
  EXPECT_TRUE(Refuses({F32({1, 2})},
                      [](In in) {
                        const Expr loss = ReduceSum(Square(in[0]));
                        return Map(in[0], [&](const Expr& row) {
                          return Gradient(loss, row);
                        });
                      },
                      {"was made after the output"}));
  // g++ evaluates the arguments of Gradient(f(x), x[0]) in this order.
  const Formula in_one_line = [](In x) { return Flipped(x[0][0], x[0]); };
  EXPECT_TRUE(Refuses({F32({1, 2})}, in_one_line, {"apart from it"}));
  EXPECT_EQ(Show({F32({1, 2})},
                 [](In in) {
                   const Expr unused = in[0] * 2;
                   return Gradient(Square(in[0]), unused);
                 }),
            "[0, 0]");
}

TEST_P(Refusals, AnUnusedReadStandsForItsVariable) {
  const Variable w("w", F32(3));
  EXPECT_EQ(Show({F32(2)},
                 [&](In in) {
                   const Expr before = w;
                   const Expr loss = in[0] * w * w;
                   return Stack(Gradients(loss, {before, Expr(w), w}));
                 }),
            "[12, 12, 12]");
  EXPECT_TRUE(Refuses({F32(2)},
                      [&](In in) {
                        const Expr loss = in[0] * w;
                        Assign(w, 5);
                        return Gradient(loss, Expr(w));
                      },
                      {"variable \"w\"", "pass the variable itself"}));
}

TEST_P(Refusals, ReachFollowsTheRulesOfAutodiff) {
  const std::vector<Variable> all = {Variable("used", F32(1)),
                                     Variable("rounded", F32(1)),
                                     Variable("other_state", F32(1))};
  std::vector<bool> reaches;
  Traced({TensorSpec(kFloat32, {None})}, [&](Expr xs) {
    const auto [last, none] =
        Scan(std::pair(Expr(all[0]), Expr(all[2])), xs,
             [](const std::pair<Expr, Expr>& state, const Expr& x) {
               return std::pair(std::pair(state.first * x, state.second + x),
                                std::tuple());
             });
    reaches = GradientReaches(last.first + Round(all[1]), all);
    return last.first;
  });
  EXPECT_THAT(reaches, testing::ElementsAre(true, false, false));
}

}  // namespace
}  // namespace lithe::harness
