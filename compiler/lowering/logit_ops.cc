#include "compiler/lowering/logit_ops.h"

namespace lithe::lowering {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;
using Role = LogitOps::Role;

// A value with this many times fewer columns than the logits may be stored.
constexpr int64_t kNarrowing = 4;

}  // namespace

LogitOps::LogitOps(ir::MatmulOp logits)
    : rows_(ShapeOf(logits)[0]), classes_(ShapeOf(logits)[1].constant()) {}

std::optional<LogitOps> LogitOps::Find(ir::MatmulOp logits) {
  LogitOps found(logits);
  if (!found.Collect(logits)) return std::nullopt;
  found.Trim();
  if (!found.IsConsistent()) return std::nullopt;
  return found;
}

std::optional<Role> LogitOps::RoleOf(Value value) const {
  const auto* member = members_.find(value.getDefiningOp());
  if (member == members_.end()) return std::nullopt;
  return member->second;
}

bool LogitOps::FlowsByRows(Value value) const {
  const std::optional<Role> role = RoleOf(value);
  return role && role != Role::kProduct && role != Role::kSum;
}

std::optional<int> LogitOps::RowAxes(Value value, bool sliced) const {
  const Size rows = sliced ? ir::Product(slice_->kept) : rows_;
  const llvm::ArrayRef<Size> shape = ShapeOf(value);
  for (int axes = 1; axes <= std::ssize(shape); ++axes) {
    if (ir::Product(shape.take_front(axes)) == rows &&
        llvm::all_of(shape.drop_front(axes), std::mem_fn(&Size::IsStatic))) {
      return axes;
    }
  }
  return std::nullopt;
}

bool LogitOps::IsWide(Value value, bool sliced) const {
  const Size width =
      ir::Product(ShapeOf(value).drop_front(*RowAxes(value, sliced)));
  return width.constant() * kNarrowing > classes_;
}

bool LogitOps::HasWideRows(Value value) const {
  const std::optional<Role> role = RoleOf(value);
  return FlowsByRows(value) &&
         (role == Role::kTranspose || IsWide(value, role == Role::kKeptRows));
}

// For a slice or an unslice between `all` rows and those `kept`.
std::optional<Role> LogitOps::ClassifySlice(Value all, Value kept,
                                            Operation* op, Role role) {
  const std::optional<int> axes = RowAxes(all, /*sliced=*/false);
  if (!axes) return std::nullopt;
  auto describe = [&](auto it) {
    return RowSlice{ir::Shape(ShapeOf(all).take_front(*axes)),
                    ir::Shape(ShapeOf(kept).take_front(*axes)),
                    static_cast<int>(it.getAxis()), it.getStart(),
                    it.getStep()};
  };
  auto forward = mlir::dyn_cast<ir::SliceOp>(op);
  const RowSlice slice =
      forward ? describe(forward) : describe(mlir::cast<ir::UnsliceOp>(op));
  if (slice.axis >= *axes) return std::nullopt;
  if (!slice_) slice_ = slice;
  return slice_ == slice ? std::optional(role) : std::nullopt;
}

