// An update of a slice of a variable, or of loop state, costs that slice.

#include "lithe/export.h"
#include "tests/files/scratch.h"
#include "tests/footprint/support.h"

namespace lithe::harness {
namespace {

using In = TwinSteps::In;
using Exprs = std::vector<Expr>;

constexpr int64_t kHeads = 2;
constexpr int64_t kLength = 16384;
constexpr int64_t kWidth = 8;

// What a query reads from the keys up to a position.
Expr Attend(const Expr& query, const Expr& keys, const Expr& position) {
  const Expr seen = keys[{Slice(), Slice(0, ToSize(position) + 1)}];
  const Expr scores = ReduceSum(query * seen, 2, {.keepdims = true});
  return ReduceSum(Softmax(scores, 1) * seen, 1, {.keepdims = true});
}

TwinSteps OnCache(const TwinSteps::Body& body) {
  return {Pattern({kHeads, kLength, kWidth}),
          {TensorSpec("key", kFloat32, {kHeads, 1, kWidth}),
           TensorSpec("position", kInt32, {})},
          body};
}

std::vector<Value> Token(int32_t position) {
  return {Pattern({kHeads, 1, kWidth}, position + 1), Tensor::Scalar(position)};
}

Exprs Decode(const Variable& keys, In in) {
  Assign(keys, UpdateSlice(keys, in[0], {0, in[1], 0}));
  return {Attend(in[0], keys, in[1])};
}

TEST(SliceOfAVariable, IsWrittenAndThenRead) {
  const TwinSteps twins = OnCache(Decode);
  for (int32_t position : {0, 1, 40}) twins.ExpectInPlace(Token(position));
  twins.ExpectFailuresChangeNothing(Token(7));
  const Tensor before = twins.variable().Read();
  EXPECT_TRUE(Fails(twins.step().Call(Token(kLength)), {"out of range"}));
  EXPECT_TRUE(twins.variable().Read() == before);
}

TEST(SliceOfAVariable, MovesOverAnOldOneThatIsReturned) {
  const TwinSteps twins = OnCache([](const Variable& keys, In in) {
    const SizeExpr at = ToSize(in[1]);
    const Expr old = Expr(keys)[{Slice(0, 1), Slice(at, at + 3)}];
    Assign(keys, UpdateSlice(keys, old, {0, at + 1, 0}));
    return Exprs{old};
  });
  twins.ExpectInPlace(Token(5));
  twins.ExpectFailuresChangeNothing(Token(6));
}

TEST(SliceOfAVariable, SurvivesAnExport) {
  const Scratch scratch;
  const TwinSteps twins = OnCache(Decode);
  ASSERT_TRUE(Export({{"decode", twins.step()}}, scratch / "decode").ok());
  const Function loaded =
      Must(Must(LoadedExport::Load(scratch / "decode")).GetFunction("decode"));
  for (int32_t position : {2, 3}) {
    ExpectClose(Must(CallWithin(0, loaded, Token(position))),
                Must(CallWithin(0, twins.step(), Token(position))));
  }
}

TEST(SliceOfLoopState, NeedsNoSecondCache) {
  auto generate = [](Expr first) {
    auto step = [](Expr i, Expr token, Expr keys) {
      keys = UpdateSlice(keys, token, {0, i, 0});
      return std::tuple(i + 1, Sin(Attend(token, keys, i) + 1), keys);
    };
    return std::get<1>(While(
        std::tuple(0, first, Zeros({kHeads, kLength, kWidth})),
        [](Expr i, Expr, Expr) { return i < 20; }, step));
  };
  auto call = [&](Backend backend, int64_t limit) {
    return Must(CallWithin(
        limit,
        Must(Trace({TensorSpec("first", kFloat32, {kHeads, 1, kWidth})},
                   generate, {.backend = backend})),
        {Token(0)[0]}));
  };
  const int64_t one_cache = kHeads * kLength * kWidth * 4;
  ExpectClose(call(Backend::kJit, one_cache * 7 / 4),
              call(Backend::kInterpreter, 0));
}

}  // namespace
}  // namespace lithe::harness
