// Rules for the ops of ops.h, nn_ops.h and random.h. Many take ragged values.

#include <numeric>

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

using UnaryOp = Expr (*)(const Operand&);
using BinaryOp = Expr (*)(const Operand&, const Operand&);
using ReduceOp = Expr (*)(const Operand&, const Axes&, const ReduceOptions&);

// The extremes and the mean of nothing are not finite.
Expr Tame(const Expr& x) { return Select(Abs(x) < 1e30, x, 0.25); }

void Unary(Builder& b) {
  const Expr x = b.Any();
  b.Add(b.random().Of<UnaryOp>({Negative, Abs, Sin, Cos, Tanh, Tanh, Sigmoid,
                                Erf, Relu, Elu, Softplus, Silu})(x));
}

void OnDomain(Builder& b) {
  const Expr x = b.Any();
  switch (b.random().Below(5)) {
    case 0:
      return b.Add(
          b.random().Of<UnaryOp>({Sqrt, Rsqrt, Log, Log1p})(Square(x) + 0.5));
    case 1:
      return b.Add(b.random().Of<UnaryOp>({Exp, Expm1})(Sin(x)));
    case 2:
      return b.Add(Gelu(x, {.approximate = b.random().OneIn(2)}));
    case 3:
      return b.Add(LeakyRelu(Clip(x, -0.61, 0.73)));
    default:
      return b.Add(Pow(Sin(x) + 1.5, Sin(b.Partner(x))));
  }
}

void Binary(Builder& b) {
  Expr x = b.Any();
  Expr y = b.Partner(x);
  if (b.random().OneIn(2)) std::swap(x, y);
  if (b.random().OneIn(6)) return b.Add(x / (Square(y) + 1));
  b.Add(b.random().Of<BinaryOp>(
      {Add, Subtract, Multiply, Multiply, Maximum, Minimum})(x, y));
}

// What the simplifier folds.
void WithConstants(Builder& b) {
  const Expr x = b.Any();
  const Expr zero = ZerosLike(x);
  const Expr one = OnesLike(x);
  const Expr other = FullLike(x, b.random().Real());
  const Expr lhs = b.random().Of({x, x, zero, one, other});
  const Expr rhs = b.random().Of({x, zero, one, other, Pow(x, 2)});
  b.Add(b.random().Of<BinaryOp>({Add, Subtract, Multiply})(lhs, rhs) + x);
}

void Steps(Builder& b) {
  const Expr x = b.Any();
  b.Add(x *
        b.random().Of<UnaryOp>({Floor, Ceil, Round, Sign})(2.3 * Chance(x)));
}

void Choose(Builder& b) {
  const Expr x = b.Any();
  const Expr y = b.Partner(x);
  Expr mask = b.random().Of<BinaryOp>({Less, LessEqual, Greater, GreaterEqual})(
      Chance(x), 0.123);
  if (b.random().OneIn(2)) {
    mask = b.random().Of<BinaryOp>({LogicalAnd, LogicalOr, Equal, NotEqual})(
        mask, !(y > 0.123) && IsFinite(y) && !IsNan(x));
  }
  if (x.rank() > 0 && b.random().OneIn(3)) {
    mask = (b.random().OneIn(2) ? ReduceAny : ReduceAll)(mask, -1, {});
    return b.Add(Cast(mask, b.dtype()));
  }
  b.Add(Select(mask, x, y));
}

void IntegerMath(Builder& b) {
  const Expr x = b.Any();
  const DType dtype = b.random().Of({kInt32, kInt64});
  const Expr i = IntegersFrom(x, 11, dtype) - 5;
  const Expr j = IntegersFrom(b.Partner(x), 4, dtype) * 2 - 3;
  Expr k = b.random().Of<BinaryOp>(
      {Add, Subtract, Multiply, FloorDiv, FloorMod, Maximum, Minimum})(i, j);
  k = b.random().Of<UnaryOp>({Negative, Abs, Sign, Square})(k);
  if (x.rank() > 0 && b.random().OneIn(3)) k = Cumsum(k, -1);
  if (x.rank() > 0 && b.random().OneIn(3)) k = ReduceSum(k, -1);
  b.Add(Cast(FloorMod(k * 1234567891, 7), b.dtype()) * 0.25);
}

void Widen(Builder& b) {
  b.Add(Cast(Tanh(Cast(b.Any(), kFloat64)), b.dtype()));
}

