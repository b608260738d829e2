// From the llvm dialect to object files, for the JIT and ahead of time.

#ifndef LITHE_COMPILER_CODEGEN_MACHINE_CODE_H_
#define LITHE_COMPILER_CODEGEN_MACHINE_CODE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/contract/context.h"

namespace llvm {
class Module;
}

namespace lithe::codegen {

// Registers LLVM's back ends, once.
void InitializeTargets();

enum class CodeFormat { kObject, kAssembly, kLlvmIr };

// Position-independent code for Linux, in several parts that are compiled side
// by side and refer to each other by name. The machine code of a function does
// not depend on its part. `module` is taken apart.
absl::StatusOr<std::vector<std::string>> EmitMachineCode(mlir::ModuleOp module,
                                                         core::CpuLevel level,
                                                         CodeFormat format,
                                                         int threads);

// One object file for a module that holds only constants.
std::string EmitData(llvm::Module& module, core::CpuLevel level);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_MACHINE_CODE_H_
