#include "compiler/jit/jit.h"

#include "compiler/codegen/machine_code.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace lithe {
namespace {

absl::Status ToStatus(llvm::Error error) {
  if (!error) return absl::OkStatus();
  return absl::InternalError("could not load compiled code: " +
                             llvm::toString(std::move(error)));
}

}  // namespace

absl::StatusOr<JitCode> JitCompile(mlir::ModuleOp module,
                                   const PipelineOptions& options) {
  std::string name =
      (*module.getOps<mlir::func::FuncOp>().begin()).getName().str();
  LITHE_RETURN_IF_ERROR(LowerToLlvm(module, options));
  LITHE_ASSIGN_OR_RETURN(
      std::vector<std::string> objects,
      codegen::EmitMachineCode(module, options.level,
                               codegen::CodeFormat::kObject, ThreadCount()));
  auto jit = llvm::orc::LLJITBuilder()
                 .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                 .create();
  LITHE_RETURN_IF_ERROR(ToStatus(jit.takeError()));
  for (const std::string& object : objects) {
    LITHE_RETURN_IF_ERROR(ToStatus(
        (*jit)->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object))));
  }
  auto entry = (*jit)->lookup(name);
  LITHE_RETURN_IF_ERROR(ToStatus(entry.takeError()));
  return JitCode{entry->toPtr<core::Entry>(), std::move(*jit)};
}

}  // namespace lithe
