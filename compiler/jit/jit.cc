#include "compiler/jit/jit.h"

namespace lithe {

absl::StatusOr<JitCode> JitCompile(mlir::ModuleOp, const PipelineOptions&) {
  return absl::UnimplementedError("the JIT is not built yet");
}

}  // namespace lithe
