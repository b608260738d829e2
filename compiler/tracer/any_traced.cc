#include "compiler/tracer/any_traced.h"

#include "absl/strings/str_cat.h"
#include "compiler/tracer/limits.h"
#include "compiler/tracer/nodes.h"
#include "compiler/tracer/tracer.h"
#include "llvm/ADT/ScopeExit.h"

namespace lithe::internal {

ir::TensorType AnyTraced::tensor_type() const {
  if (!is_array()) return ir::TypeOf(values);
  return mlir::cast<ir::TensorType>(
      mlir::cast<ir::ArrayType>(values.getType()).getElement());
}

std::string DescribeArray(DType dtype, llvm::ArrayRef<ir::Size> element) {
  return "array<" + Describe(dtype) + Describe(element) + ">";
}

std::string Describe(const AnyTraced& value) {
  if (!value.is_array()) return Describe(static_cast<const Traced&>(value));
  const ir::TensorType element = value.tensor_type();
  return DescribeArray(DTypeOf(element.getElement()), element.getShape()) +
         (value.fixed_size ? " fixed at " + value.fixed_size->ToString() : "");
}

AnyTraced GetAny(OpContext& op, const AnyExpr& value) {
  if (const Expr* expr = std::get_if<Expr>(&value)) return op.Get(*expr);
  const ArrayNode* node = ArrayNode::Of(std::get<TensorArrayExpr>(value));
  if (!Birth::Check(op, node ? &node->birth : nullptr)) return {};
  return {node->array, node->fixed_size};
}

AnyTracedList GetAll(OpContext& op, const Flat& values) {
  return llvm::map_to_vector<2>(
      values, [&](const AnyExpr& value) { return GetAny(op, value); });
}

AnyExpr AnyResult(OpContext& op, const AnyTraced& value) {
  if (!op.ok()) return {};
  if (!value.is_array()) return op.Result(value);
  const ir::TensorType element = value.tensor_type();
  return ArrayNode::Wrap({Birth::Here(op), HoldAlone(op, value.values),
                          value.fixed_size, DTypeOf(element.getElement()),
                          ir::Shape(element.getShape())});
}

Flat AllResults(OpContext& op, llvm::ArrayRef<AnyTraced> values) {
  Flat results;
  for (const AnyTraced& value : values) results.push_back(AnyResult(op, value));
  return results;
}

mlir::Value GetCondition(OpContext& op, const Operand& condition) {
  mlir::Value flag = op.GetDense(condition, "the condition");
  if (op.ok() && (DTypeOf(flag) != kBool || !ir::ShapeOf(flag).empty())) {
    return op.Fail("the condition must be a bool scalar, but is " +
                   Describe(flag));
  }
  return flag;
}

void RunUnlessEndless(llvm::function_ref<void()> body) {
  thread_local int depth = 0;
  // Stays set on the way out, or a recursion that forks would take for ever.
  thread_local bool endless = false;
  endless = depth > 0 && (endless || depth > kMaxNesting);
  if (endless) return;
  ++depth;
  const llvm::scope_exit leave([] { --depth; });
  body();
}

mlir::Value Identity(ir::Emitter& emit, mlir::Value value, mlir::Type type) {
  if (mlir::isa<ir::TensorType>(type)) {
    return ir::ReshapeOp::create(emit, type, value);
  }
  mlir::Value none = ir::ArrayCreateOp::create(emit, type, emit.SizeValue(0));
  return ir::ArrayAddOp::create(emit, type, none, value);
}

mlir::Value HoldAlone(OpContext& op, mlir::Value value) {
  if (op.tracer().Hold(value)) return value;
  return HoldAlone(op, Identity(op.emit(), value, value.getType()));
}

bool SameStructure(const AnyTraced& lhs, const AnyTraced& rhs) {
  return lhs.is_array() == rhs.is_array() && lhs.fixed_size == rhs.fixed_size &&
         lhs.tensor_type().getElement() == rhs.tensor_type().getElement() &&
         lhs.tensor_type().Rank() == rhs.tensor_type().Rank() &&
         llvm::equal(lhs.ragged, rhs.ragged,
                     [](const RaggedAxis& a, const RaggedAxis& b) {
                       return a.outer.size() == b.outer.size();
                     });
}

AnyTraced Conform(OpContext& op, const AnyTraced& value, const AnyTraced& like,
                  const std::string& what,
                  llvm::function_ref<std::string(int axis)> hint) {
  if (!op.ok()) return {};
  const std::string mismatch =
      what + " must be " + Describe(like) + ", but is " + Describe(value);
  if (!SameStructure(value, like)) return op.Fail(mismatch);
  const llvm::ArrayRef<ir::Size> dims = like.tensor_type().getShape();

  if (value.is_array()) {
    auto fits = [](const ir::Size& found, const ir::Size& needed) {
      return found == needed || needed.IsVarying();
    };
    if (!llvm::equal(value.tensor_type().getShape(), dims, fits)) {
      return op.Fail(mismatch);
    }
    if (value.values.getType() == like.values.getType()) return value;
    return {Identity(op.emit(), value.values, like.values.getType()),
            like.fixed_size};
  }

  Traced result =
      op.MatchRows(value, like.ragged, "the expected value and " + what);
  for (size_t i = like.is_ragged(); i < dims.size(); ++i) {
    const int axis = like.flat_axis() + i;
    result.values =
        op.MatchDim(result.values, i, dims[i],
                    absl::StrCat(EscapeBraces(mismatch), ": axis ", axis,
                                 " is {s0}, not {s1}",
                                 hint ? EscapeBraces(hint(axis)) : ""));
  }
  return result;
}

bool CheckStateCount(OpContext& op, size_t found, size_t wanted) {
  if (found != wanted) {
    op.Fail(absl::StrCat("the state has ", wanted,
                         " values, but the body returns ", found));
  }
  return op.ok();
}

AnyTracedList ConformState(OpContext& op, const Flat& next,
                           llvm::ArrayRef<AnyTraced> state) {
  AnyTracedList values = GetAll(op, next);
  if (!CheckStateCount(op, next.size(), state.size())) return {};
  for (auto [i, value] : llvm::enumerate(values)) {
    value = Conform(op, value, state[i], absl::StrCat("next state ", i));
  }
  return values;
}

Leaves ToLeaves(ir::Emitter& emit, const Traced& value) {
  Leaves leaves;
  ir::Shape dims;
  for (const RaggedAxis& axis : value.ragged) {
    llvm::append_range(dims, axis.outer);
    leaves.append({emit.Carrier(dims), axis.splits});
    dims = {axis.total};
  }
  leaves.push_back(value.values);
  return leaves;
}

Traced FromLeaves(ir::Emitter& emit, mlir::ValueRange leaves) {
  Traced value(leaves.back());
  for (size_t i = 0; i + 1 < leaves.size(); i += 2) {
    const llvm::ArrayRef<ir::Size> dims = ir::ShapeOf(leaves[i]).drop_back();
    value.ragged.push_back(
        {ir::Shape(dims.drop_front(i > 0)),
         emit.Reshape(leaves[i + 1], {ir::Product(dims) + 1}),
         ir::ShapeOf(leaves[i + 2])[0]});
  }
  return value;
}

}  // namespace lithe::internal
