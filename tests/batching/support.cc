#include "tests/batching/support.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

namespace lithe::harness {
namespace {

int CountLoops(const std::filesystem::path& dumps) {
  int loops = 0;
  for (const auto& entry : std::filesystem::directory_iterator(dumps)) {
    if (!entry.path().string().ends_with("-lithe-batch.mlir")) continue;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      loops += line.find("lithe.scan") != std::string::npos;
    }
    return loops;
  }
  ADD_FAILURE() << "there is no dump of lithe-batch";
  return loops;
}

}  // namespace

Tensor Numbers(const std::vector<int64_t>& shape, int seed) {
  std::mt19937 random(seed);
  Tensor tensor = Must(Tensor::Uninitialized(kFloat64, shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.mutable_data<double>()[i] = std::ldexp(random(), -31) - 1;
  }
  return tensor;
}

RaggedTensor NumberRows(const std::vector<int64_t>& lengths,
                        std::vector<int64_t> inner, int seed) {
  inner.insert(inner.begin(), 0);
  for (int64_t length : lengths) inner[0] += length;
  return Must(
      RaggedTensor::FromLengths(Numbers(inner, seed), Tensor::Vector(lengths)));
}

Expr WeightedSum(const Expr& value) {
  const Expr flat = Cast(value.flat_values(), kFloat64);
  const SizeExpr count = ElementCount(flat);
  return ReduceSum(Reshape(flat, {count}) *
                   Cos(Cast(Range(count), kFloat64) * 0.7 + 0.3));
}

int CompareWithLoop(const Signature& signature, const Program& program,
                    const std::vector<std::vector<Value>>& calls) {
  const std::filesystem::path dumps =
      testing::TempDir() + "lithe-batching-" + std::to_string(getpid());
  std::filesystem::remove_all(dumps);
  std::filesystem::create_directories(dumps);
  auto body = [&](std::vector<AnyExpr> in) { return program(in); };
  const Function loop =
      Must(Trace(signature, body, {.backend = Backend::kInterpreter}));
  const Function batched = Must(Trace(
      signature, body, {.backend = Backend::kJit, .dump_directory = dumps}));
  for (size_t i = 0; i < calls.size(); ++i) {
    EXPECT_TRUE(
        Gives(batched, calls[i], Must(loop.Call<std::vector<Value>>(calls[i]))))
        << "in call " << i;
  }
  const int loops = CountLoops(dumps);
  std::filesystem::remove_all(dumps);
  return loops;
}

void ExpectBatched(const RowFormula& formula, const Expectation& expected,
                   Location loc) {
  const testing::ScopedTrace trace(loc.file_name(), loc.line(), "");
  const Program program = [&](const std::vector<AnyExpr>& in) {
    const Expr xs = std::get<Expr>(in[0]), ys = std::get<Expr>(in[1]),
               w = std::get<Expr>(in[2]);
    const Expr mapped = Map(std::tuple(xs, ys),
                            [&](Expr x, Expr y) { return formula(x, y, w); });
    std::vector<Expr> results = Gradients(WeightedSum(mapped), {xs, ys, w});
    results.push_back(mapped);
    return results;
  };
  const Program of_each_row = [&](const std::vector<AnyExpr>& in) {
    const Expr w = std::get<Expr>(in[2]);
    std::vector<Expr> results =
        Map(std::tuple(std::get<Expr>(in[0]), std::get<Expr>(in[1])),
            [&](Expr x, Expr y) {
              return Gradients(WeightedSum(formula(x, y, w)), {x, y, w});
            });
    return results;
  };
  const int64_t k = expected.shortest_row;
  const Tensor w = Numbers({4, 4}, 3);
  const Spec weight = TensorSpec(kFloat64, {4, 4});
  {
    SCOPED_TRACE("ragged");
    const Signature signature = {
        RaggedTensorSpec(kFloat64, {"rows", Ragged("n"), 4}),
        RaggedTensorSpec(kFloat64, {"rows", Ragged("m"), 4}), weight};
    auto call = [&](std::vector<int64_t> n, std::vector<int64_t> m) {
      return std::vector<Value>{NumberRows(n, {4}, 1), NumberRows(m, {4}, 2),
                                w};
    };
    const std::vector calls = {
        call({k + 3, k, k + 1, k + 5, k}, {k + 2, k + 4, k, k + 1, k}),
        call({k, k}, {k, k}), call({k + 2}, {k + 1}), call({}, {})};
    EXPECT_EQ(CompareWithLoop(signature, program, calls),
              expected.ragged_loops);
    CompareWithLoop(signature, of_each_row, calls);
  }
  SCOPED_TRACE("dense");
  auto call = [&](int64_t rows, int64_t n, int64_t m) {
    return std::vector<Value>{Numbers({rows, n, 4}, 1),
                              Numbers({rows, m, 4}, 2), w};
  };
  const Signature signature = {TensorSpec(kFloat64, {"rows", "n", 4}),
                               TensorSpec(kFloat64, {"rows", "m", 4}), weight};
  const std::vector calls = {call(3, k + 5, k + 2), call(2, k, k),
                             call(0, k + 1, k + 2)};
  EXPECT_EQ(CompareWithLoop(signature, program, calls), expected.dense_loops);
  CompareWithLoop(signature, of_each_row, calls);
}

}  // namespace lithe::harness
