// What only the interpreter does. The reference cases check its numbers.

#include <cmath>
#include <limits>
#include <thread>

#include "gmock/gmock.h"
#include "lithe/lithe.h"
#include "lithe/settings.h"

namespace lithe {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Function Interpret(const std::function<Expr(Expr)>& body,
                   Backend backend = Backend::kInterpreter) {
  absl::StatusOr<Function> function =
      Trace({TensorSpec("x", kFloat32, {None})},
            [&](Expr x) { return body(x); }, {.backend = backend});
  EXPECT_EQ(function.status(), absl::OkStatus());
  return function.value_or(Function());
}

std::string Complaint(const std::function<Expr(Expr)>& body,
                      const std::vector<float>& x) {
  return std::string(Interpret(body, Backend::kFiniteInterpreter)
                         .Call(Tensor::Vector(x))
                         .message());
}

std::vector<float> Results(const std::function<Expr(Expr)>& body,
                           const std::vector<float>& x) {
  absl::StatusOr<Tensor> y = Interpret(body).Call<Tensor>(Tensor::Vector(x));
  EXPECT_EQ(y.status(), absl::OkStatus());
  return y.value_or(Tensor()).ToVector<float>();
}

TEST(NonFinite, BlamesTheFirstOpWithItsLineAndScope) {
  const int line = __LINE__ + 3;
  auto body = [](Expr x) {
    const Scope scope("head");
    const Expr y = Log(x);
    return Tanh(y * 2);
  };
  const std::string message = Complaint(body, {1, -1});
  EXPECT_THAT(message,
              HasSubstr("interpreter_test.cc:" + std::to_string(line)));
  EXPECT_THAT(message, HasSubstr("head: Log: produced NaN"));
  EXPECT_THAT(Complaint(body, {1, 0}), HasSubstr("Log: produced an infinity"));
  EXPECT_EQ(Complaint(body, {1, 2}), "");
}

TEST(NonFinite, BlamesAGradient) {
  EXPECT_THAT(Complaint([](Expr x) { return Gradient(Sqrt(x), x); }, {4, 0}),
              HasSubstr("Sqrt: its gradient produced an infinity"));
}

TEST(NonFinite, BlamesAnOpInALoop) {
  auto body = [](Expr x) {
    return Map(x, [](Expr each) { return Exp(each); }) * 0;
  };
  EXPECT_THAT(Complaint(body, {1, 100}),
              HasSubstr("Exp: produced an infinity"));
}

TEST(NonFinite, AllowsMasksAndEmptyReductions) {
  auto masked = [](Expr x) {
    const Expr logits = Select(x > 0, x, -kInfinity);
    return Gradient(Square(Softmax(logits)) + Softplus(x * 500) + Elu(x * 500),
                    x);
  };
  EXPECT_EQ(Complaint(masked, {1, -1, 2}), "");
  EXPECT_EQ(Complaint(masked, {-1, -2}), "");
  EXPECT_EQ(Complaint([](Expr x) { return Maximum(ReduceMax(x), 0); }, {}), "");
}

TEST(NonFinite, BlamesTheOpThatTurnsAMaskIntoNan) {
  EXPECT_THAT(Complaint([](Expr x) { return Exp(x) + x * 0; }, {-kInfinity}),
              HasSubstr("Multiply: produced NaN"));
}

TEST(NonFinite, SaysWhenNanCameFromOutside) {
  EXPECT_THAT(Complaint([](Expr x) { return Tanh(x); }, {NAN}),
              AllOf(HasSubstr("Tanh"), HasSubstr("NaN from an argument")));
}

TEST(Interpreter, RoundsEachOpButAccumulatesInDouble) {
  EXPECT_THAT(Results([](Expr x) { return x + 1 - x; }, {1e8}), ElementsAre(0));
  EXPECT_THAT(Results([](Expr x) { return ReduceSum(x); }, {1e8, 1, -1e8}),
              ElementsAre(1));
}

TEST(Interpreter, FlushesSubnormals) {
  EXPECT_THAT(Results([](Expr x) { return x * 1e-20 * 1e20; }, {1e-20, 0}),
              ElementsAre(0, 0));
}

TEST(Interpreter, KeepsToTheMemoryLimit) {
  const Function outer = Interpret(
      [](Expr x) { return ReduceSum(ExpandDims(x, 1) * ExpandDims(x, 0)); });
  ASSERT_TRUE(SetMemoryLimit(1 << 20).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(
      outer.Call(Tensor::Vector(std::vector<float>(1000)))));
  EXPECT_TRUE(outer.Call(Tensor::Vector(std::vector<float>(10))).ok());
  ASSERT_TRUE(SetMemoryLimit(0).ok());
}

TEST(Interpreter, AnEndlessLoopCanBeCancelled) {
  const Function endless = Interpret([](Expr x) {
    return While(
        x, [](Expr y) { return ReduceAll(y == y); },
        [](Expr y) {
          Print("trip");
          return Sin(y);
        });
  });
  CancelToken token;
  const CancelScope scope(token);
  SetPrintSink([&](std::string_view) { token.Cancel(); });
  EXPECT_TRUE(absl::IsCancelled(endless.Call(Tensor::Vector<float>({1}))));
  SetPrintSink(nullptr);
}

TEST(Interpreter, ThreadsShareOneFunction) {
  const Function squares = Interpret([](Expr x) {
    return ReduceSum(Map(x, [](Expr each) { return each * each; }));
  });
  std::vector<std::jthread> threads;
  for (int length = 0; length < 4; ++length) {
    threads.emplace_back([&squares, length] {
      const Tensor x = Tensor::Vector(std::vector<float>(length, 2));
      for (int i = 0; i < 50; ++i) {
        EXPECT_EQ(squares.Call<float>(x).value_or(-1), 4 * length);
      }
    });
  }
}

}  // namespace
}  // namespace lithe
