#include "compiler/pipeline.h"

#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/verify.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

namespace lithe {
namespace {

static_assert(ir::kMaxRank <= core::kMaxInternalRank);

using PassFactory = std::function<std::unique_ptr<mlir::Pass>()>;

#ifdef NDEBUG
constexpr bool kVerifyEachPass = false;
#else
constexpr bool kVerifyEachPass = true;
#endif

std::vector<PassFactory> CompilerPasses(core::CpuLevel level) {
  return {
      CreateThreadVariablesPass,
      CreateLowerRaggedPass,
      CreateSimplifyPass,
      CreateHoistPass,
      CreateAutodiffPass,
      CreateSimplifyPass,
      CreateHoistPass,
      CreateSinkPass,
      CreateSkipZeroRowsPass,
      CreateSimplifyPass,
      CreateCompactScattersPass,
      CreateLowerProductsPass,
      CreateSplitReductionsPass,
      CreatePrepareFusionPass,
      CreateFusePass,
      CreatePlanBuffersPass,
      CreateReleaseBuffersPass,
      [level] { return CreateCodegenPass(level); },
      CreateLowerToLlvmPass,
  };
}

absl::Status Dump(mlir::ModuleOp module, const std::string& path) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (error) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path, ": ", error.message()));
  }
  module.print(file);
  return absl::OkStatus();
}

absl::Status Run(mlir::ModuleOp module, llvm::ArrayRef<PassFactory> passes,
                 const PipelineOptions& options) {
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  mlir::ScopedDiagnosticHandler handler(
      module.getContext(), [&](mlir::Diagnostic& diagnostic) {
        stream << "\n" << diagnostic.getLocation() << ": " << diagnostic;
      });
  if (mlir::failed(ir::VerifyModule(module))) {
    return absl::InvalidArgumentError("the program is not valid:" + errors);
  }
  for (auto [index, create] : llvm::enumerate(passes)) {
    std::unique_ptr<mlir::Pass> pass = create();
    std::string name = pass->getArgument().str();
    mlir::PassManager manager(module.getContext(),
                              mlir::ModuleOp::getOperationName(),
                              mlir::PassManager::Nesting::Implicit);
    manager.enableVerifier(false);
    manager.addPass(std::move(pass));
    bool ran = mlir::succeeded(manager.run(module));
    if (!options.dump_directory.empty()) {
      absl::Status dumped = Dump(
          module, absl::StrFormat("%s/%02d-%s.mlir", options.dump_directory,
                                  index + 1, name));
      if (!dumped.ok()) return dumped;
    }
    if (!ran || (kVerifyEachPass && mlir::failed(ir::VerifyModule(module)))) {
      return absl::InternalError(absl::StrCat(name, " failed:", errors));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterPasses() {
  for (const PassFactory& create : CompilerPasses(core::CpuLevel::kX86V3)) {
    mlir::registerPass(create);
  }
}

void RegisterDialects(mlir::DialectRegistry& registry) {
  registry.insert<ir::LitheDialect, kernel::KernelDialect,
                  mlir::func::FuncDialect>();
  // The dialects of generated code, so that every dump parses again.
  CreateCodegenPass(core::CpuLevel::kX86V3)->getDependentDialects(registry);
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

std::unique_ptr<mlir::MLIRContext> CreateContext() {
  mlir::DialectRegistry registry;
  RegisterDialects(registry);
  auto context = std::make_unique<mlir::MLIRContext>(
      registry, mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<ir::LitheDialect, mlir::func::FuncDialect>();
  return context;
}

absl::Status LowerForInterpreter(mlir::ModuleOp module,
                                 const PipelineOptions& options) {
  return Run(
      module,
      {CreateThreadVariablesPass, CreateLowerRaggedPass, CreateAutodiffPass},
      options);
}

absl::Status LowerToLlvm(mlir::ModuleOp module,
                         const PipelineOptions& options) {
  return Run(module, CompilerPasses(options.level), options);
}

}  // namespace lithe
