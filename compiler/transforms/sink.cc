// Moves sums over the trips of a scan to after it.
//
// Expects: gradients expanded and simplified.
// Ensures: state that only accumulates transpose(a) @ b, column sums or
// scattered rows of each trip's blocks is computed once, from their wholes.
//
// This is how a loop computes the gradient of a weight. One large product beats
// many thin ones, and a scan that loses its last state can run in parallel.
// Wholes that would outweigh the scan's own data are kept for a block of trips
// at a time.

#include "compiler/passes.h"
#include "compiler/transforms/scan_editor.h"
#include "compiler/transforms/trip_blocks.h"
#include "dialects/lithe/queries.h"
#include "mlir/IR/IRMapping.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using mlir::Operation;
using mlir::Value;

// The rows of all trips are the compact form of such a table. Blocks of trips
// would have to carry all of it.
bool ScattersIntoLargeTable(Operation* op) {
  constexpr int64_t kMinElements = 256 << 10;
  auto scatter = mlir::dyn_cast<ir::ScatterOp>(op);
  return scatter && ir::ProveAtMost(kMinElements, scatter.getType().Count()) ==
                        ir::Truth::kTrue;
}

// A value is *summable* if its sum over all trips follows from wholes.
class Sinker {
 public:
  Sinker(ScanEditor& scan, IsBound outside) : scan_(scan), outside_(outside) {
    Classify();
    for (size_t i = 0; i < scan_.states(); ++i) {
      if (OnlyAccumulates(i)) sunk_.push_back(i);
    }
    ops_ = OpsBehind(sunk_);
  }

  // The values that would be stored for all trips, and are not yet.
  llvm::SmallVector<Value> Stored() {
    llvm::DenseSet<Value> seen;
    seen.insert_range(scan_.blocks());
    for (Value output :
         scan_.yield()->getOperands().drop_front(scan_.states())) {
      seen.insert(ir::BeforeReshapes(output));
    }
    llvm::SmallVector<Value> stored;
    for (Operation* op : ops_) {
      if (ScattersIntoLargeTable(op)) continue;
      for (Value block : Blocks(op)) {
        if (seen.insert(ir::BeforeReshapes(block)).second)
          stored.push_back(block);
      }
    }
    return stored;
  }

  void Run() {
    if (sunk_.empty()) return;
    for (Operation* op : ops_) {
      for (Value block : Blocks(op)) collected_[block] = scan_.Collect(block);
    }
    scan_.Commit([](Operation* old, mlir::ValueRange results) {
      old->replaceAllUsesWith(results);
      old->erase();
    });

    ir::ScanOp loop = scan_.scan();
    ir::Emitter after(loop);
    after.setInsertionPointAfter(loop);
    for (size_t i : sunk_) {
      sums_.map(scan_.body().getArgument(i), loop.getInits()[i]);
    }
    for (Operation* op : ops_) {
      after.setLoc(op->getLoc());
      sums_.map(op->getResult(0), Sum(after, op));
    }
    for (size_t i : sunk_) {
      mlir::OpOperand& next = scan_.yield()->getOpOperand(i);
      loop.getResult(i).replaceAllUsesWith(sums_.lookup(next.get()));
      next.set(scan_.body().getArgument(i));
    }
    scan_.Tidy();
  }

 private:
  void Classify() {
    varying_.insert_range(scan_.body().getArguments());
    for (Operation& op : scan_.body()) {
      if (op.getNumRegions() > 0 ||
          llvm::any_of(op.getOperands(),
                       [&](Value value) { return varying_.contains(value); })) {
        varying_.insert_range(op.getResults());
      }
      if (op.getNumResults() == 1 && IsSummable(&op)) {
        summable_.insert(op.getResult(0));
      }
    }
  }

  bool IsShared(Value value) {
    auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
    return type && type.IsFloat() && AllBound(type.getShape(), outside_);
  }

  bool IsSummableValue(Value value) {
    return summable_.contains(value) || ir::IsZeros(value);
  }

  bool IsSummable(Operation* op) {
    if (!IsShared(op->getResult(0))) return false;
    if (auto scatter = mlir::dyn_cast<ir::ScatterOp>(op)) {
      return !Blocks(op).empty() && IsSummableValue(scatter.getBase());
    }
    if (!ir::CanRunAnywhere(op)) return false;
    if (ir::IsZeros(op->getResult(0)) || !Blocks(op).empty()) return true;
    return ir::IsLinear(op) && AllBound(op, outside_) &&
           llvm::all_of(op->getOperands(),
                        [&](Value value) { return IsSummableValue(value); });
  }

