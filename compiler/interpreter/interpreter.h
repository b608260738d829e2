// The reference interpreter: an oracle for compiled code, and a debugger.

#ifndef LITHE_COMPILER_INTERPRETER_INTERPRETER_H_
#define LITHE_COMPILER_INTERPRETER_INTERPRETER_H_

#include <memory>

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OwningOpRef.h"
#include "runtime/executable/executable.h"

namespace lithe {

struct InterpreterOptions {
  // Fails a call at the first op that makes a NaN or an infinity.
  bool stop_at_non_finite = false;
};

// `module` has one function, and has been through LowerForInterpreter.
std::shared_ptr<const core::Interpreter> CreateInterpreter(
    std::unique_ptr<mlir::MLIRContext> context,
    mlir::OwningOpRef<mlir::ModuleOp> module,
    const InterpreterOptions& options = {});

}  // namespace lithe

#endif  // LITHE_COMPILER_INTERPRETER_INTERPRETER_H_
