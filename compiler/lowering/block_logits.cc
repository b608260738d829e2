// Takes the logits of a large vocabulary through their loss, and back, a block
// of rows at a time.
//
// Expects: gradients expanded and simplified.
// Ensures: a wide product that a softmax reads, and that nothing needs whole,
// is computed in blocks of rows, as is all that follows from it up to the
// gradients of its operands. Simplification must follow.
//
// A sum of the rows' losses gives each row a cotangent that does not depend on
// any loss, so one loop serves both directions. If it does depend on them, a
// second loop computes the logits again. The first block stands before the
// loop: it starts the sums, and a small batch is that block alone.

#include "compiler/formulas/term.h"
#include "compiler/lowering/large_trips.h"
#include "compiler/lowering/logit_block.h"
#include "compiler/lowering/row_picks.h"
#include "compiler/passes.h"
#include "compiler/transforms/dependence.h"
#include "compiler/transforms/simplify.h"

namespace lithe::lowering {
namespace {

using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;
using Role = LogitOps::Role;

constexpr int64_t kFewestClasses = 2048;
constexpr int64_t kFewestClassesPerFeature = 4;

// Each block reads the weight and adds to its gradient, which must be little
// beside its products. A block smaller than the weight would save little.
int64_t FewestRows(ir::MatmulOp logits) {
  constexpr int64_t kRows = 512;
  return std::max(kRows, ShapeOf(logits.getRhs())[0].constant());
}

bool IsLarge(ir::MatmulOp op) {
  const llvm::ArrayRef<Size> weight = ShapeOf(op.getRhs());
  return weight.size() == 2 && weight[0].IsStatic() && weight[1].IsStatic() &&
         weight[1].constant() >=
             std::max(kFewestClasses,
                      kFewestClassesPerFeature * weight[0].constant()) &&
         ir::ProveAtMost(ShapeOf(op)[0], 2 * FewestRows(op) - 1) !=
             ir::Truth::kTrue;
}

bool IsWorthBlocks(const LogitOps& ops) {
  bool exponentiates = false, reduces = false, sums = false;
  for (auto [op, role] : ops.members()) {
    auto unary = mlir::dyn_cast<ir::UnaryOp>(op);
    exponentiates |= unary && unary.getKind() == ir::UnaryKind::kExp;
    reduces |= mlir::isa<ir::ReduceOp>(op) && role != Role::kSum;
    sums |= role == Role::kSum;
  }
  // The trips of a decoder have few rows.
  return exponentiates && reduces &&
         (sums || !ops.members().front().first->getParentOfType<ir::Loop>());
}

void EnterScopeOf(Operation* op, ir::SymbolScope& scope) {
  if (!mlir::isa<mlir::func::FuncOp>(op->getParentOp())) {
    EnterScopeOf(op->getParentOp(), scope);
  }
  scope.Enter(*op->getBlock());
  for (Operation& earlier :
       llvm::make_range(op->getBlock()->begin(), op->getIterator())) {
    scope.Pass(&earlier);
  }
}

// One loop, for the members that need no complete result of another.
class Round {
 public:
  explicit Round(const LogitOps& ops)
      : ops_(ops),
        logits_(mlir::cast<ir::MatmulOp>(ops.members().front().first)) {
    EnterScopeOf(logits_, scope_);
    for (Operation& op : UpTo(ops.members().back().first->getNextNode())) {
      Visit(&op);
    }
    Operation* after = ready_.back()->getNextNode();
    if (place_ == nullptr || after->isBeforeInBlock(place_)) place_ = after;
  }

  // At least how many loops the members need, or 0 if they cannot have any.
  int loops() const { return in_scope_ ? loops_ : 0; }

  void Emit(ir::SymbolNamer& namer) {
    HoistInputs();
    llvm::SmallVector<Operation*> dependents;
    for (Operation& op : UpTo(place_)) {
      if (loops_before_.lookup(&op) > 0) dependents.push_back(&op);
    }
    EmitLoop(namer);
    for (Operation* op : dependents) op->moveBefore(place_);
  }

 private:
  llvm::iterator_range<mlir::Block::iterator> UpTo(Operation* end) const {
    return {logits_->getIterator(), end->getIterator()};
  }

  bool IsInScope(Operation* op) const {
    return AllBound(op, [&](llvm::StringRef it) { return scope_.IsBound(it); });
  }

