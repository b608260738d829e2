// The logits of a large vocabulary are held a block of rows at a time.

#include "tests/footprint/support.h"

namespace lithe::harness {
namespace {

using In = const std::vector<Expr>&;
using Exprs = std::vector<Expr>;
using Loss = std::function<Expr(const Expr& logits, const Expr& labels)>;

constexpr int64_t kFeatures = 5;
constexpr int64_t kClasses = 2051;
// All logits of the large batch would take 43 MB.
constexpr int64_t kBatch = 7;
constexpr int64_t kLength = 751;
constexpr int64_t kLimit = 24 << 20;

std::vector<Value> Arguments(int64_t batch, int64_t length) {
  Tensor labels = Must(Tensor::Uninitialized(kInt64, {batch, length}));
  for (int64_t i = 0; i < labels.size(); ++i) {
    labels.mutable_data<int64_t>()[i] = i * 37 % kClasses;
  }
  return {Pattern({batch, length, kFeatures}),
          Pattern({kClasses, kFeatures}, 1), Pattern({kClasses}, 2), labels};
}

// The loss and its gradients. With `whole`, the logits are a result too.
Function Step(const Loss& loss, Backend backend, bool whole = false) {
  const Signature signature = {
      TensorSpec("x", kFloat32, {"batch", "length", kFeatures}),
      TensorSpec("w", kFloat32, {kClasses, kFeatures}),
      TensorSpec("b", kFloat32, {kClasses}),
      TensorSpec("labels", kInt64, {"batch", "length"})};
  auto body = [&](In in) {
    const Expr logits = Matmul(in[0], Transpose(in[1])) + in[2];
    const Expr value = loss(logits, in[3]);
    Exprs results = Gradients(value, Exprs{in[0], in[1], in[2]});
    results.push_back(value);
    if (whole) results.push_back(logits);
    return results;
  };
  return Must(Trace(signature, body, {.backend = backend}));
}

// The same bits on any threads, the values that whole logits give, and on small
// batches those of the interpreter.
void ExpectInBlocks(const Loss& loss) {
  const Function step = Step(loss, Backend::kJit);
  const std::vector<Value> large = Arguments(kBatch, kLength);
  ASSERT_TRUE(SetThreadCount(1).ok());
  const std::vector<Value> alone = Must(CallWithin(kLimit, step, large));
  ASSERT_TRUE(SetThreadCount(3).ok());
  const std::vector<Value> shared = Must(CallWithin(0, step, large));
  ASSERT_TRUE(SetThreadCount(0).ok());
  for (size_t i = 0; i < alone.size(); ++i) {
    EXPECT_TRUE(*alone[i].tensor() == *shared[i].tensor());
  }
  std::vector<Value> wanted =
      Must(CallWithin(0, Step(loss, Backend::kJit, /*whole=*/true), large));
  wanted.pop_back();
  ExpectClose(alone, wanted);

  const Function reference = Step(loss, Backend::kInterpreter);
  for (auto [batch, length] : {std::pair(0, 3), {1, 1}, {2, 3}}) {
    const std::vector<Value> small = Arguments(batch, length);
    ExpectClose(Must(CallWithin(0, step, small)),
                Must(CallWithin(0, reference, small)));
  }
}

// The mean over the rows whose label is not a multiple of 3.
Expr MeanOfSome(const Expr& losses, const Expr& labels) {
  const Expr counts = FloorMod(labels, 3) != 0;
  return ReduceSum(Select(counts, losses, 0)) /
         Maximum(ReduceSum(Cast(counts, kFloat32)), 1);
}

Expr Sparse(const Expr& logits, const Expr& labels) {
  return MeanOfSome(SparseSoftmaxCrossEntropy(labels, logits), labels);
}

Expr Picked(const Expr& scores, const Expr& labels) {
  return Squeeze(TakeAlongAxis(scores, ExpandDims(labels, -1)), -1);
}

TEST(Logits, OfTheBuiltInLoss) { ExpectInBlocks(Sparse); }

TEST(Logits, OfALogSoftmaxAndAGather) {
  ExpectInBlocks([](const Expr& logits, const Expr& labels) {
    return MeanOfSome(-Picked(LogSoftmax(logits), labels), labels);
  });
  ExpectInBlocks([](const Expr& logits, const Expr& labels) {
    return MeanOfSome(ReduceLogSumExp(logits, -1) - Picked(logits, labels),
                      labels);
  });
}

TEST(Logits, ShiftedAndFlattened) {
  ExpectInBlocks([](const Expr& logits, const Expr& labels) {
    return Sparse(Reshape(logits[{Slice(), Slice(0, -1)}], {-1, kClasses}),
                  Reshape(labels[{Slice(), Slice(1, {})}], {-1}));
  });
}

TEST(Logits, CappedTrimmedAndSmoothed) {
  ExpectInBlocks([](const Expr& logits, const Expr& labels) {
    constexpr int64_t kReal = kClasses - 3;
    const Expr real = 3 * Tanh(logits[{Slice(), Slice(), Slice(0, kReal)}] / 3);
    const Expr smooth =
        OneHot(FloorMod(labels, kReal), kReal) * 0.9 + 0.1 / kReal;
    return MeanOfSome(SoftmaxCrossEntropy(smooth, real), labels);
  });
}

TEST(Logits, WhoseCotangentDependsOnTheLosses) {
  ExpectInBlocks([](const Expr& logits, const Expr& labels) {
    const Expr losses = SparseSoftmaxCrossEntropy(labels, logits);
    return ReduceSum(Sqrt(ReduceMean(losses, -1)));
  });
}

TEST(Logits, WithACheckBetweenTheTwoDirections) {
  ExpectInBlocks([](const Expr& logits, const Expr& labels) {
    const Expr loss = Sparse(logits, labels);
    Assert(loss >= 0, "the loss is negative");
    return loss;
  });
}

}  // namespace
}  // namespace lithe::harness
