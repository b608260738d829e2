#include "lithe/tensor_array_expr.h"

#include "absl/strings/str_cat.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/indices.h"
#include "compiler/tracer/nodes.h"
#include "lithe/spec.h"

namespace lithe {
namespace {

using internal::AnyTraced;
using internal::ArrayNode;
using internal::OpContext;
using internal::Traced;

TensorArrayExpr ArrayResult(OpContext& op, mlir::Value array,
                            std::optional<ir::Size> fixed_size = std::nullopt) {
  if (!op.ok()) return {};
  return std::get<TensorArrayExpr>(AnyResult(op, {array, fixed_size}));
}

TensorArrayExpr Create(OpContext& op, DType dtype, const ElementShape& element,
                       std::optional<ir::Size> fixed_size) {
  if (!op.ok()) return {};
  if (std::ssize(element) > kMaxRank) {
    return op.Fail(absl::StrCat("elements have at most ", kMaxRank, " axes"));
  }
  ir::Emitter& emit = op.emit();
  mlir::Value length = emit.SizeValue(fixed_size.value_or(0));
  ir::Shape dims;
  for (const std::optional<SizeExpr>& dim : element) {
    dims.push_back(dim ? op.GetSize(*dim) : ir::Size::Varying());
    length = op.CheckSizes(length, dims.back(), ir::Predicate::kGe, 0,
                           "a dim of the elements is negative: {s0}");
  }
  if (!op.ok()) return {};
  const auto type = ir::ArrayType::get(ir::TensorType::get(
      dims, internal::ElementTypeOf(dtype, emit.getContext())));
  return ArrayResult(op, ir::ArrayCreateOp::create(emit, type, length),
                     fixed_size);
}

// The type of an element, with a new symbol for each dim that varies.
ir::TensorType NameVaryingDims(OpContext& op, ir::TensorType element) {
  for (int axis = 0; axis < element.Rank(); ++axis) {
    if (!element.getShape()[axis].IsVarying()) continue;
    element = element.WithDim(
        axis, op.FreshSymbol("element", absl::StrCat("axis ", axis,
                                                     " of an array element")));
  }
  return element;
}

TensorArrayExpr WriteSlot(OpContext& op, const AnyTraced& array,
                          mlir::Value index, const Operand& operand) {
  if (!op.ok()) return {};
  const ir::TensorType element = array.tensor_type();
  mlir::Value value = op.GetDense(operand, "an element",
                                  internal::DTypeOf(element.getElement()));
  if (!op.ok()) return {};
  const std::string mismatch =
      internal::Describe(value) + " is not an element of " + Describe(array);
  if (ir::TypeOf(value).getElement() != element.getElement() ||
      ir::TypeOf(value).Rank() != element.Rank()) {
    return op.Fail(mismatch);
  }
  for (auto [axis, dim] : llvm::enumerate(element.getShape())) {
    if (dim.IsVarying()) continue;
    value = op.MatchDim(value, axis, dim,
                        absl::StrCat(mismatch, ": axis ", axis,
                                     " is {s0}, not {s1}; declare it kVarying "
                                     "if elements differ there"));
  }
  if (!op.ok()) return {};
  return ArrayResult(op,
                     ir::ArrayWriteOp::create(op.emit(), array.values.getType(),
                                              array.values, index, value),
                     array.fixed_size);
}

}  // namespace

mlir::Value internal::ArraySize(ir::Emitter& emit, mlir::Value array) {
  return ir::ArraySizeOp::create(
      emit, ir::TensorType::get({}, emit.getI64Type()), array);
}

mlir::Value internal::ReadElement(OpContext& op, const AnyTraced& array,
                                  mlir::Value index) {
  if (!op.ok()) return nullptr;
  ir::Emitter& emit = op.emit();
  return ir::ArrayReadOp::create(emit, NameVaryingDims(op, array.tensor_type()),
                                 array.values, index,
                                 emit.getStringAttr(op.Prefix()));
}

Traced internal::JoinElements(OpContext& op, const AnyTraced& array) {
  if (!op.ok()) return {};
  if (array.tensor_type().Rank() == 0) {
    return op.Fail("the elements of " + Describe(array) +
                   " have no axis to join on; use Stack");
  }
  ir::Emitter& emit = op.emit();
  const ir::Size rows = op.FreshSymbol("length", "the length of an array");
  const ir::Size total = op.FreshSymbol("total", "the joined length");
  auto joined = ir::ArrayConcatOp::create(
      emit, NameVaryingDims(op, array.tensor_type().WithDim(0, total)),
      ir::TensorType::get({rows + 1}, emit.getI64Type()), array.values,
      op.Prefix());
  const ir::Size known_rows = array.fixed_size.value_or(rows);
  mlir::Value splits = emit.Reshape(joined.getSplits(), {known_rows + 1});
  return {joined.getValues(),
          internal::RaggedAxis{{known_rows}, splits, total}};
}

TensorArrayExpr ArrayNode::Wrap(ArrayNode node) {
  TensorArrayExpr array;
  array.node_ = std::make_shared<ArrayNode>(std::move(node));
  return array;
}

TensorArrayExpr TensorArrayExpr::Growing(DType dtype,
                                         const ElementShape& element,
                                         Location loc) {
  OpContext op("Growing", loc);
  return Create(op, dtype, element, std::nullopt);
}

TensorArrayExpr TensorArrayExpr::Fixed(DType dtype, const ElementShape& element,
                                       const Operand& size) {
  OpContext op("Fixed", size.location());
  return Create(op, dtype, element, GetCountSize(op, size, "the size"));
}

TensorArrayExpr TensorArrayExpr::Unstack(const Operand& value) {
  OpContext op("Unstack", value.location());
  const Traced x = op.Get(value);
  if (!op.ok()) return {};
  if (x.rank() == 0 || x.flat_axis() > 1) {
    return op.Fail("needs a value whose rows are dense, but got " +
                   Describe(x));
  }
  const auto type = ir::ArrayType::get(
      ir::TypeOf(x.values).WithShape(llvm::ArrayRef(x.shape()).drop_front()));
  if (!x.is_ragged()) {
    return ArrayResult(op,
                       ir::ArrayUnstackOp::create(op.emit(), type, x.values));
  }
  return ArrayResult(op, ir::ArraySplitOp::create(op.emit(), type, x.values,
                                                  x.ragged[0].splits));
}

DType TensorArrayExpr::dtype() const { return node_ ? node_->dtype : kFloat32; }

ElementShape TensorArrayExpr::element_shape() const {
  ElementShape shape;
  if (node_ == nullptr) return shape;
  for (const ir::Size& dim : node_->element_shape) {
    shape.emplace_back();
    if (dim.IsVarying()) continue;
    shape.back() = internal::SizeNode::Wrap(dim, node_->birth.trace);
  }
  return shape;
}

std::string TensorArrayExpr::ToString() const {
  return node_ ? internal::DescribeArray(node_->dtype, node_->element_shape)
               : "empty";
}

Expr TensorArrayExpr::Size(Location loc) const {
  OpContext op("Size", loc);
  const AnyTraced array = GetAny(op, *this);
  if (!op.ok()) return {};
  return op.Result(array.fixed_size
                       ? op.emit().SizeValue(*array.fixed_size)
                       : internal::ArraySize(op.emit(), array.values));
}

Expr TensorArrayExpr::Read(const Operand& index) const {
  OpContext op("Read", index.location());
  const AnyTraced array = GetAny(op, *this);
  mlir::Value slot = GetCountValue(op, index, "the index");
  if (!op.ok()) return {};
  // The read checks this too, but goes if only its gradient is used.
  const mlir::Value size = internal::ArraySize(op.emit(), array.values);
  slot =
      op.Check(op.emit().Compare(ir::Predicate::kLt, slot, size), slot,
               "index {v0} is out of range for an array of {v1}", {slot, size});
  return op.Result(ReadElement(op, array, slot));
}

TensorArrayExpr TensorArrayExpr::Write(const Operand& index,
                                       const Operand& value) const {
  OpContext op("Write", index.location());
  const AnyTraced array = GetAny(op, *this);
  mlir::Value slot = GetCountValue(op, index, "the index");
  if (op.ok() && array.fixed_size) {
    ir::Emitter& emit = op.emit();
    slot = op.Check(
        emit.Compare(ir::Predicate::kLt, slot,
                     emit.SizeValue(*array.fixed_size)),
        slot, "index {v0} is out of range for an array fixed at size {s0}",
        slot, *array.fixed_size);
  }
  return WriteSlot(op, array, slot, value);
}

TensorArrayExpr TensorArrayExpr::Append(const Operand& value) const {
  OpContext op("Append", value.location());
  const AnyTraced array = GetAny(op, *this);
  if (!op.ok()) return {};
  if (array.fixed_size) {
    return op.Fail(Describe(array) +
                   " cannot grow; use Write, or TensorArrayExpr::Growing");
  }
  return WriteSlot(op, array, internal::ArraySize(op.emit(), array.values),
                   value);
}

Expr TensorArrayExpr::Stack(Location loc) const {
  OpContext op("Stack", loc);
  const AnyTraced array = GetAny(op, *this);
  if (!op.ok()) return {};
  const ir::TensorType element = NameVaryingDims(op, array.tensor_type());
  ir::Shape shape = {op.FreshSymbol("length", "the length of an array")};
  llvm::append_range(shape, element.getShape());
  mlir::Value stacked = ir::ArrayStackOp::create(
      op.emit(), element.WithShape(shape), array.values, op.Prefix());
  if (array.fixed_size) shape[0] = *array.fixed_size;
  return op.Result(op.emit().Reshape(stacked, shape));
}

Expr TensorArrayExpr::Concat(Location loc) const {
  OpContext op("Concat", loc);
  return op.Result(JoinElements(op, GetAny(op, *this)).values);
}

Expr TensorArrayExpr::ToRagged(Location loc) const {
  OpContext op("ToRagged", loc);
  return op.Result(JoinElements(op, GetAny(op, *this)));
}

}  // namespace lithe
