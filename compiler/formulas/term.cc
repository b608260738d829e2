#include "compiler/formulas/term.h"

#include <algorithm>
#include <limits>

namespace lithe::internal {

using ir::BinaryKind;
using ir::Predicate;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Term Term::Like(const Other& other) const {
  if (auto* number = std::get_if<double>(&other.value_)) {
    return With(emit_->Fill(type(), *number));
  }
  if (auto* value = std::get_if<Value>(&other.value_)) {
    return With(emit_->Broadcast(*value, shape()));
  }
  const Size& size = std::get<Size>(other.value_);
  if (size.IsStatic()) return With(emit_->FillInteger(type(), size.constant()));
  return Like(emit_->Cast(emit_->SizeValue(size), type().getElement()));
}

static double LargestFloat(ir::TensorType type) {
  const auto& semantics =
      mlir::cast<mlir::FloatType>(type.getElement()).getFloatSemantics();
  return llvm::APFloat::getLargest(semantics).convertToDouble();
}

Term Term::Lowest() const {
  if (type().IsFloat()) return Like(-LargestFloat(type()));
  return With(emit_->Identity(type(), ir::Reduction::kMax));
}

Term Term::Highest() const {
  if (type().IsFloat()) return Like(LargestFloat(type()));
  return With(emit_->Identity(type(), ir::Reduction::kMin));
}

Term Term::Apply(ir::UnaryKind kind) const {
  return With(emit_->Unary(kind, value_));
}
Term Term::Apply(BinaryKind kind, const Other& rhs) const {
  return With(emit_->Binary(kind, value_, Like(rhs)));
}
Term Term::Compare(Predicate predicate, const Other& rhs) const {
  return With(emit_->Compare(predicate, value_, Like(rhs)));
}
Term Term::Cast(mlir::Type element) const {
  return With(emit_->Cast(value_, element));
}
Term Term::Reshape(llvm::ArrayRef<Size> shape) const {
  return With(emit_->Reshape(value_, shape));
}
Term Term::At(Value indices) const {
  return With(emit_->Gather(value_, indices));
}
Term Term::SumTo(llvm::ArrayRef<Size> target) const {
  llvm::SmallVector<int64_t> axes;
  for (auto [axis, dim] : llvm::enumerate(shape())) {
    if (dim != target[axis]) axes.push_back(axis);
  }
  return With(emit_->Reduce(ir::Reduction::kSum, value_, axes));
}
Term Term::StopGradient() const {
  return With(ir::StopGradientOp::create(*emit_, type(), value_));
}

Term Term::operator+(const Other& rhs) const {
  return Apply(BinaryKind::kAdd, rhs);
}
Term Term::operator-(const Other& rhs) const {
  return Apply(BinaryKind::kSub, rhs);
}
Term Term::operator*(const Other& rhs) const {
  auto* size = std::get_if<Size>(&rhs.value_);
  return size && *size == 1 ? *this : Apply(BinaryKind::kMul, rhs);
}
Term Term::operator/(const Other& rhs) const {
  return Apply(BinaryKind::kDiv, rhs);
}
Term Term::operator&(const Other& rhs) const {
  return Apply(BinaryKind::kAnd, rhs);
}
Term Term::operator|(const Other& rhs) const {
  return Apply(BinaryKind::kOr, rhs);
}
Term Term::operator<(const Other& rhs) const {
  return Compare(Predicate::kLt, rhs);
}
Term Term::operator<=(const Other& rhs) const {
  return Compare(Predicate::kLe, rhs);
}
Term Term::operator>(const Other& rhs) const {
  return Compare(Predicate::kGt, rhs);
}
Term Term::operator>=(const Other& rhs) const {
  return Compare(Predicate::kGe, rhs);
}
Term Term::Equals(const Other& rhs) const {
  return Compare(Predicate::kEq, rhs);
}
Term Term::Differs(const Other& rhs) const {
  return Compare(Predicate::kNe, rhs);
}

Term Iota(ir::Emitter& emit, llvm::ArrayRef<Size> shape, int axis) {
  return {emit, emit.Iota(shape, axis)};
}

Term Where(const Term& condition, const Term& on_true,
           const Term::Other& on_false) {
  ir::Emitter& emit = on_true.emit();
  Value stretched = on_true.Like(condition);
  return {emit, emit.Select(stretched, on_true, on_true.Like(on_false))};
}

Term AtLeast(const Term& x, const Term::Other& bound) {
  return x.Apply(BinaryKind::kMax, bound);
}
Term AtMost(const Term& x, const Term::Other& bound) {
  return x.Apply(BinaryKind::kMin, bound);
}
Term Quotient(const Term& x, const Term::Other& divisor) {
  return x.Apply(BinaryKind::kFloorDiv, divisor);
}

Term WithGradient(llvm::ArrayRef<Value> inputs, const Term& output,
                  llvm::function_ref<ValueList(Term)> backward) {
  ir::Emitter& emit = output.emit();
  Value value = output;
  auto custom = ir::CustomGradientOp::create(
      emit, mlir::TypeRange(value.getType()), inputs, mlir::ValueRange(value));
  mlir::OpBuilder::InsertionGuard guard(emit);
  mlir::Block* block = emit.createBlock(&custom.getBackward(), {},
                                        {value.getType()}, {emit.getLoc()});
  ir::YieldOp::create(emit, backward(Term(emit, block->getArgument(0))));
  return {emit, custom.getResult(0)};
}

ir::Shape Join(llvm::ArrayRef<Size> first, llvm::ArrayRef<Size> second) {
  ir::Shape shape(first);
  llvm::append_range(shape, second);
  return shape;
}

Value MoveAxes(ir::Emitter& emit, Value x, int from, int count, int to) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(ShapeOf(x).size()));
  int64_t* axes = order.begin();
  if (to < from) {
    std::rotate(axes + to, axes + from, axes + from + count);
  } else {
    std::rotate(axes + from, axes + from + count, axes + to + count);
  }
  return emit.Transpose(x, order);
}

