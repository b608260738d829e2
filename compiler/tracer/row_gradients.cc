// The gradient of a table as the rows that are looked up. It is requested for
// the results of the lookups, so no value has the size of the table.

#include "compiler/autodiff/activity.h"
#include "compiler/tracer/distributed.h"
#include "compiler/tracer/masks.h"
#include "compiler/tracer/tracer.h"
#include "dialects/lithe/queries.h"
#include "lithe/derivatives.h"
#include "lithe/distributed.h"
#include "lithe/gradients.h"
#include "lithe/masks.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::OpContext;
using Reached = llvm::DenseSet<mlir::Value>;

struct Lookup {
  ir::GatherOp gather;
  // Its own or, in a map, those of all rows.
  mlir::Value indices;
};

// How an output uses a table.
struct Uses {
  // The lookups whose indices can be named where the gradient is requested.
  llvm::SmallVector<Lookup> lookups;
  // Whether there are others, in a branch or a loop that has ended.
  bool hidden_lookups = false;
  bool other_uses = false;
};

bool Encloses(mlir::Block* outer, mlir::Block* block) {
  while (block != nullptr && block != outer) {
    mlir::Operation* parent = block->getParentOp();
    block = parent ? parent->getBlock() : nullptr;
  }
  return block == outer;
}

// The mask of indices whose padding was filled with a constant, or null.
mlir::Value MaskOfIndices(mlir::Value indices) {
  mlir::Operation* op = indices.getDefiningOp();
  while (mlir::isa_and_present<ir::ReshapeOp, ir::CheckOp>(op)) {
    auto check = mlir::dyn_cast<ir::CheckOp>(op);
    op = (check ? check.getInput() : op->getOperand(0)).getDefiningOp();
  }
  auto select = mlir::dyn_cast_if_present<ir::SelectOp>(op);
  if (!select) return nullptr;
  mlir::Operation* fill = select.getOnFalse().getDefiningOp();
  while (mlir::isa_and_present<ir::ReshapeOp, ir::BroadcastOp>(fill)) {
    fill = fill->getOperand(0).getDefiningOp();
  }
  return mlir::isa_and_present<ir::FillOp>(fill) ? select.getCondition()
                                                 : mlir::Value();
}

// The indices of a lookup as a value that `here` can name, or null.
mlir::Value IndicesFrom(mlir::Block* here, ir::GatherOp gather) {
  const mlir::Value indices = gather.getIndices();
  if (Encloses(gather->getBlock(), here)) return indices;
  auto map = mlir::dyn_cast_if_present<ir::ScanOp>(gather->getParentOp());
  if (!map || !map.getMap() || !Encloses(map->getBlock(), here) ||
      MaskOfIndices(indices)) {
    return nullptr;
  }
  for (size_t i = map.getInits().size(); i < map.getNumResults(); ++i) {
    if (ir::Yielded(map.getBody())[i] == indices) return map.getResult(i);
  }
  return nullptr;
}

// A value whose gradient is that of what is looked up. For a lookup in a map,
// these are zeros, of which each row adds its part to what it finds.
mlir::Value SourceOf(Lookup lookup) {
  ir::GatherOp gather = lookup.gather;
  if (lookup.indices == gather.getIndices()) return gather;
  auto map = mlir::cast<ir::ScanOp>(gather->getParentOp());
  const ir::TensorType type = gather.getType();
  ir::Emitter emit(map);
  const mlir::Value zeros =
      emit.Fill(type.WithDim(0, ir::ShapeOf(lookup.indices)[0]), -0.0);
  map.getSequencesMutable().append(zeros);
  emit.setInsertionPointAfter(gather);
  const mlir::Value sum =
      emit.Add(gather, map.getBody().addArgument(type, gather.getLoc()));
  gather.getResult().replaceAllUsesExcept(sum, sum.getDefiningOp());
  return zeros;
}

void FindUses(mlir::Value table, const Reached& reached, mlir::Block* here,
              Uses& uses) {
  const auto is_reached = [&](mlir::Value value) {
    return reached.contains(value);
  };
  for (mlir::Operation* user : table.getUsers()) {
    if (mlir::isa<ir::StopGradientOp>(user) ||
        (!mlir::isa<ir::YieldOp>(user) &&
         llvm::none_of(user->getResults(), is_reached))) {
      continue;
    }
    auto gather = mlir::dyn_cast<ir::GatherOp>(user);
    if (const mlir::Value indices =
            gather ? IndicesFrom(here, gather) : nullptr) {
      uses.lookups.push_back({gather, indices});
    } else if (gather) {
      uses.hidden_lookups = true;
    } else if (mlir::isa<ir::ReshapeOp>(user) &&
               user->getResult(0).getType() == table.getType()) {
      FindUses(user->getResult(0), reached, here, uses);
    } else {
      uses.other_uses = true;
    }
  }
}

// The uses of each variable that `output` reaches, by its number.
llvm::DenseMap<int64_t, Uses> UsesBehind(mlir::Value output,
                                         mlir::Block* here) {
  const Reached reached = autodiff::Dependences::Behind(output);
  llvm::DenseMap<int64_t, Uses> all;
  Reached seen;
  const auto visit = [&](ir::ReadVariableOp read, mlir::Block* from) {
    if (!read || !reached.contains(read) || !seen.insert(read).second) return;
    Uses& uses = all[static_cast<int64_t>(read.getVariable())];
    uses.other_uses |= read.getResult() == output;
    FindUses(read, reached, from, uses);
  };
  // In program order, which fixes the order of each row's sum.
  mlir::Block* outermost = here;
  while (outermost->getParentOp() && outermost->getParentOp()->getBlock()) {
    outermost = outermost->getParentOp()->getBlock();
  }
  outermost->walk([&](ir::ReadVariableOp read) { visit(read, here); });
  // A region that is still being traced is not joined to those around it, so
  // their lookups count as hidden.
  for (mlir::Value value : reached) {
    visit(value.getDefiningOp<ir::ReadVariableOp>(), nullptr);
  }
  return all;
}

