// Updates of some rows of a variable cost those rows.

#include <deque>
#include <numeric>

#include "lithe/training.h"
#include "tests/footprint/support.h"

namespace lithe::harness {
namespace {

using In = TwinSteps::In;
using Exprs = std::vector<Expr>;

constexpr int64_t kRows = 32768;
constexpr int64_t kWidth = 8;

// The arguments are ids, a row for each, and a flag.
TwinSteps OnTable(const TwinSteps::Body& body) {
  return {Pattern({kRows, kWidth}),
          {TensorSpec("ids", kInt32, {"n"}),
           TensorSpec("rows", kFloat32, {"n", kWidth}),
           TensorSpec("flag", kBool, {})},
          body};
}

std::vector<Value> Batch(bool flag = true, const std::vector<int32_t>& ids = {
                                               5, kRows - 1, 5, 0, 77}) {
  return {Tensor::Vector(ids), Pattern({ids.size(), kWidth}, 3),
          Tensor::Scalar(flag)};
}

void ExpectToFollowTheRows(const TwinSteps::Body& body) {
  const TwinSteps twins = OnTable(body);
  twins.ExpectInPlace(Batch(true));
  twins.ExpectInPlace(Batch(false));
  twins.ExpectInPlace(Batch(true, {}));
  twins.ExpectFailuresChangeNothing(Batch());
}

void AddRows(const Variable& table, In in) {
  Assign(table, ScatterAdd(table, in[0], in[1]));
}

Expr LookupLoss(const Variable& table, In in) {
  return ReduceSum(Square(Gather(table, in[0]) - in[1]));
}

TEST(Rows, OfAScatter) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    AddRows(table, in);
    return Exprs();
  });
}

TEST(Rows, OfAScatterThatSets) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    Assign(table,
           Scatter(table, in[0], Gather(table, Reverse(in[0], 0)) + in[1]));
    return Exprs();
  });
}

TEST(Rows, OfTheGradientOfEmbeddingBags) {
  for (BagMode mode : {BagMode::kMean, BagMode::kMax}) {
    ExpectToFollowTheRows([&](const Variable& table, In in) {
      const Expr bags = EmbeddingBag(table, ExpandDims(in[0], 0),
                                     {.mode = mode, .padding_id = 77});
      AssignSub(table, 0.5 * Gradient(Square(bags), table));
      return Exprs();
    });
  }
}

TEST(Rows, OfSeveralScattersUnderBranches) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    Cond(
        in[2],
        [&] {
          AddRows(table, in);
          Cond(in[0].dim(0) > 1, [&] { AddRows(table, in); }, [] {});
        },
        [] {});
    AddRows(table, in);
    return Exprs();
  });
}

TEST(Rows, OfAScatterThatAFlagSelects) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    Assign(table, Select(in[2], ScatterAdd(table, in[0], in[1]), table));
    return Exprs();
  });
}

TEST(Rows, OfScattersInALoop) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    While(
        0, [](Expr i) { return i < 3; },
        [&](Expr i) {
          Assign(table, ScatterAdd(table, in[0], Gather(table, in[0]) * 0.5));
          return i + 1;
        });
    return Exprs();
  });
}

TEST(Rows, ThatAreReadBeforeAndAfter) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const Expr next = ScatterAdd(table, in[0], in[1]);
    const Expr before = Gather(table, in[0]);
    const Expr row = Expr(table)[5];
    Assign(table, next);
    return Exprs{Gather(table, in[0]) - before, row};
  });
}

TEST(Rows, OfDescentFromPlainOpsOnSeveralLookups) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const Expr others = Gather(table, Cast(kRows - 1 - in[0], kInt64));
    const Expr loss = LookupLoss(table, in) + ReduceSum(others * in[1]);
    AssignSub(table, 0.25 * Gradient(loss, table));
    return Exprs{loss};
  });
}

TEST(Rows, OfDescentOnLookupsInPartsOfTheRows) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const Expr pairs = Reshape(table, {kRows, 4, 2});
    const Expr firsts = Gather(Reverse(pairs, 1), in[0]);
    const Expr loss = LookupLoss(table, in) + ReduceSum(Square(firsts));
    AssignSub(table, 0.25 * Gradient(loss, table));
    return Exprs{loss};
  });
}

