// Gathers, arithmetic on each edge and scatters run as one kernel.

#include "lithe/settings.h"
#include "runtime/call/fault_injection.h"
#include "runtime/services/parallel.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

struct Graph {
  Expr Sum(const Expr& messages) const {
    return SegmentSum(messages, target, x.dim(0));
  }
  Expr Sources() const { return Gather(x, source); }
  Expr Differences() const { return Sources() - Gather(x, target); }

  Expr x;  // [nodes, heads, width]
  Expr weights;
  Expr source;
  Expr target;
};

Expr PerEdge(const Expr& x) { return ExpandDims(ExpandDims(x, -1), -1); }

using Layer = Expr (*)(const Graph&);
const Layer kLayers[] = {
    [](const Graph& g) { return g.Sum(g.Sources() * PerEdge(g.weights)); },
    [](const Graph& g) {
      const Expr d = g.Differences();
      return g.Sum(d * PerEdge(Rsqrt(ReduceSum(d * d, {1, 2}) + 1)));
    },
    [](const Graph& g) {
      const Expr scores = ReduceMean(g.Sources() * Gather(g.x, g.target), -1);
      const Expr shares = SegmentSoftmax(scores, g.target, g.x.dim(0));
      return g.Sum(g.Sources() * ExpandDims(shares, -1));
    },
    [](const Graph& g) {
      return Maximum(SegmentMax(Tanh(g.Differences()), g.target, g.x.dim(0)),
                     0);
    },
    // Two layers share their sorts, although their checks differ.
    [](const Graph& g) {
      const Expr hidden = g.Sum(g.Sources()) * 0.1;
      return ScatterAdd(g.x, g.target, Gather(hidden, g.source));
    },
};

Function TraceLayer(Layer layer, int64_t heads, const Dim& width,
                    Backend backend) {
  return Must(
      Trace({TensorSpec(kFloat32, {"nodes", heads, width}),
             TensorSpec(kFloat32, {"edges"}), TensorSpec(kInt32, {"edges"}),
             TensorSpec(kInt64, {"edges"})},
            [&](Expr x, Expr weights, Expr source, Expr target) {
              const Expr y = layer({x, weights, source, target});
              const Expr loss = ReduceSum(Sin(y)) + ReduceSum(weights);
              const auto gradients = Gradients(loss, std::vector{x, weights});
              return Concat({Reshape(y + gradients[0], {-1}), gradients[1]});
            },
            {.backend = backend}));
}

// A tenth of the edges lead to node 0, and none to the last.
std::vector<Value> RandomGraph(int64_t nodes, int64_t edges, int64_t heads,
                               int64_t width) {
  std::vector<float> x(nodes * heads * width), weights(edges);
  std::vector<int32_t> source(edges);
  std::vector<int64_t> target(edges);
  for (size_t i = 0; i < x.size(); ++i) x[i] = 0.3f * std::sin(0.7f * i);
  for (int64_t i = 0; i < edges; ++i) {
    weights[i] = std::cos(0.3f * i);
    source[i] = static_cast<int32_t>(i * 7919 % nodes);
    target[i] = i % 10 == 0 ? 0 : i * i % std::max<int64_t>(nodes - 1, 1);
  }
  return {Must(Tensor::Vector(x).Reshape({nodes, heads, width})),
          Tensor::Vector(weights), Tensor::Vector(source),
          Tensor::Vector(target)};
}

class Edges : public testing::Test {
 protected:
  Edges() { core::AssumeCpus(8); }
  ~Edges() override {
    core::AssumeCpus(0);
    core::SetGuardMemory(false);
    EXPECT_EQ(SetThreadCount(0), absl::OkStatus());
    EXPECT_EQ(SetMemoryLimit(0), absl::OkStatus());
  }

  static void ExpectRight(Layer layer, int64_t heads, const Dim& declared,
                          int64_t width, int64_t most_edges) {
    const Function compiled = TraceLayer(layer, heads, declared, Backend::kJit);
    const Function reference =
        TraceLayer(layer, heads, declared, Backend::kInterpreter);
    for (auto [nodes, edges] : {std::pair<int64_t, int64_t>(0, 0),
                                {3, 0},
                                {1, 1},
                                {41, most_edges}}) {
      const auto graph = RandomGraph(nodes, edges, heads, width);
      core::SetGuardMemory(true);
      ASSERT_EQ(SetThreadCount(1), absl::OkStatus());
      const Tensor alone = Must(compiled.Call<Tensor>(graph));
      EXPECT_THAT(alone.ToVector<double>(),
                  testing::Pointwise(
                      testing::DoubleNear(2e-4),
                      Must(reference.Call<Tensor>(graph)).ToVector<double>()));
      ASSERT_EQ(SetThreadCount(7), absl::OkStatus());
      EXPECT_EQ(Must(compiled.Call<Tensor>(graph)), alone);
    }
  }
};

TEST_F(Edges, LayersAndTheirGradientsAreRight) {
  for (const Layer& layer : kLayers) {
    SCOPED_TRACE(&layer - kLayers);
    ExpectRight(layer, 3, 21, 21, 700);
  }
}

TEST_F(Edges, RowsOfUnknownWidthAndRowsInSeveralStrips) {
  ExpectRight(kLayers[0], 1, "width", 19, 700);
  ExpectRight(kLayers[2], 2, "width", 19, 700);
  ExpectRight(kLayers[2], 5, 300, 300, 90);
}

TEST_F(Edges, NoTensorHasARowForEachEdge) {
  constexpr int64_t kEdges = 20'000;
  const auto graph = RandomGraph(100, kEdges, 2, 64);
  // Half of one such tensor.
  ASSERT_EQ(SetMemoryLimit(kEdges * 64 * 4), absl::OkStatus());
  ASSERT_EQ(SetThreadCount(2), absl::OkStatus());
  for (const Layer& layer : kLayers) {
    EXPECT_EQ(TraceLayer(layer, 2, 64, Backend::kJit).Call(graph),
              absl::OkStatus())
        << &layer - kLayers;
  }
}

TEST_F(Edges, AScatterThatSharesASortKeepsItsOwnCheck) {
  const Function twice =
      Must(Trace({TensorSpec(kFloat32, {"n", 16}), TensorSpec(kInt64, {"n"})},
                 [](Expr x, Expr ids) {
                   return ReduceSum(SegmentSum(x, ids, 1'000'000)) +
                          ReduceSum(SegmentSum(x, ids, 5));
                 },
                 {.backend = Backend::kJit}));
  EXPECT_THAT(
      twice.Call(HostZeros({2, 16}), Tensor::Vector<int64_t>({1, 999'999}))
          .ToString(),
      testing::HasSubstr("999999"));
}

}  // namespace
}  // namespace lithe::harness
