// Attention as two batched products around a softmax.

#include "compiler/formulas/attention.h"

#include <cmath>
#include <limits>

namespace lithe::formulas {
namespace {

using internal::Join;
using ir::Reduction;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Size HeadsOf(Value x) { return ShapeOf(x).drop_back().back(); }

// Between [..., steps, heads, dim] and [..., heads, steps, dim].
Value SwapStepsAndHeads(ir::Emitter& emit, Value x) {
  const int steps = ShapeOf(x).size() - 3;
  return internal::MoveAxes(emit, x, steps, 1, steps + 1);
}

// [batch..., heads of `shared`, copies, steps, dim].
Shape WithCopies(Value shared, const Size& copies) {
  const llvm::ArrayRef<Size> dims = ShapeOf(shared).take_back(3);
  return Join(ShapeOf(shared).drop_back(3),
              {dims[1], copies, dims[0], dims[2]});
}

// Keys or values as a matrix for each of `heads`.
Value ForEachHead(ir::Emitter& emit, Value shared, const Size& heads) {
  const Value matrices = SwapStepsAndHeads(emit, shared);
  if (HeadsOf(shared) == heads) return matrices;
  const Value copies = emit.Broadcast(
      emit.Reshape(matrices, WithCopies(shared, 1)),
      WithCopies(shared, Size::FloorDiv(heads, HeadsOf(shared))));
  const ir::TensorType type = ir::TypeOf(matrices);
  return emit.Reshape(copies, type.WithDim(type.Rank() - 3, heads).getShape());
}

// The transpose of ForEachHead.
Value SumOverHeads(ir::Emitter& emit, Value matrices, Value shared) {
  const int axis = ShapeOf(matrices).size() - 3;
  const Size heads = ShapeOf(matrices)[axis];
  if (HeadsOf(shared) != heads) {
    const Value copies = emit.Reshape(
        matrices, WithCopies(shared, Size::FloorDiv(heads, HeadsOf(shared))));
    matrices = emit.Reshape(
        emit.Reduce(Reduction::kSum, copies, {axis + 1}),
        ir::TypeOf(matrices).WithDim(axis, HeadsOf(shared)).getShape());
  }
  return SwapStepsAndHeads(emit, matrices);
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
                              op.getCausal()}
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
  const Value keys = ForEachHead(emit, key, HeadsOf(query));
  Term scores =
      Term(emit, emit.Matmul(queries, emit.TransposeMatrices(keys))) * scale;
  if (bias) scores = scores + bias;
  if (allowed) scores = Where({emit, allowed}, scores, -HUGE_VAL);
  if (causal == ir::Causal::kNone) return scores;
  const llvm::ArrayRef<Size> square = scores.shape().take_back(2);
  const Size lead = causal == ir::Causal::kEnd ? square[1] - square[0] : 0;
  const Term last_seen = internal::Iota(emit, square, 0) + lead;
  return Where(internal::Iota(emit, square, 1) <= last_seen, scores, -HUGE_VAL);
}

ValueList Expand(ir::Emitter& emit, ir::AttentionOp op) {
  const Term weights = Dropped(Weights(emit, op), op);
  const Value values = ForEachHead(emit, op.getValue(), HeadsOf(op));
  return {SwapStepsAndHeads(emit, emit.Matmul(weights, values))};
}

ValueList Expand(ir::Emitter& emit, ir::AttentionGradOp op) {
  const Size heads = HeadsOf(op.getQuery());
  const Term weights = Weights(emit, op);
  const Term dropped = Dropped(weights, op);
  const Value g = SwapStepsAndHeads(emit, op.getCotangent());
  const Value values = ForEachHead(emit, op.getValue(), heads);
  const Term of_weights =
      Dropped({emit, emit.Matmul(g, emit.TransposeMatrices(values))}, op);
  const Value of_values = emit.Matmul(emit.TransposeMatrices(dropped), g);
  const Term of_scores =
      weights * (of_weights - OverKeys(Reduction::kSum, of_weights * weights));
  const Term of_products = of_scores * op.getScale().convertToDouble();
  const Value of_queries =
      emit.Matmul(of_products, ForEachHead(emit, op.getKey(), heads));
  const Value queries = SwapStepsAndHeads(emit, op.getQuery());
  const Value of_keys =
      emit.Matmul(emit.TransposeMatrices(of_products), queries);
  ValueList cotangents = {SwapStepsAndHeads(emit, of_queries),
                          SumOverHeads(emit, of_keys, op.getKey()),
                          SumOverHeads(emit, of_values, op.getValue())};
  if (op.getBias()) {
    cotangents.push_back(of_scores.SumTo(ShapeOf(op.getBias())));
  }
  return cotangents;
}

}  // namespace lithe::formulas
