// The profiler's entries cover a call, and a prediction replays its blocks.

#include <chrono>

#include "lithe/profiler.h"
#include "lithe/settings.h"
#include "runtime/call/call.h"
#include "runtime/profiler/replay.h"
#include "runtime/services/parallel.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;

double Now() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// Between its two prints are services, a parallel loop and a product.
Function Mixture(Backend backend = Backend::kJit) {
  return Must(Trace({TensorSpec(kFloat32, {"n", 64})},
                    [](Expr x) {
                      Print("first");
                      const Scope scope("inner");
                      const Expr ids = ArgSort(ReduceSum(x, 1));
                      const Expr sums = SegmentSum(x, ids, x.dim(0));
                      const Expr rows =
                          Scan(std::tuple(), sums, [](std::tuple<>, Expr row) {
                            return std::pair(std::tuple(), Cumsum(Exp(row)));
                          }).second;
                      const Expr y = Matmul(Transpose(rows), x);
                      Print("last {}", {y[0][0]});
                      return y;
                    },
                    {.backend = backend}));
}

class Profile : public testing::Test {
 protected:
  Profile() {
    core::AssumeCpus(4);
    EXPECT_EQ(SetThreadCount(4), absl::OkStatus());
    SetPrintSink([this](std::string_view) { prints_.push_back(Now()); });
  }
  ~Profile() override {
    core::AssumeCpus(0);
    EXPECT_EQ(SetThreadCount(0), absl::OkStatus());
    SetPrintSink(nullptr);
  }

  std::vector<double> prints_;
  const Tensor x_ = HostZeros({2000, 64});
};

TEST_F(Profile, EntriesAddUpToMoreThanAnyPartOfACallAndNoMoreThanAll) {
  for (Backend backend : {Backend::kJit, Backend::kInterpreter}) {
    const Function mixture = Mixture(backend);
    Must(mixture.Call<Tensor>(x_));
    prints_.clear();
    const Profiler profiler;
    const double start = Now();
    Must(mixture.Call<Tensor>(x_));
    const double whole = Now() - start;
    double total = 0;
    for (const ProfileEntry& entry : profiler.Entries()) total += entry.seconds;
    EXPECT_GT(total, prints_.back() - prints_.front());
    EXPECT_LT(total, whole);
  }
}

TEST_F(Profile, ServicesHaveTheLayerOfTheirOp) {
  const Function mixture = Mixture();
  const Profiler profiler;
  Must(mixture.Call<Tensor>(x_));
  std::vector<std::string> found;
  for (const ProfileEntry& entry : profiler.Entries()) {
    found.push_back(entry.layer + ": " + entry.work);
  }
  EXPECT_THAT(found, testing::IsSupersetOf(
                         {"inner: check", "inner: sort_indices", "inner: print",
                          "inner: loop: waiting, and between kernels",
                          "(runtime): bind arguments", "(runtime): allocate",
                          "(runtime): between kernels", "(runtime): commit"}));
}

TEST_F(Profile, APredictionSplitsAsForItsThreadsAndKeepsTheBits) {
  const Function mixture = Mixture();
  const Tensor wanted = Must(mixture.Call<Tensor>(x_));
  std::vector<int> workers;
  const auto work = [&] {
    EXPECT_EQ(Must(mixture.Call<Tensor>(x_)), wanted);
    return core::RunWithContext([&](core::Context* context) {
      workers.push_back(core::WorkerCount(context));
    });
  };
  const auto predictions = Must(PredictSpeedup(work, {8, 32}, 2));
  EXPECT_THAT(workers, testing::ElementsAre(1, 8, 32, 1, 8, 32));
  ASSERT_EQ(predictions.size(), 2);
  EXPECT_EQ(predictions[1].threads, 32);
  double total = 0;
  for (const SpeedupEntry& entry : predictions[0].entries) {
    total += entry.predicted_seconds;
  }
  EXPECT_THAT(total, DoubleNear(predictions[0].predicted_seconds, 1e-9));
  EXPECT_THAT(predictions[0].Table(), HasSubstr("A prediction for 8 threads"));
}

TEST_F(Profile, APredictionSaysWhatIsWrong) {
  const auto nothing = [] { return absl::OkStatus(); };
  const auto error = [](const auto& outcome) {
    return outcome.status().ToString();
  };
  EXPECT_THAT(error(PredictSpeedup(nothing)), HasSubstr("no traced function"));
  EXPECT_THAT(error(PredictSpeedup(nothing, {0})), HasSubstr("from 1 to"));
  EXPECT_THAT(error(PredictSpeedup(nothing, {8}, 0)), HasSubstr("rounds"));
  EXPECT_THAT(error(PredictSpeedup([] { return absl::AbortedError("own"); })),
              HasSubstr("own"));
}

TEST(Replay, WorkersStealBlocksAndSleepWhenIdle) {
  constexpr double kUnit = 1e-6;
  const auto end = [](double start, int workers, std::vector<double> blocks) {
    for (double& seconds : blocks) seconds *= kUnit;
    core::Replay replay(8, {kUnit, 3 * kUnit, 20 * kUnit});
    return replay.Run(start * kUnit, workers, blocks) / kUnit - start;
  };
  EXPECT_THAT(end(0, 4, {10, 10, 10, 10}), DoubleNear(10 + 3, 1e-6));
  EXPECT_THAT(end(0, 4, {10, 10, 10, 10, 10}), DoubleNear(20 + 3, 1e-6));
  EXPECT_THAT(end(0, 2, {30, 10, 10, 10}), DoubleNear(30 + 1, 1e-6));
  EXPECT_THAT(end(1000, 2, {50, 50}), DoubleNear(20 + 50 + 1, 1e-6));
  // The caller is done before the other wakes.
  EXPECT_THAT(end(1000, 2, {5, 5}), DoubleNear(3 + 10 + 1, 1e-6));
}

}  // namespace
}  // namespace lithe::harness
