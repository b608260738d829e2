// Forward mode, Jacobians, Hessians and the gradients of rows.

#include "lithe/derivatives.h"

#include "gmock/gmock.h"
#include "tests/gradients/checker.h"

namespace lithe {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using Exprs = std::vector<Expr>;
using Numbers = std::vector<double>;
using Body = std::function<Exprs(const Exprs&)>;
using Formula = std::function<Expr(const Expr&)>;

constexpr double kStep = 1e-6;

Tensor Vector(const Numbers& numbers) { return Tensor::Vector(numbers); }

Expr Slope(const Formula& f, const Expr& x, const Expr& tangent) {
  return (f(x + kStep * tangent) - f(x - kStep * tangent)) / (2 * kStep);
}

class Derivatives : public GradientTest {
 protected:
  absl::StatusOr<Function> Traced(const Signature& signature,
                                  const Body& body) {
    return Trace(signature, [&](const Exprs& in) { return body(in); },
                 {.backend = GetParam()});
  }

  // For each call, the elements of each result.
  std::vector<std::vector<Numbers>> Run(const Signature& signature,
                                        const Body& body, const Calls& calls) {
    const absl::StatusOr<Function> function = Traced(signature, body);
    EXPECT_EQ(function.status(), absl::OkStatus());
    std::vector<std::vector<Numbers>> all(calls.size());
    for (size_t i = 0; i < calls.size() && function.ok(); ++i) {
      const auto results = function->Call<std::vector<Value>>(calls[i]);
      EXPECT_EQ(results.status(), absl::OkStatus());
      for (const Value& each : results.value_or(std::vector<Value>())) {
        all[i].push_back(
            (each.ragged() ? each.ragged()->values() : *each.tensor())
                .ToVector<double>());
      }
    }
    return all;
  }

  // The results are pairs of what is found and what is wanted.
  void ExpectPairs(const Signature& signature, const Body& body,
                   const Calls& calls) {
    for (const std::vector<Numbers>& results : Run(signature, body, calls)) {
      ASSERT_FALSE(results.empty());
      for (size_t i = 0; i < results.size(); i += 2) {
        EXPECT_THAT(results[i], Pointwise(DoubleNear(1e-7), results[i + 1]))
            << "pair " << i / 2;
      }
    }
  }

  // The arguments are a point and a tangent.
  void ExpectSlopes(const Spec& spec, const Formula& f, const Calls& calls) {
    const Formula gradient = [&](const Expr& x) {
      return Gradient(Sin(f(x)), x);
    };
    ExpectPairs(
        {spec, spec},
        [&](const Exprs& in) {
          const Expr &x = in[0], &t = in[1];
          return Exprs{JacobianVectorProduct(f(x), x, t), Slope(f, x, t),
                       HessianVectorProduct(Sin(f(x)), x, t),
                       Slope(gradient, x, t)};
        },
        calls);
  }

