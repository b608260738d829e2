// Returns each buffer to the heap after its last use.
//
// Expects: buffers planned.
// Ensures: each reference is released, or handed on as loop state or a branch's
// result, exactly once. A last use hands on the block's own reference, so that
// a loop can update its state in place.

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

void ReleaseBuffers(mlir::Block* block) {
  llvm::DenseMap<Value, Operation*> last_users = FindLastUsers(block);
  llvm::SetVector<Value> owned;
  auto own = [&](mlir::ValueRange values) {
    for (Value value : values) {
      if (RootOf(value) == value && IsOwned(value)) owned.insert(value);
    }
  };
  own(block->getArguments());
  for (Operation& op : *block) own(op.getResults());

  llvm::DenseSet<Value> handed_on;
  for (Operation& op : *block) {
    ir::Emitter emit(&op);
    for (mlir::OpOperand& use : op.getOpOperands()) {
      if (!Consumes(use)) continue;
      Value root = RootOf(use.get());
      bool last = owned.contains(root) && last_users.lookup(root) == &op &&
                  !Borrows(&op, root);
      if (!last || !handed_on.insert(root).second) {
        use.set(kernel::RetainOp::create(emit, use.get()));
      }
    }
  }

  for (Value root : owned) {
    if (handed_on.contains(root)) continue;
    Operation* last = last_users.lookup_or(root, root.getDefiningOp());
    ir::Emitter emit(root.getLoc(), root.getContext());
    if (last == nullptr) {
      emit.setInsertionPointToStart(block);
    } else if (last == block->getTerminator()) {
      // A loop's condition, which is read as soon as it is computed.
      emit.setInsertionPoint(last);
    } else {
      emit.setInsertionPointAfter(last);
    }
    kernel::ReleaseOp::create(emit, root);
  }
}

struct ReleaseBuffersPass : NamedPass<ReleaseBuffersPass> {
  static constexpr char kName[] = "lithe-release-buffers";
  static constexpr char kSummary[] = "Releases each buffer after its last use";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](mlir::Block* block) {
      if (!mlir::isa<kernel::FusedOp>(block->getParentOp())) {
        ReleaseBuffers(block);
      }
    });
  }
};

}  // namespace
}  // namespace lithe::planning

std::unique_ptr<mlir::Pass> lithe::CreateReleaseBuffersPass() {
  return std::make_unique<planning::ReleaseBuffersPass>();
}