  void Visit(Operation* op) {
    const bool is_member = ops_.members().contains(op);
    int loops = 0;
    for (Value operand : InputsOf(op)) {
      const bool waits =
          ops_.RoleOf(operand) && !(is_member && ops_.FlowsByRows(operand));
      loops = std::max(loops,
                       loops_before_.lookup(operand.getDefiningOp()) + waits);
    }
    if (is_member) {
      in_scope_ &= IsInScope(op);
      loops_ = std::max(loops_, loops + 1);
      if (loops == 0) ready_.insert(op);
    } else if (place_ != nullptr) {
      if (!ir::CanRunAnywhere(op) || !IsInScope(op)) loops = std::max(loops, 1);
    } else if (loops > 0 &&
               (op->getNumRegions() > 0 || ir::CanBindSymbols(op) ||
                !mlir::isMemoryEffectFree(op))) {
      place_ = op;
    }
    loops_before_[op] = loops;
  }

  void HoistInputs() {
    if (ready_.back()->isBeforeInBlock(place_)) return;
    llvm::DenseSet<Operation*> needed(ready_.begin(), ready_.end());
    llvm::SmallVector<Operation*> hoisted;
    for (Operation* op = ready_.back(); op != place_; op = op->getPrevNode()) {
      if (!needed.contains(op)) continue;
      hoisted.push_back(op);
      for (Value operand : op->getOperands()) {
        needed.insert(operand.getDefiningOp());
      }
    }
    for (Operation* op : llvm::reverse(hoisted)) op->moveBefore(place_);
  }

  bool IsSum(Operation* op) const {
    return ops_.RoleOf(op->getResult(0)) == Role::kSum;
  }

  // A wide value that a later loop needs is computed there again.
  bool IsResult(Operation* op) const {
    const Value value = op->getResult(0);
    const Role role = *ops_.RoleOf(value);
    return role != Role::kTranspose &&
           (!ops_.FlowsByRows(value) ||
            !ops_.IsWide(value, role == Role::kKeptRows)) &&
           llvm::any_of(value.getUsers(),
                        [&](Operation* it) { return !ready_.contains(it); });
  }

  llvm::SmallVector<Value> EmitBlock(LogitBlock block,
                                     llvm::ArrayRef<Operation*> results) const {
    llvm::DenseMap<Operation*, Value> values;
    for (Operation* op : ready_) values[op] = block.Emit(op);
    return llvm::map_to_vector(results,
                               [&](Operation* op) { return values.at(op); });
  }

  // All rows of a result, from those of the first block and of the others.
  Value JoinRows(ir::Emitter& emit, Value result, Value first,
                 Value others) const {
    Value all = emit.Concat({first, others}, 0);
    if (ops_.RoleOf(result) == Role::kKeptRows) {
      const RowSlice& slice = *ops_.slice();
      all = emit.Reshape(all,
                         internal::Join(slice.all, ShapeOf(all).drop_front()));
      all = emit.Slice(all, slice.axis, slice.start, slice.kept[slice.axis],
                       slice.step);
    }
    return emit.Reshape(all, ShapeOf(result));
  }

