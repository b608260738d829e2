// Verifies the ops of tensor_ops.td.

#include "dialects/lithe/verify_rules.h"

namespace lithe::ir {
namespace {

using mlir::success;

bool IsBool(mlir::Type element) { return element.isInteger(1); }

TensorType WithIntegers(mlir::Value tensor, int width) {
  return TypeOf(tensor).WithElement(
      mlir::IntegerType::get(tensor.getContext(), width));
}

bool Takes(UnaryKind kind, mlir::Type element) {
  switch (kind) {
    case UnaryKind::kNot:
      return IsBool(element);
    case UnaryKind::kNeg:
    case UnaryKind::kAbs:
    case UnaryKind::kSign:
      return !IsBool(element);
    default:
      return element.isFloat();
  }
}

bool Takes(BinaryKind kind, mlir::Type element) {
  switch (kind) {
    case BinaryKind::kAnd:
    case BinaryKind::kOr:
      return IsBool(element);
    case BinaryKind::kDiv:
    case BinaryKind::kPow:
    case BinaryKind::kAtan2:
    case BinaryKind::kFmod:
    case BinaryKind::kCopySign:
      return element.isFloat();
    case BinaryKind::kFloorDiv:
    case BinaryKind::kFloorMod:
    case BinaryKind::kBitAnd:
    case BinaryKind::kBitOr:
    case BinaryKind::kBitXor:
    case BinaryKind::kShiftLeft:
    case BinaryKind::kShiftRight:
      return !element.isFloat() && !IsBool(element);
    default:
      return !IsBool(element);
  }
}

bool Takes(Reduction kind, mlir::Type element) {
  if (kind == Reduction::kSet) return false;
  return !IsBool(element) || kind == Reduction::kMax || kind == Reduction::kMin;
}

template <typename Op>
bool KindTakesElement(Op op) {
  const mlir::Type element = TypeOf(op.getResult()).getElement();
  if (Takes(op.getKind(), element)) return true;
  op.emitOpError(stringifyEnum(op.getKind())) << " does not take " << element;
  return false;
}

// `part` is the elements of `whole` at start, start + step, and so on.
template <typename Op>
bool VerifyStrided(Op op, mlir::Value part, mlir::Value whole) {
  const Rules rules(op);
  const int64_t axis = op.getAxis();
  if (!rules.Axis(axis, part) ||
      !rules.Rank("result", op.getResult(), TypeOf(op.getInput()).Rank()) ||
      !rules.Require(op.getStep() != 0, "step must not be 0") ||
      !rules.Result(
          TypeOf(op.getInput()).WithDim(axis, ShapeOf(op.getResult())[axis]))) {
    return false;
  }
  const Size length = ShapeOf(part)[axis];
  if (ProveAtMost(1, length) != Truth::kTrue) return true;
  auto may_be_inside = [&](const Size& index) {
    return ProveAtMost(0, index) != Truth::kFalse &&
           ProveAtMost(index + 1, ShapeOf(whole)[axis]) != Truth::kFalse;
  };
  return rules.Require(
      may_be_inside(op.getStart()) &&
          may_be_inside(op.getStart() + (length - 1) * op.getStep()),
      "reaches outside its axis");
}

}  // namespace

mlir::LogicalResult ConstantOp::verify() {
  const Rules rules(*this);
  auto value = mlir::dyn_cast<mlir::DenseIntOrFPElementsAttr>(getValue());
  if (!rules.Require(value != nullptr, "needs dense numbers")) {
    return mlir::failure();
  }
  const llvm::ArrayRef<int64_t> dims = value.getType().getShape();
  return success(rules.Result(TensorType::get(Shape(dims.begin(), dims.end()),
                                              value.getElementType())));
}

mlir::LogicalResult FillOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Require(mlir::isa<mlir::FloatAttr, mlir::IntegerAttr>(getValue()),
                    "needs a float or an integer") &&
      rules.Result(TypeOf(getResult()).WithElement(getValue().getType())));
}

