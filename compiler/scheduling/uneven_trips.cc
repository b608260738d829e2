#include "compiler/scheduling/uneven_trips.h"

#include "compiler/target/costs.h"
#include "compiler/transforms/regions.h"
#include "dialects/kernel/ops.h"

namespace lithe::scheduling {
namespace {

using ir::Size;

constexpr char kCycles[] = "cycles_of_trip";
constexpr int64_t kCostOfLaunch = 64;

Size CostOf(mlir::Operation* op) {
  if (auto fused = mlir::dyn_cast<kernel::FusedOp>(op)) {
    return target::KernelCost(fused);
  }
  if (auto attend = mlir::dyn_cast<kernel::AttendOp>(op)) {
    return attend.getCycles();
  }
  Size elements = 0;
  for (mlir::Type type : op->getOperandTypes()) {
    if (auto tensor = mlir::dyn_cast<ir::TensorType>(type)) {
      elements = elements + tensor.Count();
    }
  }
  return elements;
}

}  // namespace

void CostUnevenTrips(ir::ScanOp scan) {
  if (scan.getSegments().empty()) return;
  // Only the trip itself finds out any other size.
  llvm::StringSet<> known;
  auto note = [&](llvm::StringRef name) { known.insert(name); };
  ir::ForEachSymbol(scan, note);
  for (mlir::Value capture : Captures(scan)) {
    ir::ForEachSymbol(capture.getType(), note);
  }
  auto guess = [&](llvm::StringRef name) -> std::optional<Size> {
    if (known.contains(name)) return std::nullopt;
    return scan.getSegments().front();
  };
  Size cycles = 0;
  scan.getBody().walk([&](mlir::Operation* op) {
    if (!mlir::isa<kernel::FusedOp, ir::Routine>(op)) return;
    Size cost = CostOf(op) + kCostOfLaunch;
    for (auto loop = op->getParentOfType<ir::ScanOp>(); loop != scan;
         loop = loop->getParentOfType<ir::ScanOp>()) {
      cost = cost.Compact() * loop.getTrips();
    }
    cycles = cycles + cost.Substitute(guess);
  });
  scan.getBody().front().back().setAttr(
      kCycles, ir::SizeAttr::get(scan.getContext(), cycles));
}

std::optional<Size> UnevenTripCycles(ir::ScanOp scan) {
  auto cycles =
      scan.getBody().front().back().getAttrOfType<ir::SizeAttr>(kCycles);
  return cycles ? std::optional(cycles.getValue()) : std::nullopt;
}

}  // namespace lithe::scheduling
