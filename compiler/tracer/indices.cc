#include "compiler/tracer/indices.h"

namespace lithe {
namespace internal {

mlir::Value GetCountValue(OpContext& op, const Operand& operand,
                          const std::string& role) {
  const std::optional<ir::Size> size = op.GetIfSize(operand);
  mlir::Value value = op.GetDense(operand, role, kInt64);
  if (!op.ok()) return nullptr;
  if (size) {
    return op.CheckSizes(value, *size, ir::Predicate::kGe, 0,
                         role + " must not be negative, but is {s0}");
  }
  if (!IsInteger(DTypeOf(value)) || !ir::ShapeOf(value).empty()) {
    return op.Fail(role + " must be an integer scalar, but is " +
                   Describe(value));
  }
  if (value.getDefiningOp<ir::ArraySizeOp>()) return value;
  ir::Emitter& emit = op.emit();
  value = emit.Cast(value, emit.getI64Type());
  return op.Check(emit.Compare(ir::Predicate::kGe, value, emit.SizeValue(0)),
                  value, role + " must not be negative, but is {v0}", value);
}

ir::Size GetCountSize(OpContext& op, const Operand& operand,
                      const std::string& role) {
  mlir::Value value = GetCountValue(op, operand, role);
  if (std::optional<ir::Size> size = op.GetIfSize(operand)) return *size;
  return op.BindSize(value, "size", "the value of a scalar");
}

}  // namespace internal

SizeExpr ToSize(const Operand& scalar) {
  internal::OpContext op("ToSize", scalar.location());
  return op.ResultSize(GetCountSize(op, scalar, "a size"));
}

}  // namespace lithe
