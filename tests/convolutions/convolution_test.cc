// The routines of runtime/convolutions against plain loops, at each CPU level.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "lithe/settings.h"
#include "runtime/call/call.h"
#include "runtime/services/parallel.h"
#include "runtime/system/caches.h"
#include "runtime/system/cpu.h"
#include "tests/convolutions/layer.h"

namespace lithe::core {
namespace {

constexpr Pass kPasses[] = {kOutput, kInput, kWeights};
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// By pass. Each is exact in float32.
using Values = std::array<std::vector<double>, 3>;

Values RandomValues(const Layer& layer) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Values values;
  for (Pass pass : kPasses) {
    values[pass].resize(layer.Count(pass));
    for (double& value : values[pass]) value = uniform(random);
  }
  return values;
}

Values ByDefinition(const Layer& layer, const Values& values) {
  Values sums;
  for (Pass pass : kPasses) sums[pass].resize(values[pass].size());
  const double* outputs = values[kOutput].data();
  const double* inputs = values[kInput].data();
  const double* weights = values[kWeights].data();
  double* to[] = {sums[0].data(), sums[1].data(), sums[2].data()};
  layer.ForEachTerm([&](int64_t y, int64_t x, int64_t w) {
    const double input = x < 0 ? 0 : inputs[x];
    to[kOutput][y] += input * weights[w];
    to[kWeights][w] += input * outputs[y];
    if (x >= 0) to[kInput][x] += outputs[y] * weights[w];
  });
  return sums;
}

// An epilogue that shows whether it ran once, and on finished elements.
template <typename T>
void Double(const int64_t* arguments, int64_t row_begin, int64_t row_end,
            int64_t column_begin, int64_t column_end, void*) {
  T* data = std::bit_cast<T*>(arguments[0]);
  const int64_t width = arguments[1];
  EXPECT_EQ(column_begin % kColumnAlignment, 0);
  EXPECT_TRUE(column_end % kColumnAlignment == 0 || column_end == width);
  for (int64_t row = row_begin; row < row_end; ++row) {
    for (int64_t column = column_begin; column < column_end; ++column) {
      data[row * width + column] *= 2;
    }
  }
}

template <typename T>
std::vector<T> Compute(const Layer& layer, const Values& values, Pass pass,
                       CpuLevel level, int threads) {
  std::vector<T> typed[3];
  for (Pass of : kPasses)
    typed[of].assign(values[of].begin(), values[of].end());
  std::ranges::fill(typed[pass], T{777});
  void* data[] = {typed[0].data(), typed[1].data(), typed[2].data()};
  const int64_t arguments[] = {std::bit_cast<int64_t>(data[pass]),
                               layer.Width(pass)};
  EXPECT_TRUE(SetThreadCount(threads).ok());
  AssumeCacheSizes({32 << 10, threads == 1 ? 1 << 20 : 256 << 10});
  EXPECT_TRUE(RunWithContext([&](Context* context) {
                layer.Run(context, pass, level,
                          sizeof(T) == 4 ? Element::kF32 : Element::kF64, data,
                          pass == kWeights ? nullptr : Double<T>, arguments);
              }).ok());
  return typed[pass];
}

template <typename T>
void CheckPass(const Layer& layer, const Values& values,
               const std::vector<double>& expected, Pass pass, CpuLevel level) {
  SCOPED_TRACE(testing::Message() << CpuLevelName(level) << ", pass " << pass
                                  << ", " << sizeof(T) << " bytes");
  const std::vector<T> found = Compute<T>(layer, values, pass, level, 1);
  double largest = 0;
  for (double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double tolerance = largest * (sizeof(T) == 4 ? 5e-6 : 1e-14);
  for (size_t i = 0; i < found.size(); ++i) {
    const double value = found[i] / (pass == kWeights ? 1 : 2);
    if (std::abs(value - expected[i]) <= tolerance || value == expected[i] ||
        (std::isnan(value) && std::isnan(expected[i]))) {
      continue;
    }
    FAIL() << "element " << i << " is " << value << ", not " << expected[i];
  }
  const std::vector<T> shared = Compute<T>(layer, values, pass, level, 7);
  EXPECT_TRUE(std::ranges::equal(found, shared, [](T a, T b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  })) << "the threads or the caches changed the result";
}

class ConvolutionTest : public testing::Test {
 protected:
  ConvolutionTest() { AssumeCpus(7); }
  ~ConvolutionTest() override {
    EXPECT_TRUE(SetThreadCount(threads_).ok());
    AssumeCpus(0);
    AssumeCacheSizes({0, 0});
  }

  static void Check(const Layer& layer, const Values& values) {
    SCOPED_TRACE(testing::Message()
                 << layer.images << " images of " << layer.axes.back().length
                 << ", " << layer.channels << " to " << layer.filters);
    const Values expected = ByDefinition(layer, values);
    for (CpuLevel level : {CpuLevel::kX86Baseline, CpuLevel::kX86V3,
                           CpuLevel::kX86V4, CpuLevel::kNeon}) {
      if (!CpuSupports(level)) continue;
      for (Pass pass : kPasses) {
        CheckPass<float>(layer, values, expected[pass], pass, level);
        CheckPass<double>(layer, values, expected[pass], pass, level);
      }
    }
  }
  static void Check(const Layer& layer) { Check(layer, RandomValues(layer)); }

 private:
  int threads_ = ThreadCount();
};

TEST_F(ConvolutionTest, RandomGeometries) {
  std::mt19937 random(2);
  auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const int64_t rank = trial % 10 == 0 ? between(3, 4) : between(1, 2);
    const int64_t widest = rank > 2 || trial % 2 == 0 ? 5 : 70;
    Layer layer = {.images = between(0, 9) == 0 ? 0 : between(1, 3),
                   .axes = {},
                   .channels = between(trial % 20 == 1 ? 0 : 1, widest),
                   .filters = between(1, widest),
                   .groups = between(0, 2) == 0 ? between(2, 3) : 1,
                   .layout = static_cast<Layout>(between(0, 3)),
                   .same = between(0, 3) == 0};
    for (int64_t i = 0; i < rank; ++i) {
      layer.axes.push_back({between(0, 24 / (rank + 1)), between(1, 4),
                            between(1, 4),
                            between(0, 2) == 0 ? between(2, 4) : 1,
                            between(0, 3), between(0, 3)});
    }
    if (rank == 1 && between(0, 1) == 0) {
      layer.images = between(1, 20);
      for (int64_t i = 0; i < layer.images; ++i) {
        layer.lengths.push_back(between(0, 2) == 0 ? 0 : between(1, 30));
      }
    }
    Check(layer);
  }
}

TEST_F(ConvolutionTest, ManyBlocksAndLongRuns) {
  Check({2, {{45, 7, 2, 1, 3, 3}, {61, 7, 2, 1, 3, 3}}, 3, 20});
  Check({1, {{200, 2, 2, 1, 0, 0}, {130, 2, 2, 1, 0, 0}}, 12, 6});
  Check({2, {{32, 8, 8, 1, 0, 0}, {35, 8, 8, 1, 0, 0}}, 3, 40});
  Check({1, {{3000, 400, 160, 1, 200, 200}}, 1, 33});
  Check({1, {{20, 3, 2}}, 330, 150});
  Check({9, {{4, 4, 1, 1, 0, 0}, {4, 4, 1, 1, 0, 0}}, 33, 17});
  Check({.images = 4,
         .axes = {{0, 5, 2}},
         .channels = 9,
         .filters = 16,
         .same = true,
         .lengths = {700, 0, 1, 1500}});
}

// Blocks start inside an image, and the last has too many edges to repeat.
TEST_F(ConvolutionTest, ManySmallImages) {
  Check({70, {{7, 3, 1, 1, 1, 1}}, 5, 16});
  Check({70, {{7, 4, 2, 1, 5, 2}}, 2, 24});
  Check({50, {{3, 2, 2, 1, 1, 0}, {5, 3, 3, 2, 2, 2}}, 33, 9});
  Check({40, {{4, 2, 1, 1, 1, 0}, {3, 4, 1, 1, 2, 2}}, 3, 8});
  Check({11, {{7, 4, 1, 1, 1, 2}, {5, 4, 1, 1, 2, 1}}, 3, 8});
}

TEST_F(ConvolutionTest, EverySizeOfWinogradTile) {
  Check({40, {{2}, {2}}, 32, 32});
  Check({9, {{5}, {6}}, 32, 30, 1, Layout::kTcf});
  Check({2, {{13}, {15}}, 19, 21, 1, Layout::kTfc});
}

TEST_F(ConvolutionTest, WinogradWithWideWindowsAndDilations) {
  Check({1, {{13, 5, 1, 1, 2, 2}, {12, 5, 1, 1, 0, 3}}, 24, 32});
  Check({1, {{23, 3, 1, 2, 2, 2}, {31, 3, 1, 3, 1, 5}}, 16, 17});
  Check({1, {{17, 3, 1, 6, 6, 6}, {17, 3, 1, 6, 6, 6}}, 20, 32});
  Check({1, {{5, 2, 1, 2, 1, 1}, {8}, {8, 3, 1, 2, 2, 2}}, 16, 16});
}

TEST_F(ConvolutionTest, WinogradInBlocks) {
  Check({2, {{47}, {50}}, 16, 16});
  Check({1, {{8}, {8}}, 70, 150, 1, Layout::kCft});
  Check({1, {{14, 3, 1, 1, 0, 0}, {21, 3, 1, 1, 4, 0}}, 17, 18, 2});
  Check({2, {{4, 3, 1, 1, 2, 0}, {7}, {8}}, 16, 17});
  Check({2, {{16}, {15}}, 4, 4, 12});
}

TEST_F(ConvolutionTest, WhatIsNotFiniteReachesOnlyWhatItIsATermOf) {
  const Layer layers[] = {{2, {{12}, {11}}, 16, 17},
                          {1, {{16}, {16}}, 4, 4, 4},
                          {1, {{9, 4, 2}, {9, 4, 2}}, 2, 24},
                          {1, {{9, 3, 2, 3}}, 9, 9},
                          {3, {{0}}, 9, 9, 1, Layout::kTcf, true, {4, 0, 5}}};
  for (const Layer& layer : layers) {
    for (Pass spoiled : kPasses) {
      Values values = RandomValues(layer);
      values[spoiled].front() = kInfinity;
      values[spoiled][values[spoiled].size() / 2 + 1] = -kInfinity;
      values[spoiled].back() = kNan;
      Check(layer, values);
    }
  }
}

TEST_F(ConvolutionTest, AnOverflowInATransformDoesNotShow) {
  const Layer layer = {2, {{12}, {12}}, 16, 16};
  Values values = RandomValues(layer);
  for (double& input : values[kInput]) input = std::ldexp(input, 127);
  for (Pass small : {kOutput, kWeights}) {
    for (double& value : values[small]) value = std::ldexp(value, -20);
  }
  Check(layer, values);
}

}  // namespace
}  // namespace lithe::core
