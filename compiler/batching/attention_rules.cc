// Batching rules for attention. Rows become a batch axis or, if their lengths
// differ, the splits of one op.

#include "compiler/attention/folder.h"
#include "compiler/batching/indexing.h"
#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using internal::Join;
using internal::MoveAxes;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

// Whether a gradient might ever be taken through the value.
bool MayBeLearned(Value root) {
  llvm::SetVector<Value> values;
  values.insert(root);
  for (size_t i = 0; i < values.size(); ++i) {
    Operation* op = values[i].getDefiningOp();
    const auto type = mlir::dyn_cast<ir::TensorType>(values[i].getType());
    if (type && !type.IsFloat()) continue;
    if (op == nullptr || op->getNumRegions() > 0 ||
        mlir::isa<ir::ReadVariableOp, ir::BarrierOp>(op)) {
      return true;
    }
    if (!mlir::isa<ir::StopGradientOp>(op)) {
      values.insert_range(op->getOperands());
    }
  }
  return false;
}

// `[batch..., steps, ...]` of all rows, joined on the steps.
Value JoinSteps(Batcher& b, Value value, int axis) {
  const Value table = Table(b.rows(), b.Flat(value), ShapeOf(value), axis);
  return MoveAxes(b.emit(), table, 0, 1, axis);
}

// What applies to one row's weights `[..., queries, keys]`, for the weights of
// all queries and all keys. Only their blocks on the diagonal are read, so a
// value that spans both must be a formula of vectors, which is never stored.
class OverWeights {
 public:
  OverWeights(Batcher& b, const Size& queries, const Size& keys)
      : b_(b), dims_{queries, keys} {}

  bool Takes(Value value) {
    if (b_.rows().Varies(ShapeOf(value).drop_back(2))) return false;
    if (!taken_.insert(value).second) return true;
    Operation* op = value.getDefiningOp();
    sides_ += !SpansBoth(value) || mlir::isa_and_present<ir::IotaOp>(op);
    if (!SpansBoth(value)) return true;
    ++steps_;
    const bool keeps_places =
        ir::Is<ir::Elementwise>(op) ||
        mlir::isa_and_present<ir::FillOp, ir::IotaOp, ir::BroadcastOp>(op) ||
        (mlir::isa_and_present<ir::ReshapeOp>(op) &&
         ShapeOf(op->getOperand(0)).take_back(2) == Dims(dims_));
    return keeps_places && !MayBeLearned(value) && b_.IsOwn(value) &&
           llvm::all_of(op->getOperands(),
                        [&](Value operand) { return Takes(operand); });
  }

  // Whether the attention kernel has room for the formulas taken so far.
  bool Fits() const {
    return steps_ == 0 ||
           (steps_ <= attention::kMostSteps && sides_ <= attention::kMostSides);
  }

  Value Of(Value value) {
    if (Value known = joined_.lookup(value)) return known;
    const Value joined = SpansBoth(value) ? OfFormula(value) : OfVector(value);
    return joined_[value] = joined;
  }

 private:
  static bool SpansBoth(Value value) {
    return !llvm::is_contained(ShapeOf(value).take_back(2), Size(1));
  }

  Size Total(const Size& dim) { return ir::Product(b_.rows().FlatShape(dim)); }

  Value OfVector(Value value) {
    const Dims shape = ShapeOf(value);
    const int rank = static_cast<int>(shape.size());
    if (shape[rank - 1] != 1) return JoinSteps(b_, value, rank - 1);
    if (shape[rank - 2] != 1) return JoinSteps(b_, value, rank - 2);
    if (b_.IsShared(value)) return b_.Of(value);
    const Shape column = Join(shape.drop_back(2), {dims_[0], 1});
    const Value table =
        Table(b_.rows(), b_.Stretched(value, column), column, rank - 2);
    return MoveAxes(b_.emit(), table, 0, 1, rank - 2);
  }

  Value OfFormula(Value value) {
    ir::Emitter& emit = b_.emit();
    const Shape shape =
        Join(ShapeOf(value).drop_back(2), {Total(dims_[0]), Total(dims_[1])});
    Operation* op = value.getDefiningOp();
    auto iota = mlir::dyn_cast<ir::IotaOp>(op);
    if (iota && iota.getAxis() + 2 >= shape.size()) {
      const size_t side = iota.getAxis() + 2 - shape.size();
      Shape line = {1, 1};
      line[side] = Total(dims_[side]);
      return emit.Broadcast(
          OwnCoordinates(b_.rows(), dims_[side], 0).Reshape(line), shape);
    }
    const auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return Of(operand); });
    Operation* copy = emit.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(ir::TypeOf(value).WithShape(shape));
    return copy->getResult(0);
  }

  Batcher& b_;
  const Shape dims_;
  llvm::DenseSet<Value> taken_;
  int steps_ = 0;
  size_t sides_ = 0;
  llvm::DenseMap<Value, Value> joined_;
};

