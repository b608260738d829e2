// Gradient rules of the ops that exist to steer gradients.

#include "compiler/autodiff/replay.h"
#include "compiler/autodiff/rule.h"
#include "dialects/lithe/queries.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;

void ConnectStop(ir::StopGradientOp, Dependences&) {}
void PullStop(ir::StopGradientOp, Pullback&) {}

void ConnectTap(ir::TapOp op, Dependences& graph) {
  graph.Connect(op.getAnchor(), op);
}

void PullTap(ir::TapOp op, Pullback& p) { p.Give(op.getAnchor(), p.Of(op)); }

void ConnectBarrier(ir::BarrierOp op, Dependences& graph) {
  graph.ConnectPairs(op.getInputs(), op.getResults());
}

void PullBarrier(ir::BarrierOp op, Pullback& p) {
  for (auto [input, result] : llvm::zip(op.getInputs(), op.getResults())) {
    p.Give(input, p.Of(result));
  }
}

void ConnectCustom(ir::CustomGradientOp op, Dependences& graph) {
  graph.ConnectAll(op.getInputs(), op.getResults());
}

void PullCustom(ir::CustomGradientOp op, Pullback& p) {
  auto is_active = [&](Value value) { return p.IsActive(value); };
  if (llvm::none_of(op.getInputs(), is_active)) return;
  Replay rule(p, op.getBackward());
  for (auto [argument, result] :
       llvm::zip(op.getBackward().getArguments(), op.getResults())) {
    rule.Map(argument, p.OfOrZeros(result));
  }
  llvm::SmallVector<Value> inputs, gradients;
  for (auto [input, gradient] :
       llvm::zip(op.getInputs(), rule.CopyWithEffects())) {
    if (!is_active(input)) continue;
    inputs.push_back(input);
    gradients.push_back(gradient);
  }
  rule.Yield(gradients);
  rule.EraseDeadOps();
  for (auto [input, gradient] : llvm::zip(inputs, rule.Inline())) {
    p.Give(input, gradient);
  }
}

void ConnectRecompute(ir::RecomputeOp op, Dependences& graph) {
  graph.ConnectPairs(ir::Yielded(op.getBody()), op.getResults());
}

void PullRecompute(ir::RecomputeOp op, Pullback& p) {
  const llvm::SmallVector<Value> captures = p.ActiveCaptures(op);
  if (captures.empty()) return;
  const llvm::SetVector<Value> used = Captures(op);
  llvm::SmallVector<Value> held(used.getArrayRef());
  for (Value result : op.getResults()) {
    if (Value g = p.Of(result)) held.push_back(g);
  }
  auto barrier =
      ir::BarrierOp::create(p, mlir::ValueRange(held).getTypes(), held);

  Replay replay(p, op.getBody());
  for (auto [capture, copy] : llvm::zip(used, barrier.getResults())) {
    replay.Map(capture, copy);
  }
  llvm::SmallVector<Seed> outputs, sources;
  for (auto [value, result] : llvm::zip(replay.Recompute(), op.getResults())) {
    outputs.push_back({value, p.Of(result)});
  }
  for (Value capture : captures) {
    sources.push_back({replay.CopyOf(capture), p.Of(capture)});
  }
  llvm::SmallVector<Value> reached, gradients;
  for (auto [capture, gradient] :
       llvm::zip(captures, replay.Pull(outputs, sources))) {
    if (!gradient) continue;
    reached.push_back(capture);
    gradients.push_back(gradient);
  }
  replay.Yield(gradients);
  replay.EraseDeadOps();
  for (auto [capture, gradient] : llvm::zip(reached, replay.Inline())) {
    p.At(capture) = Cotangent(gradient);
  }
}

}  // namespace

void AttachMarkerRules(mlir::MLIRContext& context) {
  AttachRule<ir::GradientOp, PullNever>(context);
  AttachRule<ir::StopGradientOp, PullStop, ConnectStop>(context);
  AttachRule<ir::TapOp, PullTap, ConnectTap>(context);
  AttachRule<ir::BarrierOp, PullBarrier, ConnectBarrier>(context);
  AttachRule<ir::CustomGradientOp, PullCustom, ConnectCustom>(context);
  AttachRule<ir::RecomputeOp, PullRecompute, ConnectRecompute>(context);
}

}  // namespace lithe::autodiff
