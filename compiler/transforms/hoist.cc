// Moves work from the body of a loop to before it.
//
// Expects: variables threaded, ragged scans lowered.
// Ensures: an invariant op runs once. In a scan, the product of a block with an
// invariant weight, and what is added to it, is computed for all trips at once,
// and so is state that only counts. Products that share an operand become one.
//
// Only ops that can run anywhere move: the loop may have no trips, and a check
// stays in it. Indexing ops are copied along with their users and otherwise
// left alone, since fusion repeats them for free. Before autodiff, this makes
// the gradients of a hoisted product large products too.
//
// The memory that this adds is bounded. Products that would outweigh the scan's
// own data are hoisted for a block of trips at a time, and a large table of
// broadcasts that fusion need never store stays in the loop.

#include "compiler/passes.h"
#include "compiler/transforms/counters.h"
#include "compiler/transforms/invariants.h"
#include "compiler/transforms/merge_products.h"
#include "compiler/transforms/scan_editor.h"
#include "compiler/transforms/trip_blocks.h"
#include "dialects/lithe/queries.h"
#include "mlir/IR/IRMapping.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using mlir::Operation;
using mlir::Value;

// A value is *row-wise* if its whole follows from the wholes of the sequences
// by the same ops that make it from their blocks.
class ProductHoister {
 public:
  ProductHoister(ScanEditor& scan, Invariants& invariants)
      : scan_(scan), invariants_(invariants), before_(scan.scan()) {
    row_wise_.insert_range(scan.blocks());
  }

  // Returns the values that would be stored for all trips.
  llvm::SmallVector<Value> Plan() {
    for (Operation* op = &scan_.body().front(); op; op = op->getNextNode()) {
      if (auto product = mlir::dyn_cast<ir::MatmulOp>(op)) Split(product);
      if (invariants_.Visit(op) || op->use_empty() || !IsRowWise(op)) continue;
      row_wise_.insert(op->getResult(0));
      if (ShouldLeave(op)) leaving_.insert(op->getResult(0));
    }
    llvm::SetVector<Value> stored;
    for (Value value : leaving_) {
      Operation* product = value.getDefiningOp();
      if (!ir::SharedWeight(product)) continue;
      stored.insert(value);
      const Value rows = product->getOperand(0);
      if (ir::BeforeReshapes(rows).getDefiningOp()) stored.insert(rows);
    }
    return stored.takeVector();
  }

  void Hoist() {
    if (leaving_.empty()) return;
    ComputeWholes();
    for (Value value : leaving_) {
      value.replaceAllUsesWith(
          scan_.AddSequence(wholes_[value], ir::TypeOf(value)));
    }
  }

 private:
  // Puts after concat(x, h) @ w its replacement x @ w[:d] + h @ w[d:], if only
  // some of the joined parts are row-wise.
  void Split(ir::MatmulOp product) {
    auto concat = product.getLhs().getDefiningOp<ir::ConcatOp>();
    auto is_row_wise = [&](Value value) { return row_wise_.contains(value); };
    if (product->use_empty() || !concat || concat.getAxis() != 1 ||
        concat.getType().Rank() != 2 || !ShapeOf(concat)[1].IsStatic() ||
        !invariants_.Contains(product.getRhs()) ||
        llvm::all_of(concat.getInputs(), is_row_wise) ||
        llvm::none_of(concat.getInputs(), is_row_wise)) {
      return;
    }
    ir::Emitter emit(product);
    emit.setInsertionPointAfter(product);
    ir::Size start = 0;
    Value sum;
    const llvm::SmallVector<Value> parts(concat.getInputs());
    for (llvm::ArrayRef<Value> rest = parts; !rest.empty();) {
      llvm::ArrayRef<Value> run = rest.take_while([&](Value part) {
        return is_row_wise(part) == is_row_wise(rest[0]);
      });
      Value lhs = emit.Concat(run, 1);
      const ir::Size width = ShapeOf(lhs)[1];
      Value term =
          emit.Matmul(lhs, emit.Slice(product.getRhs(), 0, start, width),
                      product.getRounds());
      sum = sum ? emit.Add(sum, term) : term;
      start = start + width;
      rest = rest.drop_front(run.size());
    }
    product.replaceAllUsesWith(sum);
  }

