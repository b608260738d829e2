// Makes updates of a part of a variable, or of loop state, cost only that part.
//
// Expects: variables threaded, products lowered.
// Ensures: a variable whose new value can be its old memory is lent. Each slice
// update, and each scatter into such a variable or into loop state, writes to a
// kernel.writable of its base. Reads of a part of that base come before it.
//
// Whether an update then copies is decided by the count of references, so a
// value that is still needed is never lost. This pass only sees to it that the
// count is usually one.

#include "compiler/passes.h"
#include "compiler/planning/updates.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/emitter.h"

namespace lithe::planning {
namespace {

using mlir::Operation;
using mlir::Value;

// Replaces select(flag, update(x), x) by a branch, which need not visit all of
// x. Returns whether the select had that form, with the update on this side.
bool BranchAround(ir::SelectOp select, bool on_true) {
  auto flags = select.getCondition().getDefiningOp<ir::BroadcastOp>();
  Value updated = on_true ? select.getOnTrue() : select.getOnFalse();
  Value kept = on_true ? select.getOnFalse() : select.getOnTrue();
  Operation* update = updated.getDefiningOp();
  if (!flags || flags.getInput().getType().Count() != 1 || update == nullptr ||
      update->getBlock() != select->getBlock() || !update->hasOneUse() ||
      !CanBeDelayed(update)) {
    return false;
  }
  const mlir::WalkResult search = update->walk([&](Operation* op) {
    return op->hasTrait<ir::UpdatesPart>() && op->getOperand(0) == kept
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  });
  if (!search.wasInterrupted()) return false;
  ir::Emitter emit(select);
  auto branch = ir::CondOp::create(emit, mlir::TypeRange(select.getType()),
                                   emit.Reshape(flags.getInput(), {}));
  select->replaceAllUsesWith(branch);
  emit.createBlock(&branch->getRegion(on_true ? 0 : 1));
  update->moveBefore(ir::YieldOp::create(emit, updated));
  emit.createBlock(&branch->getRegion(on_true ? 1 : 0));
  ir::YieldOp::create(emit, kept);
  return true;
}

// Returns the values that may be in the memory of a lent variable.
llvm::DenseSet<Value> LendVariables(mlir::Block& block) {
  llvm::DenseMap<int64_t, ir::ReadVariableOp> reads;
  for (auto read : block.getOps<ir::ReadVariableOp>()) {
    reads[read.getVariable()] = read;
  }
  llvm::DenseSet<Value> lent;
  for (auto assign :
       llvm::make_early_inc_range(block.getOps<ir::AssignVariableOp>())) {
    ir::ReadVariableOp read = reads.lookup(assign.getVariable());
    if (!read) continue;
    llvm::DenseSet<Value> heirs;
    AddHeirs(read, heirs);
    if (!heirs.contains(assign.getValue())) continue;
    ir::Emitter emit(assign);
    kernel::SettleOp::create(emit, assign.getVariable(), assign.getValue());
    assign.erase();
    emit.setInsertionPoint(read);
    Value loan =
        kernel::LendOp::create(emit, read.getType(), read.getVariable());
    read.replaceAllUsesWith(loan);
    read.erase();
    AddHeirs(loan, lent);
  }
  return lent;
}

void Lower(ir::ScatterOp scatter, bool is_lent) {
  ir::Emitter emit(scatter);
  // Naming the rows needs them in memory, which only a variable repays.
  Value buffer = kernel::WritableOp::create(
      emit, scatter.getBase(), is_lent ? Value(scatter.getIndices()) : Value());
  scatter.getBaseMutable().set(kernel::ContentsOp::create(emit, buffer));
}

void Lower(ir::UpdateSliceOp update) {
  ir::Emitter emit(update);
  auto buffer = kernel::WritableOp::create(emit, update.getBase());
  buffer.setStartsAttr(update.getStartsAttr());
  buffer.setDimsAttr(ir::SizesAttr::get(
      emit.getContext(), ir::Shape(ir::ShapeOf(update.getUpdate()))));
  kernel::CopyToSliceOp::create(emit, update.getUpdate(), buffer,
                                update.getStartsAttr());
  update->replaceAllUsesWith(kernel::ContentsOp::create(emit, buffer));
  update.erase();
}

struct UpdateInPlacePass : NamedPass<UpdateInPlacePass> {
  static constexpr char kName[] = "lithe-update-in-place";
  static constexpr char kSummary[] =
      "Updates parts of variables and loop state where they lie";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    function.walk([](ir::SelectOp select) {
      if (BranchAround(select, true) || BranchAround(select, false)) {
        select.erase();
      }
    });
    const llvm::DenseSet<Value> lent = LendVariables(function.front());
    llvm::DenseSet<Value> lasting = lent;
    function.walk([&](Operation* op) {
      if (!mlir::isa<ir::Loop>(op)) return;
      for (Value state : StateOf(op)) AddHeirs(state, lasting);
    });
    llvm::SmallVector<Operation*> updates;
    function.walk([&](Operation* op) {
      if (mlir::isa<ir::UpdateSliceOp>(op) ||
          (op->hasTrait<ir::UpdatesPart>() &&
           lasting.contains(op->getOperand(0)))) {
        updates.push_back(op);
      }
    });
    PutReadsFirst(updates);
    for (Operation* op : updates) {
      if (auto scatter = mlir::dyn_cast<ir::ScatterOp>(op)) {
        Lower(scatter, lent.contains(scatter));
      } else {
        Lower(mlir::cast<ir::UpdateSliceOp>(op));
      }
    }
  }
};

}  // namespace
}  // namespace lithe::planning

std::unique_ptr<mlir::Pass> lithe::CreateUpdateInPlacePass() {
  return std::make_unique<planning::UpdateInPlacePass>();
}
