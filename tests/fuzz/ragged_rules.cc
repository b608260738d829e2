// Rules that make and take apart ragged values and tensor arrays.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

void ReduceRows(Builder& b) {
  const Expr x = b.AnyRagged();
  const Expr reduced = b.random().Of(
      {ReduceSum, ReduceMean, ReduceMax, ReduceMin, ReduceLogSumExp,
       ReduceVariance})(x, FirstInnerAxis(x) - 1, {});
  b.Add(Select(Abs(reduced) < 1e30, reduced, 0.25));
}

void Padded(Builder& b) {
  const Expr x = b.AnyRagged();
  if (b.Affords(x, 4)) b.Add(ToPadded(x, b.random().Of({0.0, 0.4})));
}

void Unpadded(Builder& b) {
  const Expr x = b.Dense(2);
  Expr key = x;
  while (key.rank() > 2) key = ReduceSum(key, -1);
  b.Add(
      b.random().OneIn(2)
          ? RaggedFromMask(x, Chance(key) > -0.2)
          : RaggedFromPadded(x, IntegersFrom(ReduceSum(key, 1), x.dim(1) + 1)));
}

void Repartition(Builder& b) {
  const Expr x = b.AnyRagged();
  const Expr flat = x.flat_values();
  if (b.random().OneIn(2)) return b.Add(RaggedFromSplits(flat, RowSplits(x)));
  b.Add(RaggedFromLengths(flat, Reverse(RowLengths(x).flat_values(), 0)));
}

void Places(Builder& b) {
  const Expr x = b.Sequences();
  const Expr places = b.random().OneIn(2) ? RowIds(x) : RowPositions(x);
  b.Add(x * ExpandDims(Cos(Cast(places, b.dtype())), -1));
}

void TakeRows(Builder& b) {
  const Expr x = b.AnyRagged();
  b.Add(Gather(x, b.Indices(x.dim(0))));
}

void ToArray(Builder& b) {
  b.Add(TensorArrayExpr::Unstack(b.random().OneIn(2) ? b.Sequences()
                                                     : b.Dense(2)));
}

void FromArray(Builder& b) {
  const TensorArrayExpr array = b.Array();
  if (array.element_shape()[0] && b.random().OneIn(2)) {
    return b.Add(array.Stack());
  }
  b.Add(b.random().OneIn(2) ? array.Concat() : array.ToRagged());
}

// Something that the array can hold.
Expr ElementFor(const TensorArrayExpr& array, Builder& b) {
  ShapeExpr shape;
  for (const std::optional<SizeExpr>& dim : array.element_shape()) {
    shape.push_back(dim.value_or(b.random().Below(4)));
  }
  const Expr like = Zeros(shape, b.dtype());
  return BroadcastLike(b.Partner(like), like);
}

void Rewrite(Builder& b) {
  TensorArrayExpr array = b.Array();
  array = array.Append(ElementFor(array, b));
  const Expr from = FloorMod(b.random().Below(9), array.Size());
  const Expr to = FloorMod(b.random().Below(9), array.Size());
  const Expr element = array.Read(from);
  array = array.Write(to, Sin(element));
  b.Add(array);
  b.Add(b.random().OneIn(2) ? element : array.Concat());
}

void FixedArray(Builder& b) {
  const Expr x = b.Dense();
  const ShapeExpr shape = x.shape();
  b.Add(TensorArrayExpr::Fixed(b.dtype(), {shape.begin(), shape.end()}, 2)
            .Write(1, x)
            .Write(0, Tanh(x))
            .Stack());
}

}  // namespace

std::vector<Rule> RaggedRules() {
  return {{"ReduceRows", ReduceRows, 3},
          {"Padded", Padded},
          {"Unpadded", Unpadded},
          {"Repartition", Repartition},
          {"Places", Places},
          {"TakeRows", TakeRows},
          {"ToArray", ToArray},
          {"FromArray", FromArray, 2},
          {"Rewrite", Rewrite},
          {"FixedArray", FixedArray}};
}

}  // namespace lithe::fuzz
