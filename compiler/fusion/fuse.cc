// Groups ops into kernels.
//
// Expects: the output of lithe-prepare-fusion.
// Ensures: every fusable op and product is inside a kernel.fused.
//
// Ops are visited last to first. A free op is repeated in each kernel that
// reads it. Any other joins the first kernel that reads it, if nothing needs it
// earlier; else a neighbour that shares its inputs; else it starts a kernel.
// Its other readers load it, or repeat it too where recomputation.h says so.
// Ops only ever move down, so kernels cannot form a cycle.

#include <deque>
#include <limits>

#include "compiler/fusion/group.h"
#include "compiler/fusion/recomputation.h"
#include "compiler/passes.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/fusable.h"
#include "dialects/lithe/properties.h"

namespace lithe::fusion {
namespace {

using mlir::Operation;
using mlir::Value;

constexpr int kNever = std::numeric_limits<int>::max();

class BlockFuser {
 public:
  explicit BlockFuser(mlir::Block* block) : block_(block) {}

  void Run() {
    FindGeneratedValues();
    int position = static_cast<int>(block_->getOperations().size());
    llvm::SmallVector<Operation*> fused_ops;
    for (Operation& op : llvm::reverse(*block_)) {
      --position;
      if (kernel::IsFusable(&op) || mlir::isa<kernel::ProductOp>(op)) {
        fused_ops.push_back(&op);
        Place(&op, position);
      } else {
        op.walk([&](Operation* nested) { NeedInMemory(nested, position); });
      }
      if (!kernel::IsFusable(&op) && !mlir::isa<ir::ConstantOp>(op)) {
        neighbours_.clear();
        run_end_ = position;
      }
    }
    llvm::SmallVector<std::pair<Value, Value>> replacements;
    for (const Group& group : groups_) replacements.append(group.Build());
    for (auto [value, result] : replacements) value.replaceAllUsesWith(result);
    for (Operation* op : fused_ops) op->dropAllReferences();
    for (Operation* op : fused_ops) op->erase();
  }

 private:
  // Finds small, cheap expressions of sizes and positions, such as a causal
  // mask. They read no memory, so they are as good as free.
  void FindGeneratedValues() {
    constexpr int kMaxCost = 12;
    for (Operation& op : *block_) {
      bool elementwise = op.hasTrait<ir::Elementwise>();
      if (!elementwise && !kernel::IsFree(&op)) continue;
      int cost = elementwise ? target::ElementwiseCost(&op) : 0;
      for (Value operand : op.getOperands()) {
        cost += generated_costs_.lookup_or(operand, kMaxCost + 1);
      }
      if (cost <= kMaxCost) generated_costs_[op.getResult(0)] = cost;
    }
  }

  void NeedInMemory(Operation* user, int position) {
    for (Value operand : user->getOperands()) {
      int& first = first_needed_.try_emplace(operand, position).first->second;
      first = std::min(first, position);
      recomputation_.NoteLoad(operand, position);
    }
  }

  void NoteMember(Operation* op, Group* group) {
    if (mlir::isa<kernel::ProductOp>(op)) {
      return NeedInMemory(op, group->position());
    }
    for (Value operand : op->getOperands()) {
      llvm::SmallVector<Group*, 2>& readers = readers_[operand];
      if (!llvm::is_contained(readers, group)) readers.push_back(group);
      recomputation_.NoteRead(operand, group->position());
    }
  }

  // Repeats `op` in those of its sorted `readers` that gain by it, and takes
  // them off the list.
  void Repeat(Operation* op, int position, int needed,
              llvm::SmallVectorImpl<Group*>& readers) {
    // If the first must load it, the others should know that it is stored.
    if (readers.size() > 1 &&
        !readers[0]->CanAbsorb(op, /*stored=*/true, /*free=*/false) &&
        !recomputation_.IsPossible(op, position, *readers[0])) {
      recomputation_.NoteLoad(op->getResult(0), readers[0]->position());
    }
    for (size_t index = readers.size(); index-- > 0;) {
      Group* reader = readers[index];
      const bool stored = needed != kNever || readers.size() > 1;
      if (index == 0 && reader->position() < needed &&
          reader->CanAbsorb(op, stored, /*free=*/false)) {
        return;
      }
      if (recomputation_.Pays(op, position, *reader)) {
        reader->Absorb(op, /*stored=*/false);
        NoteMember(op, reader);
        readers.erase(readers.begin() + index);
      } else {
        recomputation_.NoteLoad(op->getResult(0), reader->position());
      }
    }
  }

