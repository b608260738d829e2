#include "compiler/scheduling/edge_values.h"

#include "compiler/target/costs.h"
#include "dialects/kernel/route.h"
#include "dialects/kernel/scatters.h"
#include "dialects/lithe/emitter.h"
#include "llvm/ADT/SetVector.h"
#include "mlir/IR/IRMapping.h"

namespace lithe::scheduling {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

// A narrower row is stored for less than its index takes to follow again.
constexpr int64_t kMinWidth = 8;
// Cycles for 8 lanes, of all that one copy computes.
constexpr int kMaxCost = 64;

bool IsWideGather(Operation* op) {
  if (!mlir::isa<ir::GatherOp>(op) || kernel::Permutes(op)) return false;
  const Size width = kernel::RowWidth(op->getResult(0));
  return !width.IsStatic() || width.constant() >= kMinWidth;
}

bool IsReshapeWithinRows(Operation* op) {
  auto reshape = mlir::dyn_cast_if_present<ir::ReshapeOp>(op);
  return reshape && reshape.getType().Rank() > 0 &&
         reshape.getInput().getType().Rank() > 0 &&
         ShapeOf(reshape).front() == ShapeOf(reshape.getInput()).front();
}

// Whether the use is by an op that takes in each element once, and stores less.
bool Combines(mlir::OpOperand& use) {
  Operation* user = use.getOwner();
  // A loop would repeat the work on each trip.
  for (Operation* op = user; op->getBlock() != use.get().getParentBlock();) {
    op = op->getParentOp();
    if (!mlir::isa<ir::CondOp>(op)) return false;
  }
  if (mlir::isa<ir::ScatterOp>(user)) return use.getOperandNumber() == 2;
  return kernel::Permutes(user) || mlir::isa<ir::Reduces>(user);
}

bool IsInScope(Value value, Operation* user) {
  return value.getParentBlock()->findAncestorOpInBlock(*user) != nullptr;
}

class EdgeValues {
 public:
  explicit EdgeValues(Operation* function) {
    // For each value that may be one, the ops that a copy of it would have.
    llvm::MapVector<Value, llvm::SmallSetVector<Operation*, 4>> copied;
    function->walk([&](Operation* op) {
      llvm::SmallSetVector<Operation*, 4> ops;
      if (op->hasTrait<ir::Elementwise>() || mlir::isa<ir::ReshapeOp>(op)) {
        for (Value operand : op->getOperands()) {
          ops.insert_range(copied.lookup(operand));
        }
      }
      if (ops.empty() && !IsWideGather(op)) return;
      ops.insert(op);
      int cost = 0;
      for (Operation* each : ops) cost += std::max(target::OpCost(each), 1);
      if (cost <= kMaxCost) copied[op->getResult(0)] = std::move(ops);
    });
    for (Value value : llvm::reverse(llvm::make_first_range(copied))) {
      if (llvm::all_of(value.getUses(), [&](mlir::OpOperand& use) {
            return Combines(use) || LeadsToEdgeValue(use);
          })) {
        values_.insert(value);
      }
    }
    // Nothing is gained above a gather that has to be stored.
    llvm::SetVector<Value> unstored;
    for (Value value : llvm::reverse(values_)) {
      Operation* op = value.getDefiningOp();
      if (IsWideGather(op) || llvm::any_of(op->getOperands(), [&](Value it) {
            return unstored.contains(it);
          })) {
        unstored.insert(value);
      }
    }
    values_ = std::move(unstored);
  }

  void Repeat(Operation* function) {
    llvm::SmallVector<Operation*> readers;
    function->walk([&](Operation* op) {
      if (llvm::any_of(op->getOperands(),
                       [&](Value it) { return values_.contains(it); }) &&
          !values_.contains(op->getResult(0))) {
        readers.push_back(op);
      }
    });
    for (Operation* reader : readers) {
      copies_.clear();
      ir::Emitter emit(reader);
      if (kernel::Permutes(reader)) {
        RepeatInOrder(emit, mlir::cast<ir::GatherOp>(reader));
        continue;
      }
      for (mlir::OpOperand& use : reader->getOpOperands()) {
        use.set(Copy(emit, use.get(), nullptr));
      }
    }
    for (Value value : llvm::reverse(values_)) value.getDefiningOp()->erase();
  }

