// A rule for the losses of a large vocabulary, which run in blocks of rows.

#include <algorithm>

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

constexpr int64_t kClasses = 2049;
constexpr int64_t kRowsOfTwoBlocks = 1024;
constexpr int64_t kManyRows = 100;

void Vocabulary(Builder& b) {
  const Expr x = b.Features(2);
  if (x.is_ragged() || !b.Affords(Zeros({kClasses}), 5)) return;
  const int64_t features = *x.dim(-1).static_value();
  const int64_t width = std::min<int64_t>(features, 3);
  const Expr all = Reshape(x, {-1, features})[{Slice(), Slice(0, width)}];
  Expr rows = all[Slice(0, 5)];
  // The interpreter is slow on two blocks, so only a program's largest calls
  // have them, rarely, and in no long loop.
  if (!all.dim(0).static_value() && b.Affords(Zeros({kRowsOfTwoBlocks}), 64) &&
      b.random().OneIn(4)) {
    const Expr steps = Cast(Range(kRowsOfTwoBlocks * width), b.dtype());
    const SizeExpr more = all.dim(0) / kManyRows * kRowsOfTwoBlocks;
    rows = Concat({rows, Reshape(Sin(steps), {-1, width})[Slice(0, more)]}, 0);
  }
  Expr logits = Matmul(rows, b.Weight({width, kClasses}));
  if (b.random().OneIn(2)) logits = logits + b.Weight({kClasses});
  if (b.random().OneIn(3)) logits = logits[Slice(1, {})];
  const Expr labels = FloorMod(Range(logits.dim(0)) * 37, kClasses);
  Expr losses =
      b.random().OneIn(2)
          ? ExpandDims(SparseSoftmaxCrossEntropy(labels, logits), -1)
          : -TakeAlongAxis(LogSoftmax(logits), ExpandDims(labels, -1));
  if (b.random().OneIn(2)) {
    losses = Select(ExpandDims(labels, -1) % 3 != 0, losses, 0);
  }
  b.Add(x + Average(losses, {0}) / 8);
}

}  // namespace

std::vector<Rule> VocabularyRules() { return {{"Vocabulary", Vocabulary}}; }

}  // namespace lithe::fuzz
