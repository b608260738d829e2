#include "dialects/lithe/emitter.h"

#include "dialects/lithe/queries.h"

namespace lithe::ir {

using mlir::Value;

Value Emitter::Fill(TensorType type, double value) {
  if (!type.IsFloat()) return FillInteger(type, static_cast<int64_t>(value));
  return FillOp::create(*this, type, getFloatAttr(type.getElement(), value));
}

Value Emitter::FillInteger(TensorType type, int64_t value) {
  if (auto real = mlir::dyn_cast<mlir::FloatType>(type.getElement())) {
    // By way of a double, it could be rounded twice.
    llvm::APFloat number(real.getFloatSemantics());
    number.convertFromAPInt(llvm::APInt(64, value), /*IsSigned=*/true,
                            llvm::APFloat::rmNearestTiesToEven);
    return FillOp::create(*this, type, getFloatAttr(real, number));
  }
  if (type.getElement().isInteger(1)) {
    return FillOp::create(*this, type, getBoolAttr(value != 0));
  }
  return FillOp::create(*this, type, getIntegerAttr(type.getElement(), value));
}

Value Emitter::Identity(TensorType type, Reduction kind) {
  return FillOp::create(*this, type,
                        ReductionIdentity(kind, type.getElement()));
}

Value Emitter::Iota(llvm::ArrayRef<Size> shape, int axis) {
  return IotaOp::create(*this, TensorType::get(shape, getI64Type()), axis);
}

Value Emitter::SizeValue(const Size& size) {
  TensorType type = TensorType::get({}, getI64Type());
  if (size.IsStatic()) return FillInteger(type, size.constant());
  return SizeOp::create(*this, type, size);
}

Value Emitter::Carrier(llvm::ArrayRef<Size> dims) {
  Shape shape(dims);
  shape.push_back(0);
  return FillInteger(TensorType::get(shape, getI1Type()), 0);
}

Value Emitter::BindSize(Value scalar, const Size& symbol) {
  return BindSizeOp::create(*this, TensorType::get({symbol, 0}, getI1Type()),
                            scalar);
}

Value Emitter::Unary(UnaryKind kind, Value x) {
  return UnaryOp::create(*this, x.getType(), kind, x);
}

Value Emitter::Binary(BinaryKind kind, Value lhs, Value rhs) {
  return BinaryOp::create(*this, lhs.getType(), kind, lhs, rhs);
}

Value Emitter::Compare(Predicate predicate, Value lhs, Value rhs) {
  return CompareOp::create(*this, TypeOf(lhs).WithElement(getI1Type()),
                           predicate, lhs, rhs);
}

Value Emitter::Select(Value condition, Value on_true, Value on_false) {
  return SelectOp::create(*this, on_true.getType(), condition, on_true,
                          on_false);
}

Value Emitter::Cast(Value x, mlir::Type element) {
  if (TypeOf(x).getElement() == element) return x;
  return CastOp::create(*this, TypeOf(x).WithElement(element), x);
}

Value Emitter::Broadcast(Value x, llvm::ArrayRef<Size> shape) {
  Shape padded(shape.size() - ShapeOf(x).size(), 1);
  llvm::append_range(padded, ShapeOf(x));
  x = Reshape(x, padded);
  if (ShapeOf(x) == shape) return x;
  return BroadcastOp::create(*this, TypeOf(x).WithShape(shape), x);
}

Value Emitter::Reshape(Value x, llvm::ArrayRef<Size> shape) {
  if (ShapeOf(x) == shape) return x;
  return ReshapeOp::create(*this, TypeOf(x).WithShape(shape), x);
}

Value Emitter::Transpose(Value x, llvm::ArrayRef<int64_t> permutation) {
  if (llvm::is_sorted(permutation)) return x;
  Shape shape;
  for (int64_t axis : permutation) shape.push_back(ShapeOf(x)[axis]);
  return TransposeOp::create(*this, TypeOf(x).WithShape(shape), x, permutation);
}

Value Emitter::TransposeMatrices(Value x) {
  int rank = TypeOf(x).Rank();
  auto permutation = llvm::to_vector(llvm::seq<int64_t>(rank));
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return Transpose(x, permutation);
}

Value Emitter::Slice(Value x, int axis, const Size& start, const Size& length,
                     int64_t step) {
  if (start == 0 && step == 1 && length == ShapeOf(x)[axis]) return x;
  return SliceOp::create(*this, TypeOf(x).WithDim(axis, length), x, axis, start,
                         step);
}

Value Emitter::Unslice(Value x, int axis, const Size& start, const Size& length,
                       int64_t step) {
  if (start == 0 && step == 1 && length == ShapeOf(x)[axis]) return x;
  return UnsliceOp::create(*this, TypeOf(x).WithDim(axis, length), x, axis,
                           start, step);
}

Value Emitter::Gather(Value x, Value indices) {
  return GatherOp::create(*this, TypeOf(x).WithDim(0, ShapeOf(indices)[0]), x,
                          indices);
}

Value Emitter::Scatter(Reduction kind, Value base, Value indices,
                       Value updates) {
  return ScatterOp::create(*this, base.getType(), kind, base, indices, updates);
}

Value Emitter::Concat(mlir::ValueRange inputs, int axis) {
  if (inputs.size() == 1) return inputs.front();
  // A kernel has code for each input, so a long list is joined in stages, whose
  // kernels are alike.
  constexpr size_t kMostInputs = 128;
  constexpr size_t kInputsOfStage = 16;
  if (inputs.size() > kMostInputs) {
    llvm::SmallVector<Value> joined;
    for (size_t i = 0; i < inputs.size(); i += kInputsOfStage) {
      joined.push_back(
          Concat(inputs.drop_front(i).take_front(kInputsOfStage), axis));
    }
    return Concat(joined, axis);
  }
  Size length = 0;
  for (Value input : inputs) length = length + ShapeOf(input)[axis];
  return ConcatOp::create(*this, TypeOf(inputs.front()).WithDim(axis, length),
                          inputs, axis);
}

Value Emitter::Reduce(Reduction kind, Value x, llvm::ArrayRef<int64_t> axes) {
  Shape shape(ShapeOf(x));
  for (int64_t axis : axes) shape[axis] = 1;
  if (ShapeOf(x) == llvm::ArrayRef(shape)) return x;
  return ReduceOp::create(*this, TypeOf(x).WithShape(shape), kind, x, axes);
}

Value Emitter::SegmentReduce(Reduction kind, Value x, Value splits) {
  return SegmentReduceOp::create(
      *this, TypeOf(x).WithDim(0, ShapeOf(splits)[0] - 1), kind, x, splits);
}

Value Emitter::Matmul(Value lhs, Value rhs, bool rounds) {
  TensorType type = TypeOf(lhs);
  return MatmulOp::create(*this,
                          type.WithDim(type.Rank() - 1, ShapeOf(rhs).back()),
                          lhs, rhs, rounds);
}

Value Emitter::Cumsum(Value x, int axis, bool exclusive, bool reverse) {
  return CumsumOp::create(*this, x.getType(), x, axis, exclusive, reverse);
}

Value Emitter::RowIds(Value splits, const Size& total) {
  return RowIdsOp::create(*this, TensorType::get({total}, getI64Type()),
                          splits);
}

}  // namespace lithe::ir