std::optional<Role> LogitOps::Classify(mlir::OpOperand& use) {
  Operation* op = use.getOwner();
  Value input = use.get();
  const Role role = *RoleOf(input);
  auto role_if = [](bool holds, Role it) {
    return holds ? std::optional(it) : std::nullopt;
  };
  if (op->getBlock() != input.getParentBlock() || op->getNumResults() != 1) {
    return std::nullopt;
  }
  const Value result = op->getResult(0);
  const bool is_static_product =
      mlir::isa<ir::MatmulOp>(op) && ir::TypeOf(result).Count().IsStatic();
  if (role == Role::kTranspose) {
    return role_if(is_static_product && use.getOperandNumber() == 0,
                   Role::kSum);
  }
  if (op->hasTrait<ir::Elementwise>()) return role;

  const bool sliced = role == Role::kKeptRows;
  const int axes = *RowAxes(input, sliced);
  const bool is_wide = IsWide(input, sliced);
  const bool is_matrix =
      is_wide && !sliced && axes == 1 && ShapeOf(input).size() == 2;
  if (mlir::isa<ir::MatmulOp>(op)) {
    if (use.getOperandNumber() == 1)
      return role_if(is_matrix && is_static_product, Role::kSum);
    return role_if(
        is_matrix && RowAxes(result, sliced) && !IsWide(result, sliced),
        Role::kProduct);
  }
  if (mlir::isa<ir::TransposeOp>(op)) {
    return role_if(is_matrix, Role::kTranspose);
  }
  if (mlir::isa<ir::ReshapeOp>(op)) {
    return role_if(RowAxes(result, sliced).has_value(), role);
  }
  if (!mlir::isa<ir::BroadcastOp, ir::ReduceOp, ir::SliceOp, ir::UnsliceOp>(
          op)) {
    return std::nullopt;
  }
  auto moves_rows = [&](auto it) {
    return static_cast<int>(it.getAxis()) < axes;
  };
  if (auto slice = mlir::dyn_cast<ir::SliceOp>(op);
      slice && moves_rows(slice)) {
    return is_wide && !sliced
               ? ClassifySlice(input, result, op, Role::kKeptRows)
               : std::nullopt;
  }
  if (auto unslice = mlir::dyn_cast<ir::UnsliceOp>(op)) {
    if (sliced && ClassifySlice(result, input, op, Role::kAllRows)) {
      return Role::kAllRows;
    }
    if (moves_rows(unslice)) return std::nullopt;
  }
  const llvm::ArrayRef<Size> leading = ShapeOf(result).take_front(axes);
  if (leading == ShapeOf(input).take_front(axes)) {
    return role_if(RowAxes(result, sliced) == axes, role);
  }
  auto reduce = mlir::dyn_cast<ir::ReduceOp>(op);
  return role_if(reduce && reduce.getKind() == ir::Reduction::kSum && is_wide &&
                     !sliced && ir::Product(leading) == 1,
                 Role::kSum);
}

bool LogitOps::Collect(ir::MatmulOp logits) {
  members_[logits] = Role::kAllRows;
  for (size_t next = 0; next < members_.size(); ++next) {
    const Value value = members_.begin()[next].first->getResult(0);
    if (!FlowsByRows(value)) continue;
    for (mlir::OpOperand& use : value.getUses()) {
      const std::optional<Role> role = Classify(use);
      if (role ? members_.try_emplace(use.getOwner(), *role).first->second !=
                     role
               : HasWideRows(value)) {
        return false;
      }
    }
  }
  auto sorted = members_.takeVector();
  llvm::sort(sorted, [](const auto& a, const auto& b) {
    return a.first->isBeforeInBlock(b.first);
  });
  for (const auto& member : sorted) members_.insert(member);
  return true;
}

// Narrow ops that lead to nothing wide can as well run on all rows at once.
void LogitOps::Trim() {
  llvm::DenseSet<Operation*> needed;
  for (Operation* op : llvm::reverse(llvm::make_first_range(members_))) {
    if (!needed.contains(op) && !HasWideRows(op->getResult(0)) &&
        llvm::none_of(op->getOperands(),
                      [&](Value operand) { return HasWideRows(operand); })) {
      continue;
    }
    needed.insert(op);
    for (Value operand : op->getOperands()) {
      needed.insert(operand.getDefiningOp());
    }
  }
  members_.remove_if([&](auto& it) { return !needed.contains(it.first); });
}

// A product takes one operand by rows, and needs the other whole.
bool LogitOps::IsConsistent() const {
  return llvm::none_of(llvm::make_first_range(members_), [&](Operation* op) {
    return mlir::isa<ir::MatmulOp>(op) &&
           llvm::all_of(op->getOperands(),
                        [&](Value operand) { return FlowsByRows(operand); });
  });
}

}  // namespace lithe::lowering
