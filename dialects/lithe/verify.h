// The checks that need a whole function, which no single op's verifier sees.

#ifndef LITHE_DIALECTS_LITHE_VERIFY_H_
#define LITHE_DIALECTS_LITHE_VERIFY_H_

#include "mlir/IR/BuiltinOps.h"

namespace lithe::ir {

// Of any tensor in the IR.
inline constexpr int kMaxRank = 12;

// Checks that every type is one that can be run, that every symbol is bound
// before it is used, and that the values which flow into a block argument or a
// result have its dims wherever it binds no symbol. Each op of `function` must
// have passed its own verifier.
mlir::LogicalResult VerifySymbols(mlir::Operation* function);

// Runs each op's own verifier, then VerifySymbols on each function.
mlir::LogicalResult VerifyModule(mlir::ModuleOp module);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_VERIFY_H_
