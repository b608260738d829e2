// Marks what the function's effects and results need, then erases the rest.
// Marking starts from nothing, so state that only feeds itself is dead too.

#include <vector>

#include "compiler/transforms/simplify.h"
#include "llvm/ADT/BitVector.h"
#include "mlir/IR/PatternMatch.h"

namespace lithe {
namespace {

using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::Value;

// The ops whose results live and die one by one.
bool IsDivisible(Operation* op) {
  return op->hasTrait<ir::Branch>() ||
         (isa<ir::Loop>(op) && !op->hasTrait<ir::Expanded>());
}

mlir::OperandRange Inits(Operation* op) {
  if (auto loop = dyn_cast<ir::Loop>(op)) return loop.getInitsMutable();
  return op->getOperands().take_front(0);
}

// How many values a region yields before those for the op's results.
int LeadingYields(Operation* op) { return isa<ir::WhileOp>(op) ? 1 : 0; }

class Liveness {
 public:
  explicit Liveness(mlir::func::FuncOp function) {
    Survey(function.front());
    ops_.insert(function);
    while (!pending_ops_.empty() || !pending_values_.empty()) {
      if (!pending_ops_.empty()) {
        Propagate(pending_ops_.pop_back_val());
      } else {
        Propagate(pending_values_.pop_back_val());
      }
    }
  }

  bool IsLive(Operation* op) const { return ops_.contains(op); }
  bool IsLive(Value value) const { return values_.contains(value); }

 private:
  // Finds the effects, and the binders that each type and attribute needs.
  void Survey(mlir::Block& block) {
    const size_t outside = scope_.Mark();
    scope_.Enter(block);
    SurveyTypes(block.getArguments());
    for (Operation& op : block) {
      SurveyAttributes(&op);
      for (mlir::Region& region : op.getRegions()) Survey(region.front());
      scope_.Pass(&op);
      SurveyTypes(op.getResults());
      if (isa<mlir::func::ReturnOp>(op) ||
          mlir::hasEffect<mlir::MemoryEffects::Write>(&op)) {
        Mark(&op);
      }
    }
    scope_.Rewind(outside);
  }

  void SurveyTypes(mlir::ValueRange values) {
    for (Value value : values) {
      ir::ForEachSymbol(value.getType(), [&](llvm::StringRef name) {
        if (Value binder = scope_.BinderOf(name)) {
          type_binders_[value].push_back(binder);
        }
      });
    }
  }

  void SurveyAttributes(Operation* op) {
    auto note = [&](const ir::Size& size) {
      size.ForEachSymbol([&](llvm::StringRef name) {
        if (Value binder = scope_.BinderOf(name)) {
          attribute_binders_[op].push_back(binder);
        }
      });
    };
    mlir::NamedAttrList attributes;
    op->getName().populateInherentAttrs(op, attributes);
    for (mlir::NamedAttribute named : attributes) {
      if (auto size = dyn_cast<ir::SizeAttr>(named.getValue())) {
        note(size.getValue());
      } else if (auto sizes = dyn_cast<ir::SizesAttr>(named.getValue())) {
        llvm::for_each(sizes.getValue(), note);
      }
    }
  }

  void Mark(Operation* op) {
    if (ops_.insert(op).second) pending_ops_.push_back(op);
  }

  void Mark(mlir::ValueRange values) {
    for (Value value : values) {
      if (values_.insert(value).second) pending_values_.push_back(value);
    }
  }

  void Propagate(Operation* op) {
    Mark(op->getParentOp());
    Mark(attribute_binders_.lookup(op));
    if (!IsDivisible(op)) {
      Mark(op->getOperands());
      Mark(op->getResults());
      for (mlir::Region& region : op->getRegions()) {
        Mark(region.getArguments());
        Mark(&region.front().back());
      }
    } else if (auto scan = dyn_cast<ir::ScanOp>(op)) {
      Mark(scan.getSplits());
    } else if (auto loop = dyn_cast<ir::WhileOp>(op)) {
      Mark({loop.getCondition(), loop.getBody().front().back().getOperand(0)});
    } else {
      Mark(op->getOperands());
    }
  }