  void EmitLoop(ir::SymbolNamer& namer) {
    ir::Emitter emit(place_);
    emit.setLoc(logits_.getLoc());
    // As symbols, so that the first block and the loop share their kernels.
    auto named = [&](const Size& size) {
      if (size.IsStatic()) return size;
      const Size symbol = namer.Fresh("logit_rows");
      emit.BindSize(emit.SizeValue(size), symbol);
      return symbol;
    };
    const Size trips =
        Size::Max(Size::FloorDiv(ops_.rows(), FewestRows(logits_)) - 1, 0);
    const Size share = Size::FloorDiv(ops_.rows(), trips + 1);
    const Size first_rows = named(ops_.rows() - trips * share);
    const Size rows = named(share);

    auto results = llvm::filter_to_vector(
        ready_, [&](Operation* op) { return IsResult(op) && IsSum(op); });
    const size_t sums = results.size();
    for (Operation* op : ready_) {
      if (IsResult(op) && !IsSum(op)) results.push_back(op);
    }
    auto take_first = [&](Value all) {
      return emit.Slice(all, 0, 0, first_rows);
    };
    const llvm::SmallVector<Value> firsts =
        EmitBlock({ops_, emit, emit, first_rows, take_first}, results);
    const llvm::ArrayRef<Value> inits = llvm::ArrayRef(firsts).take_front(sums);

    auto* body = new mlir::Block();
    ir::Emitter inside(place_);
    inside.setInsertionPointToEnd(body);
    for (Value init : inits) body->addArgument(init.getType(), emit.getLoc());
    llvm::SmallVector<Value> sequences;
    auto take_next = [&](Value all) -> Value {
      sequences.push_back(emit.Slice(all, 0, first_rows, trips * rows));
      return body->addArgument(TypeOf(all).WithDim(0, rows), emit.getLoc());
    };
    llvm::SmallVector<Value> yielded =
        EmitBlock({ops_, emit, inside, rows, take_next}, results);
    llvm::SmallVector<mlir::Type> types;
    for (auto [index, value] : llvm::enumerate(yielded)) {
      if (index < sums) value = inside.Add(body->getArgument(index), value);
      types.push_back(index < sums ? TypeOf(value)
                                   : TypeOf(value).WithDim(0, trips * rows));
    }
    ir::YieldOp::create(inside, yielded);
    auto scan = ir::ScanOp::create(emit, types, inits, sequences,
                                   mlir::ValueRange(), trips, ir::Shape(),
                                   /*reverse=*/false);
    scan.getBody().push_back(body);
    scan->setAttr(kLargeTripsAttribute, emit.getUnitAttr());

    for (auto [index, op] : llvm::enumerate(results)) {
      Value result = op->getResult(0);
      Value whole = scan.getResult(index);
      if (index >= sums) whole = JoinRows(emit, result, firsts[index], whole);
      result.replaceUsesWithIf(whole, [&](mlir::OpOperand& use) {
        return !ready_.contains(use.getOwner());
      });
    }
  }

  const LogitOps& ops_;
  ir::MatmulOp logits_;
  ir::SymbolScope scope_;
  bool in_scope_ = true;
  int loops_ = 1;
  // How many loops must have ended before each op can run.
  llvm::DenseMap<Operation*, int> loops_before_;
  llvm::SetVector<Operation*> ready_;
  // The loop goes before this op: at the latest, the first that depends on it
  // and cannot move.
  Operation* place_ = nullptr;
};

struct BlockLogitsPass : NamedPass<BlockLogitsPass> {
  static constexpr char kName[] = "lithe-block-logits";
  static constexpr char kSummary[] =
      "Computes large logits, their loss and its gradient in blocks of rows";

  void runOnOperation() override {
    llvm::SetVector<int64_t> widths;
    for (Operation* op : LargeProducts()) {
      widths.insert(ShapeOf(op->getResult(0))[1].constant());
    }
    if (widths.empty()) return;
    for (int64_t width : widths) {
      getOperation().walk(
          [&](Operation* op) { ComparePickedColumns(op, width); });
    }
    RemoveDeadCode(getOperation());
    ir::SymbolNamer namer(getOperation());
    llvm::DenseSet<Operation*> erased;
    for (Operation* op : LargeProducts()) {
      if (!erased.contains(op))
        Block(mlir::cast<ir::MatmulOp>(op), namer, erased);
    }
  }

  llvm::SmallVector<Operation*> LargeProducts() {
    llvm::SmallVector<Operation*> products;
    getOperation().walk([&](ir::MatmulOp op) {
      if (IsLarge(op)) products.push_back(op);
    });
    return products;
  }

  static void Block(ir::MatmulOp logits, ir::SymbolNamer& namer,
                    llvm::DenseSet<Operation*>& erased) {
    constexpr int kMostLoops = 2;
    for (int done = 0; !erased.contains(logits); ++done) {
      const std::optional<LogitOps> ops = LogitOps::Find(logits);
      if (!ops || (done == 0 && !IsWorthBlocks(*ops))) return;
      Round round(*ops);
      if (round.loops() == 0 || round.loops() > kMostLoops) return;
      round.Emit(namer);
      for (Operation* op :
           llvm::reverse(llvm::make_first_range(ops->members()))) {
        if (!op->use_empty()) continue;
        erased.insert(op);
        op->erase();
      }
    }
  }
};

}  // namespace
}  // namespace lithe::lowering

std::unique_ptr<mlir::Pass> lithe::CreateBlockLogitsPass() {
  return std::make_unique<lowering::BlockLogitsPass>();
}
