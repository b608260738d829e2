// The batching rule for a cond. Each branch runs on the rows that take it and
// on no others, so no row fails a check, makes a NaN or costs time in a branch
// that it does not take.

#include "compiler/batching/control.h"
#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using internal::ValueList;
using ir::ShapeOf;
using mlir::Value;

// Runs a region in a new block of `target`.
void RunInto(mlir::Region& target, mlir::Region& region, ir::Emitter& emit,
             llvm::function_ref<Batcher()> make_batcher) {
  const mlir::OpBuilder::InsertionGuard guard(emit);
  emit.createBlock(&target);
  Batcher inside = make_batcher();
  inside.Run(region.front());
  ir::YieldOp::create(emit, inside.FlatOperands(&region.front().back()));
}

llvm::SmallVector<mlir::Type> FlatResultTypes(ir::CondOp op, Rows& rows) {
  return llvm::map_to_vector(op.getResults(), [&](Value result) -> mlir::Type {
    return rows.FlatType(result.getType());
  });
}

void BatchTogether(ir::CondOp op, Batcher& b) {
  const Value condition = b.Of(op.getCondition());
  const auto types = FlatResultTypes(op, b.rows());
  const Batcher inside = b.Nested(op);
  auto cond = ir::CondOp::create(b.emit(), types, condition);
  for (auto [target, region] : llvm::zip(cond.getRegions(), op.getRegions())) {
    RunInto(*target, *region, b.emit(), [&] { return inside; });
  }
  for (auto [result, flat] : llvm::zip(op.getResults(), cond.getResults())) {
    b.SetFlat(result, flat);
  }
}

// With no rows the branch is skipped, or an infinite slope of a shared value
// would turn its zero gradient into NaN.
mlir::ValueRange RunBranch(ir::CondOp op, mlir::Region& region, SubBatch& sub,
                           const Captured& captured) {
  ir::Emitter& emit = sub.rows().emit();
  const auto types = FlatResultTypes(op, sub.rows());
  const Value any = Term(emit, emit.SizeValue(sub.rows().count())) > 0;
  auto cond = ir::CondOp::create(emit, types, any);
  RunInto(cond.getThenRegion(), region, emit, [&] {
    SubBatch nested = sub;
    return captured.For(nested);
  });
  const mlir::OpBuilder::InsertionGuard guard(emit);
  emit.createBlock(&cond.getElseRegion());
  ir::YieldOp::create(emit, llvm::map_to_vector(types, [&](mlir::Type type) {
                        return emit.Fill(mlir::cast<ir::TensorType>(type), 0);
                      }));
  return cond.getResults();
}

void BatchApart(ir::CondOp op, Batcher& b) {
  ir::Emitter& emit = b.emit();
  const Term condition(emit, b.Flat(op.getCondition()));
  // For each result, what the two branches give, and which items those are.
  llvm::SmallVector<ValueList> parts(op.getNumResults());
  llvm::SmallVector<ValueList> items(op.getNumResults());
  for (mlir::Region* region : op.getRegions()) {
    const Captured captured(*region, b);
    const Term takes = region == &op.getThenRegion()
                           ? condition
                           : condition.Apply(ir::UnaryKind::kNot);
    SubBatch sub(b.rows(), PositionsWhere(takes, b.rows().namer()));
    for (auto [i, part] :
         llvm::enumerate(RunBranch(op, *region, sub, captured))) {
      parts[i].push_back(part);
      items[i].push_back(sub.Items(ShapeOf(op.getResult(i))));
    }
  }
  // A gather passes on which elements a later select chose.
  for (auto [i, result] : llvm::enumerate(op.getResults())) {
    const Value order = emit.Concat(items[i], 0);
    const Value zeros = emit.Fill(
        ir::TypeOf(order).WithDim(0, b.rows().Items(ShapeOf(result))), 0);
    const Value places = emit.Scatter(ir::Reduction::kSet, zeros, order,
                                      emit.Iota(ShapeOf(order), 0));
    b.SetFlat(result, emit.Gather(emit.Concat(parts[i], 0), places));
  }
}

bool BatchCond(ir::CondOp op, Batcher& b) {
  if (op->hasAttr(kOneRowAtATime) || !b.NewSymbols(op).empty()) return false;
  if (b.IsShared(op.getCondition())) {
    BatchTogether(op, b);
  } else {
    BatchApart(op, b);
  }
  return true;
}

}  // namespace

void AddBranchRules(RuleTable& rules) { rules.Add(BatchCond); }

}  // namespace lithe::batching