mlir::LogicalResult IotaOp::verify() {
  const Rules rules(*this);
  return success(rules.Axis(getAxis(), getResult()) &&
                 rules.Result(WithIntegers(getResult(), 64)));
}

mlir::LogicalResult SizeOp::verify() {
  return success(Rules(*this).Integers("result", getResult(), 64, 0));
}

mlir::LogicalResult BindSizeOp::verify() {
  const Rules rules(*this);
  return success(rules.Integers("input", getInput(), 64, 0) &&
                 rules.Integers("result", getResult(), 1, 2) &&
                 rules.Require(!ShapeOf(getResult())[0].AsSymbol().empty() &&
                                   ShapeOf(getResult())[1] == 0,
                               "result must have the shape [symbol, 0]"));
}

mlir::LogicalResult RandomBitsOp::verify() {
  const Rules rules(*this);
  return success(rules.Integers("key", getKey(), 64, 0) &&
                 rules.Result(WithIntegers(getResult(), 32)));
}

mlir::LogicalResult UnaryOp::verify() {
  return success(Rules(*this).Result(getInput().getType()) &&
                 KindTakesElement(*this));
}

mlir::LogicalResult BinaryOp::verify() {
  const Rules rules(*this);
  return success(rules.Type("rhs", getRhs().getType(), getLhs().getType()) &&
                 rules.Result(getLhs().getType()) && KindTakesElement(*this));
}

mlir::LogicalResult CompareOp::verify() {
  const Rules rules(*this);
  return success(rules.Type("rhs", getRhs().getType(), getLhs().getType()) &&
                 rules.Result(WithIntegers(getLhs(), 1)));
}

mlir::LogicalResult SelectOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Type("condition", getCondition().getType(),
                 WithIntegers(getOnTrue(), 1)) &&
      rules.Type("on_false", getOnFalse().getType(), getOnTrue().getType()) &&
      rules.Result(getOnTrue().getType()));
}

mlir::LogicalResult CastOp::verify() {
  return success(
      Rules(*this).Result(TypeOf(getResult()).WithShape(ShapeOf(getInput()))));
}

mlir::LogicalResult BroadcastOp::verify() {
  const Rules rules(*this);
  return success(
      rules.SameElement(getInput(), getResult()) &&
      rules.Rank("result", getResult(), TypeOf(getInput()).Rank()) &&
      rules.Require(llvm::equal(ShapeOf(getInput()), ShapeOf(getResult()),
                                [](const Size& from, const Size& to) {
                                  return from == 1 || from == to;
                                }),
                    "can only stretch axes of static size 1"));
}

mlir::LogicalResult ReshapeOp::verify() {
  const Rules rules(*this);
  return success(rules.SameElement(getInput(), getResult()) &&
                 rules.MayEqual("element count", TypeOf(getResult()).Count(),
                                TypeOf(getInput()).Count()));
}

mlir::LogicalResult TransposeOp::verify() {
  const Rules rules(*this);
  const TensorType input = TypeOf(getInput());
  if (!rules.Count("axes", getPermutation().size(), input.Rank())) {
    return mlir::failure();
  }
  Shape shape;
  for (int64_t axis : getPermutation()) {
    if (!rules.Axis(axis, getInput()) ||
        !rules.Require(llvm::count(getPermutation(), axis) == 1,
                       "repeats an axis")) {
      return mlir::failure();
    }
    shape.push_back(input.getShape()[axis]);
  }
  return success(rules.Result(input.WithShape(shape)));
}

mlir::LogicalResult SliceOp::verify() {
  return success(VerifyStrided(*this, getResult(), getInput()));
}

mlir::LogicalResult UnsliceOp::verify() {
  return success(VerifyStrided(*this, getInput(), getResult()));
}

mlir::LogicalResult GatherOp::verify() {
  const Rules rules(*this);
  return success(
      rules.MinRank("input", getInput(), 1) && rules.Indices(getIndices()) &&
      rules.Result(TypeOf(getInput()).WithDim(0, ShapeOf(getIndices())[0])));
}

