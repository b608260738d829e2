// Situations that people meet with variable-size data: signatures, sizes 0 and
// 1, ragged values, arrays, loops, randomness and failed calls.

#include <numeric>

#include "tests/scenarios/scenario.h"

namespace lithe::harness {
namespace {

class Language : public Scenario {};
LITHE_IN_EVERY_FORM(Language);

const TensorSpec kVector("x", kFloat32, {None});

Tensor OneTo(int n) {
  std::vector<float> values(n);
  std::iota(values.begin(), values.end(), 1.0f);
  return Tensor::Vector(values);
}

TEST_P(Language, S01AnyLengthOneCompilation) {
  Program sum = Traced({kVector}, [](Expr x) { return ReduceSum(x); });
  for (int n : {5, 1, 0, 300}) {
    EXPECT_EQ(Must(sum.Call<float>(OneTo(n))), n * (n + 1) / 2);
  }
  for (int n = 0; n <= 500; ++n) {
    ASSERT_EQ(Must(sum.Call<float>(OneTo(n))), n * (n + 1) / 2);
  }
  EXPECT_EQ(sum.function().trace_count(), 1);
  EXPECT_EQ(sum.compile_count(), 1);
}

TEST_P(Language, S02ARetraceSaysWhy) {
  auto twice = [](Expr x) { return x + x; };
  const Tensor floats = F32({{1, 2, 3}, {4, 5, 6}});
  const Tensor integers = floats.Cast(kInt32);
  Function open =
      TraceOnCall(twice, {.backend = backend(), .argument_names = {"x"}});
  for (const Tensor& x : {floats, integers, floats}) {
    EXPECT_TRUE(
        Gives(open, {x}, {F32({{2, 4, 6}, {8, 10, 12}}).Cast(x.dtype())}));
  }
  EXPECT_EQ(open.trace_count(), 2);
  EXPECT_THAT(open.retrace_reasons(),
              testing::ElementsAre("argument \"x\": f32 to i32"));

  Program declared = Traced({TensorSpec("x", kFloat32, {None, 3})}, twice);
  EXPECT_TRUE(Fails(declared.Call(integers), {"\"x\"", "f32", "i32"}));
}

TEST_P(Language, S03ABranchOnASize) {
  Program f = Traced({kVector}, [](Expr x) {
    return Cond(x.dim(0) == 1, [&] { return 2 * x; }, [&] { return x; });
  });
  EXPECT_TRUE(Gives(f, {F32({5})}, {F32({10})}));
  EXPECT_TRUE(Gives(f, {F32({5, 6})}, {F32({5, 6})}));

  static_assert(!std::is_constructible_v<bool, decltype(SizeExpr() == 1)>);
  static_assert(!std::is_constructible_v<int, SizeExpr>);
  std::string line;
  auto asks = Trace({kVector},
                    [&](Expr x) { line = Here(), x.dim(0).RequireStatic(); });
  EXPECT_TRUE(Fails(asks, {line, "not known until the call"}));
}

TEST_P(Language, S04ASizeThatDependsOnTheData) {
  Program f = Traced({kVector}, [](Expr x) {
    Expr kept = BooleanMask(x, x > 0);
    Expr sum = ReduceSum(Square(kept));
    return std::tuple(kept, sum, Gradient(sum, x));
  });
  EXPECT_TRUE(
      Gives(f, {F32({1, -1, 2})}, {F32({1, 2}), F32(5), F32({2, 0, 4})}));
  EXPECT_TRUE(Gives(f, {F32({-1, -2})}, {HostZeros({0}), F32(0), F32({0, 0})}));
  EXPECT_EQ(f.compile_count(), 1);
}

TEST_P(Language, S05TheFirstBatchHasOneRow) {
  Program means = Traced({TensorSpec(kFloat32, {None, 2})},
                         [](Expr x) { return ReduceMean(x, 0); });
  EXPECT_TRUE(Gives(means, {F32({{2, 4}})}, {F32({2, 4})}));
  EXPECT_TRUE(Gives(means, {F32({{1, 2}, {3, 4}, {5, 9}})}, {F32({3, 5})}));
  EXPECT_EQ(means.function().trace_count(), 1);
}

TEST_P(Language, S06TwoBatchSizesDisagree) {
  Program f = Traced(
      {TensorSpec("x", kFloat32, {"n", 3}), TensorSpec("y", kFloat32, {"n"})},
      [](Expr x, Expr y) { return ReduceSum(x, 1) - y; });
  for (auto [rows, labels] : {std::pair(4, 6), {4, 1}, {0, 1}}) {
    EXPECT_TRUE(Fails(
        f.Call(HostZeros({rows, 3}), HostZeros({labels})),
        {"\"x\"", "\"y\"", std::to_string(rows), std::to_string(labels)}));
  }

  std::string line;
  auto subtract = [&](Expr x, Expr y) { return line = Here(), x - y; };
  Program unnamed =
      Traced({kVector, TensorSpec("y", kFloat32, {None})}, subtract);
  EXPECT_TRUE(
      Fails(unnamed.Call(F32({1, 2, 3}), F32({1})), {line + "Subtract: "}));
  Program one = Traced({kVector, TensorSpec("y", kFloat32, {1})}, subtract);
  EXPECT_TRUE(Gives(one, {F32({1, 2, 3}), F32({1})}, {F32({0, 1, 2})}));
}

TEST_P(Language, S09FlatteningAnEmptyBatch) {
  Program flatten = Traced({TensorSpec(kFloat32, {"n", 2, 3})},
                           [](Expr x) { return Reshape(x, {x.dim(0), -1}); });
  EXPECT_EQ(flatten.function().result_specs()[0].ToString(), "f32[n, 6]");
  for (int n : {2, 1, 0}) {
    EXPECT_TRUE(Gives(flatten, {HostZeros({n, 2, 3})}, {HostZeros({n, 6})}));
  }
}

TEST_P(Language, S10EitherWidthOfSplits) {
  Program sums = Traced({RaggedTensorSpec(kFloat32, {None, None, 3})},
                        [](Expr x) { return ReduceSum(x, 1); });
  const Tensor values = F32({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  for (DType width : {kInt32, kInt64}) {
    auto groups =
        RaggedTensor::FromSplits(values, I32({0, 2, 2, 3}).Cast(width));
    EXPECT_TRUE(
        Gives(sums, {Must(groups)}, {F32({{5, 7, 9}, {0, 0, 0}, {7, 8, 9}})}));
  }
  EXPECT_EQ(sums.function().trace_count(), 1);
  EXPECT_TRUE(
      Fails(RaggedTensor::FromSplits(values, I32({0, 2, 1, 3})), {"split 2"}));
  EXPECT_TRUE(
      Fails(RaggedTensor::FromSplits(values, I32({0, 2, 2, 4})), {"split 3"}));
}

TEST_P(Language, S11EqualRowsBuiltSeparately) {
  const RaggedTensorSpec rows(kFloat32, {None, Ragged});
  Program add = Traced({rows, rows}, [](Expr a, Expr b) { return a + b; });
  const RaggedTensor a = Rows({{1, 2}, {3}});
  EXPECT_TRUE(
      Gives(add, {a, Rows({{10, 20}, {30}})}, {Rows({{11, 22}, {33}})}));
  EXPECT_TRUE(Fails(add.Call(a, Rows({{10}, {20, 30}})),
                    {"lhs and rhs", "row 0", "2 against 1"}));
}

TEST_P(Language, S13AListInAListOut) {
  Program f = Traced(
      {TensorArraySpec("list", kFloat32, {None, 2})}, [](TensorArrayExpr list) {
        auto [count, doubled] = While(
            std::tuple(int64_t{0},
                       TensorArrayExpr::Growing(kFloat32, {kVarying, 2})),
            [&](Expr i, TensorArrayExpr) { return i < list.Size(); },
            [&](Expr i, TensorArrayExpr out) {
              return std::tuple(i + 1, out.Append(2 * list.Read(i)));
            });
        return std::tuple(doubled, ReduceSum(list.Concat()));
      });
  const TensorArray list = {F32({{1, 2}, {3, 4}}), F32({{5, 6}})};
  EXPECT_TRUE(
      Gives(f, {list},
            {TensorArray{F32({{2, 4}, {6, 8}}), F32({{10, 12}})}, F32(21)}));
  EXPECT_TRUE(Gives(f, {TensorArray()}, {TensorArray(), F32(0)}));
  const auto [doubled, total] = Must(f.Call<TensorArray, float>(list));
  EXPECT_EQ(std::get<1>(Must(f.Call<TensorArray, float>(doubled))), 42);
  EXPECT_TRUE(Fails(f.Call(TensorArray{F32({{1, 2}}), F32({{1, 2, 3}})}),
                    {"element 1"}));
  EXPECT_EQ(f.function().trace_count(), 1);
}

TEST_P(Language, S14AnArrayFilledInALoop) {
  auto fill = [&](auto make, auto put) {
    return Traced({TensorSpec(kInt32, {})}, [&](Expr n) {
      auto [count, array] = While(
          std::tuple(0, make()), [&](Expr i, TensorArrayExpr) { return i < n; },
          [&](Expr i, TensorArrayExpr a) {
            return std::tuple(i + 1, put(a, i));
          });
      return array.Stack();
    });
  };
  Program growing =
      fill([] { return TensorArrayExpr::Growing(kInt32, {}); },
           [](TensorArrayExpr a, Expr i) { return a.Append(i + 1); });
  EXPECT_TRUE(Gives(growing, {I32(3)}, {I32({1, 2, 3})}));
  EXPECT_TRUE(Gives(growing, {I32(0)}, {HostZeros({0}).Cast(kInt32)}));

  Program fixed =
      fill([] { return TensorArrayExpr::Fixed(kInt32, {}, 3); },
           [](TensorArrayExpr a, Expr i) { return a.Write(i, i + 1); });
  EXPECT_TRUE(Fails(fixed.Call(5), {"index 3", "size 3"}));
  EXPECT_TRUE(Gives(fixed, {I32(3)}, {I32({1, 2, 3})}));
}

TEST_P(Language, S16AnEmptySequenceInTheBatch) {
  const TensorSpec scalar(kFloat32, {});
  auto finish = [](Expr last, Expr w, Expr h0) {
    std::vector<Expr> gradients = Gradients(ReduceSum(last), {w, h0});
    return std::tuple(last, gradients);
  };
  const std::vector<Value> wanted = {F32({4.375, 1, 4.5}), F32(4.75),
                                     F32(1.625)};
  Program ragged = Traced(
      {RaggedTensorSpec(kFloat32, {None, Ragged}), scalar, scalar},
      [&](Expr xs, Expr w, Expr h0) {
        auto [last, none] = RaggedScan(
            BroadcastTo(h0, {xs.dim(0)}), xs,
            [&](Expr h, Expr x) { return std::pair(w * h + x, std::tuple()); });
        return finish(last, w, h0);
      });
  EXPECT_TRUE(
      Gives(ragged, {Rows({{1, 2, 3}, {}, {4}}), F32(0.5), F32(1)}, wanted));

  Program padded = Traced(
      {TensorSpec(kFloat32, {"n", None}), TensorSpec(kInt32, {"n"}), scalar,
       scalar},
      [&](Expr xs, Expr lengths, Expr w, Expr h0) {
        Expr real = SequenceMask(lengths, xs.dim(1));
        auto [last, none] =
            Scan(BroadcastTo(h0, {xs.dim(0)}),
                 std::pair(Transpose(xs), Transpose(real)),
                 [&](Expr h, std::pair<Expr, Expr> step) {
                   return std::pair(Select(step.second, w * h + step.first, h),
                                    std::tuple());
                 });
        return finish(last, w, h0);
      });
  EXPECT_TRUE(Gives(padded,
                    {F32({{1, 2, 3}, {9, 9, 9}, {4, 9, 9}}), I32({3, 0, 1}),
                     F32(0.5), F32(1)},
                    wanted));
}

TEST_P(Language, S17TheDataDecidesTheTripCount) {
  Program f = Traced({TensorSpec(kFloat32, {})}, [](Expr x) {
    Expr y =
        While(x, [](Expr y) { return y < 100; }, [&](Expr y) { return y * x; });
    return std::pair(y, Gradient(y, x));
  });
  EXPECT_TRUE(Gives(f, {F32(3)}, {F32(243), F32(405)}));
  EXPECT_TRUE(Gives(f, {F32(20)}, {F32(400), F32(40)}));
  EXPECT_TRUE(Gives(f, {F32(200)}, {F32(200), F32(1)}));
}

TEST_P(Language, S18ALoopValueThatGrows) {
  Program f = Traced({kVector, TensorSpec(kInt32, {})}, [](Expr x, Expr k) {
    auto [count, grown] = While(
        std::tuple(0, x), [&](Expr i, Expr) { return i < k; },
        [](Expr i, Expr y) {
          return std::tuple(i + 1, Concat({y, 2 * y[Slice(-1, {})]}));
        },
        {.changing = {{1, 0}}});
    return std::pair(grown, Gradient(ReduceSum(grown), x));
  });
  EXPECT_TRUE(
      Gives(f, {F32({1, 3}), I32(3)}, {F32({1, 3, 6, 12, 24}), F32({1, 15})}));
  EXPECT_TRUE(Gives(f, {F32({1, 3}), I32(0)}, {F32({1, 3}), F32({1, 1})}));
}

TEST_P(Language, S19TheSideNotTakenIsUndefined) {
  auto with_gradient = [&](auto root) {
    return Traced({kVector}, [&](Expr x) {
      Expr y = root(x);
      return std::pair(y, Gradient(ReduceSum(y), x));
    });
  };
  Program branch = with_gradient([](Expr xs) {
    return Map(xs, [](Expr x) {
      return Cond(x > 0, [&] { return Sqrt(x); }, [&] { return ZerosLike(x); });
    });
  });
  Program safe = with_gradient(
      [](Expr x) { return Select(x > 0, Sqrt(Select(x > 0, x, 1)), 0); });
  Program plain =
      with_gradient([](Expr x) { return Select(x > 0, Sqrt(x), 0); });
  for (const Program& f : {branch, safe, plain}) {
    EXPECT_TRUE(Gives(f, {F32({-1, 4})}, {F32({0, 2}), F32({0, 0.25})}));
  }
}

TEST_P(Language, S22SeedsBelongToRunTime) {
  Generator generator(7);
  Program draw = Traced({TensorSpec(kBool, {})}, [&](Expr ok) {
    Expr numbers = generator.Uniform({8});
    Assert(ok, "told to fail");
    return numbers;
  });
  auto next = [&] { return Must(draw.Call<Tensor>(true)); };
  const Tensor a = next();
  const Tensor b = next();
  EXPECT_FALSE(a == b);
  generator.Seed(7);
  EXPECT_EQ(next(), a);
  EXPECT_TRUE(Fails(draw.Call(false), {"told to fail"}));
  EXPECT_EQ(next(), b);
  generator.Seed(8);
  EXPECT_THAT(next(), testing::Not(testing::AnyOf(a, b)));
  EXPECT_EQ(draw.function().trace_count(), 1);
}

TEST_P(Language, S23AnIdOnePastTheTable) {
  Variable counter("counter", I32(0));
  Variable table("table", F32({10, 20, 30}));
  std::string line;
  Program step = Traced({TensorSpec(kInt32, {None})}, [&](Expr ids) {
    AssignAdd(counter, 1);
    Expr loss = (line = Here(), ReduceSum(Gather(table, ids)));
    AssignSub(table, 0.5 * Gradient(loss, table));
    return loss;
  });
  EXPECT_TRUE(Fails(step.Call(I32({0, 3})), {line, " 3 ", "size 3"}));
  EXPECT_TRUE(Fails(step.Call(I32({-1})), {line, "-1"}));
  EXPECT_EQ(counter.Read(), I32(0));
  EXPECT_EQ(table.Read(), F32({10, 20, 30}));
  EXPECT_TRUE(Gives(step, {I32({0, 0, 2})}, {F32(50)}));
  EXPECT_EQ(counter.Read(), I32(1));
  EXPECT_EQ(table.Read(), F32({9, 20, 29.5}));
}

TEST_P(Language, S26MoreThreadsSameBits) {
  Program f = Traced({TensorSpec(kInt32, {})}, [](Expr n) {
    Expr waves = Sin(Cast(Range(n), kFloat32));
    Expr some = waves[Slice({}, 16 * 50000)];
    return std::pair(ReduceSum(waves), Matmul(Reshape(some, {16, 50000}),
                                              Reshape(some, {50000, 16})));
  });
  std::vector<std::vector<Value>> results;
  for (int threads : {1, 2, 4}) {
    ASSERT_TRUE(SetThreadCount(threads).ok());
    results.push_back(Must(f.Call<std::vector<Value>>(3'000'001)));
  }
  ASSERT_TRUE(SetThreadCount(0).ok());
  EXPECT_EQ(results[1], results[0]);
  EXPECT_EQ(results[2], results[0]);
  const double exact =
      std::sin(1'500'000) * std::sin(1'500'000.5) / std::sin(0.5);
  EXPECT_NEAR(*results[0][0].tensor()->data<float>(), exact, 1e-2);
}

}  // namespace
}  // namespace lithe::harness
