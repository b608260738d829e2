// What the functions of one generated module share: kernels and constants.

#ifndef LITHE_COMPILER_CODEGEN_MODULE_EMITTER_H_
#define LITHE_COMPILER_CODEGEN_MODULE_EMITTER_H_

#include <map>

#include "compiler/codegen/kernel_emitter.h"
#include "compiler/codegen/kernel_families.h"
#include "llvm/ADT/StringSet.h"

namespace lithe::codegen {

// Marks the llvm.func of a kernel. The rest only calls services, and is not
// worth optimising.
inline constexpr char kKernelAttribute[] = "lithe.kernel";

// The last few distinct operations, which say in a profile what a kernel does.
std::string KernelSummary(kernel::FusedOp op);

class ModuleEmitter {
 public:
  ModuleEmitter(mlir::ModuleOp module, core::CpuLevel level)
      : module_(module), level_(level) {}

  mlir::ModuleOp module() const { return module_; }
  core::CpuLevel level() const { return level_; }

  std::string UniqueName(llvm::StringRef stem);
  // Each emits its argument unless it has seen an equal one.
  // A kernel may gain sizes, so that it equals more.
  const EmittedKernel& Kernel(CanonicalKernel& kernel);
  // The function for a program of a kernel.attend.
  const std::string& BlockFunction(mlir::ArrayAttr program, mlir::Location loc);
  std::string Constant(llvm::StringRef bytes);
  // Names a function that a library must be linked with. In the JIT, its
  // address is null.
  void Declare(llvm::StringRef symbol);

 private:
  mlir::ModuleOp module_;
  core::CpuLevel level_;
  int names_ = 0;
  std::map<std::vector<uintptr_t>, EmittedKernel> kernels_;
  KernelFamilies families_;
  llvm::DenseMap<mlir::StringAttr, std::string> constants_;
  llvm::DenseMap<mlir::Attribute, std::string> block_functions_;
  llvm::StringSet<> declared_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_MODULE_EMITTER_H_