  void ExpectSlopesOfRows(const Formula& f) {
    ExpectSlopes(Floats({"n", 2}), f,
                 {{Random({5, 2}), Random({5, 2})},
                  {Random({1, 2}), Random({1, 2})},
                  {Random({0, 2}), Random({0, 2})}});
  }
};

INSTANTIATE_TEST_SUITE_P(Backends, Derivatives,
                         testing::Values(Backend::kJit, Backend::kInterpreter));

TEST_P(Derivatives, PassThroughProductsAndNorms) {
  ExpectSlopesOfRows([](const Expr& x) {
    return Normalize(Softmax(Matmul(x, Transpose(x))), 1, {.epsilon = 0.1}) +
           ReduceMax(x, 1) * ReduceProd(x, 1);
  });
}

TEST_P(Derivatives, PassThroughBranchesAndLoops) {
  ExpectSlopesOfRows([](const Expr& x) {
    const Expr all = Scan(Zeros({2}, kFloat64), x, [](Expr h, Expr row) {
                       h = Cond(
                           row[0] > 0, [&] { return Tanh(h + row); },
                           [&] { return h * Cos(row); });
                       return std::pair(h, h);
                     }).second;
    return While(
               std::pair(Zero(), all),
               [&](Expr trip, Expr) { return trip < x.dim(0); },
               [&](Expr trip, Expr y) {
                 return std::pair(trip + 1, Sin(y + x));
               })
        .second;
  });
}

TEST_P(Derivatives, PassThroughRaggedRows) {
  const auto rows = [&](const std::vector<int64_t>& lengths) {
    return std::vector<Value>{RandomRows(lengths, {2}),
                              RandomRows(lengths, {2})};
  };
  ExpectSlopes(Rows({"rows", Ragged("length"), 2}),
               [](const Expr& x) {
                 return RaggedScan(Zeros({x.dim(0), 2}, kFloat64),
                                   Softmax(x, 1),
                                   [](Expr h, Expr step) {
                                     h = Tanh(h + step);
                                     return std::pair(h, h);
                                   })
                     .second;
               },
               {rows({2, 0, 3}), rows({0}), rows({})});
}

TEST_P(Derivatives, HideWhatIsNotChosenOrIsMasked) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const auto results =
      Run({Floats({"n"})},
          [](const Exprs& in) {
            const Expr &x = in[0], ones = OnesLike(x);
            const Expr padded = x.WithMask(x > 0);
            return Exprs{
                JacobianVectorProduct(Select(x > 0, Sqrt(x), 0), x, ones),
                JacobianVectorProduct(Log(x)[0], x, ones),
                JacobianVectorProduct(ReduceSum(Sqrt(padded)), padded, ones),
                FillPadding(JacobianVectorProduct(Sqrt(padded), padded, ones)),
                Jacobian(Sqrt(x), x)[0],
                Jacobian(Sqrt(x), x, {.forward_mode = true})[0],
                Jacobian(Sqrt(padded), padded)[1]};
          },
          {{Vector({4, 0, -1, nan})}});
  const Numbers first = {0.25, 0, 0, 0};
  EXPECT_THAT(results[0], ElementsAre(first, Numbers{0.25}, Numbers{0.25},
                                      first, first, first, Numbers(4)));
}

TEST_P(Derivatives, FollowCustomGradients) {
  const auto results = Run(
      {Floats({"n"})},
      [](const Exprs& in) {
        const Expr& x = in[0];
        const auto along_x = [&](const Formula& rule) {
          return JacobianVectorProduct(
              CustomGradient({x}, Round(x),
                             [&](const Expr& g) { return Exprs{rule(g)}; }),
              x, x);
        };
        return Exprs{
            along_x([&](const Expr& g) { return 3 * g * x; }),
            // A clip has no effect at 0, where the norm's slope is infinite.
            along_x([](const Expr& g) {
              return g / Maximum(Sqrt(ReduceSum(Square(g))), 1);
            }),
            JacobianVectorProduct(StopGradient(x), x, x)};
      },
      {{Vector({2, -4})}});
  EXPECT_THAT(results[0],
              ElementsAre(Numbers{12, 48}, Numbers{2, -4}, Numbers{0, 0}));
}

TEST_P(Derivatives, TakeVariablesAndSeveralSources) {
  const Variable w("w", Vector({2, 3}));
  const auto results =
      Run({Floats({2})},
          [&](const Exprs& in) {
            const Expr &x = in[0], y = Square(w) * x, ones = OnesLike(x);
            const Exprs both =
                JacobianVectorProducts({y, ReduceSum(y)}, {x, w}, {ones, x});
            const Exprs curved = HessianVectorProducts(y, {x, w}, {ones, x});
            return Exprs{both[0],   both[1],       curved[0],
                         curved[1], Hessian(y, w), Jacobian(y, w)};
          },
          {{Vector({1, -1})}});
  EXPECT_THAT(
      results[0],
      ElementsAre(Numbers{8, 15}, Numbers{23}, Numbers{4, -6}, Numbers{6, 8},
                  Numbers{2, 0, 0, -2}, Numbers{4, 0, 0, -6}));
}

