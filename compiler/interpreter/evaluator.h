// Runs the ops of one call.

#ifndef LITHE_COMPILER_INTERPRETER_EVALUATOR_H_
#define LITHE_COMPILER_INTERPRETER_EVALUATOR_H_

#include <vector>

#include "compiler/interpreter/array.h"
#include "compiler/interpreter/memory.h"
#include "compiler/interpreter/rules.h"
#include "dialects/lithe/ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

namespace lithe::interpreter {

inline const Tensor& TensorAt(const Values& values, size_t i) {
  return std::get<Tensor>(values[i]);
}

// The results of an op that has one.
template <typename T>
absl::StatusOr<Values> Only(absl::StatusOr<T> result) {
  if (!result.ok()) return result.status();
  return Values{*std::move(result)};
}

// The values that nothing needs after each op.
using LastUses = llvm::DenseMap<mlir::Operation*, std::vector<mlir::Value>>;
LastUses FindLastUses(mlir::Operation* function);

// A broken promise of the IR, which is a bug in whatever made it.
absl::Status Broken(mlir::Operation* op, const llvm::Twine& what);

// It only reads the IR, so several may run one function at once.
class Evaluator {
 public:
  struct Call {
    const LastUses& last_uses;
    bool stop_at_non_finite;
    Memory& memory;
    absl::Span<const lithe::Tensor> variables;
    std::vector<std::optional<lithe::Tensor>>& assigned;
  };

  explicit Evaluator(const Call& call) : call_(call) {}

  // Returns the operands of the block's terminator.
  absl::StatusOr<Values> RunBlock(mlir::Block& block, Values arguments);

  // These serve the rules of ops.
  const Call& call() const { return call_; }
  bool IsBound(llvm::StringRef symbol) const {
    return symbols_.contains(symbol);
  }
  absl::StatusOr<int64_t> Evaluate(const ir::Size& size) const;
  absl::StatusOr<Dims> Evaluate(llvm::ArrayRef<ir::Size> sizes) const;
  absl::StatusOr<Tensor> Zeros(mlir::Type type);
  // `input` in the shape of the op's result.
  absl::StatusOr<Values> Reshape(mlir::Operation* op, Tensor input) const;
  // In control_ops.cc.
  absl::StatusOr<Values> RunWhile(ir::WhileOp op, Values operands);
  absl::StatusOr<Values> RunScan(ir::ScanOp op, const Values& operands);

 private:
  void Bind(llvm::StringRef symbol, int64_t value);
  void UnbindAllBut(size_t count);
  absl::StatusOr<int64_t> Evaluate(const ir::Size::Atom& atom) const;
  // Binds the new symbols of `names`, and checks every shape.
  absl::Status Define(mlir::Operation* op, mlir::ValueRange names,
                      Values values);
  absl::StatusOr<Values> OperandsOf(mlir::Operation* op) const;
  absl::StatusOr<Values> RunOp(mlir::Operation* op, Values operands);

  Call call_;
  llvm::DenseMap<mlir::Value, Value> values_;
  llvm::StringMap<int64_t> symbols_;
  // The values of other atoms, until a symbol is unbound.
  mutable llvm::StringMap<int64_t> calls_;
  std::vector<llvm::StringRef> symbol_stack_;
};

// The elements of an array that leaves the function or is joined.
absl::StatusOr<std::vector<Tensor>> WrittenElements(const Array& array,
                                                    llvm::StringRef where);

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_EVALUATOR_H_
