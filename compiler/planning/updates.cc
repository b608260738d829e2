#include "compiler/planning/updates.h"

#include "dialects/kernel/fusable.h"
#include "dialects/lithe/emitter.h"
#include "dialects/lithe/queries.h"
#include "llvm/ADT/SetVector.h"

namespace lithe::planning {
namespace {

using mlir::Operation;
using mlir::Value;

bool IsLoop(Operation* op) { return mlir::isa<ir::Loop>(op); }

// The operand of which the op's result is only another name, or null.
Value Renamed(Operation* op) {
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case<ir::ReshapeOp, ir::CheckOp, ir::CheckSizesOp>(
          [](auto it) { return it.getInput(); })
      .Default(Value());
}

// A while's operands and yielded values start with its condition.
unsigned FirstState(Operation* loop) {
  return mlir::isa<ir::WhileOp>(loop) ? 1 : 0;
}

llvm::SmallVector<Value, 2> DirectHeirs(mlir::OpOperand& use) {
  Operation* user = use.getOwner();
  const unsigned number = use.getOperandNumber();
  if (Renamed(user) == use.get() ||
      (user->hasTrait<ir::UpdatesPart>() && number == 0)) {
    return {user->getResult(0)};
  }
  const bool yields = mlir::isa<ir::YieldOp>(user);
  Operation* parent = yields ? user->getParentOp() : user;
  if (yields && mlir::isa<ir::CondOp>(parent)) {
    return {parent->getResult(number)};
  }
  if (!IsLoop(parent) || number < FirstState(parent)) return {};
  const unsigned state = number - FirstState(parent);
  if (state >= StateOf(parent).size()) return {};
  return {StateOf(parent)[state], parent->getResult(state)};
}

void Delay(Operation* op) {
  Operation* first = nullptr;
  for (Operation* user : op->getUsers()) {
    user = op->getBlock()->findAncestorOpInBlock(*user);
    if (first == nullptr || user->isBeforeInBlock(first)) first = user;
  }
  if (first != nullptr && op->getNextNode() != first) op->moveBefore(first);
}

// Whether fusion could compute `read` at `limit`, an op of its block, or later.
bool MayMoveTo(Operation* read, Operation* limit) {
  constexpr size_t kMaxSearched = 64;
  llvm::SetVector<Operation*> reached;
  reached.insert(read);
  for (size_t i = 0; i < reached.size(); ++i) {
    if (i == kMaxSearched) return true;
    for (Operation* user : reached[i]->getUsers()) {
      user = limit->getBlock()->findAncestorOpInBlock(*user);
      if (!user->isBeforeInBlock(limit)) return true;
      // The result of a check may still be a view of what was read.
      if (Renamed(user) ||
          (kernel::IsFusable(user) && !kernel::CombinesRows(user))) {
        reached.insert(user);
      }
    }
  }
  return false;
}

// Finds the reads of parts that have to stay before the updates.
class EarlyReads {
 public:
  // `writer` is, or holds, an op that overwrites the memory of `value`.
  void Add(Value value, Operation* writer) {
    for (work_.push_back({value, writer}); !work_.empty();) {
      auto [next, op] = work_.pop_back_val();
      Visit(next, op);
    }
  }

  llvm::ArrayRef<Operation*> reads() const { return reads_.getArrayRef(); }

 private:
  void Visit(Value value, Operation* writer) {
    while (value.getDefiningOp() && Renamed(value.getDefiningOp())) {
      value = Renamed(value.getDefiningOp());
    }
    if (!visited_.insert({value, writer}).second) return;
    FindReads(value, writer);
    if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(value)) {
      Operation* loop = argument.getOwner()->getParentOp();
      const unsigned state = argument.getArgNumber();
      if (IsLoop(loop) && state < StateOf(loop).size()) {
        work_.push_back({loop->getOperand(FirstState(loop) + state), loop});
      }
    } else if (auto cond = value.getDefiningOp<ir::CondOp>()) {
      const unsigned number =
          mlir::cast<mlir::OpResult>(value).getResultNumber();
      for (mlir::Region& region : cond->getRegions()) {
        work_.push_back({ir::Yielded(region)[number], cond});
      }
    }
  }

  void FindReads(Value value, Operation* writer) {
    for (Operation* user : value.getUsers()) {
      Operation* limit = user->getBlock()->findAncestorOpInBlock(*writer);
      if (limit == nullptr || !user->isBeforeInBlock(limit)) continue;
      if (mlir::isa<ir::SliceOp, ir::GatherOp>(user)) {
        // Of slices on several axes, only the last is worth storing.
        while (user->hasOneUse() &&
               mlir::isa<ir::SliceOp>(*user->user_begin()) &&
               user->user_begin()->getBlock() == limit->getBlock() &&
               user->user_begin()->isBeforeInBlock(limit)) {
          user = *user->user_begin();
        }
        if (MayMoveTo(user, limit)) reads_.insert(user);
      } else if (Renamed(user) == value || mlir::isa<ir::TransposeOp>(user)) {
        FindReads(user->getResult(0), writer);
      }
    }
  }

  llvm::SmallVector<std::pair<Value, Operation*>> work_;
  llvm::DenseSet<std::pair<Value, Operation*>> visited_;
  llvm::SetVector<Operation*> reads_;
};

// Makes the op's result have memory of its own from where it stands.
void Store(Operation* read) {
  ir::Emitter emit(read);
  emit.setInsertionPointAfter(read);
  Value value = read->getResult(0);
  // A cast to the same type keeps a slice from becoming a view.
  auto copy = ir::CastOp::create(emit, value.getType(), value);
  auto barrier = ir::BarrierOp::create(emit, mlir::TypeRange(value.getType()),
                                       mlir::ValueRange(copy.getResult()));
  value.replaceAllUsesExcept(barrier.getResult(0), copy);
}

}  // namespace

bool CanBeDelayed(Operation* op) {
  // A branch may bind a symbol that later ops need.
  auto is_static = [](mlir::Type type) {
    auto tensor = mlir::dyn_cast<ir::TensorType>(type);
    return tensor && tensor.Count().IsStatic() && tensor.Count() != 0;
  };
  return op->hasTrait<ir::UpdatesPart>() ||
         (mlir::isa<ir::CondOp>(op) && mlir::isMemoryEffectFree(op) &&
          llvm::all_of(op->getResultTypes(), is_static));
}

mlir::ValueRange StateOf(Operation* loop) {
  mlir::ValueRange arguments = loop->getRegion(0).getArguments();
  auto scan = mlir::dyn_cast<ir::ScanOp>(loop);
  return scan ? arguments.take_front(scan.getInits().size()) : arguments;
}

void AddHeirs(Value value, llvm::DenseSet<Value>& heirs) {
  for (llvm::SmallVector<Value> work = {value}; !work.empty();) {
    Value next = work.pop_back_val();
    if (!heirs.insert(next).second) continue;
    for (mlir::OpOperand& use : next.getUses()) work.append(DirectHeirs(use));
  }
}

void PutReadsFirst(llvm::ArrayRef<Operation*> updates) {
  llvm::DenseSet<Operation*> delayed;
  for (Operation* op : llvm::reverse(updates)) {
    for (; delayed.insert(op).second && CanBeDelayed(op);
         op = op->getParentOp()) {
      Delay(op);
    }
  }
  EarlyReads early;
  for (Operation* update : updates) early.Add(update->getOperand(0), update);
  llvm::for_each(early.reads(), Store);
}

}  // namespace lithe::planning