// For each row of `x`, whether any element of it is not 0.
Expr IsNonZero(const Expr& x) {
  return ReduceAny(x != 0, internal::ListOf(internal::Span(1, x.rank())));
}

// The int64 row of each lookup, and whether that is more than padding.
std::pair<Expr, Expr> RowsOf(OpContext& op, const Lookup& lookup) {
  const Expr rows = Cast(op.Result(lookup.indices), kInt64);
  const mlir::Value mask = MaskOfIndices(lookup.indices);
  return {rows, mask ? Reshape(op.Result(mask), rows.shape()) : Expr()};
}

// Adds up the gradients of each row, in the order of its lookups.
RowGradient SumByRow(const Expr& rows, const Expr& gradients) {
  const Expr order = ArgSort(rows);
  const Expr sorted = Gather(rows, order);
  const Expr before = Gather(sorted, Maximum(Range(rows.dim(0)) - 1, 0));
  const Expr is_first = Range(rows.dim(0)) == 0 || sorted != before;
  const Expr distinct = BooleanMask(sorted, is_first);
  const Expr places =
      ScatterAdd(ZerosLike(rows), order, Cumsum(Cast(is_first, kInt64)) - 1);
  return {distinct, SegmentSum(gradients, places, distinct.dim(0))};
}

RowGradient FromLookups(OpContext& op, llvm::ArrayRef<Lookup> lookups,
                        llvm::ArrayRef<mlir::Value> results) {
  std::vector<Expr> all_rows, all_gradients;
  for (auto [lookup, result] : llvm::zip_equal(lookups, results)) {
    auto [rows, real] = RowsOf(op, lookup);
    Expr gradients = op.Result(result);
    if (!real.empty()) {
      const Expr kept = BooleanMask(Range(rows.dim(0)),  //
                                    real || IsNonZero(gradients));
      rows = Gather(rows, kept);
      gradients = Gather(gradients, kept);
    }
    all_rows.push_back(rows);
    all_gradients.push_back(gradients);
  }
  return SumByRow(Concat(all_rows), Concat(all_gradients));
}

RowGradient FromWhole(OpContext& op, llvm::ArrayRef<Lookup> lookups,
                      const Expr& gradient) {
  Expr counts = Zeros({gradient.dim(0)}, kInt64);
  for (const Lookup& lookup : lookups) {
    const auto [rows, real] = RowsOf(op, lookup);
    counts = ScatterAdd(counts, rows,
                        real.empty() ? OnesLike(rows) : Cast(real, kInt64));
  }
  if (DiffersByRank(counts)) counts = AllReduce(counts);
  const Expr rows =
      BooleanMask(Range(gradient.dim(0)), counts > 0 || IsNonZero(gradient));
  return {rows, Gather(gradient, rows)};
}

}  // namespace

std::vector<RowGradient> RowGradients(const Expr& output,
                                      const std::vector<Variable>& sources,
                                      const std::vector<Variable>& tables,
                                      Location loc) {
  OpContext op("RowGradients", loc);
  std::vector<RowGradient> results(sources.size());
  const mlir::Value values = op.Get(FillPadding(output)).values;
  if (!op.ok()) return results;
  if (!IsFloat(output.dtype())) {
    op.Fail("the output must be float, but is " + output.ToString());
    return results;
  }

  const auto all_uses = UsesBehind(values, op.emit().getInsertionBlock());
  std::vector<std::optional<Uses>> uses(sources.size());
  const auto is_direct = [&](const std::optional<Uses>& each) {
    return each && !each->hidden_lookups && !each->lookups.empty() &&
           !internal::IsDistributed(op);
  };
  llvm::SmallVector<mlir::Value> looked_up;
  llvm::SmallVector<int64_t> numbers;
  llvm::SmallVector<mlir::Type> types, variable_types;
  ir::Emitter& emit = op.emit();
  for (auto [source, use] : llvm::zip_equal(sources, uses)) {
    if (!IsFloat(source.dtype())) {
      op.Fail("variable \"" + source.name() + "\" must be float, but is " +
              internal::Describe(source.dtype()));
      return results;
    }
    if (source.rank() > 0 && llvm::is_contained(tables, source)) {
      use = all_uses.lookup(op.tracer().UseVariable(source));
      if (use->other_uses) use.reset();
    }
    if (is_direct(use)) {
      for (const Lookup& lookup : use->lookups) {
        types.push_back(looked_up.emplace_back(SourceOf(lookup)).getType());
      }
      continue;
    }
    numbers.push_back(op.tracer().UseVariable(source));
    variable_types.push_back(internal::VariableType(source, emit.getContext()));
  }
  types.append(variable_types);
  op.tracer().set_trains();
  const llvm::SmallVector<mlir::Value> gradients = JoinGradients(
      op, ir::GradientOp::create(emit, types, values, emit.FillLike(values, 1),
                                 looked_up, numbers));

  llvm::ArrayRef<mlir::Value> of_lookups = gradients;
  const mlir::Value* of_variable = gradients.begin() + looked_up.size();
  for (auto [result, use] : llvm::zip_equal(results, uses)) {
    if (is_direct(use)) {
      const size_t count = use->lookups.size();
      result = FromLookups(op, use->lookups, of_lookups.take_front(count));
      of_lookups = of_lookups.drop_front(count);
      continue;
    }
    result.gradients = op.Result(*of_variable++);
    if (use) result = FromWhole(op, use->lookups, result.gradients);
  }
  return results;
}

}  // namespace lithe
