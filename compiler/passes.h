// Every pass of the compiler, and the pipelines that order them. The file that
// defines a pass opens with its contract.

#ifndef LITHE_COMPILER_PASSES_H_
#define LITHE_COMPILER_PASSES_H_

#include <memory>

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "runtime/contract/context.h"

namespace lithe {

// A pass on each function of the lithe dialect. `Derived` has kName, kSummary
// and runOnOperation.
template <typename Derived, typename Op = mlir::func::FuncOp>
class NamedPass : public mlir::PassWrapper<Derived, mlir::OperationPass<Op>> {
 public:
  llvm::StringRef getArgument() const override { return Derived::kName; }
  llvm::StringRef getName() const override { return Derived::kName; }
  llvm::StringRef getDescription() const override { return Derived::kSummary; }
};

std::unique_ptr<mlir::Pass> CreateWidenBFloat16Pass();
std::unique_ptr<mlir::Pass> CreateThreadVariablesPass();
std::unique_ptr<mlir::Pass> CreateLowerRaggedPass();
std::unique_ptr<mlir::Pass> CreateSimplifyPass();
std::unique_ptr<mlir::Pass> CreateBatchPass();
std::unique_ptr<mlir::Pass> CreateBatchGradientsPass();
std::unique_ptr<mlir::Pass> CreateRaiseAttentionPass();
std::unique_ptr<mlir::Pass> CreateNarrowPass();
std::unique_ptr<mlir::Pass> CreatePoolFirstPass();
std::unique_ptr<mlir::Pass> CreateLowerAttentionPass();
std::unique_ptr<mlir::Pass> CreateHoistPass();
std::unique_ptr<mlir::Pass> CreateAutodiffPass();
std::unique_ptr<mlir::Pass> CreateLowerCompositesPass();
std::unique_ptr<mlir::Pass> CreateSinkPass();
std::unique_ptr<mlir::Pass> CreateWidenLoopSumsPass();
std::unique_ptr<mlir::Pass> CreateSkipZeroRowsPass();
std::unique_ptr<mlir::Pass> CreateBlockLogitsPass();
std::unique_ptr<mlir::Pass> CreateFoldRowGradientsPass();
std::unique_ptr<mlir::Pass> CreateCompactScattersPass();
std::unique_ptr<mlir::Pass> CreateLowerProductsPass();
std::unique_ptr<mlir::Pass> CreateRoundOperandsPass();
std::unique_ptr<mlir::Pass> CreateSplitReductionsPass();
std::unique_ptr<mlir::Pass> CreateUpdateInPlacePass();
std::unique_ptr<mlir::Pass> CreatePrepareFusionPass();
std::unique_ptr<mlir::Pass> CreateSortScattersPass();
std::unique_ptr<mlir::Pass> CreateFusePass();
std::unique_ptr<mlir::Pass> CreateSchedulePass();
std::unique_ptr<mlir::Pass> CreatePlanBuffersPass();
std::unique_ptr<mlir::Pass> CreateReleaseBuffersPass();
std::unique_ptr<mlir::Pass> CreateCodegenPass(core::CpuLevel level);
std::unique_ptr<mlir::Pass> CreateLowerToLlvmPass();

// The autodiff pass and the tracer need these rules in their context.
void RegisterGradientRules(mlir::DialectRegistry& registry);

}  // namespace lithe

#endif  // LITHE_COMPILER_PASSES_H_
