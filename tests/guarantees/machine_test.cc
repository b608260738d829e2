// Compiled and interpreted functions on a small machine, and across a fork.

#include <atomic>
#include <thread>

#include "lithe/dataset.h"
#include "lithe/lithe.h"
#include "tests/runtime/child.h"
#include "tests/runtime/fake_machine.h"

namespace lithe {
namespace {

const Signature& OneVector() {
  static const Signature signature = {TensorSpec("x", kFloat32, {None})};
  return signature;
}

class EachBackend : public testing::TestWithParam<Backend> {
 protected:
  // Sums 2x + 1 to 3.
  static void TraceAndCall() {
    const auto f =
        Trace(OneVector(), [](Expr x) { return ReduceSum(2 * x + 1); },
              {.backend = GetParam()});
    ASSERT_EQ(f.status(), absl::OkStatus());
    EXPECT_EQ(f->Call<Tensor>(Tensor::Vector<float>({1})).value(),
              Tensor::Scalar(3.0f));
  }
};

TEST_P(EachBackend, TheDefaultLimitCountsVariablesAndArguments) {
  constexpr int64_t kFloats = 1 << 20;  // 4 MiB.
  const Variable count("count", Tensor::Scalar(0.0f));
  const Function step = Trace(OneVector(),
                              [&](Expr x) {
                                AssignAdd(count, 1.0f);
                                return x + 1;
                              },
                              {.backend = GetParam()})
                            .value();
  const Tensor x = *Tensor::Zeros(kFloat32, {2 * kFloats});
  FakeMachine machine;
  {
    const Variable table("table", *Tensor::Zeros(kFloat32, {21 * kFloats}));
    machine.LimitMemory(int64_t{100} << 20);
    EXPECT_TRUE(absl::IsResourceExhausted(step.Call(x)));
  }
  EXPECT_EQ(step.Call(x), absl::OkStatus());
  EXPECT_EQ(count.Read(), Tensor::Scalar(1.0f));
}

TEST_P(EachBackend, AChildCompilesWhileOtherThreadsDid) {
  const std::jthread compiler([](const std::stop_token& stop) {
    while (!stop.stop_requested()) TraceAndCall();
  });
  for (int round = 0; round < 6; ++round) ExpectInChild(TraceAndCall);
}

INSTANTIATE_TEST_SUITE_P(Machine, EachBackend,
                         testing::Values(Backend::kJit, Backend::kInterpreter));

TEST(Fork, AChildTracesWhatAnotherThreadWasTracing) {
  std::atomic<int> stage = 0;
  const Function f = TraceOnCall([&](Expr x) {
    if (stage == 0) {
      for (stage = 1; stage != 2;) std::this_thread::yield();
    }
    return x + 1;
  });
  const auto call = [&] {
    EXPECT_EQ(f.Call<Tensor>(Tensor::Scalar(1.0f)).value(),
              Tensor::Scalar(2.0f));
  };
  const std::jthread tracer(call);
  while (stage != 1) std::this_thread::yield();
  ExpectInChild(call);
  stage = 2;
}

TEST(Fork, AChildStartsItsOwnPassOverAPrefetch) {
  const std::vector<Fields> examples(9, {{"x", Tensor::Scalar(1.0f)}});
  const Dataset data = Dataset::FromExamples(examples).Prefetch(2);
  std::optional<DatasetIterator> begun(data);
  ASSERT_TRUE(begun->Next().ok());
  ExpectInChild([&] {
    EXPECT_TRUE(absl::IsFailedPrecondition(begun->Next().status()));
    begun.reset();
    EXPECT_EQ(data.ToVector().value().size(), 9);
  });
  EXPECT_TRUE(begun->Next().ok());
}

}  // namespace
}  // namespace lithe
