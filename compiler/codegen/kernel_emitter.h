// Emits the loops of one kernel, as a core::Kernel.

#ifndef LITHE_COMPILER_CODEGEN_KERNEL_EMITTER_H_
#define LITHE_COMPILER_CODEGEN_KERNEL_EMITTER_H_

#include "compiler/codegen/canonical_kernel.h"
#include "runtime/contract/context.h"

namespace lithe::codegen {

// The arguments of the `launch` service, in the kernel's own symbols.
struct Launch {
  std::string function;
  ir::Size rows;
  ir::Size cost_per_row;
  ir::Size scratch_bytes;
  int64_t max_blocks_per_thread = 4;
};

Launch EmitKernel(mlir::ModuleOp module, const std::string& name,
                  const CanonicalKernel& kernel, core::CpuLevel level);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_KERNEL_EMITTER_H_
