#include "compiler/planning/late_scatters.h"

#include "compiler/planning/buffers.h"
#include "dialects/lithe/emitter.h"

namespace lithe::planning {
namespace {

using mlir::Operation;
using mlir::Value;

// The kernel whose result is `value`, and has no other use.
kernel::FusedOp SoleProducer(Value value) {
  if (!IsWhole(value)) return {};
  while (value.hasOneUse() && value.getDefiningOp<kernel::ViewOp>()) {
    value = value.getDefiningOp()->getOperand(0);
  }
  return value.hasOneUse() ? value.getDefiningOp<kernel::FusedOp>() : nullptr;
}

}  // namespace

llvm::SmallVector<LateScatter> FindLateScatters(
    mlir::func::FuncOp function, const llvm::DenseSet<Value>& shared) {
  llvm::SmallVector<LateScatter> found;
  for (auto settle : function.getOps<kernel::SettleOp>()) {
    kernel::FusedOp fused = SoleProducer(settle.getValue());
    const Value buffer = fused ? PreparedBuffer(fused) : Value();
    auto writable =
        buffer ? buffer.getDefiningOp<kernel::WritableOp>() : nullptr;
    if (!writable || !IsWhole(writable.getInput())) continue;
    auto lend = RootOf(writable.getInput()).getDefiningOp<kernel::LendOp>();
    // Memory that has to last until the commit could not be updated in place.
    if (lend && lend.getIndex() == settle.getIndex() &&
        llvm::none_of(fused.getInputs(),
                      [&](Value it) { return shared.contains(RootOf(it)); })) {
      found.push_back({fused, writable, lend, settle});
    }
  }
  if (found.empty()) return found;
  llvm::DenseMap<Value, int> holders;
  function.walk([&](Operation* op) {
    for (mlir::OpOperand& use : op->getOpOperands()) {
      if (KeepsOperands(op) || Consumes(use)) ++holders[RootOf(use.get())];
    }
  });
  llvm::erase_if(found, [&](LateScatter it) { return holders[it.lend] != 1; });
  return found;
}

void MoveIntoCommit(LateScatter late, Operation* end) {
  const uint64_t variable = late.lend.getIndex();
  ir::Emitter emit(end);
  Value value = late.settle.getValue();
  late.fused.getBuffersMutable().append(Value(kernel::VariableOp::create(
      emit, kernel::BufferType::get(ir::TypeOf(value)), variable)));
  late.fused->moveBefore(end);
  late.settle.erase();
  while (auto view = value.getDefiningOp<kernel::ViewOp>()) {
    value = view.getInput();
    view.erase();
  }
  mlir::OpOperand* base = ScatterBase(late.fused);
  Operation* contents = base->get().getDefiningOp();
  base->set(late.writable.getInput());
  contents->erase();
  late.writable.erase();
  emit.setInsertionPoint(late.lend);
  late.lend->replaceAllUsesWith(
      ir::ReadVariableOp::create(emit, late.lend.getType(), variable));
  late.lend.erase();
}

}  // namespace lithe::planning
