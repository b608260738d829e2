#include "dialects/lithe/symbols.h"

#include "dialects/lithe/holds_tensor.h"

namespace lithe::ir {
namespace {

using SizeMap = llvm::function_ref<Size(const Size&)>;

mlir::Type RewriteType(mlir::Type type, SizeMap rewrite) {
  if (auto array = mlir::dyn_cast<ArrayType>(type)) {
    return ArrayType::get(RewriteType(array.getElement(), rewrite));
  }
  if (mlir::Type held = HeldTensor(type)) {
    return type.replaceImmediateSubElements({}, RewriteType(held, rewrite));
  }
  auto tensor = mlir::cast<TensorType>(type);
  return tensor.WithShape(llvm::map_to_vector<4>(tensor.getShape(), rewrite));
}

}  // namespace

void ForEachSymbol(mlir::Type type, SymbolVisitor visit) {
  if (auto array = mlir::dyn_cast<ArrayType>(type)) {
    ForEachSymbol(array.getElement(), visit);
  } else if (auto tensor = mlir::dyn_cast<TensorType>(type)) {
    for (const Size& dim : tensor.getShape()) dim.ForEachSymbol(visit);
  } else if (mlir::Type held = HeldTensor(type)) {
    ForEachSymbol(held, visit);
  }
}

void ForEachSymbol(mlir::Operation* op, SymbolVisitor visit) {
  for (mlir::Type type : op->getOperandTypes()) ForEachSymbol(type, visit);
  for (mlir::Type type : op->getResultTypes()) ForEachSymbol(type, visit);
  for (mlir::Region& region : op->getRegions()) {
    for (mlir::Type type : region.getArgumentTypes()) {
      ForEachSymbol(type, visit);
    }
  }
  for (mlir::NamedAttribute named : op->getAttrDictionary()) {
    if (auto size = mlir::dyn_cast<SizeAttr>(named.getValue())) {
      size.getValue().ForEachSymbol(visit);
    } else if (auto sizes = mlir::dyn_cast<SizesAttr>(named.getValue())) {
      for (const Size& each : sizes.getValue()) each.ForEachSymbol(visit);
    }
  }
}

void ForEachBindableSymbol(
    mlir::Type type,
    llvm::function_ref<void(llvm::StringRef, int axis)> visit) {
  auto tensor = mlir::dyn_cast<TensorType>(type);
  if (!tensor) return;
  for (auto [axis, dim] : llvm::enumerate(tensor.getShape())) {
    llvm::StringRef name = dim.OffsetSymbol();
    if (!name.empty()) visit(name, static_cast<int>(axis));
  }
}

bool CanBindSymbols(mlir::Operation* op) {
  auto binder = mlir::dyn_cast<Binder>(op);
  return binder && binder.BindsSymbols();
}

void SymbolScope::Enter(mlir::Block& block) {
  // A block that is still being built has no parent.
  auto parent = mlir::dyn_cast_if_present<EntryBinder>(block.getParentOp());
  if (!parent) return Bind(block.getArguments());
  for (const Size& symbol : parent.EntrySymbols()) Bind(symbol.AsSymbol());
}

void SymbolScope::Pass(mlir::Operation* op) {
  if (CanBindSymbols(op)) Bind(op->getResults());
}

void SymbolScope::Bind(llvm::StringRef name, mlir::Value binder) {
  auto [entry, is_new] = binders_.try_emplace(name, binder);
  if (is_new) order_.push_back(entry->getKey());
}

void SymbolScope::Bind(mlir::ValueRange values) {
  for (mlir::Value value : values) {
    ForEachBindableSymbol(
        value.getType(), [&](llvm::StringRef name, int) { Bind(name, value); });
  }
}

void SymbolScope::Rewind(size_t mark) {
  for (; order_.size() > mark; order_.pop_back()) binders_.erase(order_.back());
}

mlir::Type SubstituteSymbols(mlir::Type type, SymbolMap lookup) {
  return RewriteType(type,
                     [&](const Size& size) { return size.Substitute(lookup); });
}

void SubstituteSymbols(mlir::Operation* op, SymbolMap lookup) {
  SizeRewriter rewriter;
  RewriteSizes(
      op, [&](const Size& size) { return rewriter.Substitute(size, lookup); });
}

void RewriteSizes(mlir::Operation* op, SizeMap rewrite) {
  op->walk([&](mlir::Operation* nested) {
    auto retype = [&](auto values) {
      for (mlir::Value value : values) {
        value.setType(RewriteType(value.getType(), rewrite));
      }
    };
    retype(nested->getResults());
    for (mlir::Region& region : nested->getRegions()) {
      retype(region.getArguments());
    }
    mlir::MLIRContext* context = nested->getContext();
    for (mlir::NamedAttribute named : nested->getAttrDictionary()) {
      if (auto size = mlir::dyn_cast<SizeAttr>(named.getValue())) {
        nested->setAttr(named.getName(),
                        SizeAttr::get(context, rewrite(size.getValue())));
      } else if (auto sizes = mlir::dyn_cast<SizesAttr>(named.getValue())) {
        nested->setAttr(
            named.getName(),
            SizesAttr::get(context,
                           llvm::map_to_vector<4>(sizes.getValue(), rewrite)));
      }
    }
  });
}

SymbolNamer::SymbolNamer(mlir::Operation* root) {
  root->walk([&](mlir::Operation* op) {
    ForEachSymbol(op, [&](llvm::StringRef name) { used_.insert(name); });
  });
}

Size SymbolNamer::Fresh(llvm::StringRef stem) {
  std::string name = stem.str();
  while (!used_.insert(name).second) {
    name = stem.str() + "_" + std::to_string(++next_suffix_);
  }
  return Size::Symbol(name);
}

}  // namespace lithe::ir