  // The invariant single row that every row of `value` stretches, or null.
  Value OneRow(Value value) {
    if (auto broadcast = value.getDefiningOp<ir::BroadcastOp>()) {
      value = broadcast.getInput();
    }
    return invariants_.Contains(value) && ShapeOf(value)[0] == 1 ? value
                                                                 : Value();
  }

  bool IsRowWise(Operation* op) {
    if (!ir::CanRunAnywhere(op) || ir::TypeOf(op->getResult(0)).Rank() == 0 ||
        !scan_.HasWhole(op->getResult(0)) ||
        llvm::none_of(op->getOperands(),
                      [&](Value value) { return row_wise_.contains(value); })) {
      return false;
    }
    if (Value weight = ir::SharedWeight(op))
      return invariants_.Contains(weight);
    return ir::KeepsRowsApart(op) &&
           llvm::all_of(op->getOperands(), [&](Value value) {
             return row_wise_.contains(value) ||
                    (scan_.HasWhole(value) &&
                     (value.getDefiningOp<ir::FillOp>() || OneRow(value)));
           });
  }

  // Other elementwise work is cheaper in the loop, where it fuses in cache.
  bool ShouldLeave(Operation* op) {
    if (ir::SharedWeight(op)) return true;
    const bool adds = ir::IsBinary(op, ir::BinaryKind::kAdd);
    return (adds || mlir::isa<ir::ReshapeOp>(op)) &&
           llvm::any_of(op->getOperands(), [&](Value value) {
             return leaving_.contains(value) && value.hasOneUse();
           });
  }

  void ComputeWholes() {
    llvm::DenseSet<Value> needed(leaving_.begin(), leaving_.end());
    llvm::SmallVector<Operation*> ops;
    for (Operation& op : llvm::reverse(scan_.body())) {
      if (op.getNumResults() != 1 || !needed.contains(op.getResult(0)))
        continue;
      ops.push_back(&op);
      for (Value operand : op.getOperands()) {
        if (row_wise_.contains(operand)) needed.insert(operand);
      }
    }
    for (auto [block, whole] :
         llvm::zip(scan_.blocks(), scan_.scan().getSequences())) {
      if (!needed.contains(block)) continue;
      wholes_[block] =
          before_.Reshape(whole, scan_.WholeType(block).getShape());
    }
    for (Operation* op : llvm::reverse(ops)) {
      before_.setLoc(op->getLoc());
      mlir::IRMapping operands;
      for (Value operand : op->getOperands()) {
        operands.map(operand, OperandForWhole(op, operand));
      }
      const ir::TensorType type = scan_.WholeType(op->getResult(0));
      Value whole = before_.clone(*op, operands)->getResult(0);
      whole.setType(type);
      wholes_[op->getResult(0)] = whole;
    }
  }

  Value OperandForWhole(Operation* user, Value operand) {
    if (row_wise_.contains(operand)) return wholes_[operand];
    if (ir::SharedWeight(user)) return invariants_.Outside(operand);
    const ir::TensorType type = scan_.WholeType(operand);
    if (auto fill = operand.getDefiningOp<ir::FillOp>()) {
      return ir::FillOp::create(before_, type, fill.getValue());
    }
    return before_.Broadcast(invariants_.Outside(OneRow(operand)),
                             type.getShape());
  }

  ScanEditor& scan_;
  Invariants& invariants_;
  ir::Emitter before_;
  llvm::DenseSet<Value> row_wise_;
  llvm::SetVector<Value> leaving_;
  llvm::DenseMap<Value, Value> wholes_;
};

