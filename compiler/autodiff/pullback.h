// One backward pass over straight-line code.

#ifndef LITHE_COMPILER_AUTODIFF_PULLBACK_H_
#define LITHE_COMPILER_AUTODIFF_PULLBACK_H_

#include <vector>

#include "compiler/autodiff/choices.h"
#include "compiler/autodiff/cotangent.h"
#include "compiler/transforms/regions.h"

namespace lithe::autodiff {

// A value with a cotangent, which is null for zeros.
struct Seed {
  mlir::Value value;
  mlir::Value cotangent;
  mlir::Value chosen = nullptr;  // See choices.h.
};

// Rules emit their ops through it, and hand it their contributions.
class Pullback : public ir::Emitter {
 public:
  // Emits where `emit` does. `outer` is the pass whose current op is being
  // replayed, if there is one.
  Pullback(const ir::Emitter& emit, ir::SymbolNamer& namer, Pullback* outer)
      : Emitter(emit), namer_(namer), outer_(outer) {}

  // These lay out the forward code, in program order.
  ir::SymbolScope& scope() { return scope_; }
  void Append(mlir::Operation* op);

  // Returns the cotangent of each source, which starts from that of its seed,
  // or null for zeros. Forward ops with regions may be replaced.
  llvm::SmallVector<Value> Run(llvm::ArrayRef<Seed> outputs,
                               llvm::ArrayRef<Seed> sources);
  // Whether an error was reported.
  bool failed() const { return failed_; }

  // The rest is for rules.

  bool IsActive(Value value) const { return active_.contains(value); }
  // The active ones among the values that the regions of `op` capture.
  llvm::SmallVector<Value> ActiveCaptures(mlir::Operation* op) const;

  // The cotangent so far: null, or zeros, if there is none.
  Value Of(Value value);
  Value OfOrZeros(Value value);

  // See choices.h. A rule that ignores masks gives contributions with none.
  Choices& choices() { return choices_; }
  Value ChosenOf(Value value) { return choices_.Of(value); }

  // Adds a contribution if `value` is active. Only then is `make` called.
  void Give(Value value, Value contribution, Value chosen = nullptr);
  void Give(Value value, llvm::function_ref<Value()> make,
            Value chosen = nullptr);
  // For an op that only moves elements: `move` takes the cotangent of `result`
  // back to `operand`, and then its mask.
  void GiveMoved(Value operand, Value result,
                 llvm::function_ref<Value(ir::Emitter&, Value)> move);
  // The same where that is only a part of `operand`, which must be active.
  void GivePart(Value operand, Value result,
                llvm::function_ref<void(Cotangent&, Value)> add);
  // To add to a cotangent directly, or replace it. `value` must be active.
  Cotangent& At(Value value);

  // Whether a symbol is bound before the current forward op.
  bool IsBound(llvm::StringRef symbol) const;
  ir::SymbolNamer& namer() { return namer_; }

  // Replaces a forward op once the pass is over.
  void Replace(mlir::Operation* op, mlir::ValueRange results);

  // Reports that no gradient can pass through `op`.
  void Refuse(mlir::Operation* op);

 private:
  void Pull(mlir::Operation* op);

  ir::SymbolNamer& namer_;
  Pullback* outer_;
  std::vector<mlir::Operation*> ops_;
  ir::SymbolScope scope_;
  std::vector<size_t> marks_;  // Of the scope, before each of ops_.
  llvm::DenseSet<Value> active_;
  llvm::DenseMap<Value, Cotangent> cotangents_;
  Choices choices_{*this};
  std::vector<mlir::Operation*> replaced_;
  llvm::DenseMap<Value, Value> replacements_;
  bool failed_ = false;
};

// Marks a location as part of a backward pass.
mlir::Location GradientLoc(mlir::Location forward);

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_PULLBACK_H_
