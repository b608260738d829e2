#include "compiler/autodiff/markers.h"

#include "compiler/autodiff/cotangent.h"
#include "compiler/transforms/pins.h"
#include "compiler/transforms/regions.h"

namespace lithe::autodiff {
namespace {

using mlir::Operation;
using mlir::Value;

// Moves the body before the op, and binds the symbols that the op did.
llvm::SmallVector<Value> Inline(ir::RecomputeOp op, IsBound is_bound,
                                ir::SymbolNamer& namer) {
  mlir::Block& body = op.getBody().front();
  Renamer renamer(is_bound, namer);
  for (Operation& nested : body) ir::SubstituteSymbols(&nested, renamer);
  llvm::SmallVector<Value> results = Unwrap(op.getBody());
  ir::Emitter emit(op);
  BindResultSymbols(emit, op, results, is_bound);
  for (auto [value, type] : llvm::zip(results, op.getResultTypes())) {
    value = Retype(emit, value, type);
  }
  return results;
}

}  // namespace

void RemoveMarkers(Operation* function, ir::SymbolNamer& namer) {
  WalkInScope(function, [&](Operation* op, IsBound is_bound) {
    if (IsPin(op) || op->hasTrait<ir::Marker>()) {
      op->replaceAllUsesWith(op->getOperands().take_front(op->getNumResults()));
    } else if (auto custom = mlir::dyn_cast<ir::CustomGradientOp>(op)) {
      op->replaceAllUsesWith(custom.getOutputs());
    } else if (auto recompute = mlir::dyn_cast<ir::RecomputeOp>(op)) {
      op->replaceAllUsesWith(Inline(recompute, is_bound, namer));
    } else {
      return;
    }
    op->erase();
  });
}

}  // namespace lithe::autodiff
