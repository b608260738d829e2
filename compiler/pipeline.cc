#include "compiler/pipeline.h"

#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/verify.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

namespace lithe {
namespace {

using PassFactory = std::unique_ptr<mlir::Pass> (*)();

struct Step {
  PassFactory create;
  bool for_interpreter;
};

constexpr Step kSteps[] = {
    {CreateThreadVariablesPass, true}, {CreateLowerRaggedPass, true},
    {CreateSimplifyPass, false},       {CreateHoistPass, false},
    {CreateAutodiffPass, true},        {CreateSimplifyPass, false},
    {CreateHoistPass, false},          {CreateSinkPass, false},
    {CreateSimplifyPass, false},       {nullptr, false},
};

mlir::LogicalResult Verify(mlir::ModuleOp module) {
  if (mlir::failed(mlir::verify(module))) return mlir::failure();
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (mlir::failed(ir::VerifySymbols(function))) return mlir::failure();
  }
  return mlir::success();
}

absl::Status Run(mlir::ModuleOp module, const PipelineOptions& options,
                 bool for_interpreter) {
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  mlir::ScopedDiagnosticHandler handler(
      module.getContext(), [&](mlir::Diagnostic& diagnostic) {
        stream << "\n" << diagnostic.getLocation() << ": " << diagnostic;
      });
  if (mlir::failed(Verify(module))) {
    return absl::InvalidArgumentError("the program is not valid:" + errors);
  }
  int index = 0;
  for (const Step& step : kSteps) {
    if (!step.create || (for_interpreter && !step.for_interpreter)) continue;
    mlir::PassManager passes(module.getContext(),
                             mlir::ModuleOp::getOperationName(),
                             mlir::PassManager::Nesting::Implicit);
    passes.enableVerifier(false);
    std::unique_ptr<mlir::Pass> pass = step.create();
    std::string name = pass->getArgument().str();
    passes.addPass(std::move(pass));
    bool ran = mlir::succeeded(passes.run(module));
    if (!options.dump_folder.empty()) {
      std::error_code error;
      llvm::raw_fd_ostream file(
          absl::StrFormat("%s/%02d-%s.mlir", options.dump_folder, ++index,
                          name),
          error);
      module.print(file);
    }
    if (!ran || mlir::failed(Verify(module))) {
      return absl::InternalError(name + " failed:" + errors);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterPasses() {
  for (const Step& step : kSteps) {
    if (step.create) mlir::registerPass(step.create);
  }
}

void RegisterDialects(mlir::DialectRegistry& registry) {
  registry.insert<ir::LitheDialect, kernel::KernelDialect,
                  mlir::func::FuncDialect>();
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
  return Run(module, options, /*for_interpreter=*/true);
}

absl::Status LowerToLlvm(mlir::ModuleOp module,
                         const PipelineOptions& options) {
  return Run(module, options, /*for_interpreter=*/false);
}

}  // namespace lithe
