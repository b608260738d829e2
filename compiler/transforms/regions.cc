#include "compiler/transforms/regions.h"

#include <vector>

#include "dialects/lithe/queries.h"
#include "llvm/ADT/StringMap.h"

namespace lithe {
namespace {

using mlir::Operation;
using mlir::Value;

void WalkBlock(mlir::Block& block, llvm::StringSet<>& bound,
               llvm::function_ref<void(Operation*, IsBound)> visit) {
  std::vector<llvm::StringRef> added;
  auto bind = [&](llvm::StringRef name) {
    auto [entry, is_new] = bound.insert(name);
    if (is_new) added.push_back(entry->getKey());
  };
  ir::ForEachEntrySymbol(&block, bind);
  for (Operation& op : llvm::make_early_inc_range(block)) {
    for (mlir::Region& region : op.getRegions()) {
      for (mlir::Block& nested : region) WalkBlock(nested, bound, visit);
    }
    Operation* previous = op.getPrevNode();
    Operation* next = op.getNextNode();
    visit(&op, [&](llvm::StringRef name) { return bound.contains(name); });
    for (Operation* made = previous ? previous->getNextNode() : &block.front();
         made != next; made = made->getNextNode()) {
      ForEachResultSymbol(made, bind);
    }
  }
  for (llvm::StringRef name : added) bound.erase(name);
}

bool AtMost(const ir::Size& lhs, const ir::Size& rhs) {
  return ir::ProveAtMost(lhs, rhs) == ir::Truth::kTrue;
}

template <typename Op>
bool StaysInside(Op op, Value part, Value whole) {
  const ir::Size dim = ir::ShapeOf(whole)[op.getAxis()];
  const ir::Size last =
      op.getStart() + (ir::ShapeOf(part)[op.getAxis()] - 1) * op.getStep();
  const bool rises = op.getStep() > 0;
  return AtMost(0, rises ? op.getStart() : last) &&
         AtMost((rises ? last : op.getStart()) + 1, dim);
}

bool HasValidDims(Operation* op) {
  auto of_operand = [&](const ir::Size& dim) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return llvm::is_contained(ir::ShapeOf(operand), dim);
    });
  };
  return llvm::all_of(ir::ShapeOf(op->getResult(0)), [&](const ir::Size& dim) {
    return AtMost(0, dim) || of_operand(dim);
  });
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

void ForEachResultSymbol(Operation* op, ir::SymbolVisitor visit) {
  if (!ir::CanBindSymbols(op)) return;
  for (mlir::Type type : op->getResultTypes()) {
    ir::ForEachBindableSymbol(type,
                              [&](llvm::StringRef name, int) { visit(name); });
  }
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
  llvm::StringSet<> bound;
  for (mlir::Block& block : root->getRegion(0)) WalkBlock(block, bound, visit);
}

void EraseDeadOps(mlir::Block& block, IsBound on_entry) {
  llvm::StringMap<Operation*> binders;
  for (mlir::Type type : block.getArgumentTypes()) {
    ir::ForEachBindableSymbol(
        type, [&](llvm::StringRef name, int) { binders[name] = nullptr; });
  }
  for (Operation& op : block) {
    ForEachResultSymbol(&op, [&](llvm::StringRef name) {
      if (!on_entry(name)) binders.try_emplace(name, &op);
    });
  }
  llvm::DenseSet<Operation*> needed_binders;
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (&op != &block.back() && op.use_empty() &&
        !needed_binders.contains(&op) && mlir::isMemoryEffectFree(&op)) {
      op.erase();
    } else if (!binders.empty()) {
      op.walk([&](Operation* nested) {
        ir::ForEachSymbol(nested, [&](llvm::StringRef name) {
          needed_binders.insert(binders.lookup(name));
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

bool CanRunAnywhere(Operation* op) {
  if (auto reshape = mlir::dyn_cast<ir::ReshapeOp>(op)) {
    return ir::TypeOf(reshape).Count() ==
               ir::TypeOf(reshape.getInput()).Count() &&
           HasValidDims(op);
  }
  if (auto slice = mlir::dyn_cast<ir::SliceOp>(op)) {
    return StaysInside(slice, slice, slice.getInput()) && HasValidDims(op);
  }
  if (auto unslice = mlir::dyn_cast<ir::UnsliceOp>(op)) {
    return StaysInside(unslice, unslice.getInput(), unslice) &&
           HasValidDims(op);
  }
  // Indices, splits and arrays are left out: their users trust a check.
  return (op->hasTrait<ir::Elementwise>() ||
          mlir::isa<ir::ConstantOp, ir::FillOp, ir::IotaOp, ir::SizeOp,
                    ir::RandomBitsOp, ir::BroadcastOp, ir::TransposeOp,
                    ir::ConcatOp, ir::ReduceOp, ir::MatmulOp, ir::CumsumOp,
                    ir::ArgsortOp, ir::TapOp>(op)) &&
         HasValidDims(op);
}

}  // namespace lithe
