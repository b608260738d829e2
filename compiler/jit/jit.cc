#include "compiler/jit/jit.h"

#include "compiler/codegen/machine_code.h"
#include "compiler/jit/code_cache.h"
#include "compiler/jit/loader.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"

namespace lithe {

absl::StatusOr<JitCode> JitCompile(mlir::ModuleOp module,
                                   const PipelineOptions& options) {
  std::string name =
      (*module.getOps<mlir::func::FuncOp>().begin()).getName().str();
  std::optional<CacheEntry> cached = CacheEntry::For(module, options.level);
  // Whoever asks for dumps wants the passes to run.
  if (cached && options.dump_directory.empty()) {
    if (auto objects = cached->Read()) return LoadObjects(*objects, name);
  }
  LITHE_RETURN_IF_ERROR(LowerToLlvm(module, options));
  LITHE_ASSIGN_OR_RETURN(
      std::vector<std::string> objects,
      codegen::EmitMachineCode(module, options.level,
                               codegen::CodeFormat::kObject, ThreadCount()));
  if (cached) cached->Write(objects);
  return LoadObjects(objects, name);
}

}  // namespace lithe
