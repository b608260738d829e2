#include "compiler/lowering/logit_block.h"

#include "compiler/formulas/term.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lithe::lowering {

using internal::Join;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;
using Role = LogitOps::Role;

ir::Shape LogitBlock::BlockShape(Value value, bool sliced) const {
  return Join(rows_, ShapeOf(value).drop_front(*ops_.RowAxes(value, sliced)));
}

Value LogitBlock::Emit(Operation* member) {
  const Value result = member->getResult(0);
  const Role role = *ops_.RoleOf(result);
  const bool sliced = role == Role::kKeptRows;
  inside_.setLoc(member->getLoc());
  if (role == Role::kTranspose) return nullptr;
  if (auto product = mlir::dyn_cast<ir::MatmulOp>(member)) {
    const Value block = ComputeProduct(product);
    if (role == Role::kAllRows) blocks_[sliced][result] = block;
    return block;
  }
  if (role == Role::kSum) {
    return inside_.Reshape(Reduce(mlir::cast<ir::ReduceOp>(member), sliced),
                           ShapeOf(result));
  }
  const Value block =
      inside_.Reshape(Compute(member, sliced), BlockShape(result, sliced));
  return blocks_[sliced][result] = block;
}

Value LogitBlock::ComputeProduct(ir::MatmulOp op) {
  if (ops_.RoleOf(op) != Role::kSum) {
    return inside_.Matmul(RowsOf(op.getLhs(), /*sliced=*/false), op.getRhs(),
                          op.getRounds());
  }
  auto transpose = op.getLhs().getDefiningOp<ir::TransposeOp>();
  const Value rows = transpose && transpose.getPermutation().front() == 1
                         ? transpose.getInput()
                         : outside_.TransposeMatrices(op.getLhs());
  const Value lhs = inside_.TransposeMatrices(RowsOf(rows, /*sliced=*/false));
  return inside_.Matmul(lhs, RowsOf(op.getRhs(), /*sliced=*/false),
                        op.getRounds());
}

Value LogitBlock::Reduce(ir::ReduceOp op, bool sliced) {
  const int row_axes = *ops_.RowAxes(op.getInput(), sliced);
  llvm::SmallVector<int64_t> axes;
  if (ops_.RoleOf(op) == Role::kSum) axes.push_back(0);
  for (int64_t axis : op.getAxes()) {
    if (axis >= row_axes) axes.push_back(axis - row_axes + 1);
  }
  return inside_.Reduce(op.getKind(), RowsOf(op.getInput(), sliced), axes);
}

// A wide input that is made from narrow ones, such as the mask of each row's
// label, is made again for the block.
Value LogitBlock::RowsOf(Value value, bool sliced) {
  if (Value known = blocks_[sliced].lookup(value)) return known;
  Operation* op = value.getDefiningOp();
  const int row_axes = *ops_.RowAxes(value, sliced);
  bool computes = mlir::isa_and_present<ir::FillOp, ir::BroadcastOp>(op);
  if (op != nullptr && ops_.IsWide(value, sliced)) {
    auto iota = mlir::dyn_cast<ir::IotaOp>(op);
    computes |= op->hasTrait<ir::Elementwise>() ||
                (iota && static_cast<int>(iota.getAxis()) >= row_axes) ||
                (mlir::isa<ir::ReshapeOp>(op) &&
                 ops_.RowAxes(op->getOperand(0), sliced));
  }
  const Value block =
      computes ? inside_.Reshape(Compute(op, sliced), BlockShape(value, sliced))
               : Load(value, sliced);
  return blocks_[sliced][value] = block;
}

Value LogitBlock::Load(Value value, bool sliced) {
  const ir::Shape columns(
      ShapeOf(value).drop_front(*ops_.RowAxes(value, sliced)));
  if (sliced) {
    const RowSlice& slice = *ops_.slice();
    value = outside_.Unslice(outside_.Reshape(value, Join(slice.kept, columns)),
                             slice.axis, slice.start, slice.all[slice.axis],
                             slice.step);
  }
  return take_(outside_.Reshape(value, Join(ops_.rows(), columns)));
}

Value LogitBlock::OnlyKeptRows(Value block) {
  const ir::Shape column =
      Join(ops_.slice()->kept, ir::Shape(ShapeOf(block).size() - 1, 1));
  const Value ones = outside_.FillInteger(
      ir::TensorType::get(column, outside_.getI1Type()), 1);
  ir::Shape shape(ShapeOf(block).size(), 1);
  shape.front() = rows_;
  const Value kept = inside_.Broadcast(
      inside_.Reshape(Load(ones, /*sliced=*/true), shape), ShapeOf(block));
  return inside_.Select(kept, block, inside_.FillLike(block, 0));
}

Value LogitBlock::ComputeBroadcast(ir::BroadcastOp op, bool sliced) {
  const int row_axes = *ops_.RowAxes(op, sliced);
  const llvm::ArrayRef<Size> from = ShapeOf(op.getInput());
  const llvm::ArrayRef<Size> columns = from.drop_front(row_axes);
  Value input;
  if (ops_.FlowsByRows(op.getInput())) {
    input = RowsOf(op.getInput(), sliced);
  } else if (ir::Product(from.take_front(row_axes)) == 1) {
    input = inside_.Reshape(op.getInput(), Join({1}, columns));
  } else {
    input = Load(
        outside_.Broadcast(op.getInput(),
                           Join(ShapeOf(op).take_front(row_axes), columns)),
        sliced);
  }
  return inside_.Broadcast(input, BlockShape(op, sliced));
}

// `sliced` is about the result.
Value LogitBlock::Compute(Operation* op, bool sliced) {
  const Value result = op->getResult(0);
  if (auto broadcast = mlir::dyn_cast<ir::BroadcastOp>(op)) {
    return ComputeBroadcast(broadcast, sliced);
  }
  if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op)) {
    return Reduce(reduce, sliced);
  }
  if (mlir::isa<ir::SliceOp, ir::UnsliceOp>(op) &&
      ops_.RoleOf(op->getOperand(0)) != ops_.RoleOf(result)) {
    const Value block = RowsOf(op->getOperand(0), !sliced);
    return sliced ? block : OnlyKeptRows(block);
  }
  const auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value it) { return RowsOf(it, sliced); });
  if (mlir::isa<ir::ReshapeOp>(op)) return operands.front();
  Operation* copy = inside_.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(
      TypeOf(result).WithShape(BlockShape(result, sliced)));
  llvm::TypeSwitch<Operation*>(copy)
      .Case<ir::IotaOp, ir::SliceOp, ir::UnsliceOp>([&](auto it) {
        it.setAxis(it.getAxis() + 1 - *ops_.RowAxes(result, sliced));
      });
  return copy->getResult(0);
}

}  // namespace lithe::lowering
