// Moving work out of a loop adds a bounded amount of memory.

#include <numeric>

#include "tests/footprint/support.h"

namespace lithe::harness {
namespace {

using In = const std::vector<Expr>&;
using Exprs = std::vector<Expr>;

// All scores of the queries against the keys would take 160 MB.
constexpr int64_t kQueries = 2000;
constexpr int64_t kKeys = 20'000;
constexpr int64_t kLimit = 80 << 20;

const TensorSpec kKeysSpec("keys", kFloat32, {2, None});

std::vector<Value> CallOn(Backend backend, const Signature& signature,
                          const std::function<Exprs(In)>& body,
                          const std::vector<Value>& arguments) {
  return Must(CallWithin(0, Must(Trace(signature, body, {.backend = backend})),
                         arguments));
}

// `loop` fits the limit, with the same bits on any threads, and gives what
// `plain` does with no limit. On `small` jobs it agrees with the interpreter.
void ExpectBounded(const Signature& signature,
                   const std::function<Exprs(In)>& loop,
                   const std::function<Exprs(In)>& plain,
                   const std::vector<Value>& large,
                   const std::vector<std::vector<Value>>& small) {
  const Function function =
      Must(Trace(signature, loop, {.backend = Backend::kJit}));
  ASSERT_TRUE(SetThreadCount(1).ok());
  const std::vector<Value> alone = Must(CallWithin(kLimit, function, large));
  ASSERT_TRUE(SetThreadCount(3).ok());
  const std::vector<Value> shared = Must(CallWithin(0, function, large));
  ASSERT_TRUE(SetThreadCount(0).ok());
  for (size_t i = 0; i < alone.size(); ++i) {
    EXPECT_TRUE(*alone[i].tensor() == *shared[i].tensor());
  }
  ExpectClose(alone, CallOn(Backend::kJit, signature, plain, large));
  for (const std::vector<Value>& arguments : small) {
    ExpectClose(Must(CallWithin(0, function, arguments)),
                CallOn(Backend::kInterpreter, signature, loop, arguments));
  }
}

void ExpectBoundedOnQueries(const std::function<Exprs(In)>& loop,
                            const std::function<Exprs(In)>& plain) {
  ExpectBounded({TensorSpec("queries", kFloat32, {None, 1, 2}), kKeysSpec},
                loop, plain,
                {Pattern({kQueries, 1, 2}), Pattern({2, kKeys}, 5)},
                {{Pattern({3, 1, 2}), Pattern({2, 5})},
                 {Pattern({0, 1, 2}), Pattern({2, 5})}});
}

Expr Best(const Expr& queries, const Expr& keys) {
  return ReduceMax(Matmul(queries, keys), -1);
}

Expr Energy(const Expr& queries, const Expr& keys) {
  return ReduceSum(Relu(Matmul(queries, keys)));
}

TEST(Hoisting, OfAProductInAMap) {
  ExpectBoundedOnQueries(
      [](In in) {
        return Exprs{
            Map(in[0], [&](Expr query) { return Best(query, in[1]); })};
      },
      [](In in) { return Exprs{Best(in[0], in[1])}; });
}

TEST(Hoisting, OfAProductInAReversedScan) {
  ExpectBoundedOnQueries(
      [](In in) {
        auto step = [&](Expr sum, Expr query) {
          sum = sum + Best(query, in[1]);
          return std::pair(sum, sum);
        };
        return Exprs{Scan(Zeros({1}), in[0], step, {.reverse = true}).second};
      },
      [](In in) {
        return Exprs{Cumsum(Best(in[0], in[1]), 0, {.reverse = true})};
      });
}

TEST(Hoisting, OfAProductWithAGradient) {
  ExpectBoundedOnQueries(
      [](In in) {
        return Gradients(
            Map(in[0], [&](Expr query) { return Energy(query, in[1]); }), in);
      },
      [](In in) { return Gradients(Energy(in[0], in[1]), in); });
}

TEST(Sinking, OfTheGradientOfARecomputedProduct) {
  ExpectBoundedOnQueries(
      [](In in) {
        auto energy = [&](Expr query) {
          return Recompute([&] { return Energy(query, in[1]); });
        };
        return Gradients(Map(in[0], energy), in);
      },
      [](In in) { return Gradients(Energy(in[0], in[1]), in); });
}

RaggedTensor RaggedQueries(const std::vector<int64_t>& lengths) {
  const int64_t total =
      std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  return Must(
      RaggedTensor::FromLengths(Pattern({total, 2}), Tensor::Vector(lengths)));
}

TEST(Hoisting, OfAProductAlongRaggedRows) {
  ExpectBounded(
      {RaggedTensorSpec("queries", kFloat32, {None, Ragged, 2}), kKeysSpec},
      [](In in) {
        auto step = [&](Expr sum, Expr queries) {
          const Expr best = Best(queries, in[1]);
          return std::pair(sum + best, best);
        };
        const auto [sums, all] = RaggedScan(Zeros({in[0].dim(0)}), in[0], step);
        return Exprs{sums, all.flat_values()};
      },
      [](In in) {
        const Expr best = Best(in[0], in[1]);
        return Exprs{ReduceSum(best, 1), best.flat_values()};
      },
      {RaggedQueries({3, 1200, 0, 500, 297}), Pattern({2, kKeys}, 5)},
      {{RaggedQueries({2, 0, 3}), Pattern({2, 5})},
       {RaggedQueries({}), Pattern({2, 5})}});
}

TEST(Hoisting, LeavesATableOfAllPairsInTheLoop) {
  auto step = [](const Expr& points, const Expr& weights) {
    const Expr distances = Abs(ExpandDims(points, 1) - ExpandDims(points, 0));
    return ReduceMax(distances * weights, 1);
  };
  ExpectBounded(
      {TensorSpec("points", kFloat32, {None})},
      [&](In in) {
        return Exprs{std::get<1>(While(
            std::tuple(0, in[0]), [](Expr i, Expr) { return i < 2; },
            [&](Expr i, Expr x) {
              return std::tuple(i + 1, step(in[0], x));
            }))};
      },
      [&](In in) { return Exprs{step(in[0], step(in[0], in[0]))}; },
      {Pattern({6000})}, {{Pattern({5})}});
}

}  // namespace
}  // namespace lithe::harness
