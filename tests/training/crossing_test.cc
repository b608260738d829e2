// Probabilities keep their logits across the border of a region or a function.

#include "tests/training/support.h"

namespace lithe {
namespace {

using Transform = std::function<Expr(const Expr&)>;
// Applies `f` to [n, 2, 2], and passes the result over some border.
using Border = std::function<Expr(const Expr& x, const Transform& f)>;

const LossOptions kScaled = {.from_logits = false};

Expr InMap(const Expr& x, const Transform& f) {
  return Map(x, [&](Expr row) { return f(row); });
}

Expr InFunction(const Expr& x, const Transform& f) {
  return Ok(Trace({TensorSpec("x", kFloat32, {"n", 2, 2})},
                  [&](Expr y) { return f(y); }))
      .Apply({x});
}

Expr AsRows(const Expr& x) { return RaggedFromPadded(x, Full({x.dim(0)}, 2)); }

const Border kBorders[] = {
    InMap,
    InFunction,
    [](const Expr& x, const Transform& f) {
      return Cond(
          ReduceMax(x) < 0, [&] { return f(x * 2); }, [&] { return f(x); });
    },
    [](const Expr& x, const Transform& f) {
      return Recompute([&] { return InMap(x, f); });
    },
    [](const Expr& x, const Transform& f) {
      return Scan(0, x,
                  [&](Expr i, Expr row) { return std::pair(i + 1, f(row)); })
          .second;
    },
    [](const Expr& x, const Transform& f) {
      return InMap(f(x), std::identity());
    },
    [](const Expr& x, const Transform& f) {
      return Reshape(InMap(AsRows(x), f).flat_values(), x.shape());
    },
    [](const Expr& x, const Transform& f) { return ToPadded(f(AsRows(x))); },
    [](const Expr& x, const Transform& f) {
      return Select(ReduceMax(x) < 0, f(x * 2), f(x));
    },
    [](const Expr& x, const Transform& f) {
      const Expr rows =
          RaggedScan(Zeros({x.dim(0)}), AsRows(x), [&](Expr h, Expr step) {
            return std::pair(h, f(step));
          }).second;
      return Reshape(rows.flat_values(), x.shape());
    }};

TEST(Crossing, CrossEntropiesGoBackToTheLogits) {
  for (Backend backend : {Backend::kJit, Backend::kInterpreter}) {
    for (const Border& border : kBorders) {
      SCOPED_TRACE(&border - kBorders);
      const auto losses = [&](Expr z) {
        const Expr y = Cast(z < 0, kFloat32);
        const Expr each = border(z, [](const Expr& x) { return Sigmoid(x); });
        const Expr classes =
            border(z, [](const Expr& x) { return Softmax(x); });
        Exprs all;
        for (const Expr& loss : {BinaryCrossEntropy(y, each, kScaled),
                                 BinaryCrossEntropy(y, classes, kScaled),
                                 CrossEntropy(y, classes, kScaled)}) {
          all.insert(all.end(),
                     {ExpandDims(loss, 0), Gradient(loss, z)[{0, 0}]});
        }
        return Concat(all);
      };
      const Function f = Ok(Trace({TensorSpec("z", kFloat32, {"n", 2, 2})},
                                  losses, {.backend = backend}));
      EXPECT_THAT(
          Elements(Ok(f.Call<Tensor>(Floats({{{-20, 20}, {20, -20}}})))),
          Near({20, -.25, .25, 40, -.5, .5, 40, -.5, .5}));
    }
  }
}

TEST(Crossing, ABranchWithNoWayBackLeavesTheProbabilities) {
  const Values results = Results({Floats({0})}, [](const Exprs& in) {
    const Expr p = Cond(
        in[0][0] > 0, [&] { return Sigmoid(in[0]); },
        [&] { return Clip(Sigmoid(in[0]), 0, 0.25); });
    return Exprs{BinaryCrossEntropy(OnesLike(p), p, kScaled)};
  });
  EXPECT_THAT(Elements(results[0]), Near({1.386294}));
}

TEST(Crossing, ProbabilitiesAreNoSourceOnlyIfALossPassesThemBy) {
  const Transform passes[] = {
      [](const Expr& p) { return InMap(p, std::identity()); },
      [](const Expr& p) {
        return TraceOnCall([](Expr x) { return x; }).Apply({p});
      }};
  for (const Transform& pass : passes) {
    auto gradient = [&](Loss::Supplied* loss) {
      return [&pass, loss](const Exprs& in) {
        const Expr p = Sigmoid(in[0]);
        return Exprs{
            Gradient(loss(in[0], pass(p), kScaled, Location::current()), p)};
      };
    };
    EXPECT_THAT(Elements(Results({Floats({0})}, gradient(MeanSquaredError))[0]),
                Near({1}));
    EXPECT_THAT(ErrorOf({Floats({0})}, gradient(BinaryCrossEntropy)),
                Says({"gone back to their logits"}));
  }
}

TEST(Crossing, BranchesCountOnlyTheirOwnResults) {
  EXPECT_THAT(ErrorOf({Floats({0})},
                      [](const Exprs& in) {
                        return Cond(
                            in[0][0] > 0, [&] { return Exprs{Sigmoid(in[0])}; },
                            [&] { return Exprs(3, in[0]); });
                      }),
              Says({"returns 1 values, but the false branch 3"}));
}

}  // namespace
}  // namespace lithe
