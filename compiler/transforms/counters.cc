#include "compiler/transforms/counters.h"

#include "dialects/lithe/queries.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using mlir::Value;

bool IsCount(Value value) {
  auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
  return type && !type.IsFloat() && type.Rank() == 0;
}

// The invariants that each trip adds to an integer scalar of the state, if that
// is all that happens to it.
llvm::SmallVector<Value> CounterSteps(Value state, Value next,
                                      const Invariants& invariants) {
  if (!IsCount(state)) return {};
  llvm::SmallVector<Value> steps;
  while (next != state) {
    if (!ir::IsBinary(next.getDefiningOp(), ir::BinaryKind::kAdd)) return {};
    mlir::OperandRange terms = next.getDefiningOp()->getOperands();
    const int step = invariants.Contains(terms[1]);
    if (!invariants.Contains(terms[step])) return {};
    steps.push_back(terms[step]);
    next = terms[1 - step];
  }
  return steps;
}

}  // namespace

void CountBeforeRegion(ir::RecomputeOp op) {
  mlir::Region& region = op.getBody();
  const auto is_outside = [&](Value value) {
    return !region.isAncestor(value.getParentRegion());
  };
  for (mlir::Operation& member : llvm::make_early_inc_range(region.front())) {
    if ((mlir::isa<ir::FillOp>(member) ||
         ir::IsBinary(&member, ir::BinaryKind::kAdd)) &&
        IsCount(member.getResult(0)) &&
        llvm::all_of(member.getOperands(), is_outside)) {
      member.moveBefore(op);
    }
  }
  for (auto [result, value] : llvm::zip(op.getResults(), ir::Yielded(region))) {
    if (IsCount(value) && is_outside(value)) result.replaceAllUsesWith(value);
  }
}

void HoistCounters(ScanEditor& scan, Invariants& invariants) {
  ir::ScanOp loop = scan.scan();
  const ir::Size trips = loop.getTrips();
  for (size_t i = 0; i < scan.states(); ++i) {
    Value state = scan.body().getArgument(i);
    mlir::OpOperand& next = scan.yield()->getOpOperand(i);
    ir::Emitter emit(loop);
    Value step;
    for (Value part : CounterSteps(state, next.get(), invariants)) {
      part = invariants.Outside(part);
      step = step ? emit.Add(step, part) : part;
    }
    if (!step) continue;
    auto after = [&, init = loop.getInits()[i]](Value done) {
      done = emit.Cast(done, ir::TypeOf(step).getElement());
      Value advance = emit.Mul(done, emit.Broadcast(step, ShapeOf(done)));
      return emit.Add(emit.Broadcast(init, ShapeOf(done)), advance);
    };
    loop.getResult(i).replaceAllUsesWith(after(emit.SizeValue(trips)));
    Value done = emit.Iota({trips}, 0);
    if (loop.getReverse()) {
      done = emit.Sub(emit.Broadcast(emit.SizeValue(trips - 1), {trips}), done);
    }
    Value block = scan.AddSequence(after(done), BlockType(state.getType()));
    emit.setInsertionPointToStart(&scan.body());
    state.replaceAllUsesWith(emit.Reshape(block, {}));
    next.set(state);
  }
}

}  // namespace lithe