void Reduce(Builder& b) {
  const Expr x = b.Dense(1);
  std::vector<int> axes;
  const int sure = b.random().Below(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == sure || b.random().OneIn(4)) axes.push_back(axis);
  }
  const ReduceOptions options{.keepdims = b.random().OneIn(2)};
  if (b.random().OneIn(3)) return b.Add(Average(x, axes, options.keepdims));
  if (b.random().OneIn(6)) {
    return b.Add(ReduceProd(1 + 0.01 * Sin(x), axes, options));
  }
  b.Add(Tame(b.random().Of<ReduceOp>(
      {ReduceMean, ReduceVariance, ReduceMax, ReduceMin, ReduceLogSumExp})(
      x, axes, options)));
}

// A value and one of its axes, from the last ragged one on.
std::pair<Expr, int> WithLateAxis(Builder& b) {
  Expr x = b.Any();
  if (x.rank() == 0) x = ExpandDims(x, 0);
  return {x,
          b.random().Between(std::max(FirstInnerAxis(x) - 1, 0), x.rank() - 1)};
}

void Normalise(Builder& b) {
  const auto [x, axis] = WithLateAxis(b);
  b.Add(b.random().OneIn(2) ? Softmax(x, axis) : LogSoftmax(x, axis));
}

void LayerNorm(Builder& b) {
  const Expr x = b.Features();
  const Expr centred = x - ReduceMean(x, -1, {.keepdims = true});
  b.Add(centred * b.Weight({*x.dim(-1).static_value()}) *
        Rsqrt(ReduceMean(Square(centred), -1, {.keepdims = true}) + 0.1));
}

void RunningSum(Builder& b) {
  const auto [x, axis] = WithLateAxis(b);
  b.Add(0.2 * Cumsum(x, axis, {b.random().OneIn(2), b.random().OneIn(2)}));
}

void Rank(Builder& b) {
  const Expr x = b.Features();
  if (b.random().OneIn(2)) {
    const Expr best = (b.random().OneIn(2) ? ArgMax : ArgMin)(x, -1);
    return b.Add(x * OneHot(best, x.dim(-1), b.dtype()));
  }
  const TopKResult top = TopK(x, MinSize(x.dim(-1), 3));
  b.Add(top.values + 0.1 * Cast(top.indices, b.dtype()));
}

void Order(Builder& b) {
  const auto [x, axis] = WithLateAxis(b);
  const SortOptions options = {.descending = b.random().OneIn(2)};
  if (b.random().OneIn(2)) return b.Add(Sort(x, axis, options));
  b.Add(Sin(Cast(ArgSort(IntegersFrom(x, 5), axis, options), b.dtype())));
}

void CrossEntropy(Builder& b) {
  Expr x = b.Features();
  if (!ProbabilitySource(x).empty()) x = -x;  // These are refused as logits.
  const Expr labels = Sigmoid(BroadcastLike(b.Partner(x), x));
  if (b.random().OneIn(3)) return b.Add(SigmoidCrossEntropy(labels, x));
  if (b.random().OneIn(2)) return b.Add(0.1 * SoftmaxCrossEntropy(labels, x));
  b.Add(SparseSoftmaxCrossEntropy(
      IntegersFrom(ReduceSum(labels, -1), x.dim(-1)), x));
}

void Layer(Builder& b) {
  const Expr x = b.Features();
  const int64_t depth = *x.dim(-1).static_value();
  const int64_t width = b.random().Width();
  Expr y = b.random().OneIn(4)
               ? Matmul(x, b.Weight({width, depth}), {.transpose_b = true})
               : Matmul(x, b.Weight({depth, width}));
  if (b.random().OneIn(2)) y += b.Weight({width});
  b.Add(b.random().OneIn(2) ? Tanh(y) : y);
}

// Its second product has several runs of terms, and a weight of either layout.
void WideLayers(Builder& b) {
  const Expr x = b.Features();
  const int64_t depth = *x.dim(-1).static_value();
  const int64_t hidden = 120 + 7 * b.random().Width();
  const int64_t width = 16 + b.random().Width();
  if (!b.Affords(x, hidden / std::max<int64_t>(depth, 1) + 1)) return;
  const Expr wide = Tanh(Matmul(x, b.Weight({depth, hidden})));
  b.Add(Tanh(b.random().OneIn(2) ? Matmul(wide, b.Weight({width, hidden}),
                                          {.transpose_b = true})
                                 : Matmul(wide, b.Weight({hidden, width}))));
}

