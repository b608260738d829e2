// Where size symbols are bound and used. These dependences run through types,
// so generic MLIR transforms that erase or move ops (CSE's dead-code removal,
// the greedy driver, LICM) are not safe on the lithe dialect.

#ifndef LITHE_DIALECTS_LITHE_SYMBOLS_H_
#define LITHE_DIALECTS_LITHE_SYMBOLS_H_

#include <string>

#include "dialects/lithe/ops.h"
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

// Visits the symbols that a block binds on entry unless they are bound already:
// a scan's segments, then those of its arguments.
void ForEachEntrySymbol(mlir::Block* block, SymbolVisitor visit);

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
