// Clears away what would split a kernel for no reason.
//
// Expects: products lowered and reductions split.
// Ensures:
// - Size checks no longer pass a value through, and guard by position instead.
// - No fusable op has a result, or reads an operand, that is statically empty.
// - A broadcast along a last axis and an earlier one, around one that it keeps,
//   is two. The second gives whole rows of those last two axes.
// - A free op is in the block of each kernel that reads it.
// - An op that reads memory gets a view where a reshape or slice needs no copy.
// - Fusable ops and checks come as early as their operands allow, so that the
//   ops between two products are neighbours.

#include "compiler/lowering/strided_view.h"
#include "compiler/passes.h"
#include "dialects/kernel/fusable.h"
#include "dialects/lithe/emitter.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/symbols.h"
#include "mlir/IR/Iterators.h"

namespace lithe::fusion {
namespace {

using mlir::Operation;
using mlir::Value;

void Replace(Operation* op, Value value) {
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

void DetachSizeCheck(ir::CheckSizesOp check) {
  ir::Emitter emit(check);
  kernel::RequireOp::create(emit, check.getPredicate(), check.getLhs(),
                            check.getRhs(), check.getSizes(),
                            check.getMessage());
  Replace(check, emit.Reshape(check.getInput(), ir::ShapeOf(check)));
}

bool IsEmpty(Value value) { return llvm::is_contained(ir::ShapeOf(value), 0); }

void RemoveEmptyWork(Operation* op) {
  if (!kernel::IsFusable(op) && !mlir::isa<kernel::ProductOp>(op)) return;
  ir::Emitter emit(op);
  ir::TensorType type = ir::TypeOf(op->getResult(0));
  if (IsEmpty(op->getResult(0))) {
    // Nothing reads or writes this memory, whatever the other dims are.
    Value nothing = ir::ConstantOp::create(
        emit, type.WithShape({0}),
        mlir::DenseElementsAttr::get(
            mlir::RankedTensorType::get({0}, type.getElement()),
            llvm::ArrayRef<mlir::Attribute>()));
    return Replace(op,
                   kernel::ViewOp::create(emit, type, nothing, ir::Size(0)));
  }
  if (llvm::none_of(op->getOperands(), IsEmpty)) return;
  llvm::TypeSwitch<Operation*>(op)
      .Case([&](ir::Reduces reduce) {
        Replace(op, emit.Identity(type, reduce.getKind()));
      })
      .Case([&](ir::ScatterOp scatter) { Replace(op, scatter.getBase()); })
      .Case([&](ir::ConcatOp concat) {
        auto inputs = llvm::to_vector(concat.getInputs());
        llvm::erase_if(inputs, IsEmpty);
        concat.getInputsMutable().assign(inputs);
      })
      .Default([&](Operation*) { Replace(op, emit.Fill(type, 0)); });
}

void SplitBroadcast(ir::BroadcastOp op) {
  const llvm::ArrayRef<ir::Size> from = ir::ShapeOf(op.getInput());
  const llvm::ArrayRef<ir::Size> to = ir::ShapeOf(op);
  if (to.size() < 3 || from.back() == to.back() || !to.back().IsStatic() ||
      from.end()[-2] == 1 || !from.end()[-2].IsStatic() ||
      from.drop_back() == to.drop_back()) {
    return;
  }
  ir::Shape rows(from);
  rows.back() = to.back();
  op.getInputMutable().assign(ir::Emitter(op).Broadcast(op.getInput(), rows));
}

void RepeatFreeOperands(Operation* user) {
  for (mlir::OpOperand& operand : user->getOpOperands()) {
    mlir::OpOperand* use = &operand;
    Operation* producer = use->get().getDefiningOp();
    while (producer != nullptr && kernel::IsFree(producer) &&
           producer->getBlock() != user->getBlock()) {
      Operation* copy = mlir::OpBuilder(use->getOwner()).clone(*producer);
      use->set(copy->getResult(0));
      if (copy->getNumOperands() == 0) break;
      use = &copy->getOpOperand(0);
      producer = use->get().getDefiningOp();
    }
  }
}

void ViewOperands(Operation* user) {
  ir::Emitter emit(user);
  for (mlir::OpOperand& operand : user->getOpOperands()) {
    Value value = operand.get();
    if (auto fill = value.getDefiningOp<ir::FillOp>();
        fill && ir::ShapeOf(fill).empty()) {
      operand.set(ir::ConstantOp::create(
          emit, fill.getType(),
          mlir::DenseElementsAttr::get(
              mlir::RankedTensorType::get({}, fill.getType().getElement()),
              fill.getValue())));
    }
    if (!StridedView::CanTrace(value)) continue;
    StridedView view = StridedView::Trace(value);
    if (!view.IsContiguous()) {
      view = StridedView::Whole(value);
      view.base = ir::BeforeReshapes(value);
    }
    if (view.base != value) {
      operand.set(kernel::ViewOp::create(emit, value.getType(), view.base,
                                         view.offset));
    }
  }
}

void EraseUnused(Operation* op) {
  if (op->getNumResults() > 0 && op->use_empty() && op->getNumRegions() == 0 &&
      !ir::CanBindSymbols(op) && mlir::isMemoryEffectFree(op)) {
    op->erase();
  }
}

void ScheduleEarly(mlir::Block* block) {
  // An op that stays where it is, and the last op of the run that follows it.
  llvm::SmallVector<Operation*> run_ends = {nullptr};
  llvm::DenseMap<Operation*, size_t> run_of;
  // An op that may bind a symbol of an outer block is taken to do so.
  ir::SymbolScope scope;
  scope.Enter(*block);
  size_t earliest = 0;
  size_t last_effect = 0;
  for (Operation& op : llvm::make_early_inc_range(*block)) {
    bool is_check = mlir::isa<ir::CheckOp>(op);
    bool moves = (kernel::IsFusable(&op) && !kernel::CombinesRows(&op)) ||
                 is_check || mlir::isa<ir::ConstantOp>(op) ||
                 (mlir::isa<kernel::ViewOp>(op) && op.hasOneUse() &&
                  mlir::isa<ir::CheckOp>(*op.user_begin()));
    if (!moves) {
      run_of[&op] = run_ends.size();
      if (!mlir::isMemoryEffectFree(&op)) last_effect = run_ends.size();
      if (mlir::isa<kernel::RequireOp>(op)) earliest = run_ends.size();
      scope.Pass(&op);
      run_ends.push_back(&op);
      continue;
    }
    // Checks keep their order, so the same one fails first.
    size_t run = is_check ? last_effect : earliest;
    for (Value operand : op.getOperands()) {
      run = std::max(run, run_of.lookup(operand.getDefiningOp()));
    }
    ir::ForEachSymbol(&op, [&](llvm::StringRef name) {
      Value binder = scope.BinderOf(name);
      if (binder) run = std::max(run, run_of.lookup(binder.getDefiningOp()));
    });
    if (run_ends[run] != nullptr) {
      op.moveAfter(run_ends[run]);
    } else if (&op != &block->front()) {
      op.moveBefore(&block->front());
    }
    run_ends[run] = &op;
    run_of[&op] = run;
    if (is_check) last_effect = run;
  }
}

struct PrepareFusionPass : NamedPass<PrepareFusionPass> {
  static constexpr char kName[] = "lithe-prepare-fusion";
  static constexpr char kSummary[] = "Brings fusable ops together";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    function.walk(DetachSizeCheck);
    function.walk(RemoveEmptyWork);
    function.walk(SplitBroadcast);
    function.walk([](Operation* op) {
      kernel::IsFusable(op) ? RepeatFreeOperands(op) : ViewOperands(op);
    });
    function.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
        EraseUnused);
    function.walk(ScheduleEarly);
  }
};

}  // namespace
}  // namespace lithe::fusion

std::unique_ptr<mlir::Pass> lithe::CreatePrepareFusionPass() {
  return std::make_unique<fusion::PrepareFusionPass>();
}