Value SliceAxis(ir::Emitter& emit, Value x, int axis, const Size& start,
                const Size& length, int64_t step) {
  if (length == 0) return emit.Slice(x, axis, 0, 0);
  return emit.Slice(x, axis, start, length, step);
}

Value GatherAxis(ir::Emitter& emit, Value x, int axis, Value indices) {
  Term rows(emit, MoveAxes(emit, x, axis, 1, 0));
  Term taken = rows.At(Term(emit, indices).Flatten())
                   .Reshape(Join(ShapeOf(indices), rows.shape().drop_front()));
  return MoveAxes(emit, taken, 0, ShapeOf(indices).size(), axis);
}

Value PadAxis(ir::Emitter& emit, Value x, int axis, const Size& before,
              const Size& after, Value fill) {
  if (before == 0 && after == 0) return x;
  Size end = before + ShapeOf(x)[axis];
  Term padded(emit, emit.Unslice(x, axis, before, end + after));
  if (!fill) return padded;
  ir::Shape line(ShapeOf(x).size(), 1);
  line[axis] = end + after;
  Term position = Iota(emit, line, axis);
  return Where((position >= before) & (position < end), padded, fill);
}

Value MultiplyMatrices(ir::Emitter& emit, Value lhs, Value rhs) {
  if (ir::TypeOf(lhs).IsFloat()) return emit.Matmul(lhs, rhs);
  llvm::ArrayRef<Size> batch = ShapeOf(lhs).drop_back(2);
  Size m = ShapeOf(lhs)[batch.size()];
  Size k = ShapeOf(lhs).back();
  Size n = ShapeOf(rhs).back();
  Term left(emit, emit.Broadcast(emit.Reshape(lhs, Join(batch, {m, k, 1})),
                                 Join(batch, {m, k, n})));
  Term products = left * emit.Reshape(rhs, Join(batch, {1, k, n}));
  int64_t shared = batch.size() + 1;
  return emit.Reshape(emit.Reduce(ir::Reduction::kSum, products, {shared}),
                      Join(batch, {m, n}));
}

Value MultiplyLastAxis(ir::Emitter& emit, Value lhs, Value rhs) {
  llvm::ArrayRef<Size> leading = ShapeOf(lhs).drop_back();
  Value matrix = emit.Reshape(lhs, {ir::Product(leading), ShapeOf(lhs).back()});
  return emit.Reshape(MultiplyMatrices(emit, matrix, rhs),
                      Join(leading, {ShapeOf(rhs).back()}));
}

}  // namespace lithe::internal
