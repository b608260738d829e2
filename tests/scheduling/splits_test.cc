// Work is divided among as many as 64 threads, and keeps its bits.

#include <cstring>

#include "lithe/profiler.h"
#include "lithe/settings.h"
#include "runtime/call/fault_injection.h"
#include "runtime/services/parallel.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

using Arguments = std::vector<Value>;

Tensor Wave(ShapeView shape) {
  int64_t count = 1;
  for (int64_t dim : shape) count *= dim;
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = 0.3f * std::sin(0.7f * i);
  return Must(Tensor::Vector(values).Reshape(shape));
}

// Half are one id, and the others are spread.
Tensor SkewedIds(int64_t count, int64_t limit) {
  std::vector<int64_t> ids(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = i % 2 ? 3 : i * i % limit;
  return Tensor::Vector(ids);
}

class Splits : public testing::Test {
 protected:
  Splits() { core::AssumeCpus(64); }
  ~Splits() override {
    core::AssumeCpus(0);
    core::SetGuardMemory(false);
    UseThreads(0);
  }

  static void UseThreads(int count) {
    EXPECT_EQ(SetThreadCount(count), absl::OkStatus());
  }

  // Compiles `body`, and checks it against the interpreter, and that no number
  // of threads changes a bit.
  template <typename Body>
  static Function ExpectSameBits(const Signature& signature, Body body,
                                 const Arguments& arguments) {
    const Function compiled =
        Must(Trace(signature, body, {.backend = Backend::kJit}));
    const Function reference =
        Must(Trace(signature, body, {.backend = Backend::kInterpreter}));
    UseThreads(1);
    const Tensor alone = Must(compiled.Call<Tensor>(arguments));
    EXPECT_THAT(
        alone.ToVector<double>(),
        testing::Pointwise(
            testing::DoubleNear(1e-3),
            Must(reference.Call<Tensor>(arguments)).ToVector<double>()));
    for (int threads : {2, 7, 64}) {
      UseThreads(threads);
      core::SetGuardMemory(threads == 7);
      const Tensor shared = Must(compiled.Call<Tensor>(arguments));
      EXPECT_EQ(std::memcmp(shared.data(), alone.data(), alone.byte_size()), 0)
          << threads << " threads";
    }
    return compiled;
  }

  // Each block of a recurrence runs each of its kernels once in a trip.
  static int64_t CountBlocks(const Function& function,
                             const Arguments& arguments, int threads) {
    UseThreads(threads);
    const Profiler profiler;
    Must(function.Call<Tensor>(arguments));
    int64_t most = 0;
    for (const ProfileEntry& entry : profiler.Entries()) {
      if (entry.line != "(runtime)") most = std::max(most, entry.runs);
    }
    return most / arguments.front().tensor()->shape()[0];
  }
};

Expr Recur(Expr xs, Expr w) {
  return Scan(xs[0], xs,
              [&](Expr h, Expr x) {
                h = Tanh(x + Matmul(h, w));
                return std::pair(h, h);
              })
      .second;
}

Signature Recurrence(const Dim& rows, int64_t width) {
  return {TensorSpec("xs", kFloat32, {"steps", rows, width}),
          TensorSpec("w", kFloat32, {width, width})};
}

TEST_F(Splits, ARecurrenceGetsABlockForEachThreadThatItHasRowsFor) {
  const Tensor w = Wave({32, 32});
  const Arguments many = {Wave({20, 515, 32}), w};
  const Function recur = ExpectSameBits(Recurrence("batch", 32), Recur, many);
  EXPECT_EQ(CountBlocks(recur, many, 64), 64);
  EXPECT_EQ(CountBlocks(recur, many, 7), 7);
  EXPECT_EQ(CountBlocks(recur, many, 1), 1);
  const Arguments few = {Wave({40, 32, 32}), w};
  for (int threads : {4, 8, 64}) EXPECT_EQ(CountBlocks(recur, few, threads), 4);
  EXPECT_EQ(Must(recur.Call<Tensor>(Wave({3, 0, 32}), w)).byte_size(), 0);
  // Threads that would only take turns get no blocks.
  core::AssumeCpus(2);
  EXPECT_EQ(CountBlocks(recur, many, 8), 2);
}

TEST_F(Splits, AStaticBatchIsSplitEvenIfOtherDimsEqualIt) {
  const Arguments arguments = {Wave({40, 32, 32}), Wave({32, 32})};
  const Function recur = ExpectSameBits(Recurrence(32, 32), Recur, arguments);
  EXPECT_EQ(CountBlocks(recur, arguments, 64), 4);
  ExpectSameBits(
      Recurrence(32, 32),
      [](Expr xs, Expr w) { return Gradient(ReduceMean(Recur(xs, w)), w); },
      arguments);
}

TEST_F(Splits, StaticRowsThatMeetStayTogether) {
  const std::function<Expr(Expr, Expr)> steps[] = {
      [](Expr h, Expr w) { return Matmul(w, h); },
      [](Expr h, Expr w) { return Matmul(Transpose(h), w); },
      [](Expr h, Expr) { return Matmul(h, h) * 0.01; },
      [](Expr h, Expr w) { return h * w; },
      [](Expr h, Expr) { return Transpose(h); },
      [](Expr h, Expr) { return Reverse(h, 0); },
      [](Expr h, Expr) { return h - ReduceMean(h, 0); },
      // The mean of row i is taken from column i.
      [](Expr h, Expr) { return h - ReduceMean(h, 1); },
  };
  const Arguments arguments = {Wave({40, 32, 32}), Wave({32, 32})};
  for (const auto& step : steps) {
    SCOPED_TRACE(&step - steps);
    auto recur = [&](Expr xs, Expr w) {
      return Scan(xs[0], xs,
                  [&](Expr h, Expr x) {
                    return std::pair(Tanh(x + 0.2 * step(h, w)), std::tuple());
                  })
          .first;
    };
    EXPECT_EQ(CountBlocks(ExpectSameBits(Recurrence(32, 32), recur, arguments),
                          arguments, 4),
              1);
  }
}

TEST_F(Splits, TripsThatBranchAndLoop) {
  ExpectSameBits(
      Recurrence("batch", 32),
      [](Expr xs, Expr w) {
        return Map(xs, [&](Expr x) {
          Expr start =
              Cond(x[0][0] > 0, [&] { return w; }, [&] { return w * x[0]; });
          return Scan(start, x,
                      [&](Expr h, Expr row) {
                        return std::pair(Tanh(h + row), std::tuple());
                      })
              .first;
        });
      },
      {Wave({300, 3, 32}), Wave({32, 32})});
}

TEST_F(Splits, FewLongRowsAreCutIntoParts) {
  const std::function<Expr(Expr, Expr)> bodies[] = {
      [](Expr x, Expr y) { return Concat({Tanh(x), y, x}, 1); },
      [](Expr x, Expr y) {
        return Concat({Reshape(y, {-1}), Reshape(x, {-1})});
      },
      [](Expr x, Expr y) { return Sin(x) * y[0][0] + x[0]; },
  };
  for (const Dim& width : {Dim("w"), Dim(70'001)}) {
    for (const auto& body : bodies) {
      SCOPED_TRACE(&body - bodies);
      ExpectSameBits({TensorSpec(kFloat32, {"n", width}),
                      TensorSpec(kFloat32, {"n", "v"})},
                     body, {Wave({3, 70'001}), Wave({3, 2'050})});
    }
  }
}

TEST_F(Splits, SegmentsOfVeryDifferentLengths) {
  std::vector<int64_t> lengths(700);
  for (int i = 0; i < 40; ++i) lengths[100 + i] = 200;
  for (int i = 0; i < 250; ++i) lengths[150 + 2 * i] = 4;
  ExpectSameBits({RaggedTensorSpec(kFloat32, {"rows", Ragged, 45})},
                 [](Expr x) { return ReduceSum(Tanh(x), 1); },
                 {Must(RaggedTensor::FromLengths(Wave({9000, 45}),
                                                 Tensor::Vector(lengths)))});
}

TEST_F(Splits, KernelsOfEachKind) {
  const Signature signature = {TensorSpec("x", kFloat32, {"n", "w"}),
                               TensorSpec("ids", kInt64, {"n"})};
  const Arguments arguments = {Wave({9000, 45}), SkewedIds(9000, 5003)};
  const std::function<Expr(Expr, Expr)> bodies[] = {
      [](Expr x, Expr) { return Tanh(x); },
      [](Expr x, Expr) { return Softmax(x) * ReduceMean(x, 0); },
      [](Expr x, Expr ids) { return SegmentSum(x * x, ids, 5003); },
      [](Expr x, Expr ids) { return SegmentMax(x, ids, 5003)[3]; },
      // The first copies its base, and the second overwrites it.
      [](Expr x, Expr ids) { return ScatterAdd(x, ids, x); },
      [](Expr x, Expr ids) { return Abs(ScatterAdd(Exp(x), ids, x)); },
  };
  for (const auto& body : bodies) {
    SCOPED_TRACE(&body - bodies);
    ExpectSameBits(signature, body, arguments);
  }
}

}  // namespace
}  // namespace lithe::harness
