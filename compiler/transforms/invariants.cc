#include "compiler/transforms/invariants.h"

#include "compiler/transforms/trip_blocks.h"
#include "dialects/lithe/queries.h"
#include "mlir/IR/Iterators.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using mlir::Operation;
using mlir::Value;

// `value`, with a gradient that is exactly zero unless the loop has a trip.
// Hoisted code runs regardless, and its slope may be infinite just then, as
// that of x / count is.
Value GradientOnlyIfRun(Operation* loop, Value value) {
  ir::Emitter emit(loop);
  Value runs;
  if (auto scan = mlir::dyn_cast<ir::ScanOp>(loop)) {
    if (ir::ProveAtMost(1, scan.getTrips()) == ir::Truth::kTrue) return value;
    Value trips = emit.SizeValue(scan.getTrips());
    runs = emit.Compare(ir::Predicate::kGt, trips, emit.SizeValue(0));
  } else {
    runs = mlir::cast<ir::WhileOp>(loop).getCondition();
  }
  Value constant = ir::StopGradientOp::create(emit, value);
  return emit.Select(emit.Broadcast(runs, ShapeOf(value)), value, constant);
}

// Finds the values of a loop that are far larger than what they are computed
// from, such as the differences of all pairs, and that kernels need not store.
class UnstoredTables {
 public:
  // Takes the ops of the body in order.
  bool Visit(Operation* op) {
    auto is_table = [&](Value value) { return IsTable(value); };
    auto fuses = [](Operation* user) {
      return user->hasTrait<ir::Elementwise>() ||
             user->hasTrait<ir::Indexing>() || mlir::isa<ir::ReduceOp>(user);
    };
    if (!fuses(op) || mlir::isa<ir::ReduceOp>(op) ||
        !llvm::all_of(op->getOperands(), is_table) ||
        !llvm::all_of(op->getUsers(), fuses) || !IsLarge(op->getResult(0))) {
      return false;
    }
    tables_.insert(op->getResult(0));
    return true;
  }

 private:
  bool IsTable(Value value) const {
    Operation* op = value.getDefiningOp();
    // A gather repeats too, but from a table of any size.
    return tables_.contains(value) ||
           (ir::Is<ir::Indexing>(op) &&
            (op->getNumOperands() == 0 ||
             (op->getNumOperands() == 1 && op->hasTrait<ir::Repeats>())));
  }

  // So is a product of two unknown dims, but not a batch of ordinary rows.
  static bool IsLarge(Value value) {
    constexpr double kUnknownDim = 4096;
    double count = 1;
    for (const ir::Size& dim : ShapeOf(value)) {
      count *=
          dim.IsStatic() ? static_cast<double>(dim.constant()) : kUnknownDim;
    }
    return count > kMaxAddedElements;
  }

  llvm::DenseSet<Value> tables_;
};

}  // namespace

bool Invariants::Visit(Operation* op) {
  auto is_invariant = [&](Value value) { return Contains(value); };
  if (!llvm::all_of(op->getOperands(), is_invariant) ||
      !ir::CanRunAnywhere(op) || !AllBound(op, outside_)) {
    return false;
  }
  if (op->hasTrait<ir::Elementwise>() && !ir::IsLinear(op) &&
      kept_.contains(op->getResult(0))) {
    return false;
  }
  inside_.insert(op->getResult(0));
  return true;
}

Value Invariants::Outside(Value value) {
  auto is_missing = [&](Value needed) {
    return inside_.contains(needed) && !copies_.contains(needed);
  };
  for (llvm::SmallVector<Value> work = {value}; !work.empty();) {
    if (!is_missing(work.back())) {
      work.pop_back();
      continue;
    }
    Operation* op = work.back().getDefiningOp();
    const size_t depth = work.size();
    llvm::copy_if(op->getOperands(), std::back_inserter(work), is_missing);
    if (work.size() == depth) before_.clone(*op, copies_);
  }
  return copies_.lookupOrDefault(value);
}

llvm::DenseSet<Value> AboveChoices(Operation* loop, IsBound outside) {
  Invariants invariants(loop, outside);
  for (Operation& op : loop->getRegion(0).front()) invariants.Visit(&op);
  llvm::DenseSet<Value> above;
  loop->walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
      [&](Operation* op) {
        if (op->getNumResults() != 1 || op == loop) return;
        const Value result = op->getResult(0);
        const bool varies =
            op->getParentOp() != loop || !invariants.Contains(result);
        const bool passes_on = op->hasTrait<ir::Fusable>() ||
                               op->hasTrait<ir::Guard>() ||
                               op->hasTrait<ir::Opaque>();
        if ((varies && ir::Chooses(op)) ||
            (passes_on && above.contains(result))) {
          above.insert_range(
              llvm::make_filter_range(op->getOperands(), [](Value value) {
                auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
                return type && type.IsFloat();
              }));
        }
      });
  return above;
}

void HoistInvariants(Operation* loop, Invariants& invariants,
                     bool before_autodiff) {
  llvm::DenseSet<Value> hoisted;
  UnstoredTables tables;
  for (Operation& op : loop->getRegion(0).front()) {
    if (!invariants.Visit(&op) || tables.Visit(&op) ||
        op.hasTrait<ir::Indexing>() || op.hasTrait<ir::Marker>()) {
      continue;
    }
    Value result = op.getResult(0);
    for (mlir::OpOperand& operand : op.getOpOperands()) {
      Value value = operand.get();
      if (before_autodiff && ir::TypeOf(result).IsFloat() &&
          ir::TypeOf(value).IsFloat() && !hoisted.contains(value) &&
          !value.getDefiningOp<ir::FillOp>()) {
        operand.set(GradientOnlyIfRun(loop, invariants.Outside(value)));
      }
    }
    Value copy = invariants.Outside(result);
    hoisted.insert(copy);
    result.replaceAllUsesWith(copy);
  }
}

}  // namespace lithe