// The ops that a gradient may pass back through.
llvm::DenseSet<Operation*> FindDifferentiated(Operation* function) {
  llvm::SetVector<Operation*> ops;
  auto add_producers = [&](mlir::ValueRange values) {
    for (Value value : values) {
      if (Operation* producer = value.getDefiningOp()) ops.insert(producer);
    }
  };
  function->walk(
      [&](ir::GradientOp request) { add_producers(request.getOutputs()); });
  for (size_t i = 0; i < ops.size(); ++i) {
    Operation* op = ops[i];
    if (mlir::isa<ir::StopGradientOp>(op)) continue;
    add_producers(op->getOperands());
    for (mlir::Region& region : op->getRegions()) {
      ops.insert(&region.front().back());
    }
  }
  return {ops.begin(), ops.end()};
}

// A backward pass keeps the state and the products of each trip whether they
// are hoisted or not. Blocks would make it compute them twice, which only very
// wide products repay.
bool IsWorthTaping(ScanEditor& scan, llvm::ArrayRef<Value> stored) {
  constexpr int64_t kMaxWidth = 8192;
  constexpr int64_t kMaxGrowth = 8;
  auto at_most = [](const ir::Size& lhs, const ir::Size& rhs) {
    return ir::ProveAtMost(lhs, rhs) == ir::Truth::kTrue;
  };
  return llvm::all_of(stored,
                      [&](Value value) {
                        return at_most(ShapeOf(value).back(), kMaxWidth);
                      }) ||
         at_most(CountOf(stored),
                 kMaxGrowth * CountOf(scan.body().getArguments()));
}

void HoistProducts(ScanEditor& scan, Invariants& invariants, IsBound outside,
                   ir::SymbolNamer& namer, bool differentiated) {
  ProductHoister hoister(scan, invariants);
  const llvm::SmallVector<Value> stored = hoister.Plan();
  if ((differentiated && IsWorthTaping(scan, stored)) ||
      HaveModestWholes(scan, stored)) {
    hoister.Hoist();
    return scan.Tidy();
  }
  EditInBlocksOfTrips(scan, stored, outside, namer,
                      [&](ScanEditor& inner, IsBound in_block) {
                        Invariants in_inner(inner.scan(), in_block);
                        in_inner.KeepSlopesOf(invariants.kept());
                        ProductHoister for_block(inner, in_inner);
                        for_block.Plan();
                        for_block.Hoist();
                        inner.Tidy();
                      });
}

struct HoistPass : NamedPass<HoistPass> {
  static constexpr char kName[] = "lithe-hoist";
  static constexpr char kSummary[] =
      "Moves invariant ops and products of sequences before their loop";

  void runOnOperation() override {
    ir::SymbolNamer namer(getOperation());
    const bool before_autodiff = ir::HasGradientRequest(getOperation());
    const llvm::DenseSet<Operation*> differentiated =
        FindDifferentiated(getOperation());
    WalkInScope(getOperation(), [&](Operation* op, IsBound outside) {
      if (!mlir::isa<ir::Loop>(op) || op->hasTrait<ir::Expanded>()) return;
      mlir::Block& body = op->getRegion(0).front();
      Invariants invariants(op, outside);
      if (before_autodiff) invariants.KeepSlopesOf(AboveChoices(op, outside));
      HoistInvariants(op, invariants, before_autodiff);
      if (mlir::isa<ir::WhileOp>(op)) return EraseDeadOps(body, outside);
      ScanEditor scan(mlir::cast<ir::ScanOp>(op), outside, namer);
      HoistCounters(scan, invariants);
      // A request in the body takes the blocks for constants, so it would lose
      // its way to the weight of a hoisted product.
      // A map's products become large ones when it is batched.
      if (ir::HasGradientRequest(op) || scan.scan().getMap())
        return scan.Tidy();
      MergeProducts(scan.scan());
      HoistProducts(scan, invariants, outside, namer,
                    differentiated.contains(op));
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateHoistPass() {
  return std::make_unique<HoistPass>();
}

}  // namespace lithe
