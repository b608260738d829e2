// Rules for the ops of math_ops.h, activations.h, indexing_ops.h and
// table_ops.h.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

using UnaryOp = Expr (*)(const Operand&);
using BinaryOp = Expr (*)(const Operand&, const Operand&);

// The last ragged axis of `x`, or a later one.
int InnerAxis(const Expr& x, Builder& b) {
  return b.random().Between(FirstInnerAxis(x) - x.is_ragged(), x.rank() - 1);
}

Expr WithAxes(Builder& b) {
  return b.random().OneIn(2) ? b.AnyRagged() : b.Dense(1);
}

ScatterOptions AnyCombination(Builder& b) {
  return {
      b.random().Of({ScatterMode::kSet, ScatterMode::kSet, ScatterMode::kSum,
                     ScatterMode::kProd, ScatterMode::kMean, ScatterMode::kMax,
                     ScatterMode::kMin}),
      b.random().OneIn(2)};
}

void Functions(Builder& b) {
  const Expr x = b.Any();
  switch (b.random().Below(8)) {
    case 0:
      return b.Add(
          b.random().Of<UnaryOp>({Atan, Asinh, Erfc, Mish, Selu, HardSwish,
                                  HardSigmoid, Relu6})(x + 0.137));
    case 1:
      return b.Add(b.random().Of<UnaryOp>(
          {Tan, Asin, Acos, Atanh, Erfinv, Sinh, Cosh, Exp2})(0.8 * Sin(x)));
    case 2:
      return b.Add(b.random().Of<UnaryOp>(
          {Log2, Log10, Acosh, Lgamma, Digamma})(Sin(x) + 2.2));
    case 3:
      return b.Add(
          b.random().Of<BinaryOp>({Atan2, Prelu})(x, Sin(b.Partner(x)) + 1.5));
    case 4:
      return b.Add(Polygamma(Sin(x) + 2.2, b.random().Between(0, 2)));
    case 5:
      return b.Add(Squeeze(Glu(Stack({x, Cos(x)}, -1)), -1));
    case 6: {
      const Expr steps = Trunc(2.3 * Chance(x) - 1.137);
      return b.Add(Select(SignBit(steps + 0.5) || IsInf(x), steps, x));
    }
    default:
      return b.Add(
          b.random().Of<BinaryOp>({Fmod, FloorMod, FloorDiv, CopySign})(
              2.3 * Chance(x), b.random().Of({-0.937, 1.071})));
  }
}

void Bits(Builder& b) {
  const Expr x = b.Any();
  const Expr i = IntegersFrom(x, 11, b.random().Of({kInt32, kInt64})) - 5;
  const Expr j = IntegersFrom(b.Partner(x), 7, kInt32) * 12 - 5;
  const Expr bits = b.random().Of<BinaryOp>(
      {BitwiseAnd, BitwiseOr, BitwiseXor, LeftShift, RightShift, Fmod})(i, j);
  b.Add(x * Cast(BitwiseNot(bits) % 7, b.dtype()) * 0.25);
}

void Running(Builder& b) {
  const Expr x = WithAxes(b);
  const int axis = InnerAxis(x, b);
  const bool reverse = b.random().OneIn(2);
  if (b.random().OneIn(2)) {
    return b.Add(
        (b.random().OneIn(2) ? Cummax : Cummin)(x, axis, {reverse}).values);
  }
  b.Add(b.random().OneIn(2)
            ? Cumprod(Cos(x), axis, {b.random().OneIn(2), reverse})
            : LogCumsumExp(x, axis, {.reverse = reverse}));
}

void AlongAxis(Builder& b) {
  const Expr x = WithAxes(b);
  const int axis = InnerAxis(x, b);
  // A position for each element, with repeats.
  const Expr at = Cummax(IntegersFrom(x, 5), axis).indices;
  b.Add(b.random().OneIn(2)
            ? TakeAlongAxis(x, at, axis)
            : PutAlongAxis(x, at, Sin(x + 1), axis, AnyCombination(b)));
}

void PutSlices(Builder& b) {
  const Expr x = b.Dense(1);
  const int axis = b.random().Below(x.rank());
  const Expr at = b.Indices(x.dim(axis));
  if (!b.Affords(x, at.dim(0))) return;
  b.Add(Scatter(x, at, Sin(Gather(x, Reverse(at, 0), {.axis = axis})), axis,
                AnyCombination(b)));
}

void AtCoordinates(Builder& b) {
  const Expr x = WithAxes(b);
  const Expr at = Nonzero(Chance(x) > 0.123);
  const Expr taken = GatherNd(x, at);
  b.Add(b.random().OneIn(2)
            ? taken
            : ScatterNd(x, at, Cos(Reverse(taken, 0)), AnyCombination(b)));
}

void Counting(Builder& b) {
  const Expr x = WithAxes(b);
  const Expr ids = IntegersFrom(x, 6);
  const UniqueResult found = Unique(ids, {.consecutive = b.random().OneIn(2)});
  const Expr ranks =
      b.random().OneIn(2)
          ? found.inverse % 5
          : SearchSorted(Sort(found.values), ids, {b.random().OneIn(2)}) % 5;
  b.Add(Tanh(0.1 * Bincount(ranks, {.weights = x})));
}

void Moving(Builder& b) {
  const Expr x = WithAxes(b);
  const int axis = b.random().Below(x.rank());
  if (b.random().OneIn(2) || !b.Affords(x, 3))
    return b.Add(Roll(x, b.random().Between(-9, 9), axis));
  b.Add(x.is_ragged_axis(axis) || b.random().OneIn(2)
            ? Repeat(x, b.random().Below(3), axis)
            : Repeat(x, Range(x.dim(axis)) % 3, axis));
}

void Diagonals(Builder& b) {
  const Expr x = b.Dense(2);
  const DiagonalOptions options = {b.random().Between(-2, 2), 0, -1};
  const Expr line = Diagonal(x, options);
  b.Add(b.random().OneIn(2) && b.Affords(x, 4) ? DiagonalEmbed(line, options)
                                               : line);
}

void Tables(Builder& b) {
  const Expr x = b.random().OneIn(2) ? b.Sequences() : b.Features(2);
  const Expr key = ReduceSum(x, -1);
  const Expr ids = IntegersFrom(key, 5);
  if (b.random().OneIn(3)) return b.Add(SegmentSoftmax(x, ids, 6));
  EmbeddingBagOptions options = {
      b.random().Of({BagMode::kSum, BagMode::kMean, BagMode::kMax})};
  if (b.random().OneIn(2)) options.weights = Sin(key) + 1.5;
  if (b.random().OneIn(2)) options.padding_id = 2;
  b.Add(Tanh(0.2 * EmbeddingBag(b.Weight({5, b.random().Of({1, 3, 8})}), ids,
                                options)));
}

}  // namespace

std::vector<Rule> IndexingRules() {
  return {{"Functions", Functions, 2}, {"Bits", Bits},
          {"Running", Running},        {"AlongAxis", AlongAxis},
          {"PutSlices", PutSlices},    {"AtCoordinates", AtCoordinates},
          {"Counting", Counting},      {"Moving", Moving},
          {"Diagonals", Diagonals},    {"Tables", Tables}};
}

}  // namespace lithe::fuzz
