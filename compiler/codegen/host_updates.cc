// Host code for the updates of variables that follow the commit. None reads
// what another writes, so the small ones go to the threads together.

#include "absl/strings/str_cat.h"
#include "compiler/codegen/host_emitter.h"

namespace lithe::codegen {
namespace {

// A larger update keeps 32 threads busy by itself.
constexpr int64_t kMaxSmallCycles = 2'000'000;

bool IsSmallUpdate(mlir::Operation& op) {
  auto fused = mlir::dyn_cast<kernel::FusedOp>(op);
  const auto schedule = fused ? scheduling::ScheduleOf(fused) : std::nullopt;
  if (!schedule || fused.Find<ir::ScatterOp>()) {
    return false;
  }
  const ir::Size cycles = schedule->work.items * schedule->work.cycles_per_item;
  return cycles.IsStatic() && cycles.constant() <= kMaxSmallCycles;
}

}  // namespace

void HostEmitter::EmitUpdates(llvm::iterator_range<mlir::Block::iterator> ops) {
  const bool together = llvm::count_if(ops, IsSmallUpdate) > 1;
  llvm::SmallVector<kernel::FusedOp> small;
  llvm::SmallVector<mlir::Operation*> releases;
  for (mlir::Operation& op : ops) {
    if (together && IsSmallUpdate(op)) {
      small.push_back(mlir::cast<kernel::FusedOp>(op));
    } else if (together && mlir::isa<kernel::ReleaseOp>(op)) {
      releases.push_back(&op);
    } else {
      Emit(&op);
    }
  }
  if (!together) return;
  frame_used_ = 0;
  builder_.setLoc(small.back().getLoc());
  Values runs;  // The fields of a core::KernelRun for each.
  for (kernel::FusedOp op : small) {
    const scheduling::Work work = scheduling::ScheduleOf(op)->work;
    const KernelCall call = CallOf(op);
    runs.append({call.function, call.arguments, SizeOf(work.items),
                 SizeOf(work.cycles_per_item)});
  }
  SetSite(absl::StrCat(small.size(), " small updates"));
  Call(LITHE_SERVICE(launch_all), {List(runs), SizeOf(std::ssize(small))});
  for (mlir::Operation* release : releases) Emit(release);
}

}  // namespace lithe::codegen
