// Checks, state, images and nested rows in batched maps.

#include <map>

#include "lithe/derivatives.h"
#include "lithe/profiler.h"
#include "tests/batching/support.h"

namespace lithe::harness {
namespace {

class MapTest : public OnBackend {};
LITHE_ON_BOTH_BACKENDS(MapTest);

RaggedTensor Ids(const NestedList<int64_t>& list) {
  return Must(RaggedTensor::FromList(list, 1));
}
Spec FloatRows() { return RaggedTensorSpec(kFloat32, {"rows", Ragged}); }

TEST_P(MapTest, ABadValueNamesItsRowAndItsPlaceInThat) {
  std::string line;
  const Function lookup =
      Traced({RaggedTensorSpec(kInt64, {"rows", Ragged})}, [&](Expr rows) {
        return Map(rows, [&](Expr ids) {
          return line = Here(), Gather(Ones({5, 2}), ids);
        });
      });
  EXPECT_TRUE(Fails(lookup.Call(Ids({{1, 2}, {}, {0, 7, 9}, {8}})),
                    {line, "7 at position 1", "in row 2 of the Map"}));
  EXPECT_TRUE(lookup.Call(Ids({{1, 2}, {}})).ok());
}

TEST_P(MapTest, ABadSizeNamesItsRow) {
  const Function add = Traced({FloatRows(), FloatRows()}, [](Expr a, Expr b) {
    return Map(std::tuple(a, b), [](Expr x, Expr y) { return x + y; });
  });
  EXPECT_TRUE(Gives(add, {Rows({{1}, {2, 3}}), Rows({{4}, {5, 6}})},
                    {Rows({{5}, {7, 9}})}));
  EXPECT_TRUE(Fails(
      add.Call(Rows({{1}, {2, 3}, {4, 5, 6}}), Rows({{1}, {2, 3, 4}, {5, 6}})),
      {"2", "3", "in row 1 of the Map"}));
}

TEST_P(MapTest, NestedMapsNameBothRows) {
  const Function checked =
      Traced({TensorSpec(kFloat32, {None, None})}, [](Expr rows) {
        return Map(rows, [](Expr row) {
          return Map(row, [](Expr x) {
            Assert(x > 0, "{} is not positive", {x});
            return x;
          });
        });
      });
  EXPECT_TRUE(Fails(checked.Call(F32({{1, 2, 3}, {4, 5, -6}})),
                    {"-6 is not positive", "in row 2", "in row 1"}));
}

TEST_P(MapTest, NoCheckRunsWithoutRows) {
  const Function lookup = Traced(
      {TensorSpec(kFloat32, {None}), TensorSpec(kInt64, {})},
      [](Expr rows, Expr index) {
        const Expr table = Cast(Range(3), kFloat32);
        return Map(rows, [&](Expr x) { return x * Gather(table, index); });
      });
  const Tensor far = Tensor::Scalar(int64_t{1} << 40);
  EXPECT_TRUE(Gives(lookup, {HostZeros({0}), far}, {HostZeros({0})}));
  EXPECT_TRUE(Fails(lookup.Call(HostZeros({2}), far), {"in row 0"}));
  EXPECT_TRUE(
      Gives(lookup, {F32({1, 3}), Tensor::Scalar(int64_t{2})}, {F32({2, 6})}));
}

TEST_P(MapTest, RowsAssignAVariableInOrder) {
  const Variable state("state", Tensor::Scalar(1.0f));
  const Function run = Traced({FloatRows()}, [&](Expr rows) {
    return Map(rows, [&](Expr x) {
      Assign(state, state * 2 + ReduceSum(x));
      return x * state;
    });
  });
  EXPECT_TRUE(
      Gives(run, {Rows({{1, 2}, {}, {3}})}, {Rows({{5, 10}, {}, {69}})}));
  EXPECT_EQ(state.Read(), Tensor::Scalar(23.0f));
}

TEST_P(MapTest, LookupsGiveTheRowsOfATable) {
  const Variable table("table", HostZeros({20, 2}));
  const Function rows_of =
      Traced({RaggedTensorSpec(kInt64, {"rows", Ragged})}, [&](Expr rows) {
        const Expr y = Map(rows, [&](Expr ids) {
          const Expr weights = ExpandDims(Cast(ids - 1, kFloat32), 1);
          return Gather(table, ids) * weights + Gather(table, ids.dim(0) + 10);
        });
        const RowGradient found = RowGradients(y, {table}, {table})[0];
        return std::pair(Cast(found.rows, kFloat32),
                         found.gradients[{Slice(), 0}]);
      });
  // Rows 1 and 10 are looked up, though their gradients are 0.
  EXPECT_TRUE(Gives(rows_of, {Ids({{4, 1}, {}, {4}})},
                    {F32({1, 4, 10, 11, 12}), F32({0, 6, 0, 1, 2})}));
}

std::map<std::string, int64_t> RunsOfEachKernel(const Profiler& profiler) {
  std::map<std::string, int64_t> runs;
  for (const ProfileEntry& entry : profiler.Entries()) {
    runs[entry.work.substr(0, entry.work.find(" ["))] += entry.runs;
  }
  return runs;
}

TEST(Maps, TheProfilerShowsWhatRunsRowByRow) {
  const Function function = Must(
      Trace({FloatRows()},
            [](Expr rows) {
              return Map(rows, [](Expr x) { return Tanh(Cumsum(Exp(x))); });
            },
            {.backend = Backend::kJit}));
  const Profiler profiler;
  ASSERT_TRUE(function.Call(Rows({{1, 2}, {3}, {4, 5}})).ok());
  auto runs = RunsOfEachKernel(profiler);
  EXPECT_EQ(runs["exp"], 1);
  EXPECT_EQ(runs["row by row: cumsum"], 3);
  EXPECT_EQ(runs["tanh"], 1);
}

// Each row's term would take 80 KB, if it were stored.
TEST(Maps, OnlyTheUpdateOfALargeVariableRunsRowByRow) {
  const Variable moments("moments", HostZeros({141, 141}));
  const auto add = [&](Expr x) {
    const Expr h = Exp(x);
    Assign(moments, moments * 0.5 + ExpandDims(h, 1) * h);
    return h + Expr(moments)[0][0];
  };
  const Function function =
      Must(Trace({TensorSpec(kFloat32, {"rows", 141})},
                 [&](Expr rows) { return Map(rows, add)[{Slice(0, 3), 0}]; },
                 {.backend = Backend::kJit}));
  const Profiler profiler;
  ASSERT_TRUE(SetMemoryLimit(8 << 20).ok());
  EXPECT_TRUE(Gives(function, {HostZeros({300, 141})}, {F32({2, 2.5, 2.75})}));
  ASSERT_TRUE(SetMemoryLimit(0).ok());
  EXPECT_EQ(moments.Read().ToVector<float>().back(), 2);
  EXPECT_EQ(RunsOfEachKernel(profiler)["exp"], 1);
}

// As a torch.autograd.Function of an input and a weight has.
TEST(Maps, ARulesGradientsOfAWeightAreNotStored) {
  const auto gradient = [](Expr rows, Expr w) {
    const Expr y = Map(rows, [&](Expr x) {
      return CustomGradient({x, w}, Matmul(x, w), [&](const Expr& g) {
        return std::vector{Expr(), Matmul(Transpose(x), g)};
      });
    });
    return ReduceMin(Gradient(y, w));
  };
  const Function function =
      Must(Trace({TensorSpec(kFloat32, {"rows", 2, 141}),
                  TensorSpec(kFloat32, {141, 141})},
                 [&](Expr rows, Expr w) { return gradient(rows + 1, w); },
                 {.backend = Backend::kJit}));
  ASSERT_TRUE(SetMemoryLimit(8 << 20).ok());
  EXPECT_TRUE(Gives(function, {HostZeros({300, 2, 141}), HostZeros({141, 141})},
                    {Tensor::Scalar(600.0f)}));
  ASSERT_TRUE(SetMemoryLimit(0).ok());
}

std::vector<Expr> WithGradients(const Expr& y,
                                const std::vector<Expr>& sources) {
  std::vector<Expr> results = Gradients(WeightedSum(y), sources);
  results.push_back(y);
  return results;
}

TEST(Maps, AttentionDropsTheWeightsThatALoopDoes) {
  const Generator generator;
  const Program program = [&](const std::vector<AnyExpr>& in) {
    Assign(generator.state(), Constant(5, kInt64));
    const Expr rows = std::get<Expr>(in[0]);
    const Expr attended = Map(rows, [&](Expr x) {
      const Expr weights = Softmax(Matmul(x, Transpose(Sin(x))));
      const Expr kept = generator.Bernoulli(weights.shape(), 0.7);
      const Expr y =
          Reshape(Matmul(Select(kept, weights / 0.7, 0), x), {x.dim(0), 2, 2});
      return ScaledDotProductAttention(
          y, y, y, {.dropout = 0.3, .generator = generator});
    });
    return WithGradients(attended, {rows});
  };
  EXPECT_EQ(CompareWithLoop({RaggedTensorSpec(kFloat64, {None, Ragged, 4})},
                            program, {{NumberRows({3, 0, 19, 5}, {4})}}),
            0);
  EXPECT_EQ(CompareWithLoop({TensorSpec(kFloat64, {None, None, 4})}, program,
                            {{Numbers({3, 5, 4})}}),
            0);
}

Expr Classify(const Expr& image, const Expr& kernel) {
  const Expr x =
      Conv(ExpandDims(image, 0), kernel, {.padding = Padding::kSame});
  const Expr y = MaxPool(Relu(GroupNormalize(x, 2)), {.window = 2});
  return ReduceMean(ReduceMax(Tanh(y), 2), {0, 1});
}

TEST(Maps, ImagesOfDifferentSizesInAnArray) {
  const Value images =
      TensorArray({Numbers({4, 6, 3}), Numbers({2, 2, 3}), Numbers({5, 3, 3})});
  CompareWithLoop({TensorArraySpec(kFloat64, {None, None, 3}),
                   TensorSpec(kFloat64, {3, 3, 3, 4})},
                  [](const std::vector<AnyExpr>& in) {
                    const Expr kernel = std::get<Expr>(in[1]);
                    return WithGradients(Map(std::get<TensorArrayExpr>(in[0]),
                                             [&](Expr image) {
                                               return Classify(image, kernel);
                                             }),
                                         {kernel});
                  },
                  {{images, Numbers({3, 3, 3, 4})}});
}

// Rows of `outer` rows each, which have the `inner` lengths.
Value NestedRows(const std::vector<int64_t>& outer,
                 const std::vector<int64_t>& inner, int64_t width) {
  return Must(RaggedTensor::FromLengths(NumberRows(inner, {width}),
                                        Tensor::Vector(outer)));
}

TEST(Maps, ImagesOfDifferentSizesAsRaggedValues) {
  const int loops = CompareWithLoop(
      {RaggedTensorSpec(kFloat64, {None, Ragged, Ragged, 3}),
       TensorSpec(kFloat64, {3, 3, 3, 4})},
      [](const std::vector<AnyExpr>& in) {
        const Expr images = std::get<Expr>(in[0]),
                   kernel = std::get<Expr>(in[1]);
        return WithGradients(
            Map(images,
                [&](Expr image) { return Classify(ToPadded(image), kernel); }),
            {images, kernel});
      },
      {{NestedRows({2, 3}, {5, 5, 4, 4, 4}, 3), Numbers({3, 3, 3, 4})}});
  // The convolution and the pool.
  EXPECT_EQ(loops, 2);
}

TEST(Maps, RaggedMapsNest) {
  const int loops = CompareWithLoop(
      {RaggedTensorSpec(kFloat64, {None, Ragged, Ragged, 4}),
       TensorSpec(kFloat64, {4, 4})},
      [](const std::vector<AnyExpr>& in) {
        const Expr documents = std::get<Expr>(in[0]), w = std::get<Expr>(in[1]);
        const Expr y = Map(documents, [&](Expr document) {
          const Expr sentences = Map(document, [&](Expr words) {
            return ReduceSum(Softmax(Matmul(words, w), 0) * Sort(words, 0), 0);
          });
          return Softmax(sentences, 0);
        });
        return WithGradients(y, {documents, w});
      },
      {{NestedRows({2, 0, 3}, {3, 1, 0, 4, 2}, 4), Numbers({4, 4})},
       {NestedRows({}, {}, 4), Numbers({4, 4})}});
  EXPECT_EQ(loops, 0);
}

TEST(Maps, AGradientPassesThroughTheGradientsOfRows) {
  CompareWithLoop({RaggedTensorSpec(kFloat64, {None, Ragged, 4}),
                   TensorSpec(kFloat64, {4, 4})},
                  [](const std::vector<AnyExpr>& in) {
                    const Expr rows = std::get<Expr>(in[0]),
                               w = std::get<Expr>(in[1]);
                    const Expr penalties = Map(rows, [&](Expr x) {
                      const Expr y = Normalize(Tanh(Matmul(x, w)), -1);
                      return ReduceSum(Square(Gradient(WeightedSum(y), x)));
                    });
                    return WithGradients(penalties, {rows, w});
                  },
                  {{NumberRows({3, 0, 2}, {4}), Numbers({4, 4})}});
}

TEST(Maps, RowsThatMeetALargeCaptureGoInBlocks) {
  const int loops = CompareWithLoop(
      {TensorSpec(kFloat64, {"queries", 2}),
       TensorSpec(kFloat64, {"points", 2})},
      [](const std::vector<AnyExpr>& in) {
        const Expr queries = std::get<Expr>(in[0]),
                   points = std::get<Expr>(in[1]);
        return WithGradients(
            Map(queries,
                [&](Expr query) {
                  return ReduceMin(ReduceSum(Square(points - query), 1));
                }),
            {queries, points});
      },
      {{Numbers({5, 2}), Numbers({7, 2}, 1)}});
  EXPECT_EQ(loops, 1);
}

}  // namespace
}  // namespace lithe::harness