  void Propagate(Value value) {
    Mark(type_binders_.lookup(value));
    if (auto argument = dyn_cast<mlir::BlockArgument>(value)) {
      Operation* op = argument.getOwner()->getParentOp();
      if (!IsDivisible(op)) return;
      const unsigned index = argument.getArgNumber();
      Mark(index < Inits(op).size() ? Value(op->getResult(index))
                                    : op->getOperand(index));
      return;
    }
    Operation* op = value.getDefiningOp();
    Mark(op);
    if (!IsDivisible(op)) return;
    const unsigned index = mlir::cast<mlir::OpResult>(value).getResultNumber();
    for (mlir::Region& region : op->getRegions()) {
      Mark(region.front().back().getOperand(LeadingYields(op) + index));
    }
    if (index < Inits(op).size()) {
      Mark({Inits(op)[index], op->getRegion(0).getArgument(index)});
    }
  }

  ir::SymbolScope scope_;
  llvm::DenseMap<Value, llvm::SmallVector<Value, 2>> type_binders_;
  llvm::DenseMap<Operation*, llvm::SmallVector<Value, 2>> attribute_binders_;

  llvm::DenseSet<Operation*> ops_;
  llvm::DenseSet<Value> values_;
  llvm::SmallVector<Operation*> pending_ops_;
  llvm::SmallVector<Value> pending_values_;
};

// Drops each of `operands` whose partner is dead.
void KeepLive(mlir::MutableOperandRange operands, mlir::ValueRange partners,
              const Liveness& liveness) {
  llvm::SmallVector<Value> kept;
  for (auto [operand, partner] : llvm::zip(operands, partners)) {
    if (liveness.IsLive(partner)) kept.push_back(operand.get());
  }
  if (kept.size() < operands.size()) operands.assign(kept);
}

void Sweep(mlir::Block& block, const Liveness& liveness);

void SweepParts(Operation* op, const Liveness& liveness) {
  const mlir::ValueRange arguments = op->getRegion(0).getArguments();
  if (auto loop = dyn_cast<ir::WhileOp>(op)) {
    KeepLive(loop.getInitsMutable(), arguments, liveness);
  } else if (auto scan = dyn_cast<ir::ScanOp>(op)) {
    KeepLive(scan.getSequencesMutable(),
             arguments.drop_front(scan.getInits().size()), liveness);
    KeepLive(scan.getInitsMutable(), arguments, liveness);
  }
  for (mlir::Region& region : op->getRegions()) {
    KeepLive({&region.front().back(), static_cast<unsigned>(LeadingYields(op)),
              op->getNumResults()},
             op->getResults(), liveness);
    Sweep(region.front(), liveness);
    region.front().eraseArguments(
        [&](Value argument) { return !liveness.IsLive(argument); });
  }
  llvm::BitVector dead;
  for (Value result : op->getResults())
    dead.push_back(!liveness.IsLive(result));
  if (dead.any()) mlir::IRRewriter(op).eraseOpResults(op, dead);
}

// Goes backwards, so users go before what they use.
void Sweep(mlir::Block& block, const Liveness& liveness) {
  Operation* previous = block.back().getPrevNode();
  while (Operation* op = previous) {
    previous = op->getPrevNode();
    if (!liveness.IsLive(op)) {
      op->erase();
    } else if (IsDivisible(op)) {
      SweepParts(op, liveness);
    } else {
      for (mlir::Region& region : op->getRegions()) {
        Sweep(region.front(), liveness);
      }
    }
  }
}

}  // namespace

void RemoveDeadCode(mlir::func::FuncOp function) {
  Sweep(function.front(), Liveness(function));
}

}  // namespace lithe
