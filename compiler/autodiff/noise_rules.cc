// The gradient rule of the op of noise_ops.td.

#include "compiler/autodiff/rule.h"

namespace lithe::autodiff {
namespace {

void ConnectNoise(ir::AddNoiseOp op, Dependences& graph) {
  graph.Connect(op.getInput(), op);
}

void PullNoise(ir::AddNoiseOp op, Pullback& p) {
  p.Give(op.getInput(), p.Of(op), p.ChosenOf(op));
}

}  // namespace

void AttachNoiseRules(mlir::MLIRContext& context) {
  AttachRule<ir::AddNoiseOp, PullNoise, ConnectNoise>(context);
}

}  // namespace lithe::autodiff
