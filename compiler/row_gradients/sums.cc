// A sum over rows commutes with linear ops, and takes a row's weight along to
// the source. There the weight scales one factor, and the sum is the source's
// own op on the factors of all rows. A source that rounds has its factors
// rounded before they are scaled, so a clipped row keeps to its bound.

#include "compiler/row_gradients/sums.h"

#include "dialects/lithe/queries.h"
#include "mlir/IR/IRMapping.h"

namespace lithe::row_gradients {
namespace {

using internal::Join;
using internal::MoveAxes;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::dyn_cast;
using mlir::Operation;
using mlir::Value;

// Both are `[rows]`, or null for all ones. A row that is not `kept` counts for
// nothing, whatever it holds.
struct Weights {
  Value scale = nullptr;
  Value kept = nullptr;
};

class Summer {
 public:
  Summer(Operation* op, const Unstored& unstored, Wholes& wholes)
      : emit_(op), unstored_(unstored), wholes_(wholes) {}

  Value Of(Operation* op) {
    if (auto reduce = dyn_cast<ir::ReduceOp>(op)) {
      return Term(emit_, Sum(reduce.getInput(), {}, true))
          .SumTo(ShapeOf(reduce));
    }
    const Term scale = Term(emit_, op->getOperand(0)).Flatten();
    return Scaled(op->getOperand(1), scale, {}, true);
  }

 private:
  // The sum of a stacked value keeps a first dim of 1.
  Value Sum(Value value, const Weights& weights, bool stacked) {
    const ir::TensorType type =
        stacked ? TypeOf(value).WithDim(0, 1) : TypeOf(value);
    if (ir::IsZeros(value)) return emit_.Fill(type, 0);
    if (!unstored_.Contains(value)) {
      const Term all = stacked ? Term(emit_, value) : wholes_.Of(emit_, value);
      return emit_.Reshape(
          emit_.Reduce(ir::Reduction::kSum, Weigh(all, {}, weights), {0}),
          type.getShape());
    }
    Operation* op = value.getDefiningOp();
    if (op == unstored_.map()) {
      return emit_.Reshape(Sum(unstored_.Yielded(value), weights, false),
                           type.getShape());
    }
    if (const std::optional<Scaling> scaling = unstored_.AsScaling(op)) {
      const Term factor = OfAllRows(scaling->factor, stacked);
      return Scaled(scaling->x,
                    scaling->divides ? factor.Like(1) / factor : factor,
                    weights, stacked);
    }
    if (auto select = dyn_cast<ir::SelectOp>(op)) {
      return OfSelect(select, weights, stacked);
    }
    if (auto it = dyn_cast<ir::MatmulOp>(op)) return OfProduct(it, weights);
    if (auto it = dyn_cast<ir::ConvGradOp>(op)) return OfKernel(it, weights);
    if (auto it = dyn_cast<ir::ScatterOp>(op)) {
      const Value base = Sum(it.getBase(), weights, false);
      return AddRows(base, it.getIndices(), it.getUpdates(), weights);
    }
    if (auto it = dyn_cast<ir::UnsliceOp>(op);
        it && !stacked &&
        !unstored_.IsUniform(Join(ShapeOf(it.getInput()), it.getStart()))) {
      return OfUnslice(it, weights);
    }
    mlir::IRMapping sums;
    for (Value operand : op->getOperands()) {
      sums.map(operand, Sum(operand, weights, stacked));
    }
    Value sum = emit_.clone(*op, sums)->getResult(0);
    sum.setType(type);
    return sum;
  }

  Term OfAllRows(Value repeated, bool stacked) {
    if (stacked) return unstored_.OfEachRow(emit_, repeated, true);
    return wholes_.Of(emit_,
                      unstored_.OfEachRow(wholes_.inside(), repeated, false));
  }

  // A scale that is not finite also reaches the zeros that no factor has.
  Value Scaled(Value x, const Term& scale, Weights weights, bool stacked) {
    weights.scale = weights.scale ? scale * weights.scale : scale;
    const Term spoiled =
        Keep(Term(emit_, weights.scale) * 0, {}, weights).SumTo(Size(1));
    return Term(emit_, Sum(x, weights, stacked)) + spoiled.Reshape({});
  }

  Value OfSelect(ir::SelectOp op, const Weights& weights, bool stacked) {
    const Term condition = OfAllRows(op.getCondition(), stacked);
    Value sum;
    for (const bool side : {true, false}) {
      const Value x = side ? op.getOnTrue() : op.getOnFalse();
      if (ir::IsZeros(x) && (side || sum)) continue;
      const Term chosen =
          side ? condition : condition.Apply(ir::UnaryKind::kNot);
      const Value kept = weights.kept ? chosen & weights.kept : chosen;
      const Value part = Sum(x, {weights.scale, kept}, stacked);
      sum = sum ? emit_.Add(sum, part) : part;
    }
    return sum;
  }

  // `per_row` for each element of `flat`, whose rows have `shape`.
  Term Spread(Value per_row, const Term& flat, llvm::ArrayRef<Size> shape) {
    if (wholes_.rows().Varies(shape)) {
      per_row = emit_.Gather(per_row, wholes_.rows().RowIds(shape));
    }
    const Shape ones(flat.shape().size() - 1, 1);
    return {emit_, emit_.Reshape(per_row, Join(flat.shape()[0], ones))};
  }

