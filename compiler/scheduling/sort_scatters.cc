// Groups the updates of a scatter by their destination.
//
// Expects: no later pass makes a scatter, and ops not yet fused.
// Ensures: a float32 sum of many updates is accurate however they are spread.
// Its scatter is `sorted`, or else works in float64. Other scatters of many
// wide rows are sorted too.
//
// With its updates side by side, a row of the table can add them in runs and
// needs no memory of its own, and a thread finds its updates without reading
// the rest. The sort is an op, so it fails, if it does, before any write.

#include "compiler/passes.h"
#include "compiler/scheduling/schedule.h"
#include "compiler/target/costs.h"
#include "dialects/lithe/emitter.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using ir::Truth;
using mlir::Value;

// Sorting an index costs more than applying a row that is narrower than this.
constexpr int64_t kMinWideRow = 32;
// A float64 table of this many elements costs little, even for few updates.
constexpr int64_t kSmallTable = 4096;
constexpr int64_t kRowsPerUpdate = 2;

Value Sorted(ir::Emitter& emit, ir::ScatterOp scatter) {
  const mlir::Type places =
      ir::TypeOf(scatter.getIndices()).WithElement(emit.getI64Type());
  auto sort =
      kernel::SortIndicesOp::create(emit, places, places, scatter.getIndices());
  const Value updates = emit.Gather(scatter.getUpdates(), sort.getOrder());
  const Value result = emit.Scatter(scatter.getKind(), scatter.getBase(),
                                    sort.getSorted(), updates);
  result.getDefiningOp()->setAttr(kSortedAttribute, emit.getUnitAttr());
  return result;
}

// For a sum into a new table.
Value InFloat64(ir::Emitter& emit, ir::ScatterOp scatter) {
  const ir::TensorType type = scatter.getType();
  auto fill = scatter.getBase().getDefiningOp<ir::FillOp>();
  const Value base =
      fill
          ? emit.Fill(
                type.WithElement(emit.getF64Type()),
                mlir::cast<mlir::FloatAttr>(fill.getValue()).getValueAsDouble())
          : emit.Cast(scatter.getBase(), emit.getF64Type());
  const Value updates = emit.Cast(scatter.getUpdates(), emit.getF64Type());
  return emit.Cast(
      emit.Scatter(ir::Reduction::kSum, base, scatter.getIndices(), updates),
      type.getElement());
}

// A float64 table is faster than a sort, if it has few rows for each update.
Value SumNarrowRows(ir::Emitter& emit, ir::ScatterOp scatter) {
  const Size& rows = ir::ShapeOf(scatter).front();
  const Size too_many =
      ir::ShapeOf(scatter.getIndices()).front() * kRowsPerUpdate;
  const Truth fits = ir::ProveAtMost(rows + 1, too_many);
  if (fits == Truth::kTrue ||
      ir::ProveAtMost(scatter.getType().Count(), kSmallTable) == Truth::kTrue) {
    return InFloat64(emit, scatter);
  }
  if (fits == Truth::kFalse) return Sorted(emit, scatter);
  const Value table_rows = emit.SizeValue(rows);
  auto choice = ir::CondOp::create(
      emit, mlir::TypeRange(scatter.getType()),
      emit.Compare(ir::Predicate::kLt, table_rows, emit.SizeValue(too_many)));
  emit.createBlock(&choice.getThenRegion());
  ir::YieldOp::create(emit, InFloat64(emit, scatter));
  emit.createBlock(&choice.getElseRegion());
  ir::YieldOp::create(emit, Sorted(emit, scatter));
  return choice.getResult(0);
}

void SortScatter(ir::ScatterOp scatter) {
  const Size& updates = ir::ShapeOf(scatter.getIndices()).front();
  const Size width = ir::Product(ir::ShapeOf(scatter).drop_front());
  const bool is_narrow = width.IsStatic() && width.constant() < kMinWideRow;
  if (IsSorted(scatter) ||
      ir::ProveAtMost(updates, target::kRunTerms) == Truth::kTrue ||
      (is_narrow &&
       !target::IsFloat32Sum(scatter.getKind(), scatter.getUpdates()))) {
    return;
  }
  ir::Emitter emit(scatter);
  // Any other base may be overwritten in place.
  mlir::Operation* source = scatter.getBase().getDefiningOp();
  const bool is_new = source != nullptr && source->hasTrait<ir::Indexing>();
  scatter.replaceAllUsesWith(is_narrow && is_new ? SumNarrowRows(emit, scatter)
                                                 : Sorted(emit, scatter));
  scatter.erase();
}

struct SortScattersPass : NamedPass<SortScattersPass> {
  static constexpr char kName[] = "lithe-sort-scatters";
  static constexpr char kSummary[] =
      "Groups the updates of a scatter by their destination";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override { getOperation().walk(SortScatter); }
};

}  // namespace
}  // namespace lithe::scheduling

std::unique_ptr<mlir::Pass> lithe::CreateSortScattersPass() {
  return std::make_unique<scheduling::SortScattersPass>();
}
