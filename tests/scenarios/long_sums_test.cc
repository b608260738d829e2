// Long float32 sums keep their digits, however their terms are spread.

#include "tests/scenarios/scenario.h"

namespace lithe::harness {
namespace {

using LongSums = Scenario;
LITHE_IN_EVERY_FORM(LongSums);

// Added one by one in float32, this many tenths are off by 1.4e-4.
constexpr int64_t kTerms = 100'000;

Tensor Tenths(ShapeView shape) { return Must(Tensor::Full(shape, 0.1f)); }

Tensor Ids(int64_t count, const std::function<int64_t(int64_t)>& id_at) {
  std::vector<int32_t> ids(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = static_cast<int32_t>(id_at(i));
  return Tensor::Vector(ids);
}

// Whether each row of `sums` is `base` plus a tenth for each of its `ids`.
testing::AssertionResult CountsTenths(const Tensor& sums, const Tensor& ids,
                                      double base = 0) {
  std::vector<int64_t> counts(sums.shape()[0]);
  for (int32_t id : ids.ToVector<int32_t>()) ++counts[id];
  const std::vector<float> found = sums.ToVector<float>();
  const size_t width = found.size() / counts.size();
  for (size_t i = 0; i < found.size(); ++i) {
    const double wanted = base + 0.1 * static_cast<double>(counts[i / width]);
    if (std::abs(found[i] - wanted) <= 2e-6 * wanted) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << found[i] << ", not " << wanted;
  }
  return testing::AssertionSuccess();
}

void ExpectAll(const Tensor& found, double wanted) {
  EXPECT_THAT(found.ToVector<double>(),
              testing::AllOf(
                  testing::Not(testing::IsEmpty()),
                  testing::Each(testing::DoubleNear(wanted, 2e-6 * wanted))));
}

TEST_P(LongSums, FourMillionTermsIntoOneOfAMillionSegments) {
  const Program sums = Traced(
      {TensorSpec("x", kFloat32, {"n"}), TensorSpec("ids", kInt32, {"n"})},
      [](Expr x, Expr ids) {
        Expr table = Full({1'000'000}, x[0]);
        return std::pair(SegmentSum(x, ids, 1'000'000),
                         Gradient(ReduceSum(Gather(table, ids) * x), table));
      });
  const Tensor ids = Must(Tensor::Full({4'000'000}, int32_t{7}));
  const auto [direct, gradient] =
      Must(sums.Call<Tensor, Tensor>(Tenths({4'000'000}), ids));
  EXPECT_TRUE(CountsTenths(direct, ids));
  EXPECT_TRUE(CountsTenths(gradient, ids));
}

TEST_P(LongSums, ScattersOfAnyWidthIntoAnyTable) {
  struct Sizes {
    int64_t terms, width, rows;
  };
  const Program sums = Traced(
      {TensorSpec("x", kFloat32, {"n", "w"}), TensorSpec("ids", kInt32, {"n"}),
       TensorSpec("table", kFloat32, {"rows", "w"})},
      [](Expr x, Expr ids, Expr table) {
        return std::pair(SegmentSum(x, ids, table.dim(0)),
                         ScatterAdd(table, ids, x));
      });
  for (auto [terms, width, rows] : std::vector<Sizes>{{kTerms, 1, 200'000},
                                                      {kTerms, 11, 5000},
                                                      {1200, 1043, 4},
                                                      {33, 8, 1},
                                                      {0, 3, 4}}) {
    SCOPED_TRACE(width);
    // Two rows take nearly all, in turns.
    const Tensor ids = Ids(terms, [rows = rows](int64_t i) {
      return i % 16 == 0 ? i * 7919 % rows : i % 2 * (rows - 1);
    });
    const auto [fresh, added] = Must(sums.Call<Tensor, Tensor>(
        Tenths({terms, width}), ids, Tenths({rows, width})));
    EXPECT_TRUE(CountsTenths(fresh, ids));
    EXPECT_TRUE(CountsTenths(added, ids, 0.1));
  }
}

TEST_P(LongSums, NarrowRowsWhetherUpdatesOrSegmentsAreMore) {
  const Program sums = Traced(
      {TensorSpec("x", kFloat32, {"n", 3}), TensorSpec("ids", kInt32, {"n"}),
       TensorSpec("like", kFloat32, {"rows"})},
      [](Expr x, Expr ids, Expr like) {
        return std::pair(SegmentSum(x, ids, like.dim(0)),
                         SegmentMean(x, ids, like.dim(0))[1]);
      });
  const Tensor ids = Ids(kTerms, [](int64_t i) { return i % 3; });
  for (int64_t rows : {int64_t{3}, 2 * kTerms}) {
    const auto [sum, mean] = Must(
        sums.Call<Tensor, Tensor>(Tenths({kTerms, 3}), ids, HostZeros({rows})));
    EXPECT_TRUE(CountsTenths(sum, ids));
    ExpectAll(mean, 0.1);
  }
}

TEST_P(LongSums, UpdatesOfALargeTable) {
  const Variable looked_up("looked_up", HostZeros({20'000, 16}));
  const Variable added_to("added_to", HostZeros({20'000, 16}));
  const Program step =
      Traced({TensorSpec("ids", kInt32, {"n"})}, [&](Expr ids) {
        Expr loss = ReduceSum(Gather(looked_up, ids)) * 0.1;
        Assign(looked_up, Abs(Expr(looked_up) - Gradient(loss, looked_up)));
        Assign(added_to,
               ScatterAdd(added_to, ids, Full({ids.dim(0), 16}, 0.1f)));
      });
  const Tensor ids = Ids(kTerms / 2, [](int64_t i) { return i % 2 * 19'999; });
  ASSERT_EQ(step.Call(ids), absl::OkStatus());
  for (const Tensor& table : ReadVariables({looked_up, added_to})) {
    EXPECT_TRUE(CountsTenths(table, ids));
  }
}

TEST_P(LongSums, AlongOneLongRaggedRow) {
  const Program sums =
      Traced({RaggedTensorSpec("x", kFloat32, {"rows", Ragged})}, [](Expr x) {
        return std::tuple(ReduceSum(x, 1)[1], ReduceMean(x, 1)[1],
                          ReduceMax(Cumsum(x, 1), 1)[1]);
      });
  const auto [sum, mean, last] =
      Must(sums.Call<Tensor, Tensor, Tensor>(Must(RaggedTensor::FromSplits(
          Tenths({kTerms / 10 + 2}), I32({0, 2, kTerms / 10 + 2})))));
  ExpectAll(sum, 0.01 * kTerms);
  ExpectAll(mean, 0.1);
  ExpectAll(last, 0.01 * kTerms);
}

TEST_P(LongSums, GradientsOverTheTripsOfALoop) {
  constexpr int64_t kTrips = 3000;
  const Program gradients = Traced(
      {TensorSpec("xs", kFloat32, {"n", 2}), TensorSpec("w", kFloat32, {2})},
      [](Expr xs, Expr w) {
        Expr scanned = Scan(ZerosLike(w), xs, [&](Expr h, Expr x) {
                         return std::pair(h + w * x, std::tuple());
                       }).first;
        Expr mapped = Map(xs, [&](Expr x) {
          return Cond(x[0] > 0, [&] { return w * x; }, [&] { return x; });
        });
        Expr counted = std::get<1>(While(
            std::tuple(Zeros({}, kInt32), ZerosLike(w)),
            [&](Expr i, Expr) { return i < kTrips; },
            [&](Expr i, Expr h) {
              return std::tuple(i + 1, h + Gather(w, i % 1) * 0.05);
            }));
        return std::tuple(Gradient(ReduceSum(scanned), w),
                          Gradient(ReduceSum(mapped), w),
                          Gradient(ReduceSum(counted), w)[0]);
      });
  const auto [scanned, mapped, counted] = Must(
      gradients.Call<Tensor, Tensor, Tensor>(Tenths({kTrips, 2}), F32({1, 2})));
  ExpectAll(scanned, 0.1 * kTrips);
  ExpectAll(mapped, 0.1 * kTrips);
  ExpectAll(counted, 0.1 * kTrips);
}

}  // namespace
}  // namespace lithe::harness
