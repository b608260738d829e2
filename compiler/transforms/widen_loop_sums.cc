// Keeps the sum of a gradient over the trips of a loop accurate.
//
// Expects: gradients expanded, and the sums that can leave their loops gone.
// Ensures: float32 state of a backward loop that only accumulates is float64,
// unless that would cost much. Each trip finds its share, from zeros, and adds
// it to the state.
//
// A loop that the user wrote keeps the arithmetic that it states.

#include "compiler/passes.h"
#include "compiler/transforms/regions.h"
#include "dialects/lithe/origin.h"
#include "dialects/lithe/queries.h"

namespace lithe {
namespace {

using mlir::Operation;
using mlir::OpOperand;
using mlir::Value;

// A sum of this many float32 terms is accurate as it is.
constexpr int64_t kFewTrips = 32;
// The float64 copy of a larger sum would crowd the trip's values out of L2.
constexpr int64_t kMaxDenseElements = 32 << 10;
// Where a trip may add to few rows or none, the whole sum must be small.
constexpr int64_t kMaxSparseElements = 1024;

// The operands of a while, and those that it yields, start with a condition.
unsigned FirstState(Operation* loop) {
  return mlir::isa<ir::WhileOp>(loop) ? 1 : 0;
}

size_t CountStates(Operation* op) {
  auto loop = mlir::dyn_cast<ir::Loop>(op);
  return loop ? loop.getInitsMutable().size() : 0;
}

// Follows a value through the ops that only add to it.
class SumTracker {
 public:
  // Whether each trip yields state `index` plus terms that do not depend on it.
  bool Accumulates(Operation* loop, size_t index) {
    mlir::Block& body = loop->getRegion(0).front();
    const Value state = body.getArgument(index);
    return state.getType() == loop->getResult(index).getType() &&
           Follow(state) ==
               &body.getTerminator()->getOpOperand(FirstState(loop) + index);
  }

  bool is_dense() const { return is_dense_; }

 private:
  // The operand of a yield at which the sum ends, or null.
  OpOperand* Follow(Value sum) {
    if (sum.hasOneUse()) return Follow(*sum.use_begin(), sum.getParentBlock());
    if (!sum.hasNUses(2)) return nullptr;
    // Each side of a branch may go on with it.
    OpOperand& first = *sum.use_begin();
    OpOperand& second = *std::next(sum.use_begin());
    mlir::Block* one = first.getOwner()->getBlock();
    mlir::Block* other = second.getOwner()->getBlock();
    auto branch = mlir::dyn_cast<ir::CondOp>(one->getParentOp());
    if (!branch || one == other || other->getParentOp() != branch ||
        branch->getBlock() != sum.getParentBlock()) {
      return nullptr;
    }
    is_dense_ = false;
    OpOperand* end = Follow(first, one);
    OpOperand* other_end = Follow(second, other);
    if (end == nullptr || other_end == nullptr ||
        end->getOperandNumber() != other_end->getOperandNumber()) {
      return nullptr;
    }
    return Follow(branch.getResult(end->getOperandNumber()));
  }

  OpOperand* Follow(OpOperand& use, mlir::Block* block) {
    Operation* user = use.getOwner();
    if (user->getBlock() != block) return nullptr;
    if (user == block->getTerminator()) return &use;
    if (ir::IsBinary(user, ir::BinaryKind::kAdd)) {
      return Follow(user->getResult(0));
    }
    is_dense_ = false;
    if (auto scatter = mlir::dyn_cast<ir::ScatterOp>(user)) {
      const bool adds = scatter.getKind() == ir::Reduction::kSum &&
                        &use == &scatter.getBaseMutable();
      return adds ? Follow(scatter) : nullptr;
    }
    const size_t index = size_t{use.getOperandNumber()} - FirstState(user);
    return index < CountStates(user) && Accumulates(user, index)
               ? Follow(user->getResult(index))
               : nullptr;
  }

  bool is_dense_ = true;
};

bool IsWorthWidening(Operation* loop, size_t index) {
  const Value state = loop->getRegion(0).getArgument(index);
  auto type = mlir::dyn_cast<ir::TensorType>(state.getType());
  SumTracker tracker;
  if (!type || !type.getElement().isF32() ||
      !tracker.Accumulates(loop, index)) {
    return false;
  }
  return tracker.is_dense()
             ? ir::ProveAtMost(type.Count(), kMaxDenseElements) !=
                   ir::Truth::kFalse
             : ir::ProveAtMost(type.Count(), kMaxSparseElements) ==
                   ir::Truth::kTrue;
}

void Widen(Operation* loop, size_t index) {
  mlir::Block& body = loop->getRegion(0).front();
  Value state = body.getArgument(index);
  Value result = loop->getResult(index);
  const ir::TensorType narrow = ir::TypeOf(state);
  ir::Emitter emit(loop);
  const mlir::Type wide = emit.getF64Type();

  OpOperand& init = loop->getOpOperand(FirstState(loop) + index);
  init.set(emit.Cast(init.get(), wide));

  emit.setInsertionPointToStart(&body);
  state.replaceAllUsesWith(emit.Fill(narrow, 0));
  state.setType(narrow.WithElement(wide));
  emit.setInsertionPoint(body.getTerminator());
  OpOperand& next =
      body.getTerminator()->getOpOperand(FirstState(loop) + index);
  next.set(emit.Add(state, emit.Cast(next.get(), wide)));

  result.setType(state.getType());
  emit.setInsertionPointAfter(loop);
  const Value rounded = emit.Cast(result, narrow.getElement());
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

struct WidenLoopSumsPass : NamedPass<WidenLoopSumsPass> {
  static constexpr char kName[] = "lithe-widen-loop-sums";
  static constexpr char kSummary[] =
      "Sums a gradient over the trips of a loop in float64";

  void runOnOperation() override {
    // Outer loops come first, while the sums inside them are still plain.
    getOperation().walk<mlir::WalkOrder::PreOrder>([](Operation* op) {
      const size_t states = CountStates(op);
      if (states == 0 || !ir::OriginOf(op->getLoc()).is_gradient) return;
      auto scan = mlir::dyn_cast<ir::ScanOp>(op);
      if (scan &&
          ir::ProveAtMost(scan.getTrips(), kFewTrips) == ir::Truth::kTrue) {
        return;
      }
      for (size_t index = 0; index < states; ++index) {
        if (IsWorthWidening(op, index)) Widen(op, index);
      }
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateWidenLoopSumsPass() {
  return std::make_unique<WidenLoopSumsPass>();
}

}  // namespace lithe
