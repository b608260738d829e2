// Reading and assigning variables in a trace.

#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/tracer.h"
#include "lithe/expr.h"
#include "lithe/variable.h"

namespace lithe {
namespace {

using internal::OpContext;

thread_local int open_creation_scopes = 0;

void Update(const char* name, const Variable& variable, const Operand& operand,
            std::optional<ir::BinaryKind> combine) {
  OpContext op(name, operand.location());
  const std::string role = "the value for variable \"" + variable.name() + "\"";
  mlir::Value value = op.GetDense(operand, role, variable.dtype());
  if (!op.ok()) return;
  ir::Emitter& emit = op.emit();
  const ir::TensorType type =
      internal::VariableType(variable, emit.getContext());
  if (ir::TypeOf(value).getElement() != type.getElement()) {
    op.Fail(role + " must be " +
            internal::Describe(variable.dtype(), type.getShape()) +
            ", but is " + internal::Describe(value));
  } else if (combine && variable.dtype() == kBool) {
    op.Fail("variable \"" + variable.name() + "\" is bool, not a number");
  }
  if (!operand.expr()) value = emit.Broadcast(value, type.getShape());
  value = op.MatchShape(value, type.getShape(), role + " must have its shape");
  if (!op.ok()) return;
  const int64_t number = op.tracer().UseVariable(variable);
  op.tracer().variables()[number].assigned = true;
  if (combine) {
    value = emit.Binary(*combine,
                        ir::ReadVariableOp::create(emit, type, number), value);
  }
  ir::AssignVariableOp::create(emit, number, value);
}

}  // namespace

ir::TensorType internal::VariableType(const Variable& variable,
                                      mlir::MLIRContext* context) {
  const ShapeView shape = variable.shape();
  return ir::TensorType::get(ir::Shape(shape.begin(), shape.end()),
                             ElementTypeOf(variable.dtype(), context));
}

Expr::Expr(const Variable& variable, Location loc) {
  OpContext op("Read", loc);
  if (!op.ok()) return;
  ir::Emitter& emit = op.emit();
  *this =
      op.Result(ir::ReadVariableOp::create(
                    emit, internal::VariableType(variable, emit.getContext()),
                    op.tracer().UseVariable(variable))
                    .getResult());
}

void Assign(const Variable& variable, const Operand& value) {
  Update("Assign", variable, value, std::nullopt);
}

void AssignAdd(const Variable& variable, const Operand& value) {
  Update("AssignAdd", variable, value, ir::BinaryKind::kAdd);
}

void AssignSub(const Variable& variable, const Operand& value) {
  Update("AssignSub", variable, value, ir::BinaryKind::kSub);
}

VariableCreationScope::VariableCreationScope() { ++open_creation_scopes; }
VariableCreationScope::~VariableCreationScope() { --open_creation_scopes; }

void internal::RefuseBareVariable(const Variable& variable, Location loc) {
  if (open_creation_scopes > 0 || !TraceOk()) return;
  FailTrace("variable \"" + variable.name() +
                "\" is made inside a traced body, which runs once per trace "
                "and not once per call; make it before tracing, or under a "
                "VariableCreationScope",
            loc);
}

}  // namespace lithe
