// Verifies the ops of array_ops.td.

#include "dialects/lithe/verify_rules.h"

namespace lithe::ir {
namespace {

using mlir::success;

// Whether the slots of `array` can hold a `type`.
bool Holds(mlir::Operation* op, mlir::Value array, mlir::Type type) {
  if (FitsElement(mlir::cast<ArrayType>(array.getType()).getElement(), type)) {
    return true;
  }
  op->emitOpError() << type << " is not an element of " << array.getType();
  return false;
}

TensorType WithoutFirstAxis(mlir::Value tensor) {
  return TypeOf(tensor).WithShape(ShapeOf(tensor).drop_front());
}

}  // namespace

mlir::LogicalResult ArrayCreateOp::verify() {
  return success(Rules(*this).Integers("length", getLength(), 64, 0));
}

mlir::LogicalResult ArraySizeOp::verify() {
  return success(Rules(*this).Integers("result", getResult(), 64, 0));
}

mlir::LogicalResult ArrayWriteOp::verify() {
  const Rules rules(*this);
  return success(rules.Integers("index", getIndex(), 64, 0) &&
                 rules.Result(getArray().getType()) &&
                 Holds(*this, getResult(), getValue().getType()));
}

mlir::LogicalResult ArrayEraseOp::verify() {
  const Rules rules(*this);
  return success(rules.Integers("index", getIndex(), 64, 0) &&
                 rules.Result(getArray().getType()));
}

mlir::LogicalResult ArrayReadOp::verify() {
  return success(Rules(*this).Integers("index", getIndex(), 64, 0) &&
                 Holds(*this, getArray(), getResult().getType()));
}

mlir::LogicalResult ArrayAddOp::verify() {
  const Rules rules(*this);
  return success(rules.Type("rhs", getRhs().getType(), getLhs().getType()) &&
                 rules.Result(getLhs().getType()));
}

mlir::LogicalResult ArrayFillOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Type("like", getLike().getType(), getArray().getType()) &&
      rules.Result(getArray().getType()));
}

mlir::LogicalResult ArrayStackOp::verify() {
  return success(Rules(*this).MinRank("result", getResult(), 1) &&
                 Holds(*this, getArray(), WithoutFirstAxis(getResult())));
}

mlir::LogicalResult ArrayConcatOp::verify() {
  const Rules rules(*this);
  return success(rules.MinRank("values", getValues(), 1) &&
                 rules.Splits(getSplits()) &&
                 Holds(*this, getArray(),
                       TypeOf(getValues()).WithDim(0, Size::Varying())));
}

mlir::LogicalResult ArrayUnstackOp::verify() {
  return success(Rules(*this).MinRank("input", getInput(), 1) &&
                 Holds(*this, getResult(), WithoutFirstAxis(getInput())));
}

mlir::LogicalResult ArraySplitOp::verify() {
  const Rules rules(*this);
  return success(rules.MinRank("values", getValues(), 1) &&
                 rules.Splits(getSplits()) &&
                 Holds(*this, getResult(),
                       TypeOf(getValues()).WithDim(0, Size::Varying())));
}

}  // namespace lithe::ir
