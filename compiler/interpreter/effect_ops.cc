// Interprets the ops of effect_ops.td.

#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/non_finite.h"
#include "compiler/interpreter/scalar.h"
#include "lithe/status_macros.h"
#include "runtime/call/message.h"
#include "runtime/job/sums.h"

namespace lithe::interpreter {
namespace {

constexpr char kNoVariable[] = "there is no such variable";

// With no `position`, the text of a print.
absl::StatusOr<std::string> Format(const Evaluator& e, llvm::StringRef text,
                                   llvm::ArrayRef<ir::Size> sizes,
                                   llvm::ArrayRef<Value> shown,
                                   std::optional<int64_t> position) {
  LITHE_ASSIGN_OR_RETURN(Dims numbers, e.Evaluate(sizes));
  std::vector<lithe::Tensor> tensors;
  std::vector<core::View> views;
  for (const Value& value : shown) {
    LITHE_ASSIGN_OR_RETURN(tensors.emplace_back(),
                           ToHost(std::get<Tensor>(value)));
    views.push_back(core::ViewOf(tensors.back()));
  }
  const std::string terminated = text.str();
  const core::Message message{terminated.c_str(), numbers.data(), views.data()};
  return position ? core::FormatFailure(message, *position)
                  : core::FormatPrint(message);
}

absl::StatusOr<Values> RunPrint(ir::PrintOp op, Values& operands,
                                Evaluator& e) {
  LITHE_ASSIGN_OR_RETURN(
      std::string line,
      Format(e, op.getMessage(), op.getSizes(), operands, std::nullopt));
  LITHE_RETURN_IF_ERROR(core::PrintLine(line));
  return Values();
}

absl::StatusOr<Values> RunCheck(ir::CheckOp op, Values& operands,
                                Evaluator& e) {
  const Tensor& ok = std::get<Tensor>(operands[0]);
  for (int64_t i = 0, count = ok.count(); i < count; ++i) {
    if (ok.cells()[i].integer != 0) continue;
    LITHE_ASSIGN_OR_RETURN(std::string text,
                           Format(e, op.getMessage(), op.getSizes(),
                                  llvm::ArrayRef(operands).drop_front(2), i));
    return absl::InvalidArgumentError(text);
  }
  return Values{operands[1]};
}

absl::StatusOr<Values> RunCheckSizes(ir::CheckSizesOp op, Values& operands,
                                     Evaluator& e) {
  LITHE_ASSIGN_OR_RETURN(int64_t lhs, e.Evaluate(op.getLhs()));
  LITHE_ASSIGN_OR_RETURN(int64_t rhs, e.Evaluate(op.getRhs()));
  if (Compare(op.getPredicate(), Element::kI64, {lhs}, {rhs})) {
    return e.Reshape(op, TensorAt(operands, 0));
  }
  LITHE_ASSIGN_OR_RETURN(std::string text,
                         Format(e, op.getMessage(), op.getSizes(), {}, 0));
  return absl::InvalidArgumentError(text);
}

absl::StatusOr<Values> RunAllReduce(ir::AllReduceOp, Values& operands,
                                    Evaluator& e) {
  std::vector<lithe::Tensor> parts, sums;
  std::vector<core::View> inputs;
  std::vector<void*> outputs;
  parts.reserve(operands.size());
  for (const Value& value : operands) {
    LITHE_ASSIGN_OR_RETURN(parts.emplace_back(),
                           ToHost(std::get<Tensor>(value)));
    inputs.push_back(core::ViewOf(parts.back()));
    outputs.push_back(sums.emplace_back(parts.back().Clone()).mutable_data());
  }
  LITHE_RETURN_IF_ERROR(core::SumOverRanks(inputs, outputs.data()));
  Values results;
  for (auto [sum, part] : llvm::zip(sums, operands)) {
    LITHE_ASSIGN_OR_RETURN(Tensor result, e.call().memory.FromHost(sum));
    result.culprit = std::get<Tensor>(part).culprit;
    results.push_back(std::move(result));
  }
  return results;
}

absl::StatusOr<Values> RunRead(ir::ReadVariableOp op, Values&, Evaluator& e) {
  const Evaluator::Call& call = e.call();
  const size_t variable = op.getVariable();
  if (variable >= call.variables.size()) return Broken(op, kNoVariable);
  LITHE_ASSIGN_OR_RETURN(Tensor value,
                         call.memory.FromHost(call.assigned[variable].value_or(
                             call.variables[variable])));
  if (call.stop_at_non_finite) value.culprit = FindCulprit(op, value);
  return Values{std::move(value)};
}

absl::StatusOr<Values> RunAssign(ir::AssignVariableOp op, Values& operands,
                                 Evaluator& e) {
  const size_t variable = op.getVariable();
  if (variable >= e.call().variables.size()) return Broken(op, kNoVariable);
  LITHE_ASSIGN_OR_RETURN(e.call().assigned[variable],
                         ToHost(TensorAt(operands, 0)));
  return Values();
}

}  // namespace

void AddEffectOps(RuleTable& rules) {
  rules.AddGeneral(RunCheck);
  rules.AddGeneral(RunCheckSizes);
  rules.AddGeneral(RunPrint);
  rules.AddGeneral(RunAllReduce);
  rules.AddGeneral(RunRead);
  rules.AddGeneral(RunAssign);
}

}  // namespace lithe::interpreter
