#include "dialects/lithe/properties.h"

#include "dialects/lithe/queries.h"

namespace lithe::ir {
namespace {

using mlir::Operation;
using mlir::Value;

template <typename Op>
bool PartStaysInside(Op op, Value part, Value whole) {
  const Size dim = ShapeOf(whole)[op.getAxis()];
  const Size last =
      op.getStart() + (ShapeOf(part)[op.getAxis()] - 1) * op.getStep();
  const bool rises = op.getStep() > 0;
  return IsSurelyAtMost(0, rises ? op.getStart() : last) &&
         IsSurelyAtMost((rises ? last : op.getStart()) + 1, dim);
}

// Before its check, a dim such as `n - 1` may be negative.
bool HasValidDims(Operation* op) {
  auto of_operand = [&](const Size& dim) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return llvm::is_contained(ShapeOf(operand), dim);
    });
  };
  return llvm::all_of(ShapeOf(op->getResult(0)), [&](const Size& dim) {
    return IsSurelyAtMost(0, dim) || of_operand(dim);
  });
}

}  // namespace

bool CanRunAnywhere(Operation* op) {
  auto movable = mlir::dyn_cast<Movable>(op);
  return movable && op->getNumResults() == 1 && movable.IsMovable() &&
         HasValidDims(op);
}

bool KeepsRowsApart(Operation* op, int axis) {
  auto row_wise = mlir::dyn_cast<RowWise>(op);
  return row_wise && row_wise.KeepsApart(axis);
}

Value SharedWeight(Operation* op) {
  auto weighted = mlir::dyn_cast<Weighted>(op);
  return weighted ? weighted.SharedWeight() : Value();
}

llvm::SmallVector<Value, 2> LinearOperands(Operation* op) {
  auto linear = mlir::dyn_cast<Linear>(op);
  return linear ? linear.LinearOperands() : llvm::SmallVector<Value, 2>();
}

bool IsLinear(Operation* op) {
  return op->getNumOperands() > 0 &&
         LinearOperands(op).size() == op->getNumOperands();
}

bool Chooses(Operation* op) {
  auto chooser = mlir::dyn_cast<Chooser>(op);
  return chooser && chooser.Chooses();
}

bool StaysInside(SliceOp op) { return PartStaysInside(op, op, op.getInput()); }

bool StaysInside(UnsliceOp op) {
  return PartStaysInside(op, op.getInput(), op);
}

void BroadcastOp::Restride(Size& /*offset*/, Shape& strides) {
  for (auto [stride, from, to] :
       llvm::zip_equal(strides, ShapeOf(getInput()), ShapeOf(getResult()))) {
    if (from != to) stride = 0;
  }
}

void TransposeOp::Restride(Size& /*offset*/, Shape& strides) {
  strides = llvm::map_to_vector<4>(getPermutation(),
                                   [&](int64_t axis) { return strides[axis]; });
}

void SliceOp::Restride(Size& offset, Shape& strides) {
  Size& stride = strides[getAxis()];
  offset = offset + getStart() * stride;
  stride = stride * getStep();
}

}  // namespace lithe::ir
