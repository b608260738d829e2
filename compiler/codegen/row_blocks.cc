#include "compiler/codegen/row_blocks.h"

#include "runtime/contract/context.h"

namespace lithe::codegen {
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
    ir::TensorType type = kernel::TensorOf(value);
    if (!type || !scan_->getRegion(0).isAncestor(value.getParentRegion())) {
      return false;
    }
    auto shape = type.getShape().drop_while([](auto& dim) { return dim == 1; });
    return !shape.empty() && shape.front() == rows_ &&
           !Mentions(shape.drop_front());
  }

  bool IsShared(Value value) const {
    ir::TensorType type = kernel::TensorOf(value);
    return type && !Mentions(type.getShape());
  }

  bool KeepsRows(kernel::ProductOp product) const {
    llvm::ArrayRef<Size> dims = product.getDims();
    return dims.size() == 3 && dims[0] == rows_ && dims[1].IsStatic() &&
           dims[1] != 1 && dims[2].IsStatic() &&
           dims[2].constant() < core::kMinSplitDepth &&
           HasRows(product.getLhs()) && IsShared(product.getRhs()) &&
           !Mentions(product.getLhsLayout()) &&
           !Mentions(product.getRhsLayout()) &&
           !Mentions(product.getResultLayout()) &&
           product.getLhs().getType().Count() ==
               rows_ * product.getLhsLayout()[1];
  }

  bool KeepsRows(Operation* op) const {
    auto values = llvm::concat<Value>(op->getOperands(), op->getResults());
    auto has_rows = [&](Value it) { return HasRows(it); };
    auto is_shared = [&](Value it) { return IsShared(it); };
    bool all_rows = llvm::all_of(values, has_rows);
    bool fits = llvm::all_of(
        values, [&](Value it) { return HasRows(it) || IsShared(it); });
    if (!fits) return false;
    bool none = llvm::all_of(values, is_shared);
    return llvm::TypeSwitch<Operation*, bool>(op)
        .Case<kernel::FusedOp, kernel::AllocateOp, kernel::ReleaseOp,
              kernel::ReuseOp, kernel::ContentsOp, ir::YieldOp, ir::ConstantOp,
              ir::FillOp, ir::BroadcastOp>([](auto) { return true; })
        // Threads cannot share the reference count of a captured value.
        .Case<kernel::RetainOp, kernel::OutputBlockOp, kernel::CopyOp>(
            [&](auto) { return all_rows; })
        .Case<ir::ReshapeOp, ir::ReduceOp, ir::ConcatOp>(
            [&](auto) { return all_rows || none; })
        .Case<ir::SliceOp, ir::UnsliceOp>([&](auto it) {
          return (all_rows || none) && !Mentions(it.getStart());
        })
        .Case([&](kernel::ViewOp view) {
          return none ? !Mentions(view.getOffset())
                      : all_rows && view.getType().Count() ==
                                        view.getInput().getType().Count();
        })
        .Case([&](kernel::ProductOp product) { return KeepsRows(product); })
        .Default([&](Operation*) { return op->hasTrait<ir::Elementwise>(); });
  }

  ir::ScanOp scan_;
  Size rows_;
};

}  // namespace

std::optional<Size> IndependentRows(ir::ScanOp scan) {
  // Along ragged rows the first block would have all the long ones.
  if (scan.getInits().empty() || !scan.getSplits().empty()) return std::nullopt;
  auto type = mlir::dyn_cast<ir::TensorType>(scan.getInits().front().getType());
  if (!type || type.Rank() == 0) return std::nullopt;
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
  Size rows = type.getShape().front();
  if (rows.AsSymbol().empty() || !RowAnalysis(scan, rows).Holds()) {
    return std::nullopt;
  }
  return rows;
}

}  // namespace lithe::codegen
