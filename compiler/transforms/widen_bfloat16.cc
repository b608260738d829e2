// Makes each op that computes with bfloat16 do so in float32.
//
// Ensures: only casts, and ops that move or hand on elements, touch bf16.
//
// It runs early, so that no rule of a later pass meets such an op, and again
// after the passes that may turn a move into a sum.

#include "compiler/passes.h"
#include "dialects/lithe/bfloat16.h"

namespace lithe {
namespace {

void Widen(mlir::Operation* op) {
  ir::Emitter emit(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    operand.set(ir::Widened(emit, operand.get()));
  }
  emit.setInsertionPointAfter(op);
  for (mlir::Value result : op->getResults()) {
    if (!ir::IsBFloat16(result.getType())) continue;
    result.setType(ir::Widened(result.getType()));
    const mlir::Value rounded = emit.Cast(result, emit.getBF16Type());
    result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
  }
}

struct WidenBFloat16Pass : NamedPass<WidenBFloat16Pass> {
  static constexpr char kName[] = "lithe-widen-bfloat16";
  static constexpr char kSummary[] = "Computes with bfloat16 in float32";

  void runOnOperation() override {
    getOperation().walk([](mlir::Operation* op) {
      if (ir::ComputesInBFloat16(op)) Widen(op);
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateWidenBFloat16Pass() {
  return std::make_unique<WidenBFloat16Pass>();
}

}  // namespace lithe
