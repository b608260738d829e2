// A user's own op has a gradient only through the custom_gradient around it.

#include "compiler/autodiff/rule.h"

namespace lithe::autodiff {
namespace {

void PullCustomCall(ir::CustomCallOp op, Pullback& p) {
  mlir::emitRemark(op.getLoc(), op.getWhere())
      << "a gradient reaches this custom op, which has none here; give it one "
         "with the option `gradient`, or put its inputs in StopGradient";
  p.Refuse(op);
}

}  // namespace

void AttachCustomRules(mlir::MLIRContext& context) {
  AttachRule<ir::CustomCallOp, PullCustomCall>(context);
}

}  // namespace lithe::autodiff
