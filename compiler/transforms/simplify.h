// The parts of --lithe-simplify.

#ifndef LITHE_COMPILER_TRANSFORMS_SIMPLIFY_H_
#define LITHE_COMPILER_TRANSFORMS_SIMPLIFY_H_

#include "compiler/transforms/regions.h"
#include "dialects/lithe/emitter.h"
#include "llvm/ADT/DenseSet.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe {

// Erases the ops, results, loop state and sequences on which no effect and no
// result of the function depends, through values or through symbols.
void RemoveDeadCode(mlir::func::FuncOp function);

namespace simplify {

// Emits before the op that is being simplified, and looks at what came before.
class Rewriter : public ir::Emitter {
 public:
  explicit Rewriter(mlir::func::FuncOp function);

  // The source of a gradient stands for itself, however it was computed.
  bool IsPinned(mlir::Value value) const { return sources_.contains(value); }
  bool HoldsGradient(mlir::Operation* op) const {
    return around_gradients_.contains(op);
  }
  bool BeforeAutodiff() const { return before_autodiff_; }

  // The op of this kind that made `value`, if a rule may look through it.
  template <typename Op>
  Op Producer(mlir::Value value) const {
    return IsPinned(value) ? Op() : value.getDefiningOp<Op>();
  }
  // The same, if a rule may also take over its work without repeating any.
  template <typename Op>
  Op SoleProducer(mlir::Value value) const {
    return value.hasOneUse() && value.getParentBlock() == getInsertionBlock()
               ? Producer<Op>(value)
               : Op();
  }

  // The element of a fill, or null.
  mlir::TypedAttr FillValue(mlir::Value value) const;
  bool IsFill(mlir::Value value, int number) const;
  Value FillWith(ir::TensorType type, mlir::TypedAttr element);

 private:
  llvm::DenseSet<mlir::Value> sources_;
  llvm::DenseSet<mlir::Operation*> around_gradients_;
  bool before_autodiff_ = false;
};

template <typename Number>
bool Holds(ir::Predicate predicate, const Number& a, const Number& b) {
  switch (predicate) {
    case ir::Predicate::kEq:
      return a == b;
    case ir::Predicate::kNe:
      return a != b;
    case ir::Predicate::kLt:
      return a < b;
    case ir::Predicate::kLe:
      return a <= b;
    case ir::Predicate::kGt:
      return a > b;
    case ir::Predicate::kGe:
      return a >= b;
  }
  llvm_unreachable("every predicate is handled");
}

// Each returns a simpler value for the op's one result, or null.
mlir::Value FoldConstants(mlir::Operation* op, Rewriter& rewriter);
mlir::Value ComparePositions(mlir::Operation* op, Rewriter& rewriter);
mlir::Value SimplifyArithmetic(mlir::Operation* op, Rewriter& rewriter);
mlir::Value SimplifyIndexing(mlir::Operation* op, Rewriter& rewriter);

// The symbols at the op that is being simplified.
struct Symbols {
  IsBound is_bound;
  // Made on first use, which walks the whole function.
  llvm::function_ref<ir::SymbolNamer&()> namer;
};

// If the course of a cond or a loop is known, emits what it would run and
// returns the values of its results.
std::optional<llvm::SmallVector<mlir::Value>> InlineRegion(
    mlir::Operation* op, const Symbols& symbols, Rewriter& rewriter);

// Redirects the uses of results and block arguments that only repeat another
// value. Returns whether there were any.
bool ForwardRegionValues(mlir::Operation* op, Rewriter& rewriter);

}  // namespace simplify
}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_SIMPLIFY_H_
