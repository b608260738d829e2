// Decides where the operands of the ops that round are rounded, and how they
// are stored. No choice here changes a bit of a result.
//
// Expects: products and attention lowered.
// Ensures: a computed operand is rounded by casts that can fuse with its
// producer, and is bf16 if it waits for the backward pass. One that is in
// memory in any case, such as a weight or a cache, is left to the runtime. A
// convolution has both operands rounded.

#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/emitter.h"
#include "dialects/lithe/origin.h"
#include "dialects/lithe/properties.h"
#include "dialects/lithe/queries.h"

namespace lithe::lowering {
namespace {

using mlir::Operation;
using mlir::OpOperand;
using mlir::Value;

bool IsBackward(Operation* op) {
  return op != nullptr && ir::OriginOf(op->getLoc()).is_gradient;
}

// Whether the call makes new memory for the value, which a copy could replace.
bool IsComputed(Value value) {
  Operation* op = value.getDefiningOp();
  if (ir::Is<ir::Guard>(op)) {
    auto check = mlir::dyn_cast<ir::CheckOp>(op);
    return IsComputed(check ? Value(check.getInput()) : op->getOperand(0));
  }
  if (mlir::isa_and_present<ir::ReshapeOp>(op)) {
    return IsComputed(op->getOperand(0));
  }
  return (ir::Is<ir::Fusable>(op) && !ir::Is<ir::UpdatesPart>(op)) ||
         mlir::isa_and_present<kernel::ProductOp, ir::Routine>(op);
}

// A ReLU's gradient asks this. Subnormal numbers count as zero, so rounding
// does not change the answer.
bool ComparesWithZero(Operation* op) {
  auto compare = mlir::dyn_cast<ir::CompareOp>(op);
  return compare && ir::IsZeros(compare.getRhs());
}

// Whether the backward pass needs the value's own digits.
bool IsKeptWhole(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation* user) {
    return IsBackward(user) && ir::Is<ir::Elementwise>(user) &&
           !ComparesWithZero(user);
  });
}

class Rounder {
 public:
  void Visit(Operation* op) {
    if (auto product = mlir::dyn_cast<kernel::ProductOp>(op)) {
      if (product.getRounds()) Round(product);
    } else if (auto attend = mlir::dyn_cast<kernel::AttendOp>(op)) {
      if (attend.getRoundsScores()) {
        Round(attend, op->getOpOperand(0));
        Round(attend, op->getOpOperand(1));
      }
      if (attend.getRoundsValues()) Round(attend, op->getOpOperand(2));
    }
  }

 private:
  void Round(kernel::ProductOp op) {
    const bool is_convolution = op.getRoutine().has_value();
    op.setLhsIsRounded(Round(op.getLhsMutable(), is_convolution));
    if (op.getPacked()) return;
    op.setRhsIsRounded(Round(op.getRhsMutable(), is_convolution));
  }

  // Returns whether the operand is now rounded.
  bool Round(OpOperand& use, bool must) {
    const Value value = use.get();
    const bool is_computed = IsComputed(value);
    const bool waits = Waits(use);
    if (!must && (!is_computed || (waits && IsKeptWhole(value)))) return false;
    use.set(waits || !is_computed ? Narrow(value, waits) : Wide(value));
    return true;
  }

  // Its backward op has been visited, if it has one.
  void Round(kernel::AttendOp op, OpOperand& use) {
    const Value value = use.get();
    if (op.getBackward() ? IsComputed(value) && !IsKeptWhole(value)
                         : narrow_.contains(value)) {
      use.set(Narrow(value, op.getBackward()));
    }
  }

  static bool Waits(OpOperand& use) {
    return IsBackward(use.getOwner()) && !IsBackward(use.get().getDefiningOp());
  }

  static ir::Emitter After(Value value) {
    ir::Emitter emit(value.getLoc(), value.getContext());
    emit.setInsertionPointAfterValue(value);
    return emit;
  }

  Value Narrow(Value value, bool waits) {
    Value& narrow = narrow_[value];
    if (!narrow) {
      ir::Emitter emit = After(value);
      Value source = value;
      // Alone, this is done in registers. With a cast it would gather.
      auto transpose = value.getDefiningOp<ir::TransposeOp>();
      if (transpose &&
          transpose.getPermutation().back() != transpose.getType().Rank() - 1) {
        source = ir::BarrierOp::create(emit, mlir::TypeRange(value.getType()),
                                       mlir::ValueRange(value))
                     .getResult(0);
      }
      narrow = emit.Cast(source, emit.getBF16Type());
    }
    if (waits) CompareInstead(value, narrow);
    return narrow;
  }

  // So that the backward pass does not keep both.
  static void CompareInstead(Value value, Value narrow) {
    for (Operation* user : llvm::to_vector(value.getUsers())) {
      if (!IsBackward(user) || !ComparesWithZero(user) ||
          user->getOperand(0) != value) {
        continue;
      }
      ir::Emitter emit(user);
      user->setOperand(0, emit.Cast(narrow, emit.getF32Type()));
    }
  }

  Value Wide(Value value) {
    Value& wide = wide_[value];
    if (!wide) {
      const Value narrow = Narrow(value, /*waits=*/false);
      ir::Emitter emit = After(narrow);
      wide = emit.Cast(narrow, emit.getF32Type());
    }
    return wide;
  }

  llvm::DenseMap<Value, Value> narrow_;
  llvm::DenseMap<Value, Value> wide_;
};

struct RoundOperandsPass : NamedPass<RoundOperandsPass> {
  static constexpr char kName[] = "lithe-round-operands";
  static constexpr char kSummary[] =
      "Rounds computed operands to bf16 where they are made";

  void runOnOperation() override {
    llvm::SmallVector<Operation*> ops;
    getOperation().walk([&](Operation* op) {
      if (mlir::isa<kernel::ProductOp, kernel::AttendOp>(op)) ops.push_back(op);
    });
    Rounder rounder;
    for (Operation* op : llvm::reverse(ops)) rounder.Visit(op);
  }
};

}  // namespace
}  // namespace lithe::lowering

std::unique_ptr<mlir::Pass> lithe::CreateRoundOperandsPass() {
  return std::make_unique<lowering::RoundOperandsPass>();
}
