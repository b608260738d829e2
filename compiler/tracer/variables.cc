// Reading and assigning variables in a trace.

#include "absl/strings/str_cat.h"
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

absl::Status internal::RefuseHostAccess(const Variable& variable,
                                        core::HostAccess access, Location loc) {
  const Tracer* tracer = Tracer::Current();
  if (open_creation_scopes > 0 || tracer == nullptr) return absl::OkStatus();
  auto refuse = [&](const char* verb, const char* fix) {
    FailTrace(absl::StrCat("variable \"", variable.name(), "\" is ", verb,
                           " inside a traced body, which runs once per trace "
                           "and not once per call; ",
                           fix),
              loc);
    return tracer->status();
  };
  switch (access) {
    case core::HostAccess::kCreate:
      return refuse("made",
                    "make it before tracing, or under a VariableCreationScope");
    case core::HostAccess::kRead:
      return refuse("read on the host",
                    "use the variable itself as an operand or, for a constant, "
                    "read it before tracing");
    case core::HostAccess::kAssign:
      return refuse(
          "assigned on the host",
          "write Assign(variable, value), or assign it before tracing");
  }
  llvm_unreachable("every access is handled");
}

absl::Status internal::RefuseHostCall(const core::Interface& callee) {
  if (open_creation_scopes > 0 || callee.variables.empty())
    return absl::OkStatus();
  FailTrace(
      "a function that uses variable \"" +
      callee.variables.front().variable.name() +
      "\" is called on the host inside a traced body, which runs once per "
      "trace and not once per call; use Apply, or call it before tracing");
  return Tracer::Current()->status();
}

}  // namespace lithe