  // If the op sums over rows, the values whose wholes give its sum over trips.
  llvm::SmallVector<Value, 2> Blocks(Operation* op) {
    llvm::SmallVector<Value, 2> blocks;
    if (auto product = mlir::dyn_cast<ir::MatmulOp>(op)) {
      if (product.getType().Rank() != 2) return {};
      Value lhs = product.getLhs();
      auto transpose = lhs.getDefiningOp<ir::TransposeOp>();
      if (transpose && transpose.getPermutation()[0] == 1) {
        blocks = {transpose.getInput(), product.getRhs()};
      } else if (ShapeOf(lhs)[1] == 1) {  // A column is its transposed row.
        blocks = {lhs, product.getRhs()};
      }
    } else if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op)) {
      if (reduce.getKind() != ir::Reduction::kSum ||
          !llvm::is_contained(reduce.getAxes(), 0)) {
        return {};
      }
      // Over several axes the result is much smaller than the input.
      blocks = {reduce.getAxes().size() == 1 ? Value(reduce.getInput())
                                             : Value(reduce)};
    } else if (auto scatter = mlir::dyn_cast<ir::ScatterOp>(op)) {
      if (scatter.getKind() != ir::Reduction::kSum) return {};
      blocks = {scatter.getIndices(), scatter.getUpdates()};
    }
    // The whole of an invariant would be a copy for each trip.
    const bool usable = llvm::all_of(blocks, [&](Value block) {
      return varying_.contains(block) && scan_.HasWhole(block);
    });
    return usable ? blocks : llvm::SmallVector<Value, 2>();
  }

  bool OnlyAccumulates(size_t state) {
    Value sum = scan_.body().getArgument(state);
    if (!IsShared(sum)) return false;
    while (sum.hasOneUse()) {
      Operation* user = *sum.user_begin();
      const size_t position = sum.use_begin()->getOperandNumber();
      if (user == scan_.yield()) return position == state;
      const bool adds = ir::IsBinary(user, ir::BinaryKind::kAdd) &&
                        IsSummableValue(user->getOperand(1 - position));
      const bool scatters = mlir::isa<ir::ScatterOp>(user) && position == 0 &&
                            !Blocks(user).empty();
      if (user->getBlock() != &scan_.body() || !(adds || scatters)) break;
      sum = user->getResult(0);
    }
    return false;
  }

  // The ops that lead from blocks to the next values of `states`, in order.
  llvm::SmallVector<Operation*> OpsBehind(llvm::ArrayRef<size_t> states) {
    llvm::DenseSet<Value> needed;
    for (size_t i : states) needed.insert(scan_.yield()->getOperand(i));
    llvm::SmallVector<Operation*> ops;
    for (Operation& op : llvm::reverse(scan_.body())) {
      if (op.getNumResults() != 1 || !needed.contains(op.getResult(0)))
        continue;
      ops.push_back(&op);
      if (ir::IsLinear(&op) && Blocks(&op).empty()) {
        needed.insert_range(op.getOperands());
      }
      if (mlir::isa<ir::ScatterOp>(op)) needed.insert(op.getOperand(0));
    }
    std::reverse(ops.begin(), ops.end());
    return ops;
  }

  Value Sum(ir::Emitter& emit, Operation* op) {
    llvm::SmallVector<Value, 2> wholes;
    for (Value block : Blocks(op)) {
      wholes.push_back(scan_.Whole(emit, collected_[block]));
    }
    auto operand = [&](int i) {
      return sums_.lookupOrDefault(op->getOperand(i));
    };
    if (auto product = mlir::dyn_cast<ir::MatmulOp>(op)) {
      Value rows =
          emit.Reshape(wholes[0], {ShapeOf(wholes[1])[0], ShapeOf(product)[0]});
      return emit.Matmul(emit.TransposeMatrices(rows), wholes[1],
                         product.getRounds());
    }
    if (mlir::isa<ir::ReduceOp>(op) && !wholes.empty()) {
      return emit.Reduce(ir::Reduction::kSum, wholes[0], {0});
    }
    if (mlir::isa<ir::ScatterOp>(op)) {
      return emit.Scatter(ir::Reduction::kSum, operand(0), wholes[0],
                          wholes[1]);
    }
    if (ir::IsBinary(op, ir::BinaryKind::kAdd)) {
      if (ir::IsZeros(operand(0))) return operand(1);
      if (ir::IsZeros(operand(1))) return operand(0);
    }
    return emit.clone(*op, sums_)->getResult(0);
  }

  ScanEditor& scan_;
  IsBound outside_;
  llvm::SmallVector<size_t> sunk_;
  llvm::SmallVector<Operation*> ops_;
  llvm::DenseSet<Value> varying_;
  llvm::DenseSet<Value> summable_;
  llvm::DenseMap<Value, ScanEditor::Collected> collected_;
  mlir::IRMapping sums_;  // For an accumulator, its last value.
};

struct SinkPass : NamedPass<SinkPass> {
  static constexpr char kName[] = "lithe-sink";
  static constexpr char kSummary[] =
      "Moves sums over the trips of a scan to after it";

  void runOnOperation() override {
    ir::SymbolNamer namer(getOperation());
    WalkInScope(getOperation(), [&](Operation* op, IsBound outside) {
      auto loop = mlir::dyn_cast<ir::ScanOp>(op);
      if (!loop) return;
      ScanEditor scan(loop, outside, namer);
      Sinker sinker(scan, outside);
      const llvm::SmallVector<Value> stored = sinker.Stored();
      if (HaveModestWholes(scan, stored)) return sinker.Run();
      EditInBlocksOfTrips(scan, stored, outside, namer,
                          [](ScanEditor& inner, IsBound in_block) {
                            Sinker(inner, in_block).Run();
                          });
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateSinkPass() {
  return std::make_unique<SinkPass>();
}

}  // namespace lithe
