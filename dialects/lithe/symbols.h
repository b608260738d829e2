// Where size symbols are bound and used. These dependences run through types,
// so generic MLIR transforms that erase or move ops (CSE's dead-code removal,
// the greedy driver, LICM) are not safe on the lithe dialect.

#ifndef LITHE_DIALECTS_LITHE_SYMBOLS_H_
#define LITHE_DIALECTS_LITHE_SYMBOLS_H_

#include <string>
#include <vector>

#include "dialects/lithe/ops.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace lithe::ir {

using SymbolVisitor = llvm::function_ref<void(llvm::StringRef)>;

// Visits, perhaps repeatedly, the symbols in a type.
void ForEachSymbol(mlir::Type type, SymbolVisitor visit);

// The same for an op's attributes and its operand, result and block argument
// types, but not for the ops nested in it.
void ForEachSymbol(mlir::Operation* op, SymbolVisitor visit);

// Visits the symbols that a value of this type binds unless they are bound
// already, with the axis of each.
void ForEachBindableSymbol(
    mlir::Type type, llvm::function_ref<void(llvm::StringRef, int axis)> visit);

// Whether the op's results can bind symbols.
bool CanBindSymbols(mlir::Operation* op);

// Which value binds each symbol, at one point of a walk in program order.
class SymbolScope {
 public:
  // These step into a block, and past an op. A symbol that is bound stays so.
  void Enter(mlir::Block& block);
  void Pass(mlir::Operation* op);
  void Bind(llvm::StringRef name, mlir::Value binder = nullptr);

  // A point of the walk, and the way back to it, as on leaving a block.
  size_t Mark() const { return order_.size(); }
  void Rewind(size_t mark);

  bool IsBound(llvm::StringRef name) const { return binders_.contains(name); }
  // Null if the symbol is not bound, or is bound by no value, as a segment is.
  mlir::Value BinderOf(llvm::StringRef name) const {
    return binders_.lookup(name);
  }

 private:
  void Bind(mlir::ValueRange values);

  llvm::StringMap<mlir::Value> binders_;
  std::vector<llvm::StringRef> order_;  // The keys of binders_, oldest first.
};

using SymbolMap = llvm::function_ref<std::optional<Size>(llvm::StringRef)>;

mlir::Type SubstituteSymbols(mlir::Type type, SymbolMap lookup);

// Rewrite the attributes and the result and block argument types of `op` and of
// every op nested in it.
void RewriteSizes(mlir::Operation* op,
                  llvm::function_ref<Size(const Size&)> rewrite);
void SubstituteSymbols(mlir::Operation* op, SymbolMap lookup);

// Makes symbols that nothing under `root` mentions.
class SymbolNamer {
 public:
  explicit SymbolNamer(mlir::Operation* root);
  Size Fresh(llvm::StringRef stem);

 private:
  llvm::StringSet<> used_;
  int64_t next_suffix_ = 0;
};

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_SYMBOLS_H_
