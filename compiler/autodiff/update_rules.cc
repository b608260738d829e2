// The gradient rule of the slice update.

#include "compiler/autodiff/rule.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;

void PullUpdateSlice(ir::UpdateSliceOp op, Pullback& p) {
  const Value g = p.Of(op);
  p.Give(op.getUpdate(), [&] {
    Value part = g;
    for (auto [axis, dim] : llvm::enumerate(ir::ShapeOf(op.getUpdate()))) {
      part = p.Slice(part, static_cast<int>(axis), op.getStarts()[axis], dim);
    }
    return part;
  });
  p.Give(op.getBase(), [&]() -> Value {
    return ir::UpdateSliceOp::create(
        p, g.getType(), g, Zeros(p, op.getUpdate().getType()), op.getStarts());
  });
}

}  // namespace

void AttachUpdateRules(mlir::MLIRContext& context) {
  AttachRule<ir::UpdateSliceOp, PullUpdateSlice>(context);
}

}  // namespace lithe::autodiff
