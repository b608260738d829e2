#include "dialects/lithe/holds_tensor.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/symbols.h"
#include "dialects/lithe/verify.h"
#include "dialects/lithe/verify_rules.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"

namespace lithe::ir {
namespace {

using mlir::TypeRange;

// What is wrong with a type, or null.
const char* Flaw(mlir::Type type) {
  if (mlir::Type held = HeldTensor(type)) type = held;
  const bool in_array = mlir::isa<ArrayType>(type);
  while (auto array = mlir::dyn_cast<ArrayType>(type)) {
    type = array.getElement();
  }
  auto tensor = mlir::dyn_cast<TensorType>(type);
  if (!tensor) return "is not made of lithe tensors";
  const mlir::Type element = tensor.getElement();
  if (!element.isF32() && !element.isF64() && !element.isBF16() &&
      !element.isSignlessInteger(1) && !element.isSignlessInteger(32) &&
      !element.isSignlessInteger(64)) {
    return "has elements other than f32, f64, bf16, i32, i64 and i1";
  }
  if (tensor.Rank() > kMaxRank) return "has too many axes";
  for (const Size& dim : tensor.getShape()) {
    if (dim.IsStatic() && dim.constant() < 0) return "has a negative dim";
    if (dim.IsVarying() && !in_array) {
      return "has a ? that is not a dim of an array's elements";
    }
  }
  return nullptr;
}

class SymbolVerifier {
 public:
  bool VerifyBlock(mlir::Block& block) {
    mlir::Operation* parent = block.getParentOp();
    const size_t outer = scope_.Mark();
    if (!VerifyTypes(parent, block.getArgumentTypes()) || !Enter(block)) {
      return false;
    }
    for (mlir::Operation& op : block) {
      if (!VerifyOp(&op)) return false;
    }
    scope_.Rewind(outer);
    return true;
  }

 private:
  // Whether all the symbols that `for_each` visits are bound.
  bool AllBound(mlir::Operation* op,
                llvm::function_ref<void(SymbolVisitor)> for_each) {
    bool ok = true;
    for_each([&](llvm::StringRef name) {
      ok = ok && Rules(op).Require(scope_.IsBound(name),
                                   "uses the unbound symbol " + name);
    });
    return ok;
  }

  bool AllBound(mlir::Operation* op, TypeRange types) {
    return AllBound(op, [&](SymbolVisitor visit) {
      for (mlir::Type type : types) ForEachSymbol(type, visit);
    });
  }

  bool AllBound(mlir::Operation* op, llvm::ArrayRef<Size> sizes) {
    return Rules(op).Require(
               llvm::none_of(sizes, std::mem_fn(&Size::IsVarying)),
               "uses ? as a size") &&
           AllBound(op, [&](SymbolVisitor visit) {
             for (const Size& size : sizes) size.ForEachSymbol(visit);
           });
  }

  bool VerifyTypes(mlir::Operation* op, TypeRange types) {
    for (mlir::Type type : types) {
      if (!sound_types_.insert(type).second) continue;
      if (const char* flaw = Flaw(type)) {
        op->emitOpError("type ") << type << " " << flaw;
        return false;
      }
    }
    return true;
  }

  bool Enter(mlir::Block& block) {
    mlir::Operation* op = block.getParentOp();
    auto binder = mlir::dyn_cast<EntryBinder>(op);
    const Shape segments = binder ? binder.EntrySymbols() : Shape();
    for (const Size& segment : segments) {
      if (scope_.IsBound(segment.AsSymbol())) {
        return Rules(op).Require(false,
                                 "binds " + segment.AsSymbol() + " again");
      }
    }
    if (auto scan = mlir::dyn_cast<ScanOp>(op)) {
      for (mlir::Type type : Yielded(scan.getBody())
                                 .drop_front(scan.getInits().size())
                                 .getTypes()) {
        const Size rows = mlir::cast<TensorType>(type).getShape()[0];
        if (!llvm::is_contained(segments, rows) && !AllBound(op, rows)) {
          return false;
        }
      }
    }
    scope_.Enter(block);
    return AllBound(op, block.getArgumentTypes());
  }

