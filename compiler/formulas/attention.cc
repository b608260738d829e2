// Attention as two batched products around a softmax.

#include "compiler/formulas/attention.h"

#include <cmath>
#include <limits>

namespace lithe::formulas {
namespace {

using internal::Join;
using ir::Reduction;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Size HeadsOf(Value x) { return ShapeOf(x).drop_back().back(); }

// Between [..., steps, heads, dim] and [..., heads, steps, dim].
Value SwapStepsAndHeads(ir::Emitter& emit, Value x) {
  const int steps = ShapeOf(x).size() - 3;
  return internal::MoveAxes(emit, x, steps, 1, steps + 1);
}

// `[batch..., heads, queries, n]` as one matrix for each head of `shared`, with
// the rows of all the heads that it serves. So keys and values are not copied.
Value Grouped(ir::Emitter& emit, Value x, Value shared) {
  const llvm::ArrayRef<Size> dims = ShapeOf(x).take_back(3);
  if (dims[0] == HeadsOf(shared)) return x;
  const Size rows = Size::FloorDiv(dims[0], HeadsOf(shared)) * dims[1];
  return emit.Reshape(
      x, Join(ShapeOf(x).drop_back(3), {HeadsOf(shared), rows, dims[2]}));
}

enum class Along { kWidth, kKeys };

// Multiplies each head of `x` by its keys or values, summing along one axis.
Term Times(ir::Emitter& emit, Value x, Value shared, Along along) {
  const Value matrices = SwapStepsAndHeads(emit, shared);
  const Term product(emit, emit.Matmul(Grouped(emit, x, shared),
                                       along == Along::kKeys
                                           ? matrices
                                           : emit.TransposeMatrices(matrices)));
  return product.Reshape(
      Join(ShapeOf(x).drop_back(), {product.shape().back()}));
}

// transpose(weights) x, summed over the heads that share and laid out as keys.
Value ToKeys(ir::Emitter& emit, Value weights, Value x, Value shared) {
  const Value lhs = emit.TransposeMatrices(Grouped(emit, weights, shared));
  return SwapStepsAndHeads(emit, emit.Matmul(lhs, Grouped(emit, x, shared)));
}

Term OverKeys(Reduction kind, const Term& x) {
  return {x.emit(), x.emit().Reduce(kind, x, {x.type().Rank() - 1})};
}

template <typename Op>
Term Weights(ir::Emitter& emit, Op op) {
  const Term scores = Scoring{op.getQuery(),
                              op.getKey(),
                              op.getBias(),
                              op.getAllowed(),
                              op.getScale().convertToDouble(),
                              op.getCausal(),
                              op.getBehind(),
                              op.getAhead()}
                          .Scores(emit);
  const Term highest = OverKeys(Reduction::kMax, scores);
  const Term floored = AtLeast(highest, highest.Lowest());
  const Term exps =
      (scores - AtMost(floored, highest.Highest())).Apply(ir::UnaryKind::kExp);
  // The sum is at least 1, from the maximum, unless it is 0.
  const Term divisor = AtLeast(OverKeys(Reduction::kSum, exps), 1);
  return exps * (divisor.Like(1) / divisor);
}

// Dropout is its own transpose.
template <typename Op>
Term Dropped(const Term& weights, Op op) {
  if (!op.getSeed()) return weights;
  ir::Emitter& emit = weights.emit();
  const double rate = op.getDropout().convertToDouble();
  const Term bits(emit, ir::RandomBitsOp::create(
                            emit, weights.type().WithElement(emit.getI32Type()),
                            op.getSeed()));
  const Term kept = bits >= std::numeric_limits<int32_t>::min() +
                                static_cast<int64_t>(rate * 0x1p32);
  return Where(kept, weights * (1 / (1 - rate)), 0);
}

}  // namespace

Term Scoring::Scores(ir::Emitter& emit) const {
  const Value queries = SwapStepsAndHeads(emit, query);
  Term scores = Times(emit, queries, key, Along::kWidth) * scale;
  if (bias) scores = scores + bias;
  if (allowed) scores = Where({emit, allowed}, scores, -HUGE_VAL);
  if (causal == ir::Causal::kNone) return scores;
  const llvm::ArrayRef<Size> square = scores.shape().take_back(2);
  const Size lead = causal == ir::Causal::kEnd ? square[1] - square[0] : 0;
  const Term level = internal::Iota(emit, square, 0) + lead;
  const Term column = internal::Iota(emit, square, 1);
  Term seen = column <= (ahead ? level + *ahead : level);
  if (behind) seen = seen & (column >= level - *behind);
  return Where(seen, scores, -HUGE_VAL);
}

ValueList Expand(ir::Emitter& emit, ir::AttentionOp op) {
  const Term weights = Dropped(Weights(emit, op), op);
  return {SwapStepsAndHeads(emit,
                            Times(emit, weights, op.getValue(), Along::kKeys))};
}

ValueList Expand(ir::Emitter& emit, ir::AttentionGradOp op) {
  const Term weights = Weights(emit, op);
  const Term dropped = Dropped(weights, op);
  const Value g = SwapStepsAndHeads(emit, op.getCotangent());
  const Term of_weights =
      Dropped(Times(emit, g, op.getValue(), Along::kWidth), op);
  const Value of_values = ToKeys(emit, dropped, g, op.getValue());
  const Term of_scores =
      weights * (of_weights - OverKeys(Reduction::kSum, of_weights * weights));
  const Term of_products = of_scores * op.getScale().convertToDouble();
  const Value of_queries = Times(emit, of_products, op.getKey(), Along::kKeys);
  const Value queries = SwapStepsAndHeads(emit, op.getQuery());
  const Value of_keys = ToKeys(emit, of_products, queries, op.getKey());
  ValueList cotangents = {SwapStepsAndHeads(emit, of_queries), of_keys,
                          of_values};
  if (op.getBias()) {
    cotangents.push_back(of_scores.SumTo(ShapeOf(op.getBias())));
  }
  return cotangents;
}

}  // namespace lithe::formulas
