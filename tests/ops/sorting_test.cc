// Sort and ArgSort.

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class Sorting : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Sorting);

constexpr SortOptions kDown = {.descending = true};

TEST_P(Sorting, IsStableWithNanAsTheLargest) {
  const float inf = std::numeric_limits<float>::infinity();
  const Tensor keys = F32({2, NAN, -inf, 0.0f, inf, 2, NAN, -0.0f});
  EXPECT_EQ(Show({keys}, FORMULA(ArgSort(x))), "[2, 3, 7, 0, 5, 4, 1, 6]");
  EXPECT_EQ(Show({keys}, FORMULA(ArgSort(x, 0, kDown))),
            "[1, 6, 4, 0, 5, 3, 7, 2]");
  EXPECT_EQ(Show({keys}, FORMULA(Sort(x))),
            F32({-inf, 0.0f, -0.0f, 2, 2, inf, NAN, NAN}).ToString());
  EXPECT_EQ(Must(Evaluate({keys}, FORMULA(ArgSort(x)))).tensor()->dtype(),
            kInt64);
}

TEST_P(Sorting, TakesAnyAxisAndEmptyOnes) {
  const Tensor cube = I32({{{5, 1}, {3, 8}}, {{4, 2}, {9, -1}}});
  EXPECT_EQ(Show({cube}, FORMULA(Sort(x, 0))),
            "[[[4, 1], [3, -1]], [[5, 2], [9, 8]]]");
  EXPECT_EQ(Show({cube}, FORMULA(ArgSort(x, -2, kDown))),
            "[[[0, 1], [1, 0]], [[1, 0], [0, 1]]]");
  EXPECT_EQ(Show({HostZeros({2, 0})}, FORMULA(Sort(x) + Sort(x, 0))),
            "[[], []]");
}

TEST_P(Sorting, SortsWithinRaggedRows) {
  const RaggedTensor points = Rows({{{3, 1}, {2, 4}, {2, 0}}, {}, {{6, 5}}});
  EXPECT_EQ(Show({points}, FORMULA(Sort(x, 1))),
            "[[[2, 0], [2, 1], [3, 4]], [], [[6, 5]]]");
  EXPECT_EQ(Show({points}, FORMULA(ArgSort(x, 1, kDown))),
            "[[[0, 1], [1, 0], [2, 2]], [], [[0, 0]]]");
  EXPECT_EQ(Show({points}, FORMULA(ArgSort(x))),
            "[[[1, 0], [0, 1], [1, 0]], [], [[1, 0]]]");
  EXPECT_EQ(Show({Rows({{{2, 1}, {3}}, {}, {{}, {6, 4, 5}}}, 2)},
                 FORMULA(ArgSort(x))),
            "[[[1, 0], [0]], [], [[], [1, 2, 0]]]");
  EXPECT_TRUE(
      Refuses({points}, FORMULA(Sort(x, 0)),
              {"Sort: axis 0 stands before a ragged axis", "ToPadded"}));
  EXPECT_TRUE(Refuses({F32(1)}, FORMULA(ArgSort(x)), {"ArgSort: ", "axis"}));
  EXPECT_TRUE(Refuses({F32({1, 2})}, FORMULA(Sort(x > 0)), {"Sort: ", "bool"}));
}

TEST_P(Sorting, LeavesPaddingOut) {
  const std::vector<Value> padded = {F32({{3, -9, 1, 2}, {NAN, 5, 4, 0}}),
                                     I32({{1, 0, 1, 1}, {0, 1, 1, 0}})};
  EXPECT_EQ(Show(padded, FORMULA(FillPadding(Sort(x.WithMask(y == 1))))),
            "[[1, 0, 2, 3], [0, 4, 5, 0]]");
  EXPECT_EQ(Show(padded, FORMULA(FillPadding(
                             ArgSort(x.WithMask(y == 1), 1, kDown), -1))),
            "[[0, -1, 2, 1], [-1, 0, 1, -1]]");
}

