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
  if (auto read = mlir::dyn_cast<ArrayReadOp>(op)) {
    return read.getWhere().has_value();
  }
  return mlir::isa<BindSizeOp, PackRowsOp, CondOp, WhileOp, RecomputeOp,
                   ArrayStackOp, ArrayConcatOp>(op);
}

void ForEachEntrySymbol(mlir::Block* block, SymbolVisitor visit) {
  if (auto scan = mlir::dyn_cast<ScanOp>(block->getParentOp())) {
    for (const Size& segment : scan.getSegments()) segment.ForEachSymbol(visit);
  } else if (auto ragged = mlir::dyn_cast<RaggedScanOp>(block->getParentOp())) {
    ragged.getActive().ForEachSymbol(visit);
  }
  for (mlir::Type type : block->getArgumentTypes()) {
    ForEachBindableSymbol(type,
                          [&](llvm::StringRef name, int) { visit(name); });
  }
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
