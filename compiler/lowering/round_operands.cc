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
#include "mlir/IR/Iterators.h"

namespace lithe::lowering {
namespace {

using mlir::Operation;
using mlir::OpOperand;
using mlir::Value;

bool Multiplies(Operation* op) {
  return mlir::isa<kernel::ProductOp, kernel::AttendOp>(op);
}

bool Rounds(Operation* op) {
  if (auto attend = mlir::dyn_cast<kernel::AttendOp>(op)) {
    return attend.getRoundsScores() || attend.getRoundsValues();
  }
  auto product = mlir::dyn_cast<kernel::ProductOp>(op);
  return product && product.getRounds();
}

// The ops of backward passes. Those of a custom gradient have the location of
// the forward op, so an op that only serves such ops counts too.
llvm::DenseSet<Operation*> FindBackward(mlir::func::FuncOp function) {
  llvm::DenseSet<Operation*> backward;
  const auto is_known = [&](Operation* op) { return backward.contains(op); };
  function.walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>(
      [&](Operation* op) {
        const bool serves = op->hasTrait<mlir::OpTrait::IsTerminator>()
                                ? is_known(op->getParentOp())
                                : !op->use_empty() && !Multiplies(op) &&
                                      op->getNumRegions() == 0 &&
                                      llvm::all_of(op->getUsers(), is_known);
        if (serves || ir::OriginOf(op->getLoc()).is_gradient) {
          backward.insert(op);
        }
      });
  return backward;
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

class Rounder {
 public:
  explicit Rounder(mlir::func::FuncOp function)
      : backward_(FindBackward(function)) {}

  void Visit(Operation* op) {
    if (auto product = mlir::dyn_cast<kernel::ProductOp>(op)) {
      Round(product);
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

  bool IsBackward(Operation* op) const { return backward_.contains(op); }

  // Whether the backward pass needs the value's own digits.
  bool IsKeptWhole(Value value) const {
    return llvm::any_of(value.getUsers(), [&](Operation* user) {
      return IsBackward(user) && ir::Is<ir::Elementwise>(user) &&
             !ComparesWithZero(user);
    });
  }

  bool Waits(OpOperand& use) const {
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
  void CompareInstead(Value value, Value narrow) const {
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

  const llvm::DenseSet<Operation*> backward_;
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
      if (Rounds(op)) ops.push_back(op);
    });
    if (ops.empty()) return;
    Rounder rounder(getOperation());
    for (Operation* op : llvm::reverse(ops)) rounder.Visit(op);
  }
};

}  // namespace
}  // namespace lithe::lowering

std::unique_ptr<mlir::Pass> lithe::CreateRoundOperandsPass() {
  return std::make_unique<lowering::RoundOperandsPass>();
}
