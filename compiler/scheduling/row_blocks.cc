#include "compiler/scheduling/row_blocks.h"

#include "dialects/lithe/properties.h"
#include "dialects/lithe/symbols.h"
#include "runtime/contract/context.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using mlir::Operation;
using mlir::Value;

class RowAnalysis {
 public:
  RowAnalysis(ir::ScanOp scan, Size rows)
      : scan_(scan), rows_(std::move(rows)) {}

  bool Holds() const {
    auto keeps_rows = [&](Operation* op) {
      return KeepsRows(op) ? mlir::WalkResult::advance()
                           : mlir::WalkResult::interrupt();
    };
    mlir::Block& body = scan_->getRegion(0).front();
    auto has_rows = [&](Value value) { return HasRows(value); };
    return llvm::all_of(body.getArguments(), has_rows) &&
           llvm::all_of(body.getTerminator()->getOperands(), has_rows) &&
           !body.walk(keeps_rows).wasInterrupted();
  }

 private:
  bool Mentions(llvm::ArrayRef<Size> sizes) const {
    bool found = false;
    for (const Size& size : sizes) {
      size.ForEachSymbol(
          [&](llvm::StringRef it) { found |= it == rows_.AsSymbol(); });
    }
    return found;
  }

  // Whether the value is made in the loop, of one run of elements for each row.
  bool HasRows(Value value) const {
    std::optional<int> axis = RowAxis(value);
    return axis && scan_->getRegion(0).isAncestor(value.getParentRegion()) &&
           ir::ShapeOf(value)[*axis] == rows_ &&
           !Mentions(ir::ShapeOf(value).drop_front(*axis + 1));
  }

  bool IsShared(Value value) const {
    auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
    return type && !Mentions(type.getShape());
  }

  bool KeepsRows(kernel::ProductOp product) const {
    llvm::ArrayRef<Size> dims = product.getDims();
    return !product.getRoutine() && dims.size() == 3 && dims[0] == rows_ &&
           dims[1].IsStatic() && dims[1] != 1 && dims[2].IsStatic() &&
           dims[2].constant() < core::kMinSplitDepth &&
           HasRows(product.getLhs()) && IsShared(product.getRhs()) &&
           !Mentions(product.getLhsLayout()) &&
           !Mentions(product.getRhsLayout()) &&
           !Mentions(product.getResultLayout()) &&
           product.getLhs().getType().Count() ==
               rows_ * product.getLhsLayout()[1];
  }

  // Whether every block computes the same for `op`.
  bool IsShared(Operation* op) const {
    bool mentions = false;
    ir::ForEachSymbol(
        op, [&](llvm::StringRef it) { mentions |= it == rows_.AsSymbol(); });
    return !mentions && op->getNumRegions() == 0 && !ir::CanBindSymbols(op) &&
           mlir::isMemoryEffectFree(op);
  }

  bool KeepsRows(Operation* op) const {
    auto values = llvm::concat<Value>(op->getOperands(), op->getResults());
    if (!llvm::all_of(values,
                      [&](Value it) { return HasRows(it) || IsShared(it); })) {
      return false;
    }
    if (auto product = mlir::dyn_cast<kernel::ProductOp>(op)) {
      return KeepsRows(product);
    }
    // The walk visits the members of a kernel too.
    if (mlir::isa<kernel::FusedOp>(op) ||
        op->hasTrait<mlir::OpTrait::IsTerminator>() || IsShared(op)) {
      return true;
    }
    if (op->getNumResults() == 0 || !HasRows(op->getResult(0))) return false;
    if (MakesEqualRows(op)) return true;
    if (!llvm::all_of(values, [&](Value it) { return HasRows(it); })) {
      return false;
    }
    if (auto view = mlir::dyn_cast<kernel::ViewOp>(op)) {
      return view.getType().Count() == view.getInput().getType().Count();
    }
    const int axis = *RowAxis(op->getResult(0));
    return ir::KeepsRowsApart(op, axis) && (op->hasTrait<ir::KeepsPosition>() ||
                                            llvm::all_of(values, [&](Value it) {
                                              return RowAxis(it) == axis;
                                            }));
  }

  bool MakesEqualRows(Operation* op) const {
    auto broadcast = mlir::dyn_cast<ir::BroadcastOp>(op);
    return broadcast ? IsShared(broadcast.getInput())
                     : mlir::isa<ir::FillOp>(op);
  }

  ir::ScanOp scan_;
  Size rows_;
};

}  // namespace

std::optional<int> RowAxis(Value value) {
  auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
  for (int axis = 0; type && axis < type.Rank(); ++axis) {
    if (type.getShape()[axis] != 1) return axis;
  }
  return std::nullopt;
}

std::optional<Size> CountOfRows(ir::ScanOp scan) {
  // Along ragged rows the first block would have all the long ones.
  if (scan.getInits().empty() || !scan.getSplits().empty()) return std::nullopt;
  const Value state = scan.getBody().getArgument(0);
  if (RowAxis(state) != 0) return std::nullopt;
  return ir::ShapeOf(state).front();
}

bool KeepsRows(ir::ScanOp scan, const Size& rows) {
  return RowAnalysis(scan, rows).Holds();
}

std::optional<Size> IndependentRows(ir::ScanOp scan) {
  std::optional<Size> rows = CountOfRows(scan);
  if (!rows || rows->AsSymbol().empty()) return std::nullopt;
  // A buffer gets one offset for a block, so it may be divided only one way.
  llvm::DenseMap<Value, Size> counts;
  for (auto [whole, piece] :
       llvm::zip(scan.getOperands(), scan.getBody().getArguments())) {
    auto block = mlir::dyn_cast<ir::TensorType>(piece.getType());
    if (!block ||
        counts.try_emplace(whole, block.Count()).first->second !=
            block.Count() ||
        llvm::any_of(whole.getUsers(), [&](Operation* user) {
          return scan->isProperAncestor(user);
        })) {
      return std::nullopt;
    }
  }
  return KeepsRows(scan, *rows) ? rows : std::nullopt;
}

}  // namespace lithe::scheduling
