#include "compiler/scheduling/schedule.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using mlir::Operation;

// In the order of Split.
constexpr llvm::StringLiteral kSplitNames[] = {"rows", "columns", "elements",
                                               "none", "parts"};

void SetSize(Operation* op, llvm::StringRef name, const Size& size) {
  op->setAttr(name, ir::SizeAttr::get(op->getContext(), size));
}

std::optional<Size> GetSize(Operation* op, llvm::StringRef name) {
  auto size = op->getAttrOfType<ir::SizeAttr>(name);
  return size ? std::optional(size.getValue()) : std::nullopt;
}

void SetWork(Operation* op, llvm::StringRef name, const Work& work) {
  op->setAttr(name,
              ir::SizesAttr::get(op->getContext(),
                                 ir::Shape{work.items, work.cycles_per_item}));
}

std::optional<Work> GetWork(Operation* op, llvm::StringRef name) {
  auto sizes = op->getAttrOfType<ir::SizesAttr>(name);
  if (!sizes || sizes.getValue().size() != 2) return std::nullopt;
  return Work{sizes.getValue()[0], sizes.getValue()[1]};
}

}  // namespace

void SetSchedule(kernel::FusedOp op, const KernelSchedule& schedule) {
  mlir::Builder builder(op);
  op->setAttr("split", builder.getStringAttr(
                           kSplitNames[static_cast<int>(schedule.split)]));
  SetWork(op, "work", schedule.work);
  op->setAttr("blocks_per_thread",
              builder.getI64IntegerAttr(schedule.max_blocks_per_thread));
  if (schedule.in_place) SetWork(op, "work_in_place", *schedule.in_place);
}

std::optional<KernelSchedule> ScheduleOf(kernel::FusedOp op) {
  auto name = op->getAttrOfType<mlir::StringAttr>("split");
  auto blocks = op->getAttrOfType<mlir::IntegerAttr>("blocks_per_thread");
  std::optional<Work> work = GetWork(op, "work");
  if (!name || !blocks || !work) return std::nullopt;
  const auto* split = llvm::find(kSplitNames, name.getValue());
  if (split == std::end(kSplitNames)) return std::nullopt;
  return KernelSchedule{static_cast<Split>(split - kSplitNames), *work,
                        blocks.getInt(), GetWork(op, "work_in_place")};
}

void SetSchedule(ir::ScanOp op, const ParallelTrips& schedule) {
  SetSize(op, "parallel_cycles", schedule.cycles);
}

void SetSchedule(ir::ScanOp op, const RowBlocks& schedule) {
  SetSize(op, "row_blocks", schedule.rows);
  SetSize(op, "trip_cycles", schedule.cycles_per_trip);
}

std::optional<ParallelTrips> ParallelTripsOf(ir::ScanOp op) {
  std::optional<Size> cycles = GetSize(op, "parallel_cycles");
  return cycles ? std::optional(ParallelTrips{*cycles}) : std::nullopt;
}

std::optional<RowBlocks> RowBlocksOf(ir::ScanOp op) {
  std::optional<Size> rows = GetSize(op, "row_blocks");
  std::optional<Size> cycles = GetSize(op, "trip_cycles");
  if (!rows || !cycles) return std::nullopt;
  return RowBlocks{*rows, *cycles};
}

mlir::Value ScatterBaseOf(kernel::FusedOp op) {
  auto scatter = op.Find<ir::ScatterOp>();
  if (!scatter) return nullptr;
  auto base = mlir::dyn_cast<mlir::BlockArgument>(scatter.getBase());
  return base ? op.getInputs()[base.getArgNumber()] : mlir::Value();
}

}  // namespace lithe::scheduling
