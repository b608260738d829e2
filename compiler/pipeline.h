// The order of the passes, and the way from a traced module to machine code.

#ifndef LITHE_COMPILER_PIPELINE_H_
#define LITHE_COMPILER_PIPELINE_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "runtime/contract/context.h"

namespace lithe {

// For lithe-opt.
void RegisterDialects(mlir::DialectRegistry& registry);
void RegisterPasses();

// A single-threaded context in which traced modules can be built or parsed.
std::unique_ptr<mlir::MLIRContext> CreateContext();

struct PipelineOptions {
  core::CpuLevel level = core::CpuLevel::kX86Baseline;
  // If not empty, a folder that gets the IR after each pass.
  std::string dump_directory;
};

// Threads variables, lowers ragged scans and expands gradients, with no
// optimisation: the form that the interpreter runs.
absl::Status LowerForInterpreter(mlir::ModuleOp module,
                                 const PipelineOptions& options);

// Runs every pass, down to the llvm dialect. Each function becomes a
// core::Entry of the same name.
absl::Status LowerToLlvm(mlir::ModuleOp module, const PipelineOptions& options);

}  // namespace lithe

#endif  // LITHE_COMPILER_PIPELINE_H_
