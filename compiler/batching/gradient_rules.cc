// Batching rules for the ops that steer gradients.

#include "compiler/batching/in_order.h"
#include "compiler/batching/rule.h"
#include "dialects/lithe/queries.h"

namespace lithe::batching {
namespace {

using mlir::Operation;
using mlir::Value;

Value CopyOfMask(Value value, const Batcher& b, ir::Emitter& emit,
                 mlir::IRMapping& copies) {
  if (!copies.contains(value) && b.IsOwn(value) && b.IsSquare(value) &&
      IsRemade(value, b)) {
    Operation* op = value.getDefiningOp();
    for (Value operand : op->getOperands())
      CopyOfMask(operand, b, emit, copies);
    emit.clone(*op, copies);
  }
  return copies.lookupOrDefault(value);
}

// A captured mask would be stored, where attention could take its formula.
void RemakeMasksInside(Operation* op, const Batcher& b) {
  ir::Emitter emit(&op->getRegion(0).front().front());
  mlir::IRMapping copies;
  for (Value capture : Captures(op)) {
    capture.replaceUsesWithIf(CopyOfMask(capture, b, emit, copies),
                              [&](mlir::OpOperand& use) {
                                return op->isProperAncestor(use.getOwner());
                              });
  }
}

// The gradient of a shared input is the sum over the rows that repeat it. Only
// a loop takes that sum without storing its terms.
bool BatchRegion(Operation* op, Batcher& b) {
  const auto is_weight = [&](Value input) {
    const ir::Size count = ir::TypeOf(input).Count();
    return b.IsShared(input) && count.IsStatic() && !IsSmall(count);
  };
  if (!b.NewSymbols(op).empty() || llvm::any_of(op->getOperands(), is_weight)) {
    return false;
  }
  RemakeMasksInside(op, b);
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
