#include "compiler/lowering/scatter_chains.h"

#include "dialects/lithe/emitter.h"
#include "dialects/lithe/queries.h"

namespace lithe::lowering {
namespace {

using mlir::Operation;
using mlir::Value;

// A pass over a smaller table costs about as much as finding its rows.
constexpr int64_t kMinElements = 32 << 10;

bool IsLarge(ir::TensorType type) {
  return type.Count().IsStatic() && type.Count().constant() >= kMinElements;
}

bool IsSum(Operation* op) {
  auto scatter = mlir::dyn_cast_if_present<ir::ScatterOp>(op);
  return scatter && scatter.getKind() == ir::Reduction::kSum;
}

bool StartsFromZeros(Value table) {
  while (IsSum(table.getDefiningOp())) {
    table = table.getDefiningOp()->getOperand(0);
  }
  return ir::IsZeros(table);
}

// The last scatters that make a table, and what they add to.
struct Tail {
  Value base;
  ScatterChain scatters;
};

// As far back as they are in `block`, and have one user each.
Tail TailOf(Value table, mlir::Block* block) {
  Tail tail = {table};
  while (IsSum(tail.base.getDefiningOp()) && tail.base.hasOneUse() &&
         tail.base.getParentBlock() == block) {
    tail.scatters.push_back(tail.base.getDefiningOp<ir::ScatterOp>());
    tail.base = tail.scatters.back().getBase();
  }
  std::reverse(tail.scatters.begin(), tail.scatters.end());
  return tail;
}

void JoinSum(ir::BinaryOp sum) {
  const Tail rest = TailOf(sum.getRhs(), sum->getBlock());
  if (rest.scatters.empty() || !ir::IsZeros(rest.base) ||
      !StartsFromZeros(sum.getLhs())) {
    return;
  }
  for (ir::ScatterOp scatter : rest.scatters) scatter->moveBefore(sum);
  rest.scatters.front()->setOperand(0, sum.getLhs());
  sum.replaceAllUsesWith(sum.getRhs());
  sum.erase();
}

// Has `yield` give the chain's indices in place of table `number`, and its rows
// last.
void YieldRows(Operation* yield, unsigned number, const ScatterChain& chain) {
  ir::Emitter emit(yield);
  llvm::SmallVector<Value> indices, rows;
  for (ir::ScatterOp scatter : chain) {
    indices.push_back(emit.Cast(scatter.getIndices(), emit.getI64Type()));
    rows.push_back(scatter.getUpdates());
  }
  if (chain.empty()) {
    indices.push_back(emit.Iota({0}, 0));
    rows.push_back(
        emit.Fill(ir::TypeOf(yield->getOperand(number)).WithDim(0, 0), 0));
  }
  yield->setOperand(number, emit.Concat(indices, 0));
  yield->insertOperands(yield->getNumOperands(), emit.Concat(rows, 0));
  for (ir::ScatterOp scatter : llvm::reverse(chain)) scatter.erase();
}

// Returns the branch that stands for `branch` afterwards.
ir::CondOp JoinSides(ir::CondOp branch, unsigned number,
                     llvm::function_ref<ir::Size()> fresh_size) {
  llvm::SmallVector<Tail, 2> tails;
  for (mlir::Region& side : branch->getRegions()) {
    tails.push_back(TailOf(ir::Yielded(side)[number], &side.front()));
  }
  const Value base = tails[0].base;
  const bool is_new = ir::IsZeros(base) && ir::IsZeros(tails[1].base);
  if ((tails[0].scatters.empty() && tails[1].scatters.empty()) ||
      !(is_new || (base == tails[1].base && StartsFromZeros(base)))) {
    return branch;
  }

  ir::Emitter emit(branch);
  const ir::TensorType table = ir::TypeOf(branch.getResult(number));
  const ir::Size count = fresh_size();
  llvm::SmallVector<mlir::Type> types(branch.getResultTypes());
  types[number] = table.WithShape({count}).WithElement(emit.getI64Type());
  types.push_back(table.WithDim(0, count));
  auto joined = ir::CondOp::create(emit, types, branch->getOperand(0));
  for (auto [side, old, tail] :
       llvm::zip(joined->getRegions(), branch->getRegions(), tails)) {
    side.takeBody(old);
    YieldRows(side.front().getTerminator(), number, tail.scatters);
  }
  llvm::SmallVector<Value> results(joined.getResults().drop_back());
  results[number] =
      emit.Scatter(ir::Reduction::kSum, is_new ? emit.Fill(table, 0) : base,
                   results[number], joined.getResults().back());
  branch->replaceAllUsesWith(results);
  branch.erase();
  return joined;
}

}  // namespace

ScatterChain ChainFrom(ir::ScatterOp first) {
  if (!IsSum(first) || !ir::IsZeros(first.getBase()) ||
      !IsLarge(first.getType())) {
    return {};
  }
  ScatterChain chain = {first};
  while (chain.back()->hasOneUse()) {
    mlir::OpOperand& use = *chain.back()->use_begin();
    if (!IsSum(use.getOwner()) || use.getOperandNumber() != 0 ||
        use.getOwner()->getBlock() != first->getBlock()) {
      break;
    }
    chain.push_back(mlir::cast<ir::ScatterOp>(use.getOwner()));
  }
  return chain;
}

void JoinChains(Operation* function) {
  llvm::DenseSet<mlir::Type> tables;
  function->walk([&](ir::AssignVariableOp assign) {
    const ir::TensorType type = ir::TypeOf(assign.getValue());
    if (IsLarge(type)) tables.insert(type);
  });
  std::optional<ir::SymbolNamer> namer;
  const auto fresh_size = [&] {
    if (!namer) namer.emplace(function);
    return namer->Fresh("lookups");
  };
  function->walk([&](Operation* op) {
    if (auto branch = mlir::dyn_cast<ir::CondOp>(op)) {
      for (unsigned number : llvm::seq(op->getNumResults())) {
        if (!tables.contains(branch.getResult(number).getType())) continue;
        branch = JoinSides(branch, number, fresh_size);
      }
    } else if (ir::IsBinary(op, ir::BinaryKind::kAdd) &&
               tables.contains(op->getResult(0).getType())) {
      JoinSum(mlir::cast<ir::BinaryOp>(op));
    }
  });
}

}  // namespace lithe::lowering
