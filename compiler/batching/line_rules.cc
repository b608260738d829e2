// Batching rules for ops that work along axes: reductions, running values and
// sorts. Along an axis that varies, they work on segments of the flat form.

#include "compiler/batching/indexing.h"
#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using internal::Join;
using ir::Reduction;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

bool OnlyVariesOn(const Rows& rows, Dims shape, int axis) {
  return !rows.Varies(shape.take_front(axis)) &&
         !rows.Varies(shape.drop_front(axis + 1));
}

bool BatchReduce(ir::ReduceOp op, Batcher& b) {
  Rows& rows = b.rows();
  ir::Emitter& emit = b.emit();
  const Dims shape = ShapeOf(op.getInput());
  llvm::SmallVector<int64_t> axes;
  llvm::SmallVector<int64_t> varying;
  for (int64_t axis : op.getAxes()) {
    if (rows.Varies(shape[axis])) {
      varying.push_back(axis);
    } else {
      axes.push_back(rows.FlatAxis(shape, axis));
    }
  }
  if (varying.empty()) {
    b.SetFlat(op, emit.Reduce(op.getKind(), b.Flat(op.getInput()), axes));
    return true;
  }
  // The items of a segment follow each other.
  if (rows.Varies(ShapeOf(op).drop_front(varying[0])) ||
      op.getKind() == Reduction::kProd) {
    return false;
  }
  Value flat = b.Flat(op.getInput());
  Term splits = rows.Splits(shape);
  if (rows.Varies(ShapeOf(op))) {
    const Size length = ir::Product(rows.Varying(shape.drop_front(varying[0])));
    splits = SplitsOf(
        rows.ForItems(internal::AtLeast(rows.Lengths(length), 0), ShapeOf(op)));
  }
  if (op.getKind() == Reduction::kSum) {
    flat = emit.Reduce(Reduction::kSum, flat, axes);
  } else if (!axes.empty()) {
    // In one step, so that all tied extremes share the gradient equally.
    for (auto [place, axis] : llvm::enumerate(axes)) {
      flat = internal::MoveAxes(emit, flat, axis, 1, place + 1);
    }
    const Dims dims = ShapeOf(flat);
    const Size merged = ir::Product(dims.slice(1, axes.size()));
    flat = emit.Reshape(
        flat, Join({dims[0] * merged}, dims.drop_front(axes.size() + 1)));
    splits = splits * merged;
  }
  b.SetFlat(op, emit.SegmentReduce(op.getKind(), flat, splits));
  return true;
}

bool BatchSegmentReduce(ir::SegmentReduceOp op, Batcher& b) {
  Rows& rows = b.rows();
  const Dims shape = ShapeOf(op.getInput());
  if (!OnlyVariesOn(rows, shape, 0)) return false;
  const Value table = Table(rows, b.Flat(op.getInput()), shape, 0);
  b.SetFlat(op, b.emit().SegmentReduce(op.getKind(), table,
                                       JoinedSplits(b, op.getSplits())));
  return true;
}

bool BatchRowIds(ir::RowIdsOp op, Batcher& b) {
  Rows& rows = b.rows();
  const Shape flat = rows.FlatShape(ShapeOf(op));
  const Term ids(b.emit(), b.emit().RowIds(JoinedSplits(b, op.getSplits()),
                                           ir::Product(flat)));
  const Shape parts = {ShapeOf(op.getSplits())[0] - 1};
  b.SetFlat(op, OwnCoordinates(rows, parts, 0).At(ids));
  return true;
}

// For an op on values of one shape that has an axis, and may have splits.
template <typename Op>
bool BatchLines(Op op, Batcher& b) {
  Rows& rows = b.rows();
  const Dims shape = ShapeOf(op);
  const int axis = op.getAxis();
  if (!op.getSplits() && !rows.Varies(shape[axis])) {
    mlir::cast<Op>(b.CloneFlat(op, b.FlatOperands(op)))
        .setAxis(rows.FlatAxis(shape, axis));
    return true;
  }
  if (!OnlyVariesOn(rows, shape, axis)) return false;
  llvm::SmallVector<Value> operands;
  for (Value operand : op->getOperands().drop_back(op.getSplits() ? 1 : 0)) {
    operands.push_back(Table(rows, b.Flat(operand), shape, axis));
  }
  operands.push_back(op.getSplits() ? JoinedSplits(b, op.getSplits())
                                    : rows.Splits(shape));
  auto copy = mlir::cast<Op>(b.emit().clone(*op));
  copy->setOperands(operands);
  copy.setAxis(0);
  copy.getResult().setType(op.getType().WithShape(ShapeOf(operands[0])));
  b.SetFlat(op, FromTable(rows, copy, shape, axis));
  return true;
}

bool BatchCumsum(ir::CumsumOp op, Batcher& b) {
  Rows& rows = b.rows();
  ir::Emitter& emit = b.emit();
  const Dims shape = ShapeOf(op);
  const int axis = op.getAxis();
  if (!rows.Varies(shape[axis])) {
    mlir::cast<ir::CumsumOp>(b.CloneFlat(op, b.Flat(op.getInput())))
        .setAxis(rows.FlatAxis(shape, axis));
    return true;
  }
  // Differences of one running sum are exact only for integers.
  if (op.getType().IsFloat() || !OnlyVariesOn(rows, shape, axis)) return false;
  const Value flat = b.Flat(op.getInput());
  const Value others =
      emit.Cumsum(emit.SegmentReduce(Reduction::kSum, flat, rows.Splits(shape)),
                  0, /*exclusive=*/true, op.getReverse());
  const Term sums(emit,
                  emit.Cumsum(flat, 0, op.getExclusive(), op.getReverse()));
  b.SetFlat(op, sums - rows.ForItems(others, shape));
  return true;
}

bool BatchArgsort(ir::ArgsortOp op, Batcher& b) {
  const Dims shape = ShapeOf(op);
  if (!b.rows().Varies(shape.back())) {
    b.CloneFlat(op, b.Flat(op.getInput()));
    return true;
  }
  b.RunInstead(op, [&](ir::Emitter& emit) -> internal::ValueList {
    const int axis = op.getType().Rank() - 1;
    return {ir::SortOp::create(emit, op.getType(), op.getInput(),
                               emit.Iota(shape, axis), /*splits=*/nullptr, axis,
                               /*descending=*/true)};
  });
  return true;
}

}  // namespace

void AddLineRules(RuleTable& rules) {
  rules.Add(BatchReduce);
  rules.Add(BatchSegmentReduce);
  rules.Add(BatchRowIds);
  rules.Add(BatchLines<ir::SortOp>);
  rules.Add(BatchLines<ir::RunningOp>);
  rules.Add(BatchLines<ir::DiscountedSumOp>);
  rules.Add(BatchCumsum);
  rules.Add(BatchArgsort);
}

}  // namespace lithe::batching
