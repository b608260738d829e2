// Interprets factorisations, transforms, noise and users' own ops, by the code
// that compiled functions call. That code has oracles of its own.

#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/non_finite.h"
#include "lithe/status_macros.h"
#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/services/find_routine.h"
#include "runtime/system/cpu.h"

namespace lithe::interpreter {
namespace {

absl::StatusOr<Values> Run(mlir::Operation* op, const Values& operands,
                           Evaluator& evaluator, const std::string& routine,
                           llvm::ArrayRef<int64_t> parameters) {
  std::vector<Tensor> tensors;
  for (const Value& operand : operands) {
    tensors.push_back(std::get<Tensor>(operand));
  }
  for (mlir::Type type : op->getResultTypes()) {
    LITHE_ASSIGN_OR_RETURN(tensors.emplace_back(), evaluator.Zeros(type));
  }
  // Flat, because a host tensor has fewer axes than one in a function may.
  std::vector<lithe::Tensor> elements;
  std::vector<core::View> views;
  for (const Tensor& tensor : tensors) {
    LITHE_ASSIGN_OR_RETURN(
        elements.emplace_back(),
        ToHost({tensor.element, {tensor.count()}, tensor.storage}));
  }
  for (auto [tensor, host] : llvm::zip(tensors, elements)) {
    core::Describe(std::as_const(host).data(), nullptr, tensor.element,
                   {tensor.dims.data(), tensor.dims.size()},
                   views.emplace_back());
  }
  const core::RoutineCall call = {std::ssize(operands), views.data(),
                                  views.data() + operands.size(),
                                  parameters.data(), core::HostCpuLevel()};
  LITHE_RETURN_IF_ERROR(core::RunWithContext([&](core::Context* context) {
    core::RunRoutine(context, routine.c_str(), &call);
  }));
  Values results;
  for (size_t i = operands.size(); i < tensors.size(); ++i) {
    LITHE_ASSIGN_OR_RETURN(Tensor result,
                           evaluator.call().memory.FromHost(elements[i]));
    result.dims = tensors[i].dims;
    if (evaluator.call().stop_at_non_finite) {
      result.culprit = FindCulprit(
          op, llvm::ArrayRef(tensors).take_front(operands.size()), result);
    }
    results.push_back(std::move(result));
  }
  return results;
}

template <typename Op>
absl::StatusOr<Values> RunRoutine(Op op, Values& operands,
                                  Evaluator& evaluator) {
  LITHE_ASSIGN_OR_RETURN(const Dims parameters,
                         evaluator.Evaluate(op.Parameters()));
  return Run(op, operands, evaluator, op.RoutineName().str(), parameters);
}

template <typename Op>
absl::StatusOr<Values> RunOnFrames(Op op, Values& operands,
                                   Evaluator& evaluator) {
  const mlir::Value signal =
      std::is_same_v<Op, ir::OverlapAddOp> ? op.getResult() : op->getOperand(0);
  LITHE_ASSIGN_OR_RETURN(const int64_t last,
                         evaluator.Evaluate(ir::ShapeOf(signal)[0] -
                                            ir::ShapeOf(op.getWindow())[0]));
  const Tensor& starts = TensorAt(operands, 1);
  for (const Cell start : llvm::ArrayRef(starts.cells(), starts.count())) {
    if (start.integer < 0 || start.integer > last) {
      return Broken(op, "a frame is not inside its signal");
    }
  }
  return RunRoutine(op, operands, evaluator);
}

absl::StatusOr<Values> RunCustom(ir::CustomCallOp op, Values& operands,
                                 Evaluator& evaluator) {
  const std::string name = op.getCallee().str();
  const std::string where = op.getWhere().str();
  const std::string note = op.getNote().value_or("").str();
  return Run(op, operands, evaluator, "custom_call",
             {op.getNumResults(), reinterpret_cast<int64_t>(where.c_str()),
              reinterpret_cast<int64_t>(name.c_str()), 0,
              reinterpret_cast<int64_t>(note.c_str()),
              static_cast<int64_t>(op.getHidden().value_or(0))});
}

template <typename... Ops>
void AddRoutines(RuleTable& rules) {
  (rules.AddGeneral(RunRoutine<Ops>), ...);
}

}  // namespace

void AddPrecompiledOps(RuleTable& rules) {
  AddRoutines<ir::CholeskyOp, ir::CholeskyGradOp, ir::TriangularSolveOp,
              ir::LuOp, ir::LuSolveOp, ir::QrOp, ir::EighOp, ir::SvdOp,
              ir::RfftOp, ir::RfftAdjointOp, ir::AddNoiseOp>(rules);
  rules.AddGeneral(RunOnFrames<ir::FrameSpectraOp>);
  rules.AddGeneral(RunOnFrames<ir::OverlapAddOp>);
  rules.AddGeneral(RunCustom);
}

}  // namespace lithe::interpreter