TEST_P(Derivatives, JacobiansHaveTheAxesOfTheOutputAndThenTheSource) {
  const Formula f = [](const Expr& x) {
    return Scan(Zeros({}, kFloat64), x,
                [](Expr h, Expr row) {
                  h = Sin(h + row[0] * row[1]);
                  return std::pair(h, Stack({h, h * row[0], row[1]}));
                })
        .second;
  };
  ExpectPairs(
      {Floats({"n", 2}), Floats({"n", 2})},
      [&](const Exprs& in) {
        const Expr &x = in[0], &t = in[1], y = f(x);
        return Exprs{ReduceSum(Jacobian(y, x) * t, {2, 3}),
                     Slope(f, x, t),
                     Jacobian(y, x, {.forward_mode = true}),
                     Jacobian(y, x),
                     ReduceSum(Hessian(y, x) * t, {2, 3}),
                     HessianVectorProduct(y, x, t)};
      },
      {{Random({3, 2}), Random({3, 2})}, {Random({0, 2}), Random({0, 2})}});
}

TEST_P(Derivatives, JacobiansOfRaggedValuesAreByFlatValues) {
  const auto results = Run({Rows({"rows", Ragged("length")})},
                           [](const Exprs& in) {
                             const Expr jacobian =
                                 Jacobian(Cumsum(in[0], 1), in[0]);
                             return Exprs{jacobian, RowLengths(jacobian)};
                           },
                           {{RandomRows({2, 0, 1}, {})}});
  EXPECT_THAT(results[0], ElementsAre(Numbers{1, 0, 0, 1, 1, 0, 0, 0, 1},
                                      Numbers{2, 0, 1}));
}

TEST_P(Derivatives, AreDifferentiable) {
  Check({Floats({"n"}), Floats({"n"})},
        [](Expr x, Expr t) {
          const Expr y = Sin(Cumsum(x) * x);
          return JacobianVectorProduct(y, x, t) +
                 HessianVectorProduct(y, x, t) + Matmul(Jacobian(y, x), t);
        },
        {{Random({4}), Random({4})}});
}

TEST_P(Derivatives, SayWhatIsWrongWithATangent) {
  const auto error = [&](const Body& body) {
    return std::string(Traced({Floats({3})}, body).status().message());
  };
  EXPECT_THAT(error([](const Exprs& in) {
                return Exprs{JacobianVectorProduct(Sin(in[0]), in[0],
                                                   Zeros({2}, kFloat64))};
              }),
              HasSubstr("JacobianVectorProduct: tangent 0"));
  EXPECT_THAT(error([](const Exprs& in) {
                return HessianVectorProducts(Sin(in[0]), in, {});
              }),
              HasSubstr("there are 1 sources, but 0 tangents"));
  EXPECT_THAT(error([](const Exprs& in) {
                return Exprs{Jacobian(ArgMax(in[0]), in[0])};
              }),
              HasSubstr("must be float"));
}

TEST_P(Derivatives, OfRowsAreThoseLookedUp) {
  const Variable table("table", Vector({1, 2, 3, 4, 5}));
  const auto results = Run(
      {Integers({"n"})},
      [&](const Exprs& in) {
        const Expr& ids = in[0];
        const auto of = [&](const Expr& y) {
          return RowGradients(y, {table}, {table})[0];
        };
        const RowGradient twice =
            of(Gather(table, ids) * Cast(ids - 1, kFloat64) +
               Gather(table, ids) * 0);
        const RowGradient masked = of(Gather(table, ids.WithMask(ids != 1)));
        const auto step = [&](Expr state, Expr id) {
          return std::pair(state, Gather(table, id));
        };
        const RowGradient looped = of(Scan(ids, ids, step).second);
        EXPECT_TRUE(of(ReduceSum(Gather(table, ids)) * table).rows.empty());
        const Expr whole = ReduceSum(table);
        Cond(
            ids.dim(0) > 0, [&] { EXPECT_TRUE(of(whole).rows.empty()); },
            [] {});
        return Exprs{twice.rows,       twice.gradients, masked.rows,
                     masked.gradients, looped.rows,     looped.gradients};
      },
      {{Ids({4, 1, 4})}, {Ids({})}});
  EXPECT_THAT(results[0],
              ElementsAre(Numbers{1, 4}, Numbers{0, 6}, Numbers{4}, Numbers{2},
                          Numbers{1, 4}, Numbers{1, 2}));
  EXPECT_EQ(results[1], std::vector<Numbers>(6));
}

}  // namespace
}  // namespace lithe
