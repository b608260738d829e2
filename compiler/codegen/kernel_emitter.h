// Emits the loops of one kernel, as a core::Kernel.

#ifndef LITHE_COMPILER_CODEGEN_KERNEL_EMITTER_H_
#define LITHE_COMPILER_CODEGEN_KERNEL_EMITTER_H_

#include "compiler/codegen/canonical_kernel.h"
#include "runtime/contract/context.h"

namespace lithe::codegen {

struct EmittedKernel {
  std::string function;
  // For each thread, in the kernel's own symbols.
  ir::Size scratch_bytes;
};

EmittedKernel EmitKernel(mlir::ModuleOp module, const std::string& name,
                         const CanonicalKernel& kernel, core::CpuLevel level);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_KERNEL_EMITTER_H_