 private:
  bool LeadsToEdgeValue(mlir::OpOperand& use) const {
    Operation* user = use.getOwner();
    return !mlir::isa<ir::GatherOp>(user) && user->getNumResults() == 1 &&
           user->getBlock() == use.get().getParentBlock() &&
           values_.contains(user->getResult(0));
  }

  void RepeatInOrder(ir::Emitter& emit, ir::GatherOp sorted) {
    width_ = kernel::RowWidth(sorted);
    piece_ = 0;
    const Value updates = Copy(emit, sorted.getInput(), sorted.getIndices());
    for (Operation* scatter : sorted->getUsers()) {
      if (piece_ == 0) continue;
      scatter->setAttr(kernel::kPieceAttribute, emit.getI64IntegerAttr(piece_));
    }
    sorted.replaceAllUsesWith(updates);
    sorted.erase();
  }

  // With an `order`, the rows of the copy are in that order.
  Value Copy(ir::Emitter& emit, Value value, Value order) {
    if (Value known = copies_.lookup({value, order})) return known;
    const Value copy = values_.contains(value) ? CopyOp(emit, value, order)
                       : order ? Reorder(emit, value, order, /*stored=*/false)
                               : value;
    copies_[{value, order}] = copy;
    return copy;
  }

  Value CopyOp(ir::Emitter& emit, Value value, Value order) {
    Operation* op = value.getDefiningOp();
    const bool keeps_rows = IsReshapeWithinRows(op);
    // It is the table that gets reshaped, so that a row can be read in pieces.
    if (auto gather = mlir::dyn_cast_if_present<ir::GatherOp>(
            keeps_rows ? op->getOperand(0).getDefiningOp() : op)) {
      ir::Shape shape(ShapeOf(value));
      shape.front() = ShapeOf(gather.getInput()).front();
      const Value table = emit.Reshape(gather.getInput(), shape);
      return emit.Gather(table, order ? Reorder(emit, gather.getIndices(),
                                                order, /*stored=*/true)
                                      : gather.getIndices());
    }
    if (order && mlir::isa<ir::ReshapeOp>(op) && !keeps_rows) {
      return emit.Gather(Copy(emit, value, nullptr), order);
    }
    mlir::IRMapping operands;
    for (Value operand : op->getOperands()) {
      operands.map(operand, Copy(emit, operand, order));
    }
    return emit.clone(*op, operands)->getResult(0);
  }

  // The rows of any other value in `order`. Those that a kernel reads more than
  // once are `stored`, and serve each scatter that has this order.
  Value Reorder(ir::Emitter& emit, Value value, Value order, bool stored) {
    Operation* op = value.getDefiningOp();
    if (mlir::isa_and_present<ir::FillOp>(op)) return value;
    if (IsReshapeWithinRows(op)) {
      return emit.Reshape(Reorder(emit, op->getOperand(0), order, stored),
                          ShapeOf(value));
    }
    if (auto broadcast = mlir::dyn_cast_if_present<ir::BroadcastOp>(op)) {
      if (!stored) NotePiece(broadcast);
      if (kernel::MovesAxis(op, 0)) return value;
      return emit.Broadcast(
          Reorder(emit, broadcast.getInput(), order, /*stored=*/true),
          ShapeOf(value));
    }
    if (!stored) return emit.Gather(value, order);
    Value& known = reordered_[{value, order}];
    if (!known || !IsInScope(known, &*emit.getInsertionPoint())) {
      known = emit.Gather(value, order);
    }
    return known;
  }

  // A broadcast along a part of a row can only join a kernel that reads those
  // parts one by one.
  void NotePiece(ir::BroadcastOp broadcast) {
    const Size& last = ShapeOf(broadcast).back();
    if (kernel::RouteOf(broadcast, width_) == kernel::Route::kMisaligned &&
        last.IsStatic() && last.constant() > 1 &&
        last.constant() <= kernel::kWidestPiece &&
        Size::DivideExactly(width_, last)) {
      piece_ = last.constant();
    }
  }

  llvm::SetVector<Value> values_;
  // Both by value and order. The first is for one reader.
  llvm::DenseMap<std::pair<Value, Value>, Value> copies_;
  llvm::DenseMap<std::pair<Value, Value>, Value> reordered_;
  // Of the sorted scatter that is being served.
  Size width_ = 1;
  int64_t piece_ = 0;
};

}  // namespace

void RepeatEdgeValues(Operation* function) {
  EdgeValues(function).Repeat(function);
}

}  // namespace lithe::scheduling