  void Place(Operation* op, int position) {
    Value result = op->getResult(0);
    llvm::SmallVector<Group*, 2> readers = readers_.lookup(result);
    llvm::sort(readers, [](Group* a, Group* b) {
      return a->position() < b->position();
    });
    int needed = first_needed_.lookup_or(result, kNever);
    bool free = kernel::IsFree(op) || generated_costs_.contains(result);
    if (!free && needed == kNever && readers.size() == 1 &&
        readers.front()->position() > run_end_ &&
        recomputation_.ReplacesProduct(op, *readers.front())) {
      needed = run_end_;
    } else if (!free) {
      Repeat(op, position, needed, readers);
    }
    for (Group* reader : readers) {
      bool stored = !free && (needed != kNever || readers.size() > 1);
      if ((free || reader->position() < needed) &&
          reader->CanAbsorb(op, stored, free)) {
        reader->Absorb(op, stored);
        NoteMember(op, reader);
        if (!free) return;
      } else {
        needed = std::min(needed, reader->position());
      }
    }
    if (needed == kNever) return;

    Group* home = FindNeighbour(op, needed);
    if (home != nullptr) {
      home->AddRoot(op);
    } else {
      home = &groups_.emplace_back(op, position);
      neighbours_.push_back(home);
    }
    NoteMember(op, home);
  }

  Group* FindNeighbour(Operation* op, int needed) {
    constexpr size_t kMaxCandidates = 8;
    bool scalar = ir::TypeOf(op->getResult(0)).Count() == 1;
    for (Group* group :
         llvm::reverse(llvm::ArrayRef(neighbours_).take_back(kMaxCandidates))) {
      if (group->position() < needed && !group->Reads(op->getResult(0)) &&
          group->CanAddRoot(op) && (scalar || SharesWork(op, *group))) {
        return group;
      }
    }
    return nullptr;
  }

  // Whether the group reads what one elementwise op makes of `value`.
  static bool IsAboutToRead(const Group& group, Value value) {
    constexpr unsigned kMaxUses = 8;
    return !value.hasNUsesOrMore(kMaxUses + 1) &&
           llvm::any_of(value.getUsers(), [&](Operation* user) {
             return user->hasTrait<ir::Elementwise>() &&
                    group.Reads(user->getResult(0));
           });
  }

  static bool SharesWork(Operation* op, const Group& group, int depth = 4) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      Operation* producer = operand.getDefiningOp();
      if (ir::Is<ir::Repeats>(producer) && kernel::IsFree(producer)) {
        return false;
      }
      return group.Reads(operand) || IsAboutToRead(group, operand) ||
             (depth > 0 && producer != nullptr && kernel::IsFusable(producer) &&
              SharesWork(producer, group, depth - 1));
    });
  }

  mlir::Block* block_;
  std::deque<Group> groups_;
  // Groups with nothing but fusable ops between them and the current op.
  llvm::SmallVector<Group*> neighbours_;
  // The position of the op that follows those.
  int run_end_ = kNever;
  llvm::DenseMap<Value, llvm::SmallVector<Group*, 2>> readers_;
  // The position of the first op that needs a value in memory.
  llvm::DenseMap<Value, int> first_needed_;
  llvm::DenseMap<Value, int> generated_costs_;
  Recomputation recomputation_;
};

struct FusePass : NamedPass<FusePass> {
  static constexpr char kName[] = "lithe-fuse";
  static constexpr char kSummary[] = "Groups ops into kernels";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](mlir::Block* block) { BlockFuser(block).Run(); });
  }
};

}  // namespace
}  // namespace lithe::fusion

std::unique_ptr<mlir::Pass> lithe::CreateFusePass() {
  return std::make_unique<fusion::FusePass>();
}
