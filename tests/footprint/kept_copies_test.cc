// A weight that stays the same is packed once for many calls.

#include "runtime/values/kept_copies.h"

#include <thread>

#include "tests/footprint/support.h"

namespace lithe::harness {
namespace {

using internal::KeptCopies;

constexpr int64_t kOutputs = 203;
constexpr int64_t kInputs = 150;
constexpr int64_t kWeightBytes = kOutputs * kInputs * sizeof(float);
constexpr int kManyCalls = 40;

Expr Project(const Expr& x, const Expr& weight) {
  return Matmul(x, weight, {.transpose_b = true});
}

class KeptCopiesTest : public testing::Test {
 protected:
  template <typename Body>
  static Function Compile(Body body, Backend backend = Backend::kJit) {
    return Must(Trace({TensorSpec("x", kFloat32, {"n", kInputs})}, body,
                      {.backend = backend}));
  }

  template <typename Body>
  void ExpectManyRightCalls(const Function& function, Body body) const {
    const Tensor wanted =
        Must(Compile(body, Backend::kInterpreter).template Call<Tensor>(x_));
    for (int call = 0; call < kManyCalls; ++call) {
      ASSERT_TRUE(AreClose(Must(function.Call<Tensor>(x_)), wanted)) << call;
    }
  }

  int64_t KeptBytes() const { return KeptCopies::TotalBytes() - before_; }

  const int64_t before_ = KeptCopies::TotalBytes();
  const Variable weight_{"weight", Pattern({kOutputs, kInputs})};
  const Tensor x_ = Pattern({3, kInputs}, 5);
};

TEST_F(KeptCopiesTest, EveryAssignmentDropsTheCopy) {
  const auto body = [&](Expr x) { return Project(x, weight_); };
  const Function project = Compile(body);
  const Function negate = Compile([&](Expr x) {
    Assign(weight_, -Expr(weight_));
    return x;
  });
  Must(project.Call<Tensor>(x_));
  EXPECT_EQ(KeptBytes(), 0);
  ExpectManyRightCalls(project, body);
  EXPECT_GE(KeptBytes(), kWeightBytes);

  ASSERT_TRUE(weight_.Assign(Pattern({kOutputs, kInputs}, 3)).ok());
  EXPECT_EQ(KeptBytes(), 0);
  ExpectManyRightCalls(project, body);

  Must(negate.Call<Tensor>(x_));
  EXPECT_EQ(KeptBytes(), 0);
  ExpectManyRightCalls(project, body);
}

TEST_F(KeptCopiesTest, ACopyGoesWithItsVariable) {
  {
    const Variable own("own", Pattern({kOutputs, kInputs}));
    const auto body = [&](Expr x) { return Project(x, own); };
    ExpectManyRightCalls(Compile(body), body);
    EXPECT_GT(KeptBytes(), 0);
  }
  EXPECT_EQ(KeptBytes(), 0);
}

TEST_F(KeptCopiesTest, ViewsOfOneVariableTakeNoMoreThanOneCopy) {
  const auto body = [&](Expr x) {
    const Expr all = weight_;
    return Project(x, all[Slice(0, 130)]) + Project(x, all[Slice(50, 180)]);
  };
  ExpectManyRightCalls(Compile(body), body);
  EXPECT_GT(KeptBytes(), 0);
  EXPECT_LT(KeptBytes(), kWeightBytes);
}

TEST_F(KeptCopiesTest, LoopsShareTheCopy) {
  const auto body = [&](Expr x) {
    return std::get<1>(While(
        std::tuple(Constant(0, kInt32), Project(x, weight_)),
        [](Expr trip, Expr) { return trip < 2; },
        [&](Expr trip, Expr sum) {
          return std::tuple(
              trip + 1,
              sum + Project(x * Cast(trip, kFloat32) +
                                sum[{Slice(), Slice(0, kInputs)}] / 64,
                            weight_));
        }));
  };
  const Function loop = Compile(body);
  const Tensor first = Must(loop.Call<Tensor>(x_));
  for (int call = 0; call < 3; ++call) {
    EXPECT_TRUE(AreClose(Must(loop.Call<Tensor>(x_)), first));
  }
  EXPECT_GE(KeptBytes(), kWeightBytes);
  EXPECT_LT(KeptBytes(), 2 * kWeightBytes);
}

TEST_F(KeptCopiesTest, AFunctionThatTrainsKeepsNoCopy) {
  weight_.set_trainable(false);
  const Variable bias("bias", Pattern({kOutputs}));
  const Function step = Compile([&](Expr x) {
    const Expr loss = ReduceMean(Tanh(Project(x, weight_) + bias));
    AssignSub(bias, Gradient(loss, bias));
    return loss;
  });
  for (int call = 0; call < kManyCalls; ++call) Must(step.Call<Tensor>(x_));
  EXPECT_EQ(KeptBytes(), 0);
}

TEST_F(KeptCopiesTest, ThreadsSeeOneValueOrTheOther) {
  const Function project = Compile([&](Expr x) { return Project(x, weight_); });
  const Tensor values[] = {Pattern({kOutputs, kInputs}, 1), weight_.Read()};
  std::vector<Tensor> results;
  for (const Tensor& value : values) {
    ASSERT_TRUE(weight_.Assign(value).ok());
    results.push_back(Must(project.Call<Tensor>(x_)));
  }
  std::atomic<bool> done = false;
  const auto read = [&] {
    while (!done) {
      const Tensor found = Must(project.Call<Tensor>(x_));
      EXPECT_TRUE(AreClose(found, results[0]) || AreClose(found, results[1]));
    }
  };
  std::thread readers[] = {std::thread(read), std::thread(read)};
  for (int round = 0; round < 6; ++round) {
    EXPECT_TRUE(weight_.Assign(values[round % 2]).ok());
    for (int call = 0; call < kManyCalls; ++call) {
      EXPECT_TRUE(AreClose(Must(project.Call<Tensor>(x_)), results[round % 2]));
    }
  }
  done = true;
  for (std::thread& reader : readers) reader.join();
}

}  // namespace
}  // namespace lithe::harness
