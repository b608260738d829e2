#include "compiler/lowering/sparse_table.h"

#include "dialects/kernel/scatters.h"
#include "mlir/IR/IRMapping.h"

namespace lithe::lowering {
namespace {

using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;

// Each reader repeats the members that it needs, so their number is bounded.
constexpr size_t kMaxMembers = 64;

bool IsOneNumber(Value value) {
  auto broadcast = value.getDefiningOp<ir::BroadcastOp>();
  return value.getDefiningOp<ir::FillOp>() ||
         (broadcast && broadcast.getInput().getType().Count() == 1);
}

Value OneNumberWithShape(ir::Emitter& emit, Value value,
                         llvm::ArrayRef<Size> shape) {
  if (auto fill = value.getDefiningOp<ir::FillOp>()) {
    return ir::FillOp::create(emit, TypeOf(value).WithShape(shape),
                              fill.getValue());
  }
  return emit.Broadcast(emit.Reshape(value.getDefiningOp()->getOperand(0), {}),
                        shape);
}

}  // namespace

SparseTable::SparseTable(llvm::ArrayRef<ir::ScatterOp> scatters)
    : scatters_(scatters) {
  members_.insert(scatters_.back());
  for (size_t i = 0; i < members_.size(); ++i) {
    for (Operation* user : members_[i].getUsers()) {
      if (members_.size() < kMaxMembers &&
          (user->hasTrait<ir::Elementwise>() ||
           mlir::isa<ir::ReshapeOp>(user)) &&
          TypeOf(user->getResult(0)).Count() == type().Count() &&
          llvm::all_of(user->getOperands(), [&](Value operand) {
            return Contains(operand) || IsOneNumber(operand);
          })) {
        members_.insert(user->getResult(0));
      }
    }
  }
}

void SparseTable::Compact(ir::SymbolNamer& namer) {
  ir::Emitter emit(scatters_.back());
  llvm::SmallVector<Value> lists;
  for (ir::ScatterOp scatter : scatters_) {
    Value indices = scatter.getIndices();
    lists.push_back(scatters_.size() == 1
                        ? indices
                        : emit.Cast(indices, emit.getI64Type()));
  }
  Value indices = emit.Concat(lists, 0);
  const ir::TensorType list = TypeOf(indices).WithElement(emit.getI64Type());
  auto distinct = kernel::DistinctRowsOp::create(emit, list, list,
                                                 list.WithShape({}), indices);
  const Size count = namer.Fresh("distinct");
  emit.BindSize(distinct.getCount(), count);
  rows_ = emit.Slice(distinct.getRows(), 0, 0, count);
  sums_ = emit.Fill(type().WithDim(0, count + 1), 0);
  Size start = 0;
  for (ir::ScatterOp scatter : scatters_) {
    const Size length = ShapeOf(scatter.getIndices()).front();
    emit.setLoc(scatter.getLoc());
    sums_ = emit.Scatter(ir::Reduction::kSum, sums_,
                         emit.Slice(distinct.getPlaces(), 0, start, length),
                         scatter.getUpdates());
    start = start + length;
  }
}

Value SparseTable::Named(ir::Emitter& emit, Value member) const {
  return Evaluate(emit, member, emit.Slice(sums_, 0, 0, ShapeOf(rows_)[0]));
}

Value SparseTable::Elsewhere(ir::Emitter& emit, Value member) const {
  return Evaluate(emit, member, emit.Fill(type().WithShape({}), 0));
}

Value SparseTable::Whole(ir::Emitter& emit, Value member) const {
  const Size count = ShapeOf(rows_)[0];
  Value places = emit.Scatter(
      ir::Reduction::kMin,
      emit.Broadcast(emit.SizeValue(count), {type().getShape().front()}), rows_,
      emit.Iota({count}, 0));
  kernel::Marked(places, kernel::kDistinctAttribute);
  return emit.Reshape(Evaluate(emit, member, emit.Gather(sums_, places)),
                      ShapeOf(member));
}

std::pair<Value, Value> SparseTable::NonzeroRows(ir::Emitter& emit,
                                                 Value member,
                                                 ir::SymbolNamer& namer) const {
  const Value table = members_.front();
  if (member == table) return {rows_, Named(emit, table)};
  const Value rest = Elsewhere(emit, member);
  const Size count = namer.Fresh("changed");
  const llvm::SmallVector<mlir::Type> types = {TypeOf(rows_).WithDim(0, count),
                                               type().WithDim(0, count)};
  auto branch = ir::CondOp::create(
      emit, types,
      emit.Compare(ir::Predicate::kEq, rest, emit.FillLike(rest, 0)));
  emit.createBlock(&branch.getThenRegion());
  ir::YieldOp::create(emit, mlir::ValueRange{rows_, Named(emit, table)});
  emit.createBlock(&branch.getElseRegion());
  ir::YieldOp::create(
      emit, mlir::ValueRange{emit.Iota({type().getShape().front()}, 0),
                             Whole(emit, table)});
  emit.setInsertionPointAfter(branch);
  return {branch.getResult(0), Evaluate(emit, member, branch.getResult(1))};
}

Value SparseTable::Evaluate(ir::Emitter& emit, Value member,
                            Value elements) const {
  llvm::DenseSet<Value> needed = {member};
  for (Value value : llvm::reverse(members().drop_front())) {
    if (needed.contains(value)) {
      needed.insert_range(value.getDefiningOp()->getOperands());
    }
  }
  const llvm::ArrayRef<Size> shape = ShapeOf(elements);
  mlir::IRMapping values;
  values.map(members_.front(), elements);
  for (Value value : members().drop_front()) {
    if (!needed.contains(value)) continue;
    Operation* op = value.getDefiningOp();
    for (Value operand : op->getOperands()) {
      if (values.contains(operand)) continue;
      values.map(operand, OneNumberWithShape(emit, operand, shape));
    }
    if (mlir::isa<ir::ReshapeOp>(op)) {
      values.map(value, values.lookup(op->getOperand(0)));
    } else {
      emit.clone(*op, values)
          ->getResult(0)
          .setType(TypeOf(value).WithShape(shape));
    }
  }
  return values.lookup(member);
}

void SparseTable::EraseUnused() {
  for (Value member : llvm::reverse(members().drop_front())) {
    if (member.use_empty()) member.getDefiningOp()->erase();
  }
  members_.clear();
  for (ir::ScatterOp scatter : llvm::reverse(scatters_)) {
    if (scatter->use_empty()) scatter.erase();
  }
}

}  // namespace lithe::lowering
