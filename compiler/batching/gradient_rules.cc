// Batching rules for the ops that steer gradients.

#include "compiler/batching/rule.h"
#include "dialects/lithe/queries.h"

namespace lithe::batching {
namespace {

using mlir::Operation;
using mlir::Value;

// The gradient of a shared input is the sum over the rows that repeat it.
bool BatchRegion(Operation* op, Batcher& b) {
  if (!b.NewSymbols(op).empty()) return false;
  // The sizes of the results are bound first, so that the region can name them.
  for (mlir::Type type : op->getResultTypes()) b.rows().FlatType(type);
  const auto operands = b.FlatOperands(op);
  Batcher inside = b.Nested(op);
  Operation* copy = b.CloneFlat(op, operands);

  ir::Emitter& emit = b.emit();
  const mlir::OpBuilder::InsertionGuard guard(emit);
  mlir::Region& region = op->getRegion(0);
  mlir::Block* block = emit.createBlock(&copy->getRegion(0));
  for (Value argument : region.getArguments()) {
    inside.SetFlat(argument,
                   block->addArgument(b.rows().FlatType(argument.getType()),
                                      argument.getLoc()));
  }
  inside.Run(region.front());
  ir::YieldOp::create(emit, inside.FlatOperands(&region.front().back()));
  return true;
}

bool BatchBarrier(ir::BarrierOp op, Batcher& b) {
  const auto inputs = llvm::map_to_vector(
      op.getInputs(), [&](Value input) { return b.Of(input); });
  auto copy = ir::BarrierOp::create(
      b.emit(), mlir::ValueRange(inputs).getTypes(), inputs);
  for (auto [result, input, batched] :
       llvm::zip(op.getResults(), op.getInputs(), copy.getResults())) {
    b.SetLike(result, input, batched);
  }
  return true;
}

}  // namespace

void AddGradientRules(RuleTable& rules) {
  rules.AddForAll<ir::CustomGradientOp, ir::RecomputeOp>(BatchRegion);
  rules.Add(BatchBarrier);
}

}  // namespace lithe::batching
