// Breaks each reduction into the two kinds that kernels run.
//
// Expects: gradients expanded.
// Ensures: a lithe.reduce is over the last axis alone, and every other axis is
// reduced by a kernel.block_reduce. A long reduction that might have nothing
// else to share among threads goes through partial results of blocks that
// follow from its length, so its bits do not depend on the thread count.
// Neighbouring reductions of columns that read the same values are one op.

#include "compiler/passes.h"
#include "dialects/kernel/fusable.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/emitter.h"

namespace lithe::fusion {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

bool IsNarrow(const Size& width) {
  return width.IsStatic() && width.constant() < 32;
}

bool FitsIn(const Size& length, int64_t block) {
  return ir::ProveAtMost(length, block) == ir::Truth::kTrue;
}

Size DivideUp(const Size& length, const Size& block) {
  return Size::FloorDiv(length + block - 1, block);
}

Value ReduceBlocks(ir::Emitter& emit, ir::Reduction kind,
                   mlir::ValueRange inputs, const Size& blocks,
                   const Size& block, ir::SizeAttr span = {}) {
  const ir::TensorType type = ir::TypeOf(inputs.front());
  return kernel::BlockReduceOp::create(
      emit, type.WithShape({blocks, type.getShape()[1] * std::ssize(inputs)}),
      kind, inputs, block, span);
}

// Reduces each row of `x` seen as [rows, length].
Value ReduceRows(ir::Emitter& emit, ir::Reduction kind, Value x,
                 const Size& rows, Size length) {
  constexpr int64_t kBlock = 4096;
  if (rows == 1 && !FitsIn(length, kBlock)) {
    x = emit.Reshape(x, {length, 1});
    length = DivideUp(length, kBlock);
    x = ReduceBlocks(emit, kind, x, length, kBlock);
  }
  return emit.Reduce(kind, emit.Reshape(x, {rows, length}), {1});
}

// Leaves one reduction for each run of axes: of rows in their final form, or
// of the middle axis of [outer, length, inner].
void SplitIntoRuns(ir::ReduceOp reduce) {
  ir::Emitter emit(reduce);
  Value x = reduce.getInput();
  ir::Shape shape(ShapeOf(x));
  const llvm::ArrayRef<Size> dims = shape;
  auto is_reduced = [&](size_t axis) {
    return shape[axis] == 1 || llvm::is_contained(reduce.getAxes(), axis);
  };
  // The first axis and the number of axes of each, last run first.
  llvm::SmallVector<std::pair<size_t, size_t>> runs;
  for (size_t end = shape.size(); end > 0; --end) {
    size_t begin = end;
    while (begin > 0 && is_reduced(begin - 1)) --begin;
    if (begin == end) continue;
    if (ir::Product(dims.slice(begin, end - begin)) != 1) {
      runs.emplace_back(begin, end - begin);
    }
    end = begin + 1;
  }
  // Short rows would leave lanes empty, so they wait until there are few.
  if (runs.size() > 1 &&
      IsNarrow(ir::Product(dims.drop_front(runs.front().first)))) {
    std::reverse(runs.begin(), runs.end());
  }
  for (auto [begin, count] : runs) {
    const Size outer = ir::Product(dims.take_front(begin));
    const Size length = ir::Product(dims.slice(begin, count));
    const Size inner = ir::Product(dims.drop_front(begin + count));
    x = inner == 1 ? ReduceRows(emit, reduce.getKind(), x, outer, length)
                   : emit.Reduce(reduce.getKind(),
                                 emit.Reshape(x, {outer, length, inner}), {1});
    std::fill_n(shape.begin() + begin, count, Size(1));
  }
  reduce.replaceAllUsesWith(emit.Reshape(x, ShapeOf(reduce)));
  reduce.erase();
}

bool ReducesColumns(ir::ReduceOp reduce) {
  return reduce && ShapeOf(reduce).size() == 3;
}

// `x`, and the nearest values that it is an elementwise function of.
llvm::SetVector<Value> SourcesOf(Value x) {
  constexpr size_t kMaxSources = 16;
  llvm::SetVector<Value> sources;
  sources.insert(x);
  for (size_t i = 0; i < std::min(sources.size(), kMaxSources); ++i) {
    Operation* producer = sources[i].getDefiningOp();
    if (producer == nullptr || !producer->hasTrait<ir::KeepsPosition>()) {
      continue;
    }
    for (Value operand : producer->getOperands()) {
      if (!operand.getDefiningOp<ir::BroadcastOp>() &&
          !operand.getDefiningOp<ir::FillOp>()) {
        sources.insert(operand);
      }
    }
  }
  return sources;
}

// Moves `later`, with what it needs of the ops `between`, before `first`,
// unless it needs one of the `group`.
bool MoveUp(Operation* later, Operation* first,
            llvm::ArrayRef<Operation*> between,
            llvm::ArrayRef<ir::ReduceOp> group) {
  llvm::SmallPtrSet<Operation*, 16> needed = {
      later->getOperand(0).getDefiningOp()};
  for (Operation* op : llvm::reverse(between)) {
    if (!needed.contains(op)) continue;
    for (Value operand : op->getOperands()) {
      needed.insert(operand.getDefiningOp());
    }
  }
  if (llvm::any_of(group, [&](Operation* it) { return needed.contains(it); })) {
    return false;
  }
  for (Operation* op : between) {
    if (needed.contains(op)) op->moveBefore(first);
  }
  return true;
}

// `first`, and the reductions soon after it that can share its pass. All their
// inputs then come before it.
llvm::SmallVector<ir::ReduceOp> GatherGroup(ir::ReduceOp first) {
  constexpr size_t kMaxDistance = 64;
  constexpr size_t kMaxGroup = 4;
  llvm::SmallVector<ir::ReduceOp> group = {first};
  const llvm::SetVector<Value> sources = SourcesOf(first.getInput());
  llvm::SmallVector<Operation*> between;
  for (Operation* op = first->getNextNode();
       kernel::IsFusable(op) && between.size() < kMaxDistance &&
       group.size() < kMaxGroup;
       op = op->getNextNode()) {
    auto other = mlir::dyn_cast<ir::ReduceOp>(op);
    if (ReducesColumns(other) && other.getKind() == first.getKind() &&
        other.getInput().getType() == first.getInput().getType() &&
        llvm::any_of(SourcesOf(other.getInput()),
                     [&](Value it) { return sources.contains(it); }) &&
        MoveUp(other, first, between, group)) {
      group.push_back(other);
      llvm::erase_if(between,
                     [&](Operation* it) { return it->isBeforeInBlock(first); });
    }
    between.push_back(op);
  }
  return group;
}

void LowerColumns(llvm::ArrayRef<ir::ReduceOp> group) {
  // Enough for many threads, and few enough for one to add up.
  constexpr int64_t kMaxBlocks = 64;
  ir::ReduceOp first = group.front();
  ir::Emitter emit(first);
  const ir::Reduction kind = first.getKind();
  const Size outer = ShapeOf(first)[0];
  const Size inner = ShapeOf(first)[2];
  Size length = ShapeOf(first.getInput())[1];
  auto inputs = llvm::map_to_vector(group, [&](ir::ReduceOp it) {
    return emit.Reshape(it.getInput(), {outer * length, inner});
  });
  const int64_t least = IsNarrow(inner) ? 256 : FitsIn(inner, 256) ? 64 : 32;
  const bool has_enough_rows =
      ir::ProveAtMost(kMaxBlocks, outer) == ir::Truth::kTrue;
  if (!FitsIn(length, least) && !has_enough_rows) {
    const Size block = Size::Max(DivideUp(length, kMaxBlocks), least);
    const Size blocks = Size::Max(DivideUp(length, block), 1);
    inputs = {ReduceBlocks(
        emit, kind, inputs, outer * blocks, block,
        outer == 1 ? nullptr : ir::SizeAttr::get(emit.getContext(), length))};
    length = blocks;
  }
  const Value all = ReduceBlocks(emit, kind, inputs, outer, length);
  for (size_t i = 0; i < group.size(); ++i) {
    const Value own =
        emit.Slice(all, 1, inner * static_cast<int64_t>(i), inner);
    group[i]->getResult(0).replaceAllUsesWith(
        emit.Reshape(own, {outer, 1, inner}));
  }
  for (ir::ReduceOp reduce : group) reduce.erase();
}

struct SplitReductionsPass : NamedPass<SplitReductionsPass> {
  static constexpr char kName[] = "lithe-split-reductions";
  static constexpr char kSummary[] = "Reduces along rows, or in blocks of rows";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    getOperation().walk(SplitIntoRuns);
    llvm::SmallVector<ir::ReduceOp> columns;
    getOperation().walk([&](ir::ReduceOp reduce) {
      if (ReducesColumns(reduce)) columns.push_back(reduce);
    });
    llvm::SmallPtrSet<Operation*, 16> lowered;
    for (ir::ReduceOp reduce : columns) {
      if (lowered.contains(reduce)) continue;
      const llvm::SmallVector<ir::ReduceOp> group = GatherGroup(reduce);
      lowered.insert(group.begin(), group.end());
      LowerColumns(group);
    }
  }
};

}  // namespace
}  // namespace lithe::fusion

std::unique_ptr<mlir::Pass> lithe::CreateSplitReductionsPass() {
  return std::make_unique<fusion::SplitReductionsPass>();
}
