#include "compiler/interpreter/interpreter.h"

#include "absl/cleanup/cleanup.h"
#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/non_finite.h"
#include "compiler/interpreter/rounding.h"
#include "lithe/status_macros.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe {
namespace interpreter {
namespace {

class ModuleInterpreter : public core::Interpreter {
 public:
  ModuleInterpreter(std::unique_ptr<mlir::MLIRContext> context,
                    mlir::OwningOpRef<mlir::ModuleOp> module,
                    const InterpreterOptions& options)
      : context_(std::move(context)),
        module_(std::move(module)),
        function_(*module_->getOps<mlir::func::FuncOp>().begin()),
        last_uses_(FindLastUses(function_)),
        options_(options) {}

  absl::Status Run(absl::Span<const lithe::Value> inputs,
                   absl::Span<const lithe::Tensor> variables,
                   Outcome& outcome) const override {
    const absl::Cleanup restore = [usual = std::fegetround()] {
      std::fesetround(usual);
    };
    std::fesetround(rounding);
    Memory memory(outcome.memory_budget);
    Values arguments;
    for (const lithe::Value& input : inputs) {
      LITHE_ASSIGN_OR_RETURN(arguments.emplace_back(), Import(input, memory));
    }
    Evaluator evaluator({last_uses_, options_.stop_at_non_finite, memory,
                         variables, outcome.assigned});
    mlir::Block& body = function_->getRegion(0).front();
    LITHE_ASSIGN_OR_RETURN(Values results,
                           evaluator.RunBlock(body, std::move(arguments)));
    outcome.results.clear();
    for (auto [result, number] : llvm::zip(results, outcome.result_numbers)) {
      LITHE_ASSIGN_OR_RETURN(outcome.results.emplace_back(),
                             Export(result, number, &body.back()));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Value> Import(const lithe::Value& input,
                               Memory& memory) const {
    if (input.tensor() != nullptr) {
      LITHE_ASSIGN_OR_RETURN(Tensor tensor, memory.FromHost(*input.tensor()));
      if (options_.stop_at_non_finite) {
        tensor.culprit = FindCulprit(function_, tensor);
      }
      return tensor;
    }
    Array array;
    for (const lithe::Tensor& element : *input.array()) {
      LITHE_ASSIGN_OR_RETURN(Value value, Import(element, memory));
      array = array.Write(array.length(), value);
    }
    return array;
  }

  static absl::StatusOr<lithe::Value> Export(const Value& result, int number,
                                             mlir::Operation* terminator) {
    if (const Tensor* tensor = std::get_if<Tensor>(&result)) {
      return ToHost(*tensor);
    }
    LITHE_ASSIGN_OR_RETURN(std::vector<Tensor> elements,
                           WrittenElements(std::get<Array>(result),
                                           "result " + std::to_string(number)));
    TensorArray array;
    for (const Tensor& element : elements) {
      LITHE_RETURN_IF_ERROR(CheckUse(element, terminator));
      LITHE_ASSIGN_OR_RETURN(lithe::Tensor host, ToHost(element));
      array.Append(std::move(host));
    }
    return array;
  }

  // The module must be destroyed before its context.
  std::unique_ptr<mlir::MLIRContext> context_;
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::Operation* function_;
  LastUses last_uses_;
  InterpreterOptions options_;
};

}  // namespace
}  // namespace interpreter

std::shared_ptr<const core::Interpreter> CreateInterpreter(
    std::unique_ptr<mlir::MLIRContext> context,
    mlir::OwningOpRef<mlir::ModuleOp> module,
    const InterpreterOptions& options) {
  return std::make_shared<interpreter::ModuleInterpreter>(
      std::move(context), std::move(module), options);
}

}  // namespace lithe
