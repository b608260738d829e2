// Runs any of the compiler's passes on MLIR text.

#include "compiler/passes.h"
#include "compiler/pipeline.h"
#include "compiler/verify_buffers.h"
#include "dialects/lithe/verify.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace lithe {
namespace {

// MLIR only runs the verifiers of single ops.
class VerifySymbolsPass : public NamedPass<VerifySymbolsPass> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VerifySymbolsPass)
  static constexpr char kName[] = "lithe-verify-symbols";
  static constexpr char kSummary[] =
      "Checks the symbols and buffers of each function";

  void runOnOperation() override {
    if (mlir::failed(ir::VerifySymbols(getOperation())) ||
        mlir::failed(planning::VerifyBuffers(getOperation()))) {
      signalPassFailure();
    }
    markAllAnalysesPreserved();
  }
};

// The options of the command line, with a check before and after the passes.
mlir::MlirOptMainConfig CreateConfig() {
  const auto requested = mlir::MlirOptMainConfig::createFromCLOptions();
  mlir::MlirOptMainConfig config = requested;
  config.setPassPipelineSetupFn([requested](mlir::PassManager& passes) {
    passes.addNestedPass<mlir::func::FuncOp>(
        std::make_unique<VerifySymbolsPass>());
    const mlir::LogicalResult result = requested.setupPassPipeline(passes);
    passes.addNestedPass<mlir::func::FuncOp>(
        std::make_unique<VerifySymbolsPass>());
    return result;
  });
  return config;
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  const llvm::InitLLVM llvm_session(argc, argv);
  lithe::RegisterPasses();
  mlir::PassRegistration<lithe::VerifySymbolsPass>();
  mlir::DialectRegistry registry;
  lithe::RegisterDialects(registry);
  const auto [input_path, output_path] = mlir::registerAndParseCLIOptions(
      argc, argv, "Lithe's pass driver\n", registry);
  std::string error;
  auto input = mlir::openInputFile(input_path, &error);
  auto output = input ? mlir::openOutputFile(output_path, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << "\n";
    return EXIT_FAILURE;
  }
  if (mlir::failed(mlir::MlirOptMain(output->os(), std::move(input), registry,
                                     lithe::CreateConfig()))) {
    return EXIT_FAILURE;
  }
  output->keep();
  return EXIT_SUCCESS;
}