  Term Keep(const Term& flat, llvm::ArrayRef<Size> shape,
            const Weights& weights) {
    if (!weights.kept) return flat;
    return Where(Spread(weights.kept, flat, shape), flat, 0);
  }

  // Keep, for a factor that needs no other pass. Mostly all rows are kept.
  Term KeepWhole(const Term& flat, llvm::ArrayRef<Size> shape,
                 const Weights& weights) {
    if (!weights.kept || unstored_.map()->getParentOfType<ir::Loop>()) {
      return Keep(flat, shape, weights);
    }
    const Term kept(emit_, weights.kept);
    const Term all_kept =
        kept.ToInt64().SumTo(Size(1)).Reshape({}).Equals(kept.shape()[0]);
    auto cond =
        ir::CondOp::create(emit_, mlir::TypeRange(flat.type()), all_kept);
    const mlir::OpBuilder::InsertionGuard guard(emit_);
    emit_.createBlock(&cond.getThenRegion());
    ir::YieldOp::create(emit_, Value(flat));
    emit_.createBlock(&cond.getElseRegion());
    ir::YieldOp::create(emit_, Value(Keep(flat, shape, weights)));
    return {emit_, cond.getResult(0)};
  }

  Term Weigh(Term flat, llvm::ArrayRef<Size> shape, const Weights& weights) {
    if (weights.scale) flat = flat * Spread(weights.scale, flat, shape);
    return Keep(flat, shape, weights);
  }

  // The rows of a factor `[terms, ...]`, one after the other.
  Value Joined(Value factor, const Weights& weights, bool rounds = false) {
    const llvm::ArrayRef<Size> shape = ShapeOf(factor);
    const Value all = wholes_.Of(emit_, factor);
    const Term whole(emit_, rounds ? emit_.RoundToBFloat16(all) : all);
    const Term flat = weights.scale ? Weigh(whole, shape, weights)
                                    : KeepWhole(whole, shape, weights);
    if (wholes_.rows().Varies(shape)) return flat;
    return flat.Reshape(Join(flat.shape()[0] * shape[0], shape.drop_front()));
  }

  Value OfProduct(ir::MatmulOp op, const Weights& weights) {
    const int batch_axes = op.getType().Rank() - 2;
    const auto joined = [&](Value factor, const Weights& its) {
      const Value terms_first =
          MoveAxes(wholes_.inside(), factor, batch_axes, 1, 0);
      return MoveAxes(emit_, Joined(terms_first, its, op.getRounds()), 0, 1,
                      batch_axes);
    };
    const auto sides = ShapeOf(op).take_back(2);
    const bool scales_left =
        ir::ProveAtMost(sides[1], sides[0]) == ir::Truth::kFalse;
    const Weights unscaled = {.kept = weights.kept};
    const Value left = joined(Transposed(wholes_.inside(), op.getLhs()),
                              scales_left ? weights : unscaled);
    const Value right = joined(op.getRhs(), scales_left ? unscaled : weights);
    return emit_.Matmul(emit_.TransposeMatrices(left), right);
  }

  Value OfKernel(ir::ConvGradOp op, const Weights& weights) {
    const bool is_ragged = !unstored_.IsUniform(ShapeOf(op.getInput()));
    llvm::SmallVector<Value, 2> splits;
    const auto joined = [&](Value x, const Weights& its) {
      if (!is_ragged) return Joined(x, its, op.getRounds());
      const llvm::ArrayRef<Size> steps = ShapeOf(x).drop_front();
      splits.push_back(wholes_.rows().Splits(steps));
      return Joined(wholes_.inside().Reshape(x, steps), its, op.getRounds());
    };
    const Value input = joined(op.getInput(), {.kept = weights.kept});
    const Value cotangent = joined(op.getCotangent(), weights);
    // The gradient of a kernel does not depend on it.
    const Value kernel = emit_.FillLike(op.getKernel(), 0);
    auto whole = mlir::cast<ir::ConvGradOp>(emit_.clone(*op));
    whole.setRounds(false);
    whole.getCotangentMutable().set(cotangent);
    whole.getInputMutable().set(input);
    whole.getKernelMutable().set(kernel);
    whole.getSplitsMutable().assign(splits);
    whole.getResult(0).setType(input.getType());
    return whole.getResult(1);
  }

  Value AddRows(Value base, Value ids, Value updates, const Weights& weights) {
    const Value all_ids = Joined(ids, {});
    return emit_.Scatter(ir::Reduction::kSum, base, all_ids,
                         Joined(updates, weights));
  }

  Value OfUnslice(ir::UnsliceOp op, const Weights& weights) {
    const int axis = static_cast<int>(op.getAxis());
    ir::Emitter& inside = wholes_.inside();
    const Value updates = MoveAxes(inside, op.getInput(), axis, 1, 0);
    const Term ids =
        internal::Iota(inside, ShapeOf(updates)[0]) * op.getStep() +
        op.getStart();
    const Value zeros =
        emit_.Fill(TypeOf(updates).WithDim(0, ShapeOf(op)[axis]), 0);
    return MoveAxes(emit_, AddRows(zeros, ids, updates, weights), 0, 1, axis);
  }

  ir::Emitter emit_;
  const Unstored& unstored_;
  Wholes& wholes_;
};

}  // namespace

Value SumFromFactors(Operation* op, const Unstored& unstored, Wholes& wholes) {
  return Summer(op, unstored, wholes).Of(op);
}

}  // namespace lithe::row_gradients
