// Lowers each ragged_scan to a scan over its values in packed order.
//
// Expects: variables threaded.
// Ensures: no ragged_scan is left, and those of one block that have the same
// splits share one pack_rows.
//
// With the longest row first, the rows that are still active on a step are a
// prefix of those of the step before. So a step is one dense block, per-row
// state shrinks in place, and nothing is padded.

#include "compiler/passes.h"
#include "compiler/transforms/scan_editor.h"
#include "dialects/lithe/queries.h"

namespace lithe {
namespace {

using mlir::Value;

class RaggedLowering {
 public:
  explicit RaggedLowering(mlir::Operation* function) : namer_(function) {}

  void Lower(ir::RaggedScanOp op) {
    ir::Emitter emit(op);
    ir::PackRowsOp order = Order(emit, op);
    const size_t states = op.getInits().size();

    llvm::SmallVector<Value> inits, sequences;
    llvm::SmallVector<mlir::Type> types;
    llvm::SmallVector<Value> places;  // For each result; null for shared state.
    for (auto [init, type] :
         llvm::zip(op.getInits(), op.getBody().getArgumentTypes())) {
      const bool per_row = ir::HasSegmentRows(type, op.getActive());
      inits.push_back(per_row ? emit.Gather(init, order.getRowOrder()) : init);
      types.push_back(inits.back().getType());
      places.push_back(per_row ? order.getRowPlace() : Value());
    }
    for (Value sequence : op.getSequences()) {
      sequences.push_back(emit.Gather(sequence, order.getTokenOrder()));
    }
    for (Value output : op.getResults().drop_front(states)) {
      types.push_back(
          ir::TypeOf(output).WithDim(0, ir::ShapeOf(order.getTokenOrder())[0]));
      places.push_back(order.getTokenPlace());
    }

    auto scan = ir::ScanOp::create(emit, types, inits, sequences,
                                   mlir::ValueRange(order.getStepSplits()),
                                   ir::ShapeOf(order.getStepSplits())[0] - 1,
                                   ir::Shape{op.getActive()}, op.getReverse());
    scan.getBody().takeBody(op.getBody());
    for (auto [old, packed, place] :
         llvm::zip(op.getResults(), scan.getResults(), places)) {
      old.replaceAllUsesWith(
          place ? emit.Reshape(emit.Gather(packed, place), ir::ShapeOf(old))
                : Value(packed));
    }
    op.erase();
  }

 private:
  // Stacked layers share one order, so that values can stay packed between
  // them.
  ir::PackRowsOp Order(ir::Emitter& emit, ir::RaggedScanOp op) {
    Value splits = op.getSplits();
    ir::PackRowsOp& order = orders_[{splits, op->getBlock()}];
    if (order) return order;
    auto vector = [&](const ir::Size& length) {
      return ir::TypeOf(splits).WithDim(0, length);
    };
    const mlir::Type rows = vector(ir::ShapeOf(splits)[0] - 1);
    const mlir::Type tokens = vector(Total(emit, op));
    order = ir::PackRowsOp::create(emit, vector(namer_.Fresh("steps") + 1),
                                   rows, rows, tokens, tokens, splits);
    return order;
  }

  ir::Size Total(ir::Emitter& emit, ir::RaggedScanOp op) {
    if (!op.getSequences().empty()) return ir::ShapeOf(op.getSequences()[0])[0];
    return BindTotal(emit, op.getSplits(), namer_);
  }

  ir::SymbolNamer namer_;
  llvm::DenseMap<std::pair<Value, mlir::Block*>, ir::PackRowsOp> orders_;
};

struct LowerRaggedPass : NamedPass<LowerRaggedPass> {
  static constexpr char kName[] = "lithe-lower-ragged";
  static constexpr char kSummary[] = "Runs ragged scans in packed order";

  void runOnOperation() override {
    RaggedLowering lowering(getOperation());
    getOperation().walk([&](ir::RaggedScanOp op) { lowering.Lower(op); });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateLowerRaggedPass() {
  return std::make_unique<LowerRaggedPass>();
}

}  // namespace lithe
