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
    p.Give(input, p.Of(result), p.ChosenOf(result));
  }
}

void ConnectCustom(ir::CustomGradientOp op, Dependences& graph) {
  graph.ConnectAll(op.getInputs(), op.getResults());
}

// The values of a rule whose every element comes from the same element of its
// one cotangent, and from no other.
llvm::DenseSet<Value> ElementwiseInCotangent(mlir::Block& rule) {
  if (rule.getNumArguments() != 1) return {};
  llvm::DenseSet<Value> values = {rule.getArgument(0)};
  for (llvm::SmallVector<Value> work = {rule.getArgument(0)}; !work.empty();) {
    const Value value = work.pop_back_val();
    for (mlir::Operation* user : value.getUsers()) {
      if (user == rule.getTerminator()) continue;
      if (!user->hasTrait<ir::KeepsPosition>() || user->getBlock() != &rule ||
          ir::ShapeOf(user->getResult(0)) != ir::ShapeOf(value)) {
        return {};
      }
      if (values.insert(user->getResult(0)).second)
        work.push_back(user->getResult(0));
    }
  }
  return values;
}

// Whether `gradient` is what a rule makes by selecting zeros, as that of a ReLU
// does, on a condition that is not one of the values `of_cotangent`.
bool IsChoice(Value gradient, const llvm::DenseSet<Value>& of_cotangent) {
  auto select = gradient.getDefiningOp<ir::SelectOp>();
  return select && of_cotangent.contains(gradient) &&
         ConstantOf(select.getOnFalse()) == 0.0 &&
         !of_cotangent.contains(select.getCondition());
}

// For a gradient that is elementwise in the cotangent of `result`.
void GiveElementwise(Value input, Value gradient, Value result, bool is_choice,
                     Pullback& p) {
  const Value chosen = p.ChosenOf(result);
  auto select = is_choice ? gradient.getDefiningOp<ir::SelectOp>() : nullptr;
  if ((select ? select.getOnTrue() : gradient) != p.Of(result)) {
    gradient = OnlyWhere(p, chosen, gradient);
  }
  p.Give(input, gradient,
         p.choices().Both(chosen, select ? select.getCondition() : Value()));
}

void PullCustom(ir::CustomGradientOp op, Pullback& p) {
  auto is_active = [&](Value value) { return p.IsActive(value); };
  if (llvm::none_of(op.getInputs(), is_active)) return;
  Replay rule(p, op.getBackward());
  for (auto [argument, result] :
       llvm::zip(op.getBackward().getArguments(), op.getResults())) {
    rule.Map(argument,
             p.Cast(p.OfOrZeros(result), ir::TypeOf(result).getElement()));
  }
  const auto elementwise = ElementwiseInCotangent(op.getBackward().front());
  llvm::SmallVector<Value> inputs, originals, gradients;
  for (auto [input, original, gradient] :
       llvm::zip(op.getInputs(), ir::Yielded(op.getBackward()),
                 rule.CopyWithEffects())) {
    if (!is_active(input)) continue;
    inputs.push_back(input);
    gradients.push_back(gradient);
    originals.push_back(original);
  }
  rule.Yield(gradients);
  rule.EraseDeadOps();
  for (auto [input, original, gradient] :
       llvm::zip(inputs, originals, rule.Inline())) {
    if (elementwise.contains(original)) {
      GiveElementwise(input, gradient, op.getResult(0),
                      IsChoice(original, elementwise), p);
    } else {
      p.Give(input, gradient);
    }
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
    outputs.push_back({value, p.Of(result), p.ChosenOf(result)});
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
