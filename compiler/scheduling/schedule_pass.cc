// Decides what runs in parallel, and how it is divided.
//
// Expects: kernels fused, and buffers not yet planned.
// Ensures: the attributes of schedule.h. Each kernel without a product says how
// it splits and what that costs. So does each scan whose trips are independent,
// and each whose rows are. No such split changes a bit of any result.

#include "compiler/lowering/large_trips.h"
#include "compiler/passes.h"
#include "compiler/scheduling/kernel_split.h"
#include "compiler/scheduling/row_blocks.h"
#include "compiler/scheduling/static_rows.h"
#include "compiler/scheduling/uneven_trips.h"
#include "compiler/target/costs.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using mlir::Operation;
using mlir::Value;

// Threads cannot share arrays, or the order of printed lines.
bool HasIndependentTrips(ir::ScanOp scan) {
  auto is_array = llvm::IsaPred<ir::ArrayType>;
  auto visit = [&](Operation* op) {
    const bool serial = op->hasTrait<ir::Serial>() ||
                        llvm::any_of(op->getOperandTypes(), is_array) ||
                        llvm::any_of(op->getResultTypes(), is_array);
    return serial ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return scan.getInits().empty() && !scan->walk(visit).wasInterrupted();
}

// The sizes in a trip may be unknown outside it, so each kernel is taken to
// touch each block.
Size CostOfAllTrips(ir::ScanOp scan) {
  constexpr int64_t kCostOfLaunch = 64;
  Size elements = scan.getTrips() * kCostOfLaunch;
  for (Value it : llvm::concat<Value>(scan.getSequences(), scan.getResults())) {
    elements = elements + ir::TypeOf(it).Count();
  }
  int64_t kernels = 0;
  scan.walk([&](kernel::FusedOp) { ++kernels; });
  return elements * kernels;
}

// For a body that binds no symbol.
Size CostOfTrip(ir::ScanOp scan) {
  Size cycles = 0;
  for (auto op : scan.getBody().getOps<kernel::FusedOp>()) {
    cycles = cycles + target::KernelCost(op);
  }
  return cycles;
}

void ScheduleScan(ir::ScanOp scan, ir::SymbolNamer& namer) {
  if (lowering::HasLargeTrips(scan)) return;
  if (HasIndependentTrips(scan)) {
    CostUnevenTrips(scan);
    return SetSchedule(scan, ParallelTrips{CostOfAllTrips(scan)});
  }
  scan = NameStaticRows(scan, namer);
  if (std::optional<Size> rows = IndependentRows(scan)) {
    SetSchedule(scan, RowBlocks{*rows, CostOfTrip(scan)});
  }
}

struct SchedulePass : NamedPass<SchedulePass> {
  static constexpr char kName[] = "lithe-schedule";
  static constexpr char kSummary[] = "Decides what runs in parallel, and how";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    llvm::SmallVector<ir::ScanOp> scans;
    getOperation().walk([&](ir::ScanOp scan) { scans.push_back(scan); });
    if (!scans.empty()) {
      ir::SymbolNamer namer(getOperation());
      for (ir::ScanOp scan : scans) ScheduleScan(scan, namer);
    }
    getOperation().walk([](kernel::FusedOp op) {
      if (!op.Find<kernel::ProductOp>()) SetSchedule(op, SplitKernel(op));
    });
  }
};

}  // namespace
}  // namespace lithe::scheduling

std::unique_ptr<mlir::Pass> lithe::CreateSchedulePass() {
  return std::make_unique<scheduling::SchedulePass>();
}
