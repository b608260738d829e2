#include "compiler/transforms/scan_editor.h"

#include "dialects/lithe/queries.h"

namespace lithe {

using mlir::Value;

ir::TensorType BlockType(mlir::Type type) {
  auto tensor = mlir::cast<ir::TensorType>(type);
  return tensor.Rank() > 0 ? tensor : tensor.WithShape({ir::Size(1)});
}

ir::Size BindTotal(ir::Emitter& emit, Value splits, ir::SymbolNamer& namer) {
  const ir::Size total = namer.Fresh("total");
  Value last = emit.Slice(splits, 0, ir::ShapeOf(splits)[0] - 1, 1);
  emit.BindSize(emit.Reshape(last, {}), total);
  return total;
}

ScanEditor::ScanEditor(ir::ScanOp scan, IsBound outside, ir::SymbolNamer& namer)
    : scan_(scan),
      outside_(outside),
      namer_(namer),
      result_types_(scan.getResultTypes()),
      committed_states_(states()),
      totals_(scan.getSegments().size()) {
  auto note = [&](Value block, Value whole, Collected collected) {
    wholes_.try_emplace(ir::BeforeReshapes(block), collected);
    for (auto [segment, total] : llvm::zip(scan.getSegments(), totals_)) {
      if (!total && ir::ShapeOf(block)[0] == segment) {
        total = ir::ShapeOf(whole)[0];
      }
    }
  };
  for (auto [block, whole] : llvm::zip(blocks(), scan.getSequences())) {
    note(block, whole, {.sequence = whole});
  }
  for (size_t i = states(); i < scan.getNumResults(); ++i) {
    note(yield()->getOperand(i), scan.getResult(i), {.output = i - states()});
  }
}

bool ScanEditor::HasWhole(Value value) {
  if (!mlir::isa<ir::TensorType>(value.getType())) return false;
  llvm::ArrayRef<ir::Size> shape = BlockType(value.getType()).getShape();
  return AllBound(shape.drop_front(), outside_) &&
         (llvm::is_contained(scan_.getSegments(), shape[0]) ||
          AllBound(shape[0], outside_));
}

ir::TensorType ScanEditor::WholeType(Value value) {
  const ir::TensorType block = BlockType(value.getType());
  const ir::Size rows = block.getShape()[0];
  for (auto [index, segment] : llvm::enumerate(scan_.getSegments())) {
    if (rows == segment) return block.WithDim(0, Total(index));
  }
  return block.WithDim(0, scan_.getTrips() * rows);
}

ir::Size ScanEditor::Total(size_t segment) {
  if (!totals_[segment]) {
    ir::Emitter before(scan_);
    totals_[segment] = BindTotal(before, scan_.getSplits()[segment], namer_);
  }
  return *totals_[segment];
}

Value ScanEditor::AddSequence(Value whole, ir::TensorType block) {
  scan_.getSequencesMutable().append(whole);
  return body().addArgument(block, whole.getLoc());
}

void ScanEditor::AddState(Value init,
                          llvm::function_ref<Value(ir::Emitter&, Value)> step) {
  const size_t index = states();
  scan_.getInitsMutable().append(init);
  result_types_.insert(result_types_.begin() + index, init.getType());
  ir::Emitter emit(yield());
  yield()->insertOperands(
      index,
      step(emit, body().insertArgument(index, init.getType(), init.getLoc())));
}

ScanEditor::Collected ScanEditor::Collect(Value value) {
  const ir::TensorType type = WholeType(value);
  auto [entry, is_new] =
      wholes_.try_emplace(ir::BeforeReshapes(value),
                          Collected{.output = result_types_.size() - states()});
  if (is_new) {
    yield()->insertOperands(yield()->getNumOperands(),
                            ir::Emitter(yield()).Reshape(
                                value, BlockType(value.getType()).getShape()));
    result_types_.push_back(type);
  }
  return {entry->second.sequence, entry->second.output, type};
}

void ScanEditor::Commit(
    llvm::function_ref<void(mlir::Operation*, mlir::ValueRange)> replace) {
  ir::ScanOp old = scan_;
  if (result_types_.size() == old.getNumResults()) return;
  scan_ = mlir::cast<ir::ScanOp>(WithResults(old, result_types_));
  llvm::SmallVector<Value> results(
      scan_.getResults().take_front(committed_states_));
  llvm::append_range(results,
                     scan_.getResults().slice(
                         states(), old.getNumResults() - committed_states_));
  committed_states_ = states();
  replace(old, results);
}

Value ScanEditor::Whole(ir::Emitter& emit, const Collected& collected) {
  return emit.Reshape(collected.sequence
                          ? collected.sequence
                          : scan_.getResult(states() + collected.output),
                      collected.type.getShape());
}

void ScanEditor::Tidy() {
  EraseDeadOps(body(), [&](llvm::StringRef name) {
    return outside_(name) ||
           llvm::is_contained(scan_.getSegments(), ir::Size::Symbol(name));
  });
  for (size_t i = blocks().size(); i-- > 0;) {
    if (!blocks()[i].use_empty()) continue;
    body().eraseArgument(states() + i);
    scan_.getSequencesMutable().erase(i);
  }
  llvm::SmallVector<Value> kept(scan_.getResults());
  for (size_t i = states(); i-- > 0;) {
    Value state = body().getArgument(i);
    if (!state.hasOneUse() || yield()->getOperand(i) != state) continue;
    kept[i].replaceAllUsesWith(scan_.getInits()[i]);
    kept.erase(kept.begin() + i);
    yield()->eraseOperand(i);
    body().eraseArgument(i);
    scan_.getInitsMutable().erase(i);
  }
  if (kept.size() == scan_.getNumResults()) return;
  ir::ScanOp old = scan_;
  scan_ = mlir::cast<ir::ScanOp>(
      WithResults(old, mlir::ValueRange(kept).getTypes()));
  for (auto [from, to] : llvm::zip(kept, scan_.getResults())) {
    from.replaceAllUsesWith(to);
  }
  old.erase();
}

}  // namespace lithe
