// Returns each buffer to the heap after its last use.
//
// Expects: buffers planned.
// Ensures: each reference is released or handed on exactly once. A last use
// hands on the block's own reference, also into both sides of a branch, so that
// an update finds no other holder and happens in place.

#include "compiler/passes.h"
#include "compiler/planning/buffers.h"
#include "dialects/lithe/emitter.h"

namespace lithe::planning {
namespace {

using mlir::Operation;
using mlir::Value;

// Whether `op` goes on using `root` after it has taken its state.
bool Borrows(Operation* op, Value root) {
  return op
      ->walk([&](Operation* nested) {
        for (mlir::OpOperand& use : nested->getOpOperands()) {
          if ((nested != op || !Consumes(use)) && RootOf(use.get()) == root) {
            return mlir::WalkResult::interrupt();
          }
        }
        return mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

class Releaser {
 public:
  // `inherited` are the roots whose references the parent op passes in.
  Releaser(mlir::Block& block, llvm::ArrayRef<Value> inherited)
      : block_(block),
        last_users_(FindLastUsers(&block)),
        owned_(inherited.begin(), inherited.end()) {}

  void Run() {
    Own(block_.getArguments());
    for (Operation& op : llvm::make_early_inc_range(block_)) Visit(&op);
    for (Value root : owned_) {
      if (!handed_on_.contains(root)) Release(root);
    }
    for (Operation* op : replaced_) op->erase();
  }

 private:
  void Own(mlir::ValueRange values) {
    for (Value value : values) {
      if (RootOf(value) == value && IsOwned(value)) owned_.insert(value);
    }
  }

  bool HandOn(Value root, Operation* op) {
    return owned_.contains(root) && last_users_.lookup(root) == op &&
           handed_on_.insert(root).second;
  }

  void Visit(Operation* op) {
    for (mlir::OpOperand& use : op->getOpOperands()) {
      if (!Consumes(use)) continue;
      Value root = RootOf(use.get());
      if (last_users_.lookup(root) == op && !Borrows(op, root) &&
          HandOn(root, op)) {
        continue;
      }
      if (auto writable = mlir::dyn_cast<kernel::WritableOp>(op)) {
        return CopyInsteadOf(writable);
      }
      ir::Emitter emit(op);
      use.set(kernel::RetainOp::create(emit, use.get()));
    }
    if (!mlir::isa<kernel::FusedOp>(op)) VisitRegions(op);
    Own(op->getResults());
  }

  // With one more reference it would copy too, but threads cannot share a count
  // of references.
  void CopyInsteadOf(kernel::WritableOp writable) {
    ir::Emitter emit(writable);
    Value copy = kernel::AllocateOp::create(emit, writable.getType());
    kernel::CopyOp::create(emit, writable.getInput(), copy);
    writable.replaceAllUsesWith(copy);
    Operation* last = last_users_.lookup_or(writable, writable.getOperation());
    last_users_[copy] = last;
    owned_.insert(copy);
    replaced_.push_back(writable);
  }

  void VisitRegions(Operation* op) {
    llvm::SmallVector<Value> passed;
    if (mlir::isa<ir::CondOp>(op)) {
      op->walk([&](Operation* nested) {
        for (mlir::OpOperand& use : nested->getOpOperands()) {
          if (Consumes(use) && HandOn(RootOf(use.get()), op)) {
            passed.push_back(RootOf(use.get()));
          }
        }
      });
    }
    for (mlir::Region& region : op->getRegions()) {
      Releaser(region.front(), passed).Run();
    }
  }

  void Release(Value root) {
    Operation* last = last_users_.lookup_or(
        root,
        root.getParentBlock() == &block_ ? root.getDefiningOp() : nullptr);
    ir::Emitter emit(root.getLoc(), root.getContext());
    if (last == nullptr) {
      emit.setInsertionPointToStart(&block_);
    } else if (last == block_.getTerminator()) {
      // A loop's condition, which is read as soon as it is computed.
      emit.setInsertionPoint(last);
    } else {
      emit.setInsertionPointAfter(last);
    }
    kernel::ReleaseOp::create(emit, root);
  }

  mlir::Block& block_;
  llvm::DenseMap<Value, Operation*> last_users_;
  llvm::SetVector<Value> owned_;
  llvm::DenseSet<Value> handed_on_;
  // They mark places in the block until it is done.
  llvm::SmallVector<Operation*> replaced_;
};

struct ReleaseBuffersPass : NamedPass<ReleaseBuffersPass> {
  static constexpr char kName[] = "lithe-release-buffers";
  static constexpr char kSummary[] = "Releases each buffer after its last use";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    Releaser(getOperation().front(), {}).Run();
    getOperation()->setAttr(kReleasedAttribute,
                            mlir::UnitAttr::get(&getContext()));
  }
};

}  // namespace
}  // namespace lithe::planning

std::unique_ptr<mlir::Pass> lithe::CreateReleaseBuffersPass() {
  return std::make_unique<planning::ReleaseBuffersPass>();
}
