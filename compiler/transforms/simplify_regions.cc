// Rules for branches and loops.

#include "compiler/transforms/merge_products.h"
#include "compiler/transforms/simplify.h"
#include "dialects/lithe/queries.h"

namespace lithe::simplify {
namespace {

using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using ir::Yielded;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;
using Values = llvm::SmallVector<Value>;

// A tensor can be reshaped to another type, but an array cannot.
bool CanStandFor(ValueRange values, ValueRange others) {
  return llvm::equal(values, others, [](Value value, Value other) {
    return isa<ir::TensorType>(value.getType()) ||
           value.getType() == other.getType();
  });
}

Value Retype(Value value, Value like, Rewriter& rewriter) {
  if (value.getType() == like.getType()) return value;
  return rewriter.Reshape(value, ShapeOf(like));
}

// `values` with the types of the op's results, whose new symbols get bound.
Values AsResults(Operation* op, ValueRange values, const Symbols& symbols,
                 Rewriter& rewriter) {
  BindResultSymbols(rewriter, op, values, symbols.is_bound);
  Values results;
  for (auto [result, value] : llvm::zip(op->getResults(), values)) {
    results.push_back(Retype(value, result, rewriter));
  }
  return results;
}

// Gives new names to the symbols that `region` binds, because later ops of the
// outer block may bind the same ones. Returns the new names of `sizes`.
ir::Shape RenameLocals(mlir::Region& region, llvm::ArrayRef<Size> sizes,
                       const Symbols& symbols) {
  Renamer renamer(symbols.is_bound, symbols.namer());
  for (Value argument : region.getArguments()) {
    argument.setType(ir::SubstituteSymbols(argument.getType(), renamer));
  }
  for (Operation& op : region.front()) ir::SubstituteSymbols(&op, renamer);
  return llvm::map_to_vector<4>(
      sizes, [&](const Size& size) { return size.Substitute(renamer); });
}

Values InlineOnlyTrip(ir::ScanOp op, const Symbols& symbols,
                      Rewriter& rewriter) {
  mlir::Region& body = op.getBody();
  const ir::Shape segments = RenameLocals(body, op.getSegments(), symbols);
  for (auto [segment, splits] : llvm::zip(segments, op.getSplits())) {
    rewriter.BindSize(rewriter.Reshape(rewriter.Slice(splits, 0, 1, 1), {}),
                      segment);
  }
  const size_t states = op.getInits().size();
  for (mlir::BlockArgument argument : body.getArguments()) {
    const Value whole = op.getOperand(argument.getArgNumber());
    argument.replaceAllUsesWith(
        argument.getArgNumber() < states &&
                ir::HasSegmentRows(argument.getType(), segments)
            ? rewriter.Slice(whole, 0, 0, ShapeOf(argument)[0])
            : Retype(whole, argument, rewriter));
  }
  Values results = Unwrap(body);
  for (auto [result, init] : llvm::zip(results, op.getInits())) {
    if (!ir::HasSegmentRows(result.getType(), segments)) continue;
    const Size seen = ShapeOf(result)[0];
    result = rewriter.Concat(
        {result, rewriter.Slice(init, 0, seen, ShapeOf(init)[0] - seen)}, 0);
  }
  return AsResults(op, results, symbols, rewriter);
}

std::optional<Values> InlineScan(ir::ScanOp op, const Symbols& symbols,
                                 Rewriter& rewriter) {
  const ValueRange inits = op.getInits();
  mlir::Region& body = op.getBody();
  if (!CanStandFor(inits, op.getResults().take_front(inits.size()))) {
    return std::nullopt;
  }
  if (op.getTrips() == 0) {
    Values results = inits;
    for (Value output : op.getResults().drop_front(inits.size())) {
      results.push_back(rewriter.FillLike(output, 0));
    }
    return results;
  }
  if (op.getTrips() != 1 || !CanStandFor(Yielded(body), op.getResults()) ||
      !CanStandFor(inits, body.getArguments().take_front(inits.size()))) {
    return std::nullopt;
  }
  if (!ir::HasGradientRequest(op)) MergeProducts(op);
  return InlineOnlyTrip(op, symbols, rewriter);
}

// Returns whether `value` had uses to redirect.
bool Forward(Value value, Value same) {
  if (value == same || value.use_empty() || value.getType() != same.getType()) {
    return false;
  }
  value.replaceAllUsesWith(same);
  return true;
}

bool ForwardState(Operation* loop, ValueRange inits, ValueRange next) {
  bool changed = false;
  for (auto [i, init] : llvm::enumerate(inits)) {
    const Value argument = loop->getRegion(0).getArgument(i);
    if (next[i] != argument && next[i] != init) continue;
    changed |= Forward(argument, init);
    changed |= Forward(loop->getResult(i), init);
  }
  return changed;
}

// Autodiff saves and reads back more than a trip turns out to need.
bool ForwardRows(ir::ScanOp op, Rewriter& rewriter) {
  mlir::Block& body = op.getBody().front();
  const size_t states = op.getInits().size();
  bool changed = false;
  llvm::DenseMap<std::pair<Value, mlir::Type>, Value> blocks;
  llvm::DenseMap<Value, Value> wholes;
  for (auto [sequence, block] :
       llvm::zip(op.getSequences(), body.getArguments().drop_front(states))) {
    wholes[block] = sequence;
    Value same =
        blocks.try_emplace({sequence, block.getType()}, block).first->second;
    const mlir::TypedAttr element = rewriter.FillValue(sequence);
    if (element && !block.use_empty()) {
      rewriter.setInsertionPointToStart(&body);
      rewriter.setLoc(op.getLoc());
      same = rewriter.FillWith(TypeOf(block), element);
    }
    changed |= Forward(block, same);
  }
  for (auto [output, block] :
       llvm::zip(op.getResults().drop_front(states),
                 Yielded(op.getBody()).drop_front(states))) {
    changed |= Forward(output, wholes.try_emplace(block, output).first->second);
  }
  return changed;
}

}  // namespace

std::optional<Values> InlineRegion(Operation* op, const Symbols& symbols,
                                   Rewriter& rewriter) {
  if (auto scan = dyn_cast<ir::ScanOp>(op)) {
    return InlineScan(scan, symbols, rewriter);
  }
  auto loop = dyn_cast<ir::WhileOp>(op);
  if (loop && rewriter.IsFill(loop.getCondition(), 0) &&
      CanStandFor(loop.getInits(), op->getResults())) {
    return AsResults(op, loop.getInits(), symbols, rewriter);
  }
  auto cond = dyn_cast<ir::CondOp>(op);
  if (!cond || !rewriter.FillValue(cond.getCondition())) return std::nullopt;
  mlir::Region& taken = rewriter.IsFill(cond.getCondition(), 1)
                            ? cond.getThenRegion()
                            : cond.getElseRegion();
  RenameLocals(taken, {}, symbols);
  if (!CanStandFor(Yielded(taken), op->getResults())) return std::nullopt;
  return AsResults(op, Unwrap(taken), symbols, rewriter);
}

bool ForwardRegionValues(Operation* op, Rewriter& rewriter) {
  if (auto loop = dyn_cast<ir::WhileOp>(op)) {
    return ForwardState(op, loop.getInits(),
                        Yielded(loop.getBody()).drop_front());
  }
  if (auto scan = dyn_cast<ir::ScanOp>(op)) {
    const bool changed =
        ForwardState(op, scan.getInits(), Yielded(scan.getBody()));
    return ForwardRows(scan, rewriter) || changed;
  }
  bool changed = false;
  if (auto cond = dyn_cast<ir::CondOp>(op)) {
    for (auto [result, first, second] :
         llvm::zip(op->getResults(), Yielded(cond.getThenRegion()),
                   Yielded(cond.getElseRegion()))) {
      if (first == second) changed |= Forward(result, first);
    }
  }
  return changed;
}

}  // namespace lithe::simplify
