// Turns each map into code for all of its rows at once.
//
// Expects: variables threaded, ragged scans lowered.
// Ensures: the same results, but for the order of sums, and of several failing
// checks maybe another. The only maps left hold a gradient request, which must
// be expanded for one row first.
//
// Inner maps go first. A map whose rows make values far larger than its inputs
// and outputs is batched for a block of rows at a time.

#include "compiler/batching/batcher.h"
#include "compiler/batching/in_order.h"
#include "compiler/batching/unit_axes.h"
#include "compiler/passes.h"
#include "compiler/transforms/counters.h"
#include "compiler/transforms/trip_blocks.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/verify.h"

namespace lithe::batching {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

bool IsAtMost(const Size& lhs, const Size& rhs) {
  return ir::ProveAtMost(lhs, rhs) == ir::Truth::kTrue;
}

// The rules need an axis for the rows, and one to work with.
bool HasAxesToSpare(ir::ScanOp map) {
  auto is_full = [](mlir::Type type) {
    auto tensor = mlir::dyn_cast<ir::TensorType>(type);
    return tensor && tensor.Rank() + 2 > ir::kMaxRank;
  };
  auto visit = [&](Operation* op) {
    return llvm::any_of(op->getResultTypes(), is_full) ||
                   llvm::any_of(op->getOperandTypes(), is_full)
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  };
  return !map->walk(visit).wasInterrupted();
}

// The largest value that a row makes, if it is out of proportion to the row: it
// has a dim that only a capture has, or is large and will not be kept anyway.
Value FindOutsized(ScanEditor& map, IsBound outside, bool keeps_values) {
  constexpr int64_t kLarge = 16 << 10;
  constexpr int64_t kTypicalDim = 1024;
  const Size held =
      CountOf(map.blocks()) +
      CountOf(map.yield()->getOperands().drop_front(map.states()));
  const auto in_order = OpsOfLargeState(map.scan(), outside);
  llvm::StringSet<> own_dims;
  held.ForEachSymbol([&](llvm::StringRef name) { own_dims.insert(name); });
  auto estimate = [](const Size& size) {
    return size.Substitute([](llvm::StringRef) { return kTypicalDim; })
        .constant();
  };
  llvm::DenseSet<Value> varying;
  Value largest;
  auto consider = [&](Value value) {
    const Size count = ir::TypeOf(value).Count();
    bool is_foreign = false;
    count.ForEachSymbol([&](llvm::StringRef name) {
      is_foreign |= outside(name) && !own_dims.contains(name);
    });
    const bool is_large =
        !keeps_values && IsAtMost(kLarge, count) && IsAtMost(16 * held, count);
    if ((is_foreign || is_large) &&
        (!largest || estimate(count) > estimate(CountOf(largest)))) {
      largest = value;
    }
  };
  map.body().walk([&](Operation* op) {
    auto varies = [&](Value value) {
      return varying.contains(value) ||
             (mlir::isa<mlir::BlockArgument>(value) &&
              map.scan()->isAncestor(value.getParentBlock()->getParentOp()));
    };
    if ((op->getNumRegions() == 0 &&
         llvm::none_of(op->getOperands(), varies)) ||
        in_order.contains(map.body().findAncestorOpInBlock(*op))) {
      return;
    }
    varying.insert_range(op->getResults());
    for (Value value : op->getResults()) {
      if (!op->hasTrait<ir::Indexing>() && map.HasWhole(value)) consider(value);
    }
  });
  return largest;
}

// The number of rows that a segment's splits divide, if a type has it.
std::optional<Size> TotalOf(ir::ScanOp map, const Size& segment) {
  const size_t states = map.getInits().size();
  auto wholes = llvm::concat<Value>(map.getSequences(),
                                    map.getResults().drop_front(states));
  auto blocks =
      llvm::concat<Value>(map.getBody().getArguments().drop_front(states),
                          ir::Yielded(map.getBody()).drop_front(states));
  for (auto [whole, block] : llvm::zip(wholes, blocks)) {
    if (ShapeOf(block)[0] == segment) return ShapeOf(whole)[0];
  }
  return std::nullopt;
}

void Batch(ir::ScanOp map, IsBound outside, ir::SymbolNamer& namer) {
  // Some of the body's symbols will be bound in the enclosing block.
  Renamer renamer(outside, namer);
  ir::SubstituteSymbols(map, renamer);

  ir::Emitter emit(map);
  Rows rows(emit, namer, map.getTrips(), outside);
  for (auto [segment, splits] : llvm::zip(map.getSegments(), map.getSplits())) {
    rows.BindSplits(segment, splits, TotalOf(map, segment));
  }
  Batcher batcher(rows);
  batcher.KeepInOrder(OpsOfLargeState(map, outside));
  mlir::Block& body = map.getBody().front();
  Operation& yield = body.back();
  const size_t states = map.getInits().size();
  for (auto [i, init] : llvm::enumerate(map.getInits())) {
    batcher.Carry(body.getArgument(i), init, yield.getOpOperand(i),
                  map.getReverse());
  }
  for (auto [block, whole] :
       llvm::zip(body.getArguments().drop_front(states), map.getSequences())) {
    batcher.SetFlat(block, whole);
  }
  batcher.Run(body);

  llvm::SmallVector<Value> results(batcher.carried());
  for (size_t i = states; i < map.getNumResults(); ++i) {
    results.push_back(emit.Reshape(batcher.Flat(yield.getOperand(i)),
                                   ShapeOf(map.getResult(i))));
  }
  map.replaceAllUsesWith(results);
  map.erase();
}

void PrepareAndBatch(ir::ScanOp map, IsBound outside, ir::SymbolNamer& namer,
                     bool keeps_values) {
  map.setMap(false);
  map.walk(CountBeforeRegion);
  ScanEditor editor(map, outside, namer);
  Invariants invariants(map, outside);
  for (Operation& op : editor.body()) invariants.Visit(&op);
  HoistCounters(editor, invariants);
  editor.Tidy();
  if (!HasAxesToSpare(editor.scan())) return MarkRowByRow(editor.scan());
  const Value outsized = FindOutsized(editor, outside, keeps_values);
  if (!outsized || HaveModestWholes(editor, outsized)) {
    return Batch(editor.scan(), outside, namer);
  }
  EditInBlocksOfTrips(editor, outsized, outside, namer,
                      [&](ScanEditor& inner, IsBound in_block) {
                        Batch(inner.scan(), in_block, namer);
                      });
}

bool HasMap(Operation* root) {
  auto visit = [](ir::ScanOp scan) {
    return scan.getMap() ? mlir::WalkResult::interrupt()
                         : mlir::WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

struct BatchPass : NamedPass<BatchPass> {
  static constexpr char kName[] = "lithe-batch";
  static constexpr char kSummary[] =
      "Turns maps into code for all rows at once";

  void runOnOperation() override {
    if (!HasMap(getOperation())) return;
    ir::SymbolNamer namer(getOperation());
    const bool keeps_values = ir::HasGradientRequest(getOperation());
    WalkInScope(getOperation(), [&](Operation* op, IsBound outside) {
      auto map = mlir::dyn_cast<ir::ScanOp>(op);
      if (map && map.getMap() && !ir::HasGradientRequest(map)) {
        PrepareAndBatch(map, outside, namer, keeps_values);
      }
    });
    DropUnitAxes(getOperation());
    mlir::OpPassManager passes(mlir::func::FuncOp::getOperationName());
    passes.addPass(CreateLowerRaggedPass());
    passes.addPass(CreateSimplifyPass());
    if (mlir::failed(runPipeline(passes, getOperation()))) signalPassFailure();
  }
};

// Runs after autodiff, on the maps that held a request and on their gradients.
struct BatchGradientsPass : NamedPass<BatchGradientsPass> {
  static constexpr char kName[] = "lithe-batch-gradients";
  static constexpr char kSummary[] = "Batches the maps that take gradients";

  void runOnOperation() override {
    if (!HasMap(getOperation())) return;
    mlir::OpPassManager passes(mlir::func::FuncOp::getOperationName());
    for (auto create :
         {CreateSimplifyPass, CreateHoistPass, CreateSinkPass,
          CreateSimplifyPass, CreateFoldRowGradientsPass, CreateBatchPass}) {
      passes.addPass(create());
    }
    if (mlir::failed(runPipeline(passes, getOperation()))) signalPassFailure();
  }
};

}  // namespace
}  // namespace lithe::batching

std::unique_ptr<mlir::Pass> lithe::CreateBatchPass() {
  return std::make_unique<batching::BatchPass>();
}

std::unique_ptr<mlir::Pass> lithe::CreateBatchGradientsPass() {
  return std::make_unique<batching::BatchGradientsPass>();
}
