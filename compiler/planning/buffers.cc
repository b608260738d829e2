#include "compiler/planning/buffers.h"

#include "dialects/kernel/fusable.h"
#include "dialects/lithe/queries.h"

namespace lithe::planning {
namespace {

using mlir::Operation;
using mlir::Value;

// The value that `value` is another name for, or null.
Value AliasOf(Value value) {
  auto result = mlir::dyn_cast<mlir::OpResult>(value);
  if (!result) return {};
  unsigned index = result.getResultNumber();
  return llvm::TypeSwitch<Operation*, Value>(result.getOwner())
      .Case<kernel::ViewOp, kernel::ReuseOp, kernel::ContentsOp>(
          [](auto op) { return op->getOperand(0); })
      .Case([](ir::CheckOp op) { return op.getInput(); })
      .Case([&](ir::BarrierOp op) { return op.getInputs()[index]; })
      .Case([&](kernel::FusedOp op) {
        return op.getBuffers().empty() ? Value() : op.getBuffers()[index];
      })
      .Default(Value());
}

}  // namespace

Value RootOf(Value value) {
  while (Value alias = AliasOf(value)) value = alias;
  return value;
}

bool IsWhole(Value value) {
  while (Value alias = AliasOf(value)) {
    auto view = value.getDefiningOp<kernel::ViewOp>();
    if (view && ir::TypeOf(value).Count() != ir::TypeOf(alias).Count()) {
      return false;
    }
    value = alias;
  }
  return true;
}

bool IsPrefixState(ir::ScanOp scan, size_t index) {
  return ir::HasSegmentRows(scan.getBody().getArgument(index).getType(),
                            scan.getSegments());
}

bool IsOwned(Value root) {
  if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(root)) {
    Operation* parent = argument.getOwner()->getParentOp();
    auto scan = mlir::dyn_cast<ir::ScanOp>(parent);
    if (!scan) return mlir::isa<ir::WhileOp>(parent);
    return argument.getArgNumber() < scan.getInits().size() &&
           !IsPrefixState(scan, argument.getArgNumber());
  }
  return !root.getDefiningOp()->hasTrait<ir::Borrowed>();
}

bool Consumes(mlir::OpOperand& use) {
  Operation* user = use.getOwner();
  size_t index = use.getOperandNumber();
  if (mlir::isa<kernel::WritableOp>(user)) return index == 0;
  bool yields = mlir::isa<ir::YieldOp>(user);
  Operation* parent = yields ? user->getParentOp() : user;
  if (auto scan = mlir::dyn_cast<ir::ScanOp>(parent)) {
    return index < scan.getInits().size() &&
           !(yields && IsPrefixState(scan, index));
  }
  // The first operand is the condition.
  if (mlir::isa<ir::WhileOp>(parent)) return index > 0;
  return yields && mlir::isa<ir::CondOp>(parent);
}

bool KeepsOperands(Operation* op) { return op->hasTrait<ir::KeepsOperands>(); }

bool MayOverwrite(kernel::FusedOp fused, size_t input, size_t result) {
  ir::TensorType from = ir::TypeOf(fused.getInputs()[input]);
  ir::TensorType to = ir::TypeOf(fused.getResult(result));
  return fused.getOverwritable()[input] && IsWhole(fused.getInputs()[input]) &&
         from.getElement() == to.getElement() && from.Count() == to.Count() &&
         !fused.Yielded()[result].getDefiningOp<ir::ConcatOp>();
}

mlir::OpOperand* ScatterBase(kernel::FusedOp fused) {
  auto scatter = fused.Find<ir::ScatterOp>();
  if (!scatter) return nullptr;
  auto base = mlir::dyn_cast<mlir::BlockArgument>(scatter.getBase());
  return base && base.hasOneUse() ? &fused->getOpOperand(base.getArgNumber())
                                  : nullptr;
}

Value PreparedBuffer(kernel::FusedOp fused) {
  mlir::OpOperand* base = ScatterBase(fused);
  auto contents =
      base ? base->get().getDefiningOp<kernel::ContentsOp>() : nullptr;
  return contents && contents->hasOneUse() &&
                 contents->getBlock() == fused->getBlock() &&
                 contents.getBuffer().hasOneUse()
             ? contents.getBuffer()
             : Value();
}

bool CannotFail(kernel::FusedOp fused) {
  return llvm::none_of(fused.getBody().front(), [](Operation& op) {
    return mlir::isa<ir::Reduces, kernel::ProductOp>(op);
  });
}

llvm::DenseSet<Value> FindSharedRoots(Operation* function) {
  llvm::DenseSet<Value> shared;
  auto share = [&](Value value) {
    Value root = RootOf(value);
    // A block of a sequence is part of that sequence.
    while (shared.insert(root).second) {
      auto argument = mlir::dyn_cast<mlir::BlockArgument>(root);
      if (!argument) break;
      auto scan =
          mlir::dyn_cast<ir::ScanOp>(argument.getOwner()->getParentOp());
      if (!scan || argument.getArgNumber() < scan.getInits().size()) break;
      root = RootOf(scan.getOperand(argument.getArgNumber()));
    }
  };
  function->walk([&](Operation* op) {
    for (mlir::OpOperand& use : op->getOpOperands()) {
      if (KeepsOperands(op) || Consumes(use)) share(use.get());
    }
  });
  return shared;
}

llvm::DenseMap<Value, Operation*> FindLastUsers(mlir::Block* block) {
  llvm::DenseMap<Value, Operation*> last_users;
  for (Operation& op : *block) {
    op.walk<mlir::WalkOrder::PreOrder>([&](Operation* nested) {
      for (Value operand : nested->getOperands()) {
        last_users[RootOf(operand)] = &op;
      }
      return mlir::isa<kernel::FusedOp>(nested) ? mlir::WalkResult::skip()
                                                : mlir::WalkResult::advance();
    });
  }
  return last_users;
}

}  // namespace lithe::planning