mlir::LogicalResult ScatterOp::verify() {
  const Rules rules(*this);
  return success(
      (getKind() == Reduction::kSet || KindTakesElement(*this)) &&
      rules.MinRank("base", getBase(), 1) && rules.Indices(getIndices()) &&
      rules.Type("updates", getUpdates().getType(),
                 TypeOf(getBase()).WithDim(0, ShapeOf(getIndices())[0])) &&
      rules.Result(getBase().getType()));
}

mlir::LogicalResult ConcatOp::verify() {
  const Rules rules(*this);
  const int64_t axis = getAxis();
  if (!rules.Require(!getInputs().empty(), "needs an input")) {
    return mlir::failure();
  }
  const TensorType result = TypeOf(getResult());
  Size total;
  for (mlir::Value input : getInputs()) {
    if (!rules.Rank("input", input, result.Rank()) ||
        !rules.Axis(axis, input) ||
        !rules.Type("input", input.getType(),
                    result.WithDim(axis, ShapeOf(input)[axis]))) {
      return mlir::failure();
    }
    total = total + ShapeOf(input)[axis];
  }
  return success(rules.Result(result.WithDim(axis, total)));
}

mlir::LogicalResult ReduceOp::verify() {
  const Rules rules(*this);
  Shape shape(ShapeOf(getInput()));
  int64_t previous = -1;
  for (int64_t axis : getAxes()) {
    if (!rules.Axis(axis, getInput()) ||
        !rules.Require(axis > previous, "axes must ascend")) {
      return mlir::failure();
    }
    shape[axis] = 1;
    previous = axis;
  }
  return success(KindTakesElement(*this) &&
                 rules.Result(TypeOf(getInput()).WithShape(shape)));
}

mlir::LogicalResult SegmentReduceOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Require(getKind() != Reduction::kProd, "does not take prod") &&
      KindTakesElement(*this) && rules.MinRank("input", getInput(), 1) &&
      rules.Splits(getSplits()) &&
      rules.Result(TypeOf(getInput()).WithDim(0, ShapeOf(getSplits())[0] - 1)));
}

mlir::LogicalResult MatmulOp::verify() {
  const Rules rules(*this);
  const TensorType lhs = TypeOf(getLhs());
  const int rank = lhs.Rank();
  if (!rules.Require(lhs.IsFloat(), "takes floats") ||
      !rules.Require(!getRounds() || lhs.getElement().isF32(),
                     "rounds only f32") ||
      !rules.MinRank("lhs", getLhs(), 2) ||
      !rules.Rank("rhs", getRhs(), rank)) {
    return mlir::failure();
  }
  const TensorType result = lhs.WithDim(rank - 1, ShapeOf(getRhs()).back());
  return success(rules.Type("rhs", getRhs().getType(),
                            result.WithDim(rank - 2, lhs.getShape().back())) &&
                 rules.Result(result));
}

mlir::LogicalResult ArgsortOp::verify() {
  const Rules rules(*this);
  return success(rules.MinRank("input", getInput(), 1) &&
                 rules.Result(WithIntegers(getInput(), 64)));
}

mlir::LogicalResult RowIdsOp::verify() {
  const Rules rules(*this);
  return success(rules.Splits(getSplits()) &&
                 rules.Integers("result", getResult(), 64, 1));
}

mlir::LogicalResult PackRowsOp::verify() {
  const Rules rules(*this);
  if (!rules.Splits(getSplits())) return mlir::failure();
  const TensorType rows =
      TypeOf(getSplits()).WithDim(0, ShapeOf(getSplits())[0] - 1);
  return success(rules.Integers("step_splits", getStepSplits(), 64, 1) &&
                 rules.Type("row_order", getRowOrder().getType(), rows) &&
                 rules.Type("row_place", getRowPlace().getType(), rows) &&
                 rules.Integers("token_order", getTokenOrder(), 64, 1) &&
                 rules.Type("token_place", getTokenPlace().getType(),
                            getTokenOrder().getType()));
}

}  // namespace lithe::ir