void Product(Builder& b) {
  const Expr x = b.Dense(2);
  const Expr y = BroadcastLike(b.Partner(x), x);
  const bool by_columns = b.random().OneIn(2);
  if (!b.Affords(x, x.dim(by_columns ? -1 : -2))) return;
  const Expr product =
      b.random().OneIn(4) && x.rank() == 3
          ? Einsum(by_columns ? "bki,bkj->bji" : "bik,bjk->ibj", {x, y})
          : Matmul(x, y, {by_columns, !by_columns});
  const SizeExpr terms = x.dim(by_columns ? -2 : -1);
  b.Add((b.random().OneIn(3) ? Transpose(product) : product) / (terms + 1));
}

void Permute(Builder& b) {
  const Expr x = b.Any();
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  const int first = FirstInnerAxis(x);
  for (int i = first + 1; i < x.rank(); ++i) {
    std::swap(order[i], order[b.random().Between(first, i)]);
  }
  b.Add(Transpose(x, order));
}

void Regroup(Builder& b) {
  const Expr x = b.Dense(2);
  ShapeExpr shape = x.shape();
  const int axis = b.random().Below(x.rank() - 1);
  if (b.random().OneIn(2)) {
    std::swap(shape[axis], shape[axis + 1]);
  } else {
    shape[axis] = shape[axis] * shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
  }
  b.Add(Reshape(x, shape));
}

void Cut(Builder& b) {
  const auto [x, axis] = WithLateAxis(b);
  auto bound = [&]() -> std::optional<SizeExpr> {
    if (b.random().OneIn(2)) return std::nullopt;
    return b.random().Between(-3, 4);
  };
  std::vector<Subscript> subscripts(b.random().OneIn(4) ? 0 : axis, Slice());
  subscripts.push_back(
      Slice{bound(), bound(), b.random().Of({1, 1, 2, -1, -3})});
  b.Add(x[subscripts]);
}

void Gates(Builder& b) {
  const Expr x = b.Features();
  const int64_t width = b.random().Width();
  const std::vector<Expr> parts = SplitEvenly(
      Matmul(x, b.Weight({*x.dim(-1).static_value(), 3 * width})), 3, -1);
  b.Add(Sigmoid(parts[2]) * Tanh(parts[0]) + parts[1]);
}

void Halves(Builder& b) {
  const Expr x = b.Dense(1);
  const int axis = b.random().Below(x.rank());
  const std::vector<Expr> parts = Split(x, {x.dim(axis) / 2, -1}, axis);
  b.Add(Concat({Sin(parts[1]), parts[0]}, axis));
}

void Join(Builder& b) {
  const auto [x, axis] = WithLateAxis(b);
  const Expr y = BroadcastLike(b.Partner(x), x);
  if (b.random().OneIn(3)) return b.Add(Stack({x, y}, axis + 1));
  b.Add(Concat({x, y}, b.random().OneIn(4) ? 0 : axis));
}

void Extend(Builder& b) {
  const Expr x = b.Dense(1);
  const int axis = b.random().Below(x.rank());
  if (b.random().OneIn(3)) {
    ShapeExpr multiples(x.rank(), 1);
    multiples[axis] = b.random().Between(0, 3);
    return b.Add(Tile(x, multiples));
  }
  std::vector<std::pair<SizeExpr, SizeExpr>> paddings(x.rank());
  paddings[axis] = {b.random().Below(3), b.random().Below(3)};
  b.Add(Pad(x, paddings, b.random().Of({0.0, 0.4})));
}

void Mirror(Builder& b) {
  const auto [x, axis] = WithLateAxis(b);
  b.Add(Reverse(x, b.random().OneIn(4) ? 0 : axis));
}

void Band(Builder& b) {
  const Expr x = b.Dense(2);
  const int lower = b.random().Between(-1, 2);
  b.Add(BandPart(x, lower, b.random().Between(-1, 2)));
}

