// Groups the updates of a scatter by their destination.
//
// Expects: no later pass makes a scatter, and ops not yet fused.
// Ensures: a float32 sum of many updates is accurate however they are spread.
// Its scatter is `sorted` or `distinct`, or else works in float64. Other
// scatters of many wide rows are sorted too. Scatters by the same indices share
// one sort, and each has its own copy of the gathers that it reads (see
// edge_values.h).
//
// With its updates side by side, a row of the table can add them in runs and
// needs no memory of its own, and a thread finds its updates without reading
// the rest. The sort is an op, so it fails, if it does, before any write.

#include "compiler/passes.h"
#include "compiler/scheduling/edge_values.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/scatters.h"
#include "dialects/lithe/emitter.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using ir::Truth;
using mlir::Value;

// Sorting an index costs more than applying a row that is narrower than this.
constexpr int64_t kMinWideRow = 16;
// A float64 table of this many elements costs little, even for few updates.
constexpr int64_t kSmallTable = 4096;
constexpr int64_t kRowsPerUpdate = 2;

bool IsSmall(ir::ScatterOp scatter) {
  return ir::ProveAtMost(scatter.getType().Count(), kSmallTable) ==
         Truth::kTrue;
}

// The same elements, before any checks and reshapes.
Value Unchecked(Value indices) {
  while (true) {
    mlir::Operation* op = indices.getDefiningOp();
    if (auto check = mlir::dyn_cast_if_present<ir::CheckOp>(op)) {
      indices = check.getInput();
    } else if (mlir::isa_and_present<ir::CheckSizesOp, ir::ReshapeOp>(op)) {
      indices = op->getOperand(0);
    } else {
      return indices;
    }
  }
}

// The latest sort of each vector, by its unchecked value.
using Sorts = llvm::DenseMap<Value, kernel::SortIndicesOp>;

Value Sorted(ir::Emitter& emit, ir::ScatterOp scatter, Sorts& sorts) {
  const Value indices = scatter.getIndices();
  kernel::SortIndicesOp& sort = sorts[Unchecked(indices)];
  if (!sort || sort.getIndices().getType() != indices.getType() ||
      !sort->getParentRegion()->isAncestor(emit.getBlock()->getParent())) {
    const mlir::Type places =
        ir::TypeOf(indices).WithElement(emit.getI64Type());
    sort = kernel::SortIndicesOp::create(emit, places, places, indices);
  }
  Value rows = sort.getSorted();
  if (sort.getIndices() != indices) {
    // The scatter must still wait for its own check.
    const llvm::SmallVector<Value> both = {rows, indices};
    rows = ir::BarrierOp::create(emit, mlir::ValueRange(both).getTypes(), both)
               .getResult(0);
  }
  const Value updates = emit.Gather(scatter.getUpdates(), sort.getOrder());
  return kernel::Marked(
      emit.Scatter(scatter.getKind(), scatter.getBase(), rows, updates),
      kernel::kSortedAttribute);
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
Value SumNarrowRows(ir::Emitter& emit, ir::ScatterOp scatter, Sorts& sorts) {
  const Size& rows = ir::ShapeOf(scatter).front();
  const Size too_many =
      ir::ShapeOf(scatter.getIndices()).front() * kRowsPerUpdate;
  const Truth fits = ir::ProveAtMost(rows + 1, too_many);
  if (fits == Truth::kTrue || IsSmall(scatter)) {
    return InFloat64(emit, scatter);
  }
  if (fits == Truth::kFalse) return Sorted(emit, scatter, sorts);
  const Value table_rows = emit.SizeValue(rows);
  auto choice = ir::CondOp::create(
      emit, mlir::TypeRange(scatter.getType()),
      emit.Compare(ir::Predicate::kLt, table_rows, emit.SizeValue(too_many)));
  emit.createBlock(&choice.getThenRegion());
  ir::YieldOp::create(emit, InFloat64(emit, scatter));
  emit.createBlock(&choice.getElseRegion());
  ir::YieldOp::create(emit, Sorted(emit, scatter, sorts));
  return choice.getResult(0);
}

void SortScatter(ir::ScatterOp scatter, Sorts& sorts) {
  const Size& updates = ir::ShapeOf(scatter.getIndices()).front();
  const Size width = kernel::RowWidth(scatter);
  const int64_t wide = IsSmall(scatter) ? 2 * kMinWideRow : kMinWideRow;
  const bool is_narrow = width.IsStatic() && width.constant() < wide;
  if (kernel::IsSorted(scatter) || kernel::IsDistinct(scatter) ||
      ir::ProveAtMost(updates, target::kRunTerms) == Truth::kTrue ||
      (is_narrow &&
       !target::IsFloat32Sum(scatter.getKind(), scatter.getUpdates()))) {
    return;
  }
  ir::Emitter emit(scatter);
  // Any other base may be overwritten in place.
  mlir::Operation* source = scatter.getBase().getDefiningOp();
  const bool is_new = source != nullptr && source->hasTrait<ir::Indexing>();
  scatter.replaceAllUsesWith(is_narrow && is_new
                                 ? SumNarrowRows(emit, scatter, sorts)
                                 : Sorted(emit, scatter, sorts));
  scatter.erase();
}

struct SortScattersPass : NamedPass<SortScattersPass> {
  static constexpr char kName[] = "lithe-sort-scatters";
  static constexpr char kSummary[] =
      "Groups the updates of a scatter by their destination";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    Sorts sorts;
    getOperation().walk([&](ir::ScatterOp op) { SortScatter(op, sorts); });
    RepeatEdgeValues(getOperation());
  }
};

}  // namespace
}  // namespace lithe::scheduling

std::unique_ptr<mlir::Pass> lithe::CreateSortScattersPass() {
  return std::make_unique<scheduling::SortScattersPass>();
}
