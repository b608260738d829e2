#include "compiler/transforms/regions.h"

#include "dialects/lithe/queries.h"
#include "llvm/ADT/StringMap.h"

namespace lithe {
namespace {

using mlir::Operation;
using mlir::Value;

void WalkBlock(mlir::Block& block, ir::SymbolScope& scope,
               llvm::function_ref<void(Operation*, IsBound)> visit) {
  const size_t outside = scope.Mark();
  scope.Enter(block);
  for (Operation& op : llvm::make_early_inc_range(block)) {
    for (mlir::Region& region : op.getRegions()) {
      for (mlir::Block& nested : region) WalkBlock(nested, scope, visit);
    }
    Operation* previous = op.getPrevNode();
    Operation* next = op.getNextNode();
    visit(&op, [&](llvm::StringRef name) { return scope.IsBound(name); });
    for (Operation* made = previous ? previous->getNextNode() : &block.front();
         made != next; made = made->getNextNode()) {
      scope.Pass(made);
    }
  }
  scope.Rewind(outside);
}

}  // namespace

bool AllBound(const ir::Size& size, IsBound is_bound) {
  bool all = true;
  size.ForEachSymbol([&](llvm::StringRef name) { all &= is_bound(name); });
  return all;
}

bool AllBound(llvm::ArrayRef<ir::Size> sizes, IsBound is_bound) {
  return llvm::all_of(
      sizes, [&](const ir::Size& size) { return AllBound(size, is_bound); });
}

bool AllBound(Operation* op, IsBound is_bound) {
  bool all = true;
  ir::ForEachSymbol(op, [&](llvm::StringRef name) { all &= is_bound(name); });
  return all;
}

llvm::SetVector<Value> Captures(Operation* op) {
  llvm::SetVector<Value> captures;
  op->walk([&](Operation* user) {
    if (user == op) return;
    for (Value operand : user->getOperands()) {
      // A block that is still being built has no parent.
      Operation* owner = operand.getParentBlock()->getParentOp();
      if (!owner || !op->isAncestor(owner)) captures.insert(operand);
    }
  });
  return captures;
}

void WalkInScope(Operation* root,
                 llvm::function_ref<void(Operation*, IsBound)> visit) {
  ir::SymbolScope scope;
  for (mlir::Block& block : root->getRegion(0)) WalkBlock(block, scope, visit);
}

void EraseDeadOps(mlir::Block& block, IsBound on_entry) {
  ir::SymbolScope scope;
  scope.Enter(block);
  const size_t entry = scope.Mark();
  for (Operation& op : block) scope.Pass(&op);
  const bool ops_bind = scope.Mark() > entry;
  llvm::DenseSet<Operation*> needed_binders;
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (&op != &block.back() && op.use_empty() &&
        !needed_binders.contains(&op) && mlir::isMemoryEffectFree(&op)) {
      op.erase();
    } else if (ops_bind) {
      op.walk([&](Operation* nested) {
        ir::ForEachSymbol(nested, [&](llvm::StringRef name) {
          Value binder = on_entry(name) ? Value() : scope.BinderOf(name);
          if (binder) needed_binders.insert(binder.getDefiningOp());
        });
      });
    }
  }
}

Operation* WithResults(Operation* op, mlir::TypeRange types) {
  Operation* twin = Operation::create(
      op->getLoc(), op->getName(), types, op->getOperands(),
      op->getDiscardableAttrDictionary(), op->getPropertiesStorage(),
      /*successors=*/{}, op->getNumRegions());
  for (auto [to, from] : llvm::zip(twin->getRegions(), op->getRegions())) {
    to.takeBody(from);
  }
  return mlir::OpBuilder(op).insert(twin);
}

std::optional<ir::Size> Renamer::operator()(llvm::StringRef symbol) {
  if (symbol == "?" || outside_(symbol)) return std::nullopt;
  auto [entry, is_new] = fresh_.try_emplace(symbol);
  if (is_new) entry->second = namer_.Fresh(symbol);
  return entry->second;
}

llvm::SmallVector<Value> Unwrap(mlir::Region& region) {
  Operation* parent = region.getParentOp();
  mlir::Block& body = region.front();
  parent->getBlock()->getOperations().splice(parent->getIterator(),
                                             body.getOperations(), body.begin(),
                                             body.back().getIterator());
  return ir::Yielded(region);
}

void BindResultSymbols(ir::Emitter& emit, Operation* op,
                       mlir::ValueRange values, IsBound is_bound) {
  llvm::StringSet<> bound;
  for (auto [result, value] : llvm::zip(op->getResults(), values)) {
    auto bind = [&](llvm::StringRef name, int axis) {
      if (is_bound(name) || !bound.insert(name).second) return;
      const int64_t offset = ir::ShapeOf(result)[axis].constant();
      emit.BindSize(emit.SizeValue(ir::ShapeOf(value)[axis] - offset),
                    ir::Size::Symbol(name));
    };
    ir::ForEachBindableSymbol(result.getType(), bind);
  }
}

}  // namespace lithe