TEST(Rows, OfDescentOnLookupsInBranches) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const auto lookup = [&] { return LookupLoss(table, in); };
    const auto none = [&] { return ReduceSum(in[1]); };
    const auto nested = [&] {
      return ReduceSum(Gather(table, Reverse(in[0], 0))) +
             Cond(in[0].dim(0) > 1, lookup, none);
    };
    const Expr loss = Cond(in[2], nested, none) +
                      ReduceSum(Gather(table, in[0] % 3)) +
                      Cond(in[2], none, lookup);
    const Expr other = Cond(in[2], lookup, none);
    AssignSub(table, 0.25 * (Gradient(loss, table) + Gradient(other, table)));
    return Exprs{loss};
  });
}

TEST(Rows, OfDescentThatIsClippedAndSkippedUnlessFinite) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const Expr g = Gradient(LookupLoss(table, in), table);
    Cond(
        ReduceAll(IsFinite(g)) && in[2],
        [&] { AssignSub(table, Minimum(Maximum(g, -1), 1) / 4); }, [] {});
    return Exprs{ReduceMax(Abs(g)), ReduceMean(g + 1), ReduceMin(g * g + 2)};
  });
}

TEST(Rows, OfTheOptimizerWithItsCheckAndClipping) {
  std::deque<Sgd> optimizers;
  ExpectToFollowTheRows([&](const Variable& table, In in) {
    const VariableCreationScope creating;
    optimizers.emplace_back(SgdOptions{.learning_rate = 0.1},
                            OptimizerOptions{.global_clipnorm = 1});
    optimizers.back().Minimize(LookupLoss(table, in), std::vector{table},
                               {.check_finite = true});
    return Exprs();
  });
}

TEST(Rows, OfLookupsInAMap) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const Expr losses = Map(std::tuple(in[0], in[1]), [&](Expr id, Expr row) {
      return ReduceSum(Gather(table, id) * row);
    });
    AssignSub(table, 0.5 * Gradient(losses, table));
    return Exprs();
  });
}

TEST(Rows, OfLookupsInAMapOverIdsAlone) {
  ExpectToFollowTheRows([](const Variable& table, In in) {
    const Expr losses =
        Map(in[0], [&](Expr id) { return ReduceSum(Sin(Gather(table, id))); });
    AssignSub(table, 0.5 * Gradient(losses, table));
    return Exprs();
  });
}

TEST(OldValue, ThatIsReturnedStaysRight) {
  const TwinSteps twins = OnTable([](const Variable& table, In in) {
    const Expr old = table;
    AddRows(table, in);
    const Expr between = table;
    Cond(in[2], [&] { AddRows(table, in); }, [] {});
    return Exprs{old, between, table};
  });
  twins.ExpectAgreement(Batch(false));
  twins.ExpectFailuresChangeNothing(Batch(true));
  twins.ExpectAgreement(Batch(true));
}

TEST(OldValue, ThatAnotherVariableTakesStaysRight) {
  std::vector<Variable> backups;
  const TwinSteps twins = OnTable([&](const Variable& table, In in) {
    const VariableCreationScope creating;
    const Variable backup =
        backups.emplace_back("backup", Pattern({kRows, kWidth}, 1));
    const Expr old = table;
    Cond(in[2], [&] { AddRows(table, in); }, [&] { Assign(table, backup); });
    Assign(backup, backup * 0.5 + old);
    return Exprs();
  });
  for (bool flag : {true, false, true}) {
    twins.ExpectAgreement(Batch(flag));
    EXPECT_TRUE(AreClose(backups[0].Read(), backups[1].Read()));
  }
}

TEST(OldValue, IsWhatOtherUpdatesAfterTheCommitRead) {
  const auto after_two_steps = [](Backend backend) {
    const Variable a("a", Pattern({40, kWidth}));
    const Variable b("b", Pattern({40, kWidth}, 5));
    const Variable mean("mean", Pattern({40, kWidth}, 9));
    const Variable rate("rate", Pattern({kWidth}, 2));
    const Function step = Must(Trace(
        {TensorSpec(kInt32, {"n"})},
        [&](Expr ids) {
          const Expr old_a = a, old_b = b, old_rate = rate;
          Assign(rate, old_rate * 2);
          Assign(a, ScatterAdd(old_a, ids, Gather(old_b, ids) * old_rate));
          Assign(b, ScatterAdd(old_b, ids, Gather(old_a, Reverse(ids, 0))));
          AssignAdd(mean, old_b);
        },
        {.backend = backend}));
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(step.Call(I32({3, 39, 3, 0})), absl::OkStatus());
    }
    return std::vector<Value>{a.Read(), b.Read(), mean.Read(), rate.Read()};
  };
  ExpectClose(after_two_steps(Backend::kJit),
              after_two_steps(Backend::kInterpreter));
}

