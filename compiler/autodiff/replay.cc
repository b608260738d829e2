#include "compiler/autodiff/replay.h"

#include "dialects/lithe/origin.h"

namespace lithe::autodiff {

using mlir::Operation;
using mlir::Value;

namespace {

llvm::SmallVector<Value> TakeOperands(Operation* yield) {
  llvm::SmallVector<Value> values(yield->getOperands());
  yield->erase();
  return values;
}

void DropEffect(Operation* op) {
  if (auto check = mlir::dyn_cast<ir::CheckOp>(op)) {
    check.replaceAllUsesWith(check.getInput());
  } else if (auto sizes = mlir::dyn_cast<ir::CheckSizesOp>(op)) {
    sizes.replaceAllUsesWith(
        ir::Emitter(op).Reshape(sizes.getInput(), ir::ShapeOf(sizes)));
  } else if (!mlir::isa<ir::PrintOp>(op)) {
    return;
  }
  op->erase();
}

// The rule of a custom gradient has not run yet, so it keeps its effects.
void DropEffects(mlir::Block& block) {
  for (Operation& op : llvm::make_early_inc_range(block)) {
    if (mlir::isa<ir::CustomGradientOp>(op)) continue;
    for (mlir::Region& region : op.getRegions()) DropEffects(region.front());
    DropEffect(&op);
  }
}

}  // namespace

Replay::Replay(Pullback& outer, mlir::Region& region)
    : Emitter(outer.getLoc(), outer.getContext()),
      outer_(outer),
      original_(region.front()),
      renamer_([&outer](llvm::StringRef name) { return outer.IsBound(name); },
               outer.namer()) {
  setInsertionPointToEnd(&block_);
}

mlir::Type Replay::Renamed(mlir::Type type) {
  return ir::SubstituteSymbols(type, renamer_);
}

ir::Size Replay::AddSegment(const ir::Size& segment) {
  const ir::Size renamed = segment.Substitute(renamer_);
  segments_.insert(renamed.AsSymbol());
  return renamed;
}

Operation* Replay::CopyOps() {
  for (Operation& op : original_) {
    ir::SubstituteSymbols(clone(op, mapping_), renamer_);
  }
  return &block_.back();
}

llvm::SmallVector<Value> Replay::Recompute() {
  Operation* yield = CopyOps();
  DropEffects(block_);
  original_.walk([&](ir::AddNoiseOp noise) {
    if (noise.getKey()) return;
    mlir::emitRemark(noise.getLoc(), ir::OriginOf(noise.getLoc()).line)
        << ": AddSecureNoise: a gradient would run this branch, loop or "
           "Recompute again, with other noise; add the noise outside it";
    outer_.Refuse(noise);
  });
  return TakeOperands(yield);
}

llvm::SmallVector<Value> Replay::CopyWithEffects() {
  return TakeOperands(CopyOps());
}

llvm::SmallVector<Value> Replay::Pull(llvm::ArrayRef<Seed> outputs,
                                      llvm::ArrayRef<Seed> sources) {
  Pullback pullback(*this, outer_.namer(), &outer_);
  for (llvm::StringRef segment : segments_.keys()) {
    pullback.scope().Bind(segment);
  }
  for (Operation& op : block_) pullback.Append(&op);
  return pullback.Run(outputs, sources);
}

void Replay::EraseDeadOps() {
  lithe::EraseDeadOps(block_, [&](llvm::StringRef symbol) {
    return segments_.contains(symbol) || outer_.IsBound(symbol);
  });
}

void Replay::MoveInto(mlir::Region& region) {
  mlir::Block& target = region.emplaceBlock();
  for (mlir::BlockArgument argument : block_.getArguments()) {
    argument.replaceAllUsesWith(
        target.addArgument(argument.getType(), argument.getLoc()));
  }
  target.getOperations().splice(target.end(), block_.getOperations());
}

llvm::SmallVector<Value> Replay::Inline() {
  llvm::SmallVector<Value> values = TakeOperands(&block_.back());
  outer_.getInsertionBlock()->getOperations().splice(outer_.getInsertionPoint(),
                                                     block_.getOperations());
  return values;
}

Value EmptyTape(ir::Emitter& emit, mlir::Type state) {
  return Zeros(emit, ir::ArrayType::get(state));
}

Value WriteTape(ir::Emitter& emit, Value tape, Value trip, Value state) {
  return ir::ArrayWriteOp::create(emit, tape.getType(), tape, trip, state);
}

Value ReadTape(ir::Emitter& emit, Value tape, Value trip, mlir::Type state) {
  return ir::ArrayReadOp::create(emit, state, tape, trip,
                                 emit.getStringAttr("the tape of a loop"));
}

}  // namespace lithe::autodiff
