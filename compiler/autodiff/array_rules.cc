// Gradient rules of tensor arrays. A cotangent is sparse, and a read or a write
// touches one of its slots, so each costs as little as the forward op.

#include "compiler/autodiff/rule.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;

// The cotangent of `value` as an array holds it: in the value's own type.
Value ForArray(Value value, Pullback& p) {
  auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
  return type ? p.Cast(p.Of(value), type.getElement()) : p.Of(value);
}

template <typename Op>
Value WithoutSlot(Op op, Pullback& p) {
  Value g = p.Of(op);
  return ir::ArrayEraseOp::create(p, g.getType(), g, op.getIndex());
}

void PullWrite(ir::ArrayWriteOp op, Pullback& p) {
  p.Give(op.getValue(), [&]() -> Value {
    mlir::Type type = op.getValue().getType();
    if (mlir::isa<ir::ArrayType>(type)) type = AnyShape(type);
    return ir::ArrayReadOp::create(p, type, p.Of(op), op.getIndex(),
                                   mlir::StringAttr());
  });
  p.Give(op.getArray(), [&] { return WithoutSlot(op, p); });
}

void PullErase(ir::ArrayEraseOp op, Pullback& p) {
  p.Give(op.getArray(), WithoutSlot(op, p));
}

void PullRead(ir::ArrayReadOp op, Pullback& p) {
  Value g = ForArray(op, p);
  p.At(op.getArray()).AddIndexed({g, op.getIndex(), p.getLoc()});
}

void PullAdd(ir::ArrayAddOp op, Pullback& p) {
  p.Give(op.getLhs(), p.Of(op));
  p.Give(op.getRhs(), p.Of(op));
}

void ConnectFill(ir::ArrayFillOp op, Dependences& graph) {
  graph.Connect(op.getArray(), op);
}

void PullFill(ir::ArrayFillOp op, Pullback& p) {
  p.Give(op.getArray(), p.Of(op));
}

void PullStack(ir::ArrayStackOp op, Pullback& p) {
  p.Give(op.getArray(),
         Value(ir::ArrayUnstackOp::create(p, AnyShape(op.getArray().getType()),
                                          ForArray(op, p))));
}

void PullConcat(ir::ArrayConcatOp op, Pullback& p) {
  p.Give(op.getArray(), Value(ir::ArraySplitOp::create(
                            p, AnyShape(op.getArray().getType()),
                            ForArray(op.getValues(), p), op.getSplits())));
}

// The cotangent of `array` with every slot written.
Value Dense(Value array, Pullback& p) {
  return ir::ArrayFillOp::create(p, array.getType(), p.Of(array), array);
}

// The type of the elements of `array` joined, with `inner` of their dims left.
// The dims that an op would bind get symbols of their own.
ir::TensorType JoinedType(Value array, int inner, Pullback& p) {
  auto element = mlir::cast<ir::TensorType>(
      mlir::cast<ir::ArrayType>(array.getType()).getElement());
  ir::Shape shape = {ir::Size::Varying()};
  llvm::append_range(shape, element.getShape().take_back(inner));
  for (ir::Size& dim : shape) {
    if (dim.IsVarying()) dim = p.namer().Fresh("joined");
  }
  return element.WithShape(shape);
}

constexpr char kWhere[] = "the gradient of a tensor array";

void PullUnstack(ir::ArrayUnstackOp op, Pullback& p) {
  const ir::TensorType type = ir::TypeOf(op.getInput());
  Value stacked = ir::ArrayStackOp::create(
      p, JoinedType(op, type.Rank() - 1, p), Dense(op, p), kWhere);
  p.Give(op.getInput(), p.Reshape(stacked, type.getShape()));
}

void PullSplit(ir::ArraySplitOp op, Pullback& p) {
  const ir::TensorType type = ir::TypeOf(op.getValues());
  const ir::TensorType values = JoinedType(op, type.Rank() - 1, p);
  const ir::TensorType splits =
      ir::TypeOf(op.getSplits()).WithDim(0, p.namer().Fresh("joined") + 1);
  auto joined =
      ir::ArrayConcatOp::create(p, values, splits, Dense(op, p), kWhere);
  p.Give(op.getValues(), p.Reshape(joined.getValues(), type.getShape()));
}

}  // namespace

void AttachArrayRules(mlir::MLIRContext& context) {
  AttachRule<ir::ArrayWriteOp, PullWrite>(context);
  AttachRule<ir::ArrayEraseOp, PullErase>(context);
  AttachRule<ir::ArrayReadOp, PullRead>(context);
  AttachRule<ir::ArrayAddOp, PullAdd>(context);
  AttachRule<ir::ArrayFillOp, PullFill, ConnectFill>(context);
  AttachRule<ir::ArrayStackOp, PullStack>(context);
  AttachRule<ir::ArrayConcatOp, PullConcat>(context);
  AttachRule<ir::ArrayUnstackOp, PullUnstack>(context);
  AttachRule<ir::ArraySplitOp, PullSplit>(context);
}

}  // namespace lithe::autodiff
