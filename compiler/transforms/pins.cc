#include "compiler/transforms/pins.h"

#include "dialects/lithe/ops.h"

namespace lithe {
namespace {

using mlir::Operation;
using mlir::Value;

// A pin is a barrier with a number of its own under this name.
constexpr char kPin[] = "lithe.pin";

}  // namespace

bool IsPin(Operation* op) { return op && op->hasAttr(kPin); }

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

}  // namespace lithe