void Positions(Builder& b) {
  const Expr x = b.Dense(1);
  const Expr count = IntegersFrom(b.Fit(x, Zeros({})), 5);
  if (b.random().OneIn(2)) {
    return b.Add(x * Cos(Cast(Range(x.dim(-1)) + count, b.dtype())));
  }
  b.Add(Full({ToSize(count), 2}, b.Fit(x, Zeros({}))) +
        Cast(SequenceMask(Range(count), 2), b.dtype()));
}

void Take(Builder& b) {
  const Expr x = b.Dense(1);
  const int axis = b.random().OneIn(2) ? 0 : b.random().Below(x.rank());
  b.Add(Gather(x, b.Indices(x.dim(axis)), {.axis = axis}));
}

void TakeInRows(Builder& b) {
  const Expr x = b.Features(2).flat_values();
  const int axis = x.rank() - 1;
  b.Add(Gather(x, IntegersFrom(x, x.dim(-1)), {axis, axis}));
}

void Embed(Builder& b) {
  const Expr x = b.Any();
  const int64_t width = b.random().Width();
  if (!b.Affords(x, width)) return;
  b.Add(Gather(b.Weight({6, width}), IntegersFrom(x, 6, kInt32)));
}

void Put(Builder& b) {
  const Expr x = b.Dense(1);
  const Expr indices = b.Indices(x.dim(0));
  const Expr rows = Gather(x, Reverse(indices, 0));
  b.Add(ScatterAdd(x, indices, Sin(rows) * b.Partner(rows)));
}

void Segments(Builder& b) {
  const Expr x = b.Dense(1);
  const SizeExpr count = b.random().Of<SizeExpr>({1, 4, x.dim(0) + 1});
  const Expr ids = FloorMod(Square(Range(x.dim(0))), count);
  if (b.random().OneIn(4)) {
    return b.Add(SegmentSum(x, ids, count) / (x.dim(0) / count + 1));
  }
  b.Add(Tame(
      b.random().Of({SegmentMean, SegmentMax, SegmentMin})(x, ids, count)));
}

void Filter(Builder& b) {
  const Expr x = b.Dense(1);
  const bool by_rows = x.rank() > 1 && b.random().OneIn(2);
  b.Add(BooleanMask(x, Chance(by_rows ? ReduceSum(x, -1) : x) > -0.2));
}

void Draw(Builder& b) {
  const Expr x = b.Any();
  const Generator generator = b.NewGenerator();
  const DrawShape shape = DrawShape::Like(x);
  switch (b.random().Below(6)) {
    case 0:
      return b.Add(x * generator.Uniform(shape, {.dtype = b.dtype()}));
    case 1:
      return b.Add(x + generator.Normal(shape, {.dtype = b.dtype()}));
    case 2:
      return b.Add(x * generator.TruncatedNormal(shape, {.dtype = b.dtype()}));
    case 3:
      return b.Add(x * Cast(generator.Integers(shape, 3), b.dtype()));
    case 4:
      return b.Add(0.1 * Cast(generator.Categorical(b.Features()), b.dtype()));
    default:
      return b.Add(Select(generator.Bernoulli(shape, 0.7), x, 0));
  }
}

}  // namespace

std::vector<Rule> DenseRules() {
  return {{"Unary", Unary, 5},
          {"OnDomain", OnDomain, 2},
          {"Binary", Binary, 7},
          {"WithConstants", WithConstants},
          {"Steps", Steps},
          {"Choose", Choose, 2},
          {"IntegerMath", IntegerMath},
          {"Widen", Widen},
          {"Reduce", Reduce, 4},
          {"Normalise", Normalise, 2},
          {"LayerNorm", LayerNorm},
          {"RunningSum", RunningSum},
          {"Rank", Rank},
          {"Order", Order},
          {"CrossEntropy", CrossEntropy},
          {"Layer", Layer, 5},
          {"WideLayers", WideLayers},
          {"Product", Product, 3},
          {"Permute", Permute, 2},
          {"Regroup", Regroup, 2},
          {"Cut", Cut, 3},
          {"Gates", Gates},
          {"Halves", Halves},
          {"Join", Join, 2},
          {"Extend", Extend},
          {"Mirror", Mirror},
          {"Band", Band},
          {"Positions", Positions},
          {"Take", Take, 2},
          {"TakeInRows", TakeInRows},
          {"Embed", Embed},
          {"Put", Put},
          {"Segments", Segments},
          {"Filter", Filter},
          {"Draw", Draw}};
}

}  // namespace lithe::fuzz
