#include "compiler/pipeline.h"

#include "compiler/passes.h"
#include "compiler/verify_buffers.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/verify.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "runtime/system/fork.h"

namespace lithe {
namespace {

static_assert(ir::kMaxRank <= core::kMaxInternalRank);

using PassFactory = std::function<std::unique_ptr<mlir::Pass>()>;

bool VerifiesEachPass() {
#ifdef NDEBUG
  return llvm::StringRef(std::getenv("LITHE_VERIFY_PASSES")) == "1";
#else
  return true;
#endif
}

std::vector<PassFactory> CompilerPasses(core::CpuLevel level) {
  return {
      CreateThreadVariablesPass,
      CreateWidenBFloat16Pass,
      CreateLowerRaggedPass,
      CreateSimplifyPass,
      CreateRaiseAttentionPass,
      CreateNarrowPass,
      CreatePoolFirstPass,
      CreateBatchPass,
      CreateHoistPass,
      CreateAutodiffPass,
      CreateBatchGradientsPass,
      CreateLowerAttentionPass,
      CreateLowerCompositesPass,
      CreateSimplifyPass,
      CreateHoistPass,
      CreateSinkPass,
      CreateWidenLoopSumsPass,
      CreateSkipZeroRowsPass,
      CreateBlockLogitsPass,
      CreateSimplifyPass,
      CreateCompactScattersPass,
      CreateWidenBFloat16Pass,
      CreateLowerProductsPass,
      CreateRoundOperandsPass,
      CreateSplitReductionsPass,
      CreateUpdateInPlacePass,
      CreateSortScattersPass,
      CreatePrepareFusionPass,
      CreateFusePass,
      CreateSchedulePass,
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

// Shows and checks the whole module between two passes.
class Inspect : public NamedPass<Inspect, mlir::ModuleOp> {
 public:
  static constexpr llvm::StringLiteral kName = "lithe-inspect";
  static constexpr llvm::StringLiteral kSummary = "Looks at the module";

  explicit Inspect(std::function<bool(mlir::ModuleOp)> look)
      : look_(std::move(look)) {}

  void runOnOperation() override {
    if (!look_(getOperation())) signalPassFailure();
  }

 private:
  std::function<bool(mlir::ModuleOp)> look_;
};

// Remembers the last pass of the compiler to start, which a failure is blamed
// on.
class LatestPass : public mlir::PassInstrumentation {
 public:
  explicit LatestPass(std::string& name) : name_(name) {}

  void runBeforePass(mlir::Pass* pass, mlir::Operation*) override {
    const llvm::StringRef name = pass->getArgument();
    if (!name.empty() && name != Inspect::kName) name_ = name;
  }
  // A pass may have run others.
  void runAfterPass(mlir::Pass* pass, mlir::Operation* op) override {
    runBeforePass(pass, op);
  }

 private:
  std::string& name_;
};

absl::Status Run(mlir::ModuleOp module, llvm::ArrayRef<PassFactory> passes,
                 const PipelineOptions& options) {
  const core::ForkGuard mlir_locks;
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  // A pass that fails by the user's mistake says so in a remark.
  std::string mistake;
  mlir::ScopedDiagnosticHandler handler(
      module.getContext(), [&](mlir::Diagnostic& diagnostic) {
        stream << "\n" << diagnostic.getLocation() << ": " << diagnostic;
        if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Remark) {
          mistake = diagnostic.str();
        }
      });
  if (mlir::failed(ir::VerifyModule(module))) {
    return absl::InvalidArgumentError("the program is not valid:" + errors);
  }
  mlir::PassManager manager(module.getContext(),
                            mlir::ModuleOp::getOperationName(),
                            mlir::PassManager::Nesting::Implicit);
  manager.enableVerifier(false);
  std::string latest;
  manager.addInstrumentation(std::make_unique<LatestPass>(latest));
  int count = 0;
  absl::Status dumped;
  auto dump = [&](mlir::ModuleOp) {
    dumped =
        Dump(module, absl::StrFormat("%s/%02d-%s.mlir", options.dump_directory,
                                     ++count, latest));
    return dumped.ok();
  };
  auto verify = [&](mlir::ModuleOp) {
    return mlir::succeeded(ir::VerifyModule(module)) &&
           mlir::succeeded(planning::VerifyBuffers(module));
  };
  for (const PassFactory& create : passes) {
    manager.addPass(create());
    if (!options.dump_directory.empty())
      manager.addPass(std::make_unique<Inspect>(dump));
    if (VerifiesEachPass()) manager.addPass(std::make_unique<Inspect>(verify));
  }
  if (mlir::succeeded(manager.run(module))) return absl::OkStatus();
  if (!dumped.ok()) return dumped;
  if (!mistake.empty()) return absl::InvalidArgumentError(mistake);
  return absl::InternalError(absl::StrCat(latest, " failed:", errors));
}

}  // namespace

void RegisterPasses() {
  for (const PassFactory& create : CompilerPasses(core::CpuLevel::kX86V3)) {
    mlir::registerPass(create);
  }
  mlir::registerPass(CreateFoldRowGradientsPass);
}

void RegisterDialects(mlir::DialectRegistry& registry) {
  registry.insert<ir::LitheDialect, kernel::KernelDialect,
                  mlir::func::FuncDialect>();
  RegisterGradientRules(registry);
  // The dialects of generated code, so that every dump parses again.
  CreateCodegenPass(core::CpuLevel::kX86V3)->getDependentDialects(registry);
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

std::unique_ptr<mlir::MLIRContext> CreateContext() {
  const core::ForkGuard mlir_locks;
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
      {CreateThreadVariablesPass, CreateWidenBFloat16Pass,
       CreateLowerRaggedPass, CreateAutodiffPass, CreateWidenLoopSumsPass},
      options);
}

absl::Status LowerToLlvm(mlir::ModuleOp module,
                         const PipelineOptions& options) {
  return Run(module, CompilerPasses(options.level), options);
}

}  // namespace lithe
