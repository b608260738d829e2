// Folds constants, applies algebraic rules, merges equal ops and removes dead
// code.
//
// Expects: variables threaded.
// Ensures: the same results, failures of checks and gradients, but for the sign
// of a zero and the order of a sum of gradients.
//
// It has its own driver because an op also depends on the binders of the
// symbols in its types, which MLIR's drivers would erase. A round is one walk
// in program order, so a rule sees operands that are already simple.

#include "compiler/transforms/simplify.h"

#include <vector>

#include "compiler/passes.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

namespace lithe {
namespace simplify {
namespace {

using ir::Size;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;

// Later rounds only find what waited for dead users to go.
constexpr int kMaxRounds = 4;

// Equates ops that compute the same. The types of those that bind symbols are
// compared later, and a check's message is of no account once it has passed.
struct SameWork : llvm::DenseMapInfo<Operation*> {
  static mlir::OperandRange Operands(Operation* op) {
    return isa<ir::CheckOp>(op) ? op->getOperands().take_front(2)
                                : op->getOperands();
  }

  static mlir::Type Type(Operation* op) {
    return ir::CanBindSymbols(op) ? mlir::Type() : op->getResult(0).getType();
  }

  static bool SameAttributes(Operation* lhs, Operation* rhs) {
    if (auto a = dyn_cast<ir::CheckSizesOp>(lhs)) {
      auto b = mlir::cast<ir::CheckSizesOp>(rhs);
      return a.getPredicate() == b.getPredicate() && a.getLhs() == b.getLhs() &&
             a.getRhs() == b.getRhs();
    }
    return isa<ir::CheckOp>(lhs) ||
           lhs->getName().compareOpProperties(lhs->getPropertiesStorage(),
                                              rhs->getPropertiesStorage());
  }

  static llvm::hash_code HashAttributes(Operation* op) {
    if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
      return llvm::hash_combine(check.getLhsAttr(), check.getRhsAttr());
    }
    return isa<ir::CheckOp>(op) ? llvm::hash_code(0) : op->hashProperties();
  }

  static unsigned getHashValue(const Operation* key) {
    auto* op = const_cast<Operation*>(key);
    const mlir::OperandRange operands = Operands(op);
    return llvm::hash_combine(
        op->getName(), Type(op), HashAttributes(op),
        llvm::hash_combine_range(operands.begin(), operands.end()));
  }

  static bool isEqual(const Operation* lhs_key, const Operation* rhs_key) {
    auto* lhs = const_cast<Operation*>(lhs_key);
    auto* rhs = const_cast<Operation*>(rhs_key);
    if (lhs == rhs) return true;
    for (Operation* mark : {getEmptyKey(), getTombstoneKey()}) {
      if (lhs == mark || rhs == mark) return false;
    }
    return lhs->getName() == rhs->getName() &&
           (ir::CanBindSymbols(lhs) ||
            llvm::equal(lhs->getResultTypes(), rhs->getResultTypes())) &&
           llvm::equal(Operands(lhs), Operands(rhs)) &&
           SameAttributes(lhs, rhs);
  }
};

class Round {
 public:
  explicit Round(mlir::func::FuncOp function)
      : function_(function), rewriter_(function) {}

  // Returns whether anything changed.
  bool Run() {
    VisitBlock(function_.front());
    return changed_;
  }

 private:
  void VisitBlock(mlir::Block& block) {
    const size_t outer_symbols = scope_.Mark();
    const size_t outer_names = renamed_order_.size();
    const size_t outer_ops = available_order_.size();
    scope_.Enter(block);
    // The ops that replace one are visited in their turn.
    for (Operation* op = &block.front(); op != nullptr;) {
      Operation* previous = op->getPrevNode();
      if (!Replace(op)) {
        Keep(op);
        previous = op;
      }
      op = previous ? previous->getNextNode() : &block.front();
    }
    scope_.Rewind(outer_symbols);
    for (; renamed_order_.size() > outer_names; renamed_order_.pop_back()) {
      renamed_.erase(renamed_order_.back());
    }
    for (; available_order_.size() > outer_ops; available_order_.pop_back()) {
      available_.erase(available_order_.back());
    }
  }

  bool IsReplaceable(Operation* op) const {
    return op->getNumResults() > 0 && !op->hasTrait<ir::Opaque>() &&
           !rewriter_.HoldsGradient(op) &&
           llvm::none_of(op->getResults(), [&](mlir::Value result) {
             return rewriter_.IsPinned(result);
           });
  }

  // Returns whether `op` was erased.
  bool Replace(Operation* op) {
    if (!renamed_.empty() && NeedsRenaming(op)) {
      ir::SubstituteSymbols(op, Lookup{renamed_});
    }
    if (!IsReplaceable(op)) return false;
    rewriter_.setInsertionPoint(op);
    rewriter_.setLoc(op->getLoc());
    if (op->getNumRegions() > 0) {
      auto is_bound = [&](llvm::StringRef name) {
        return scope_.IsBound(name);
      };
      auto namer = [&]() -> ir::SymbolNamer& {
        return namer_ ? *namer_ : namer_.emplace(function_);
      };
      auto results = InlineRegion(op, {is_bound, namer}, rewriter_);
      return results && Erase(op, *results);
    }
    if (op->getNumResults() == 1 && !ir::CanBindSymbols(op)) {
      for (auto rules : {FoldConstants, ComparePositions, SimplifyArithmetic,
                         SimplifyIndexing}) {
        if (mlir::Value simpler = rules(op, rewriter_)) {
          return Erase(op, simpler);
        }
      }
    }
    auto earlier = available_.find(op);
    return earlier != available_.end() && ShareSymbols(op, *earlier) &&
           Erase(op, (*earlier)->getResults());
  }