TEST(OldValue, IsKeptIfTheUpdateIsNotTheOneAssigned) {
  const TwinSteps twins = OnTable([](const Variable& table, In in) {
    const Expr trial = ScatterAdd(table, in[0], in[1]);
    Cond(in[2], [&] { Assign(table, trial); }, [] {});
    return Exprs{Gather(trial, in[0])};
  });
  for (bool flag : {false, true}) twins.ExpectAgreement(Batch(flag));
}

TEST(OldValue, ComesBackAfterALongLoopWithALogOfBoundedSize) {
  const TwinSteps twins = OnTable([](const Variable& table, In in) {
    While(
        0, [](Expr i) { return i < 20'000; },
        [&](Expr i) {
          Assign(table, ScatterAdd(table, FloorMod(in[0] + i, kRows), in[1]));
          return i + 1;
        });
    Assert(in[2], "refused");
    return Exprs();
  });
  const Tensor before = twins.variable().Read();
  EXPECT_TRUE(
      Fails(CallWithin(3 * before.byte_size(), twins.step(), Batch(false)),
            {"refused"}));
  EXPECT_TRUE(twins.variable().Read() == before);
}

TEST(OtherRows, GetATermThatIsNotZeroThere) {
  const TwinSteps twins = OnTable([](const Variable& table, In in) {
    const Expr g = Gradient(LookupLoss(table, in), table);
    AssignSub(table, g + Cast(in[2], kFloat32));
    return Exprs();
  });
  for (bool flag : {false, true}) twins.ExpectAgreement(Batch(flag));
}

TEST(OtherRows, DoNotCountIfThereAreNone) {
  const TwinSteps twins = OnTable([](const Variable& table, In in) {
    const Expr g = Gradient(ReduceSum(Gather(table, in[0])), table);
    return Exprs{ReduceMin(g), ReduceSum(1 / g)};
  });
  std::vector<int32_t> all(kRows);
  std::iota(all.begin(), all.end(), 0);
  twins.ExpectAgreement(Batch(true, all));
}

TEST(Rows, OfLazyAdamAndOfAdagrad) {
  std::deque<AdamW> row_wise;
  std::deque<Adagrad> adagrad;
  for (int i = 0; i < 2; ++i) {
    row_wise.emplace_back(
        AdamWOptions{.learning_rate = 0.125, .row_wise = true},
        OptimizerOptions{.global_clipnorm = 1});
    adagrad.emplace_back(AdagradOptions{.learning_rate = 0.125});
  }
  const auto expect = [](auto& optimizers) {
    size_t next = 0;
    ExpectToFollowTheRows([&](const Variable& table, In in) {
      optimizers[next++].Minimize(LookupLoss(table, in), {table},
                                  {.check_finite = true});
      return Exprs();
    });
    for (const Variable& slot : optimizers[0].variables()) {
      if (slot.rank() == 0) continue;
      EXPECT_EQ(internal::VariableState::Of(slot).spare.data(), nullptr);
    }
  };
  expect(row_wise);
  expect(adagrad);
}

TEST(Scatter, OverwritesLoopStateAtItsLastUse) {
  const Function counts = Must(
      Trace({TensorSpec("ids", kInt32, {None, 2})},
            [](Expr ids) {
              const Expr totals =
                  Scan(Zeros({kRows, kWidth}), ids, [](Expr state, Expr pair) {
                    const Expr seen = Gather(state, pair);
                    return std::pair(
                        Cond(
                            pair[0] != pair[1],
                            [&] { return ScatterAdd(state, pair, seen + 1); },
                            [&] { return state; }),
                        std::tuple());
                  }).first;
              return ReduceSum(totals);
            },
            {.backend = Backend::kJit}));
  const int64_t one_table = kRows * kWidth * 4;
  ExpectClose(Must(CallWithin(one_table * 3 / 2, counts,
                              {I32({{1, 2}, {4, 4}, {2, 3}})})),
              {Tensor::Scalar(5.0f * kWidth)});
}

}  // namespace
}  // namespace lithe::harness
