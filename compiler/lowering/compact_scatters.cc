// Keeps a large table that is mostly zero, such as the gradient of a lookup, as
// its few other rows.
//
// Expects: gradients expanded.
// Ensures: such a table, if only elementwise ops read it, is a gather from the
// summed updates and one row of zeros. Fusion then folds it into its readers,
// and it is never written out. Sums keep their order.

#include "compiler/passes.h"
#include "dialects/lithe/emitter.h"

namespace lithe::fusion {
namespace {

using mlir::Value;

// A smaller table stays in L2, where it costs little.
constexpr int64_t kMinElements = 256 << 10;
// With narrower rows, the index would be nearly as large as the table.
constexpr int64_t kMinWidth = 16;

bool IsWorthCompacting(ir::ScatterOp scatter) {
  auto fill = scatter.getBase().getDefiningOp<ir::FillOp>();
  ir::TensorType type = scatter.getType();
  return scatter.getKind() == ir::Reduction::kSum && fill && type.Rank() == 2 &&
         type.Count().IsStatic() && type.Count().constant() >= kMinElements &&
         type.getShape().back().constant() >= kMinWidth &&
         llvm::all_of(scatter->getUsers(), [&](mlir::Operation* user) {
           return user->hasTrait<ir::Elementwise>() &&
                  user->getBlock() == scatter->getBlock();
         });
}

void Compact(ir::ScatterOp scatter) {
  if (!IsWorthCompacting(scatter)) return;
  ir::Emitter emit(scatter);
  ir::TensorType type = scatter.getType();
  ir::Size updates = ir::ShapeOf(scatter.getIndices()).front();
  // For each row, its first update, or the place after the last.
  Value first = emit.Scatter(
      ir::Reduction::kMin,
      emit.Broadcast(emit.SizeValue(updates), {type.getShape().front()}),
      scatter.getIndices(), emit.Iota({updates}, 0));
  Value base = ir::FillOp::create(
      emit, type.WithDim(0, updates + 1),
      scatter.getBase().getDefiningOp<ir::FillOp>().getValue());
  Value sums = emit.Scatter(ir::Reduction::kSum, base,
                            emit.Gather(first, scatter.getIndices()),
                            scatter.getUpdates());
  scatter.replaceAllUsesWith(emit.Gather(sums, first));
  scatter.erase();
}

struct CompactScattersPass : NamedPass<CompactScattersPass> {
  static constexpr char kName[] = "lithe-compact-scatters";
  static constexpr char kSummary[] =
      "Keeps mostly zero tables as their other rows";

  void runOnOperation() override { getOperation().walk(Compact); }
};

}  // namespace
}  // namespace lithe::fusion

std::unique_ptr<mlir::Pass> lithe::CreateCompactScattersPass() {
  return std::make_unique<fusion::CompactScattersPass>();
}