  bool Erase(Operation* op, mlir::ValueRange replacements) {
    op->replaceAllUsesWith(replacements);
    op->erase();
    changed_ = true;
    return true;
  }

  void Keep(Operation* op) {
    for (mlir::Region& region : op->getRegions()) VisitBlock(region.front());
    scope_.Pass(op);
    if (!IsReplaceable(op)) return;
    if (op->getNumRegions() > 0) {
      changed_ |= ForwardRegionValues(op, rewriter_);
    } else if (available_.insert(op).second) {
      available_order_.push_back(op);
    }
  }

  // Renames the symbols that `op` binds to the dims of `earlier`, for the rest
  // of the block, if that gives the two the same types.
  bool ShareSymbols(Operation* op, Operation* earlier) {
    if (!ir::CanBindSymbols(op)) return true;
    llvm::StringMap<Size> names;
    for (auto [mine, theirs] :
         llvm::zip(op->getResults(), earlier->getResults())) {
      ir::ForEachBindableSymbol(
          mine.getType(), [&](llvm::StringRef name, int axis) {
            if (scope_.IsBound(name)) return;
            names.try_emplace(name, ir::ShapeOf(theirs)[axis] -
                                        ir::ShapeOf(mine)[axis].constant());
          });
      if (ir::SubstituteSymbols(mine.getType(), Lookup{names}) !=
          theirs.getType()) {
        return false;
      }
    }
    for (const auto& name : names) {
      scope_.Bind(name.getKey());
      renamed_order_.push_back(
          renamed_.try_emplace(name.getKey(), name.getValue()).first->getKey());
    }
    return true;
  }

  struct Lookup {
    std::optional<Size> operator()(llvm::StringRef name) const {
      auto found = names.find(name);
      if (found == names.end()) return std::nullopt;
      return found->second;
    }
    const llvm::StringMap<Size>& names;
  };

  // Renaming covers the nested ops, which region rules may look at.
  bool NeedsRenaming(Operation* op) const {
    bool needs = op->getNumRegions() > 0;
    ir::ForEachSymbol(
        op, [&](llvm::StringRef name) { needs |= renamed_.contains(name); });
    return needs;
  }

  mlir::func::FuncOp function_;
  Rewriter rewriter_;
  std::optional<ir::SymbolNamer> namer_;
  bool changed_ = false;

  // What is in scope, and the order in which to forget it.
  ir::SymbolScope scope_;
  llvm::StringMap<Size> renamed_;
  std::vector<llvm::StringRef> renamed_order_;
  llvm::DenseSet<Operation*, SameWork> available_;
  std::vector<Operation*> available_order_;
};

struct SimplifyPass : NamedPass<SimplifyPass> {
  static constexpr char kName[] = "lithe-simplify";
  static constexpr char kSummary[] =
      "Folds, merges equal ops and removes dead code";

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    RemoveDeadCode(function);
    for (int i = 0; i < kMaxRounds && Round(function).Run(); ++i) {
      RemoveDeadCode(function);
    }
    // A result's symbol may have been renamed.
    function.setType(mlir::FunctionType::get(
        &getContext(), function.getArgumentTypes(),
        function.front().getTerminator()->getOperandTypes()));
  }
};

}  // namespace

Rewriter::Rewriter(mlir::func::FuncOp function) : ir::Emitter(function) {
  function.walk([&](ir::GradientOp gradient) {
    before_autodiff_ = true;
    sources_.insert_range(gradient.getSources());
    Operation* parent = gradient->getParentOp();
    while (parent != function && around_gradients_.insert(parent).second) {
      parent = parent->getParentOp();
    }
  });
}

mlir::TypedAttr Rewriter::FillValue(mlir::Value value) const {
  auto fill = Producer<ir::FillOp>(value);
  return fill ? fill.getValue() : nullptr;
}

bool Rewriter::IsFill(mlir::Value value, int number) const {
  const mlir::TypedAttr element = FillValue(value);
  if (!element) return false;
  if (auto real = dyn_cast<mlir::FloatAttr>(element)) {
    return real.getValueAsDouble() == number;
  }
  return mlir::cast<mlir::IntegerAttr>(element).getValue() == number;
}

mlir::Value Rewriter::FillWith(ir::TensorType type, mlir::TypedAttr element) {
  return ir::FillOp::create(*this, type, element);
}

}  // namespace simplify

std::unique_ptr<mlir::Pass> CreateSimplifyPass() {
  return std::make_unique<simplify::SimplifyPass>();
}

}  // namespace lithe
