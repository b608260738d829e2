// A finished trace, in a form that needs no MLIR context. The JIT, the
// interpreter, calls from other traces and export all start from it.

#ifndef LITHE_COMPILER_FUNCTION_TRACED_FUNCTION_H_
#define LITHE_COMPILER_FUNCTION_TRACED_FUNCTION_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/function.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "runtime/executable/executable.h"

namespace lithe::internal {

struct CarryingTrace;

struct TracedFunction {
  // A module of one func.func on leaves, with locations.
  std::string bytecode;
  core::Interface interface;
  std::vector<std::string> warnings;
  // For each argument, the unknown axes that are checked at run time to equal
  // another dim. A static 1 there might have broadcast.
  std::vector<std::vector<int>> matched_axes;
  // Null unless a result has a mask or holds probabilities. An export has none.
  std::shared_ptr<const CarryingTrace> carrying;
};

absl::StatusOr<TracedFunction> TraceBody(const Signature& signature,
                                         const Body& body,
                                         const TraceOptions& options,
                                         Location loc);

// Why `body` cannot take arguments of these kinds, or empty if it can.
std::string RefuseParameters(const Body& body,
                             const std::vector<Spec::Kind>& kinds);

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseModule(
    const TracedFunction& function, mlir::MLIRContext& context);

// A function that behaves as the one that was traced. `options.name` and
// `options.mode` are not used.
Function MakeFunction(TracedFunction traced, TraceOptions options = {});

// The trace of a function, or the latest if it has no declared signature.
absl::StatusOr<std::shared_ptr<const TracedFunction>> GetTraced(
    const Function& function);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_TRACED_FUNCTION_H_
