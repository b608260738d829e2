// Compiles a traced module and loads it into this process.

#ifndef LITHE_COMPILER_JIT_JIT_H_
#define LITHE_COMPILER_JIT_JIT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "compiler/pipeline.h"

namespace lithe {

struct JitCode {
  core::Entry* entry;
  // Keeps the machine code loaded. It holds nothing of the module's context.
  std::shared_ptr<void> memory;
};

// `module` has one function, and is consumed by the passes.
absl::StatusOr<JitCode> JitCompile(mlir::ModuleOp module,
                                   const PipelineOptions& options);

}  // namespace lithe

#endif  // LITHE_COMPILER_JIT_JIT_H_
