#include "compiler/ops/groups.h"

namespace lithe::internal {

using ir::Reduction;
using ir::Shape;
using ir::Size;
using mlir::Value;

std::optional<Groups> Groups::Along(OpContext& op, const Named& x,
                                    const Axes& axes) {
  if (!op.ok()) return std::nullopt;
  Shape dims = x.value.shape();
  llvm::SmallVector<int> reduced = GetAxes(op, axes, dims.size());
  if (!op.ok()) return std::nullopt;

  Groups groups(op.emit(), x.value);
  groups.kept_.assign(dims.size(), true);
  int leading = LeadingShape(x.value.ragged).size();
  for (int axis : reduced) {
    groups.kept_[axis] = false;
    if (axis >= leading) {
      groups.value_axes_.push_back(axis - x.value.flat_axis());
    }
  }
  if (reduced.empty() || reduced[0] >= leading) return groups;

  for (int axis : llvm::seq(reduced[0], leading)) {
    if (!groups.kept_[axis]) continue;
    if (dims[axis].IsVarying()) {
      op.Fail("axis " + std::to_string(reduced[0]) +
              " can be reduced only together with the ragged axis " +
              std::to_string(axis) + " after it, as its rows differ in " +
              "length: " + Describe(x) + "; pad with ToPadded first");
      return std::nullopt;
    }
    groups.consecutive_ = false;
  }
  if (reduced[0] == 0 && groups.consecutive_) {
    groups.value_axes_.insert(groups.value_axes_.begin(), 0);
  } else {
    groups.first_row_axis_ = reduced[0];
  }
  return groups;
}

Value Groups::GroupOfEachValue() const {
  return KeptIndex(*emit_, x_.ragged,
                   llvm::ArrayRef(kept_).take_front(x_.flat_axis() + 1));
}

Term Groups::Reduce(Reduction kind, const Term& flat) const {
  Term reduced(*emit_, emit_->Reduce(kind, flat, value_axes_));
  if (!by_rows()) return reduced;
  if (consecutive_ && kind != Reduction::kProd) {
    Value splits = LeadingSplits(*emit_, x_.ragged, first_row_axis_);
    return {*emit_, emit_->SegmentReduce(kind, reduced, splits)};
  }
  Shape dims = x_.shape();
  Size count = 1;
  for (int axis : llvm::seq(x_.flat_axis())) {
    if (!kept_[axis]) continue;
    count = dims[axis].IsVarying()
                ? x_.ragged[PlaceOf(x_.ragged, axis).level].total
                : count * dims[axis];
  }
  Value base = emit_->Identity(reduced.type().WithDim(0, count), kind);
  return {*emit_, emit_->Scatter(kind, base, GroupOfEachValue(), reduced)};
}

Term Groups::Mean(const Term& flat) const {
  Term sum = Sum(flat);
  Size per_value = 1;
  for (int64_t axis : value_axes_) per_value = per_value * flat.shape()[axis];
  if (!by_rows()) return sum / per_value;

  Shape column(sum.shape().size(), 1);
  column[0] = flat.shape()[0];
  Term values =
      consecutive_
          ? RowSizes(*emit_, LeadingSplits(*emit_, x_.ragged, first_row_axis_))
          : Sum({*emit_,
                 emit_->FillInteger(
                     ir::TensorType::get(column, emit_->getI64Type()), 1)});
  column[0] = sum.shape()[0];
  return sum /
         (values * per_value).Cast(sum.type().getElement()).Reshape(column);
}

Term Groups::Spread(const Term& reduced) const {
  return values().Like(by_rows() ? reduced.At(GroupOfEachValue()) : reduced);
}

Traced Groups::Result(const Term& reduced, bool keepdims) const {
  Shape dims = x_.shape();
  Traced result;
  Shape shape;
  for (auto [dim, kept] : llvm::zip(dims, kept_)) {
    if (kept && dim.IsVarying()) {
      result.ragged.push_back(x_.ragged[result.ragged.size()]);
      shape = {result.ragged.back().total};
    } else if (kept || keepdims) {
      shape.push_back(kept ? dim : 1);
    }
  }
  return result.WithValues(reduced.Reshape(shape));
}

}  // namespace lithe::internal