TEST_P(Sorting, IsDifferentiableTwice) {
  const Tensor matrix = F64({{0.3, -0.7, 0.5}, {0.1, 0.9, -0.2}});
  ExpectDerivatives({matrix}, FORMULA(Sin(Sort(x * x, 0)) * Sort(x, 1, kDown)));
  ExpectDerivatives({Must(RaggedTensor::FromList<double>(
                        {{0.3, -0.7, 0.5}, {}, {0.9, 0.1}}, 1))},
                    FORMULA(Sin(Sort(x)) * x));
  // Tied elements keep their places, and so their own gradients.
  EXPECT_EQ(
      Show({F32({7, 5, 7}), F32({1, 2, 3})}, FORMULA(Gradient(Sort(x) * y, x))),
      "[2, 1, 3]");
}

TEST_P(Sorting, LongLinesOfEachTypeMatchAStableSort) {
  std::mt19937 random(1);
  std::vector<double> keys = {NAN, 0.0, -0.0, 0.0, -HUGE_VAL, HUGE_VAL, NAN};
  while (keys.size() < 1500) {
    keys.push_back(std::ldexp(static_cast<int>(random() % 41) - 20,
                              static_cast<int>(random() % 26)));
  }
  for (DType dtype : {kFloat32, kFloat64, kInt32, kInt64}) {
    const Tensor line = Tensor::Vector(keys).Cast(dtype);
    const std::vector<double> held = line.ToVector<double>();
    for (bool descending : {false, true}) {
      std::vector<int64_t> wanted(keys.size());
      std::iota(wanted.begin(), wanted.end(), 0);
      auto order = [&](int64_t i) {
        const double sign = descending ? -1 : 1;
        return std::isnan(held[i]) ? std::tuple(sign, 0.0, i)
                                   : std::tuple(0.0, sign * held[i], i);
      };
      std::ranges::sort(wanted, {}, order);
      const Value found =
          Must(Evaluate({line}, FORMULA(ArgSort(x, 0, {descending}))));
      EXPECT_EQ(found.tensor()->ToVector<int64_t>(), wanted);
    }
  }
}

TEST_P(Sorting, ManyLinesMatchAStableSort) {
  constexpr int64_t kLines = 37, kLength = 211;
  std::mt19937 random(1);
  std::vector<int64_t> keys(kLines * kLength), wanted(keys.size());
  for (int64_t& key : keys) key = static_cast<int64_t>(random() % 50) << 40;
  for (int64_t first = 0; first < std::ssize(keys); first += kLength) {
    const auto line = wanted.begin() + first;
    std::iota(line, line + kLength, 0);
    std::sort(line, line + kLength, [&](int64_t a, int64_t b) {
      return std::pair(keys[first + a], a) < std::pair(keys[first + b], b);
    });
  }
  const Value found = Must(Evaluate(
      {Tensor::Vector(keys)}, FORMULA(ArgSort(Reshape(x, {kLines, -1})))));
  EXPECT_EQ(found.tensor()->ToVector<int64_t>(), wanted);
}

// A few of many are found by blocks, which must not show.
TEST_P(Sorting, TopKOfLongRowsIsTheStartOfTheirSort) {
  constexpr int64_t kLength = 2051, kCount = 9;
  std::mt19937 random(2);
  std::vector<float> keys(5 * kLength, -std::numeric_limits<float>::infinity());
  // The rows: ties, NaNs among ties, a rise, one last number, and only -inf.
  for (int64_t i = 0; i < kLength; ++i) {
    keys[i] = static_cast<float>(random() % 400);
    keys[kLength + i] = i % 700 == 699 ? NAN : static_cast<float>(random() % 3);
    keys[2 * kLength + i] = static_cast<float>(i);
  }
  keys[4 * kLength - 1] = 1;
  for (const DType dtype : {kFloat32, kInt32}) {
    const auto rows = [&](const Expr& x) {
      return Cast(Reshape(x, {-1, kLength}), dtype);
    };
    EXPECT_EQ(
        Show({Tensor::Vector(keys)}, FORMULA(TopK(rows(x), kCount).indices)),
        Show({Tensor::Vector(keys)},
             FORMULA(ArgSort(rows(x), 1, kDown)[{Slice(), Slice(0, kCount)}])));
  }
}

}  // namespace
}  // namespace lithe::harness
