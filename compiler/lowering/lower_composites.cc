// Lowers convolution, pooling and the norm to primitives.
//
// Expects: gradients expanded, and attention lowered.
// Ensures: no op of composite_ops.td is left.
//
// A gradient op repeats the forward work that it needs, and computes every
// cotangent, so simplification must follow.

#include "compiler/formulas/expand.h"
#include "compiler/lowering/channel_windows.h"
#include "compiler/lowering/convolutions.h"
#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lithe {
namespace {

void Lower(mlir::Operation* op) {
  if (lowering::LowerChannelWindows(op)) return;
  if (lowering::LowerConvolution(op)) return;
  llvm::TypeSwitch<mlir::Operation*>(op).Case<ir::NormOp, ir::NormGradOp>(
      [](auto composite) {
        ir::Emitter emit(composite);
        composite->replaceAllUsesWith(formulas::Expand(emit, composite));
        composite->erase();
      });
}

struct LowerCompositesPass : NamedPass<LowerCompositesPass> {
  static constexpr char kName[] = "lithe-lower-composites";
  static constexpr char kSummary[] =
      "Lowers convolution, pooling and norms to primitives";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override { getOperation().walk(Lower); }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateLowerCompositesPass() {
  return std::make_unique<LowerCompositesPass>();
}

}  // namespace lithe