// An attention op, or its gradient.
struct Attention {
  // The cotangent if there is one, the query, the key and the value.
  mlir::OperandRange Steps() const {
    return op->getOperands().take_front(is_gradient ? 4 : 3);
  }
  // What applies to the weights, and the seeds.
  mlir::OperandRange Others() const {
    return op->getOperands().drop_front(Steps().size());
  }
  bool IsSeed(Value other) const {
    return ShapeOf(other).size() < weights.size();
  }
  // The results that are shaped like steps.
  mlir::ResultRange StepResults() const {
    return op->getResults().take_front(3);
  }

  // A copy with these operands. The results of a gradient get their types.
  Operation* Clone(ir::Emitter& emit, llvm::ArrayRef<Value> operands) const {
    Operation* copy = emit.clone(*op);
    copy->setOperands(operands);
    if (!is_gradient) {
      const ir::TensorType query = ir::TypeOf(operands[0]);
      copy->getResult(0).setType(
          query.WithDim(query.Rank() - 1, ShapeOf(operands[2]).back()));
      return copy;
    }
    auto floats = llvm::make_filter_range(
        operands.drop_front(), [](Value x) { return ir::TypeOf(x).IsFloat(); });
    for (auto [result, operand] : llvm::zip(copy->getResults(), floats)) {
      result.setType(operand.getType());
    }
    return copy;
  }

  Operation* op;
  bool is_gradient;
  Shape weights;
};

bool BatchEqualRows(const Attention& attention, Batcher& b) {
  const bool has_items = b.rows().Varies(attention.weights);
  if (has_items && llvm::any_of(attention.Others(), [&](Value other) {
        return attention.IsSeed(other);
      })) {
    return false;
  }
  llvm::SmallVector<Value> operands;
  for (Value steps : attention.Steps()) operands.push_back(b.Flat(steps));
  for (Value other : attention.Others()) {
    // A gradient is that of each row, also for an operand that they share.
    const bool for_each_row =
        attention.IsSeed(other) || (attention.is_gradient && !has_items);
    operands.push_back(for_each_row ? b.Flat(other)
                                    : b.Stretchable(other, attention.weights));
  }
  Operation* copy = attention.Clone(b.emit(), operands);
  for (auto [result, flat] :
       llvm::zip(attention.op->getResults(), copy->getResults())) {
    if (!result.use_empty()) b.SetFlat(result, flat);
  }
  return true;
}

template <typename Op>
bool BatchRaggedRows(Op op, const Attention& attention, Batcher& b) {
  Rows& rows = b.rows();
  const Dims weights = attention.weights;
  const int axis = static_cast<int>(weights.size()) - 3;
  OverWeights over(b, weights[axis + 1], weights[axis + 2]);
  if (rows.Varies(weights.drop_back(2)) ||
      !llvm::all_of(attention.Others(),
                    [&](Value other) {
                      return attention.IsSeed(other) ? ShapeOf(other).empty()
                                                     : over.Takes(other);
                    }) ||
      !over.Fits()) {
    return false;
  }
  llvm::SmallVector<Value> operands;
  for (Value steps : attention.Steps()) {
    operands.push_back(JoinSteps(b, steps, axis));
  }
  for (Value other : attention.Others()) {
    operands.push_back(attention.IsSeed(other) ? b.Flat(other)
                                               : over.Of(other));
  }
  const llvm::SmallVector<Value> splits = {
      TableSplits(rows, ShapeOf(op.getQuery()), axis),
      TableSplits(rows, ShapeOf(op.getKey()), axis)};
  auto copy = mlir::cast<Op>(attention.Clone(b.emit(), operands));
  copy.getSplitsMutable().assign(splits);
  for (auto [result, joined] :
       llvm::zip(attention.StepResults(), copy->getResults())) {
    const Value table = MoveAxes(b.emit(), joined, axis, 1, 0);
    b.SetFlat(result, FromTable(rows, table, ShapeOf(result), axis));
  }
  return true;
}

template <typename Op>
bool BatchAttention(Op op, Batcher& b) {
  const Rows& rows = b.rows();
  const Dims query = ShapeOf(op.getQuery());
  const Size keys = ShapeOf(op.getKey()).end()[-3];
  const Attention attention = {
      op, std::is_same_v<Op, ir::AttentionGradOp>,
      Join(query.drop_back(3), {query.end()[-2], query.end()[-3], keys})};
  const bool is_ragged = rows.Varies(Dims(attention.weights).take_back(2));
  const bool gives_more = llvm::any_of(
      llvm::drop_begin(op->getResults(), attention.StepResults().size()),
      [](Value result) { return !result.use_empty(); });
  if (!op.getSplits().empty() ||
      (gives_more && rows.Varies(attention.weights)) ||
      llvm::any_of(attention.Steps(), [&](Value steps) {
        return rows.Varies(ShapeOf(steps).take_back(2));
      })) {
    return false;
  }
  return is_ragged ? BatchRaggedRows(op, attention, b)
                   : BatchEqualRows(attention, b);
}

}  // namespace

void AddAttentionRules(RuleTable& rules) {
  rules.Add(BatchAttention<ir::AttentionOp>);
  rules.Add(BatchAttention<ir::AttentionGradOp>);
}

}  // namespace lithe::batching
