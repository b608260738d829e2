// The form in which a module is kept outside any context. It is not stable
// between builds: exports have a format of their own.

#ifndef LITHE_DIALECTS_LITHE_BYTECODE_H_
#define LITHE_DIALECTS_LITHE_BYTECODE_H_

#include <string>

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace lithe::ir {

std::string ToBytecode(mlir::ModuleOp module);
// The module is not verified. Null, with a diagnostic, on a failure.
mlir::OwningOpRef<mlir::ModuleOp> FromBytecode(llvm::StringRef bytecode,
                                               mlir::MLIRContext& context);

// Has the dialect's sizes stored with their atoms shared.
void AddBytecodeInterface(mlir::Dialect& dialect);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_BYTECODE_H_
