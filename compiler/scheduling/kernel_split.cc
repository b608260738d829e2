#include "compiler/scheduling/kernel_split.h"

#include "compiler/scheduling/row_plan.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/route.h"
#include "dialects/kernel/scatters.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using target::LoopCost;

// Where rows differ in their work, threads need finer blocks to stay even.
constexpr int64_t kUnevenBlocksPerThread = 16;

// Whether shapes do not matter: every value is one number, or has an element
// for each element of the results.
bool IsFlat(kernel::FusedOp op) {
  return llvm::all_equal(op.getWidths()) &&
         llvm::all_of(op.getBody().front().without_terminator(), [](auto& it) {
           return kernel::KeepsPosition(&it) ||
                  mlir::isa<ir::RandomBitsOp>(it) ||
                  (mlir::isa<ir::BroadcastOp>(it) &&
                   ir::TypeOf(it.getOperand(0)).Count() == 1);
         });
}

KernelSchedule InPieces(kernel::FusedOp op, Split split, const Size& columns) {
  return {split,
          {Size::FloorDiv(columns + kPieceColumns - 1, kPieceColumns),
           LoopCost(op, kPieceColumns)}};
}

// As a concat has at batch 1. A row with reductions is never cut, and the last
// of three axes is taken to be short unless its dim says otherwise.
bool MayHaveFewLongRows(kernel::FusedOp op, llvm::ArrayRef<RowLoop> loops,
                        const Size& widest) {
  constexpr int64_t kManyRows = 256;
  return ir::ProveAtMost(kManyRows, op.getRows()) != ir::Truth::kTrue &&
         ir::ProveAtMost(widest, 4 * kPartColumns) != ir::Truth::kTrue &&
         (widest.IsStatic() || op.Find<ir::ConcatOp>() ||
          ir::TypeOf(op.getResult(0)).Rank() < 3) &&
         llvm::all_of(loops, [](const RowLoop& loop) {
           return loop.reductions.empty() && loop.width != 1;
         });
}

KernelSchedule SplitMap(kernel::FusedOp op) {
  if (IsFlat(op)) {
    return InPieces(op, Split::kElements,
                    op.getRows() * op.getWidths().front());
  }
  llvm::SmallVector<RowLoop> loops = PlanRow(op);
  const RowLoop& first = loops.front();
  if (op.getRows() == 1 && loops.size() == 1 && first.reductions.empty() &&
      first.width != 1) {
    return InPieces(op, Split::kColumns, first.width);
  }
  Size widest = 8;
  for (const RowLoop& loop : loops) widest = Size::Max(widest, loop.width);
  const int64_t overhead = 8 * std::ssize(loops);
  if (MayHaveFewLongRows(op, loops, widest)) {
    return {Split::kParts,
            {op.getRows() * PartsOfARow(loops),
             LoopCost(op, Size::Min(widest, kPartColumns)) + overhead}};
  }
  return {Split::kRows, {op.getRows(), LoopCost(op, widest) + overhead}};
}

KernelSchedule SplitBlocks(kernel::FusedOp op, kernel::BlockReduceOp reduce) {
  const Size& width = ir::ShapeOf(reduce.getInput())[1];
  // A block of single elements is read as part of one long row.
  if (width == 1) {
    return {Split::kRows, {op.getRows(), LoopCost(op, reduce.getBlock())}};
  }
  const Size rows =
      Size::Min(reduce.getBlock(), ir::ShapeOf(reduce.getInput()).front()) + 1;
  if (op.getRows() == 1 && reduce.getInputs().size() == 1 &&
      ir::ProveAtMost(width, kPieceColumns) != ir::Truth::kTrue) {
    KernelSchedule schedule = InPieces(op, Split::kColumns, width);
    schedule.work.cycles_per_item = schedule.work.cycles_per_item * rows;
    return schedule;
  }
  return {Split::kRows, {op.getRows(), rows * LoopCost(op, width)}};
}

KernelSchedule SplitScatter(kernel::FusedOp op, ir::ScatterOp scatter) {
  const Size& updates = ir::ShapeOf(scatter.getIndices()).front();
  const Size per_row = Size::FloorDiv(updates, op.getRows()) + 1;
  KernelSchedule schedule = {
      Split::kRows,
      {op.getRows(), per_row * LoopCost(op, op.getWidths().front())}};
  Work in_place = {1, 0};
  if (kernel::IsSorted(scatter)) {
    in_place = {updates, LoopCost(op, op.getWidths().front())};
    schedule.work = {op.getRows() + updates, in_place.cycles_per_item};
    schedule.max_blocks_per_thread = kUnevenBlocksPerThread;
  } else if (kernel::IsDistinct(scatter)) {
    in_place = {updates, LoopCost(op, op.getWidths().front())};
  } else if (ir::ProveAtMost(updates, target::kRunTerms) != ir::Truth::kTrue) {
    // Each block would have to go through all the updates to find its own.
    return {Split::kNone, {1, 0}};
  }
  if (ScatterBaseOf(op)) schedule.in_place = in_place;
  return schedule;
}

}  // namespace

KernelSchedule SplitKernel(kernel::FusedOp op) {
  if (auto scatter = op.Find<ir::ScatterOp>()) return SplitScatter(op, scatter);
  if (auto segments = op.Find<ir::SegmentReduceOp>()) {
    const Size& terms = ir::ShapeOf(segments.getInput()).front();
    return {Split::kRows,
            {op.getRows() + terms, LoopCost(op, op.getWidths().front())},
            kUnevenBlocksPerThread};
  }
  if (auto blocks = op.Find<kernel::BlockReduceOp>()) {
    return SplitBlocks(op, blocks);
  }
  return SplitMap(op);
}

}  // namespace lithe::scheduling
