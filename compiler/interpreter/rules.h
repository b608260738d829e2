// How the interpreter runs each op.

#ifndef LITHE_COMPILER_INTERPRETER_RULES_H_
#define LITHE_COMPILER_INTERPRETER_RULES_H_

#include <functional>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/interpreter/array.h"
#include "dialects/lithe/ops.h"
#include "llvm/ADT/DenseMap.h"

namespace lithe::interpreter {

class Evaluator;
using Values = std::vector<Value>;

// One run of an op on tensors.
struct Step {
  const Tensor& result() const { return results.front(); }

  llvm::ArrayRef<Tensor> operands;
  // They have their shapes, and are all zeros.
  llvm::ArrayRef<Tensor> results;
  llvm::function_ref<int64_t(const ir::Size&)> value_of;
};

class RuleTable {
 public:
  // An op has one of the two.
  struct Rule {
    std::function<const char*(mlir::Operation*, const Step&)> compute;
    std::function<absl::StatusOr<Values>(mlir::Operation*, Values&, Evaluator&)>
        run;
  };

  // Null for an op that cannot be interpreted.
  static const Rule* Find(mlir::OperationName op);

  // For an op on tensors that binds no symbol: `compute(FooOp, const Step&)`
  // fills the results. It returns nothing, or else null or the promise of the
  // op that its operands break.
  template <typename Compute>
  void Add(Compute compute) {
    using Op = OpOf<Compute>;
    rules_[mlir::TypeID::get<Op>()].compute =
        [compute](mlir::Operation* op, const Step& step) -> const char* {
      if constexpr (std::is_void_v<decltype(compute(Op(), step))>) {
        compute(mlir::cast<Op>(op), step);
        return nullptr;
      } else {
        return compute(mlir::cast<Op>(op), step);
      }
    };
  }

  // For any op: `run(FooOp, Values& operands, Evaluator&)` returns the results.
  template <typename Run>
  void AddGeneral(Run run) {
    using Op = OpOf<Run>;
    rules_[mlir::TypeID::get<Op>()].run =
        [run](mlir::Operation* op, Values& operands, Evaluator& evaluator) {
          return run(mlir::cast<Op>(op), operands, evaluator);
        };
  }

 private:
  template <typename Function>
  using OpOf = typename llvm::function_traits<Function>::template arg_t<0>;

  llvm::DenseMap<mlir::TypeID, Rule> rules_;
};

// Each file NAME_ops.cc of this folder defines AddNameOps.
#define LITHE_FILE(name, Name) void Add##Name##Ops(RuleTable& rules);
#include "interpreter_ops.inc"
#undef LITHE_FILE

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_RULES_H_