  bool VerifyAttributes(mlir::Operation* op) {
    for (mlir::NamedAttribute attribute : op->getAttrs()) {
      if (attribute.getName() == "segments" ||
          attribute.getName() == "active") {
        continue;
      }
      auto size = mlir::dyn_cast<SizeAttr>(attribute.getValue());
      if (size && !AllBound(op, size.getValue())) return false;
      auto sizes = mlir::dyn_cast<SizesAttr>(attribute.getValue());
      if (sizes && !AllBound(op, sizes.getValue())) return false;
    }
    return true;
  }

  bool VerifyOp(mlir::Operation* op) {
    if (!Rules(op).Require(
            !mlir::isa_and_present<mlir::func::FuncDialect>(op->getDialect()) ||
                mlir::isa<mlir::func::ReturnOp>(op),
            "cannot be part of a lithe function") ||
        !VerifyTypes(op, op->getResultTypes()) || !VerifyAttributes(op)) {
      return false;
    }
    for (mlir::Region& region : op->getRegions()) {
      for (mlir::Block& block : region) {
        if (!VerifyBlock(block)) return false;
      }
    }
    if (!VerifyFlows(op)) return false;
    scope_.Pass(op);
    return AllBound(op, op->getResultTypes());
  }

  bool VerifyFlows(mlir::Operation* op) {
    const TypeRange results = op->getResultTypes();
    if (auto loop = mlir::dyn_cast<WhileOp>(op)) {
      const TypeRange state = loop.getBody().front().getArgumentTypes();
      const TypeRange first = loop.getInits().getTypes();
      const TypeRange next = Yielded(loop.getBody()).drop_front().getTypes();
      return VerifyFlow(op, first, state) && VerifyFlow(op, next, state) &&
             VerifyFlow(op, first, results) && VerifyFlow(op, next, results);
    }
    if (!op->hasTrait<Branch>()) return true;
    return llvm::all_of(op->getRegions(), [&](mlir::Region& region) {
      return VerifyFlow(op, Yielded(region).getTypes(), results);
    });
  }

  // `to` binds the symbols of its own that are not bound now.
  bool VerifyFlow(mlir::Operation* op, TypeRange from, TypeRange to) {
    llvm::StringMap<Size> given;
    for (auto [source, target] : llvm::zip_equal(from, to)) {
      if (!Flows(source, target, /*in_array=*/false, given)) {
        op->emitOpError("passes ") << source << " as " << target;
        return false;
      }
    }
    return true;
  }

  // `given` holds what the earlier values have bound new symbols to.
  bool Flows(mlir::Type from, mlir::Type to, bool in_array,
             llvm::StringMap<Size>& given) {
    if (auto array = mlir::dyn_cast<ArrayType>(to)) {
      auto source = mlir::dyn_cast<ArrayType>(from);
      return source && Flows(source.getElement(), array.getElement(),
                             /*in_array=*/true, given);
    }
    auto source = mlir::dyn_cast<TensorType>(from);
    auto target = mlir::cast<TensorType>(to);
    auto dim_flows = [&](const Size& found, const Size& needed) {
      bool is_new = false;
      needed.ForEachSymbol(
          [&](llvm::StringRef name) { is_new |= !scope_.IsBound(name); });
      if (!is_new) {
        return found == needed || found.IsVarying() || needed.IsVarying();
      }
      if (in_array || needed.OffsetSymbol().empty()) return true;
      const Size value = found - needed.constant();
      const Size& first =
          given.try_emplace(needed.OffsetSymbol(), value).first->second;
      return ProveEqual(first, value) != Truth::kFalse;
    };
    return source && source.getElement() == target.getElement() &&
           llvm::equal(source.getShape(), target.getShape(), dim_flows);
  }

  SymbolScope scope_;
  llvm::DenseSet<mlir::Type> sound_types_;
};

}  // namespace

mlir::LogicalResult VerifySymbols(mlir::Operation* function) {
  mlir::Region& body = function->getRegion(0);
  return mlir::success(
      Rules(function).Require(
          body.hasOneBlock() &&
              mlir::isa<mlir::func::ReturnOp>(body.front().back()),
          "needs one block that ends in return") &&
      SymbolVerifier().VerifyBlock(body.front()));
}

mlir::LogicalResult VerifyModule(mlir::ModuleOp module) {
  if (mlir::failed(mlir::verify(module))) return mlir::failure();
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (mlir::failed(VerifySymbols(function))) return mlir::failure();
  }
  return mlir::success();
}

}  // namespace lithe::ir
