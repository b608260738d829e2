#include "compiler/autodiff/markers.h"

#include "compiler/autodiff/cotangent.h"
#include "compiler/autodiff/replay.h"
#include "compiler/transforms/regions.h"

namespace lithe::autodiff {
namespace {

using mlir::Operation;
using mlir::Value;

// A pin is a barrier with a number of its own under this name.
constexpr char kPin[] = "lithe.pin";

bool IsPin(Operation* op) { return op && op->hasAttr(kPin); }

// Moves the body before the op, and binds the symbols that the op did.
llvm::SmallVector<Value> Inline(ir::RecomputeOp op, IsBound is_bound,
                                ir::SymbolNamer& namer) {
  mlir::Block& body = op.getBody().front();
  Renamer renamer(is_bound, namer);
  for (Operation& nested : body) ir::SubstituteSymbols(&nested, renamer);
  llvm::SmallVector<Value> results(body.back().getOperands());
  body.back().erase();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body.getOperations());
  ir::Emitter emit(op);
  llvm::StringSet<> bound;
  for (auto [value, type] : llvm::zip(results, op.getResultTypes())) {
    ir::ForEachBindableSymbol(type, [&](llvm::StringRef name, int axis) {
      if (is_bound(name) || !bound.insert(name).second) return;
      const int64_t offset =
          mlir::cast<ir::TensorType>(type).getShape()[axis].constant();
      emit.BindSize(emit.SizeValue(ir::ShapeOf(value)[axis] - offset),
                    ir::Size::Symbol(name));
    });
  }
  for (auto [value, type] : llvm::zip(results, op.getResultTypes())) {
    value = Retype(emit, value, type);
  }
  return results;
}

}  // namespace

void PinSources(Operation* function) {
  int64_t pins = 0;
  function->walk([&](ir::GradientOp request) {
    for (mlir::OpOperand& operand : request.getSourcesMutable()) {
      Value source = operand.get();
      Operation* definition = source.getDefiningOp();
      const bool is_argument =
          !definition && source.getParentBlock()->getParentOp() == function;
      if (is_argument || IsPin(definition)) continue;
      mlir::OpBuilder builder(function->getContext());
      builder.setInsertionPointAfterValue(source);
      auto pin = ir::BarrierOp::create(
          builder, source.getLoc(), mlir::TypeRange(source.getType()), source);
      pin->setAttr(kPin, builder.getI64IntegerAttr(pins++));
      source.replaceAllUsesExcept(pin.getResult(0), pin);
    }
  });
}

void RemoveMarkers(Operation* function, ir::SymbolNamer& namer) {
  WalkInScope(function, [&](Operation* op, IsBound is_bound) {
    if (IsPin(op) || mlir::isa<ir::StopGradientOp, ir::TapOp>(op)) {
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
