#include "compiler/attention/frame.h"

namespace lithe::attention {

using ir::ShapeOf;
using ir::Size;
using mlir::dyn_cast;
using mlir::Operation;
using mlir::Value;

Operation* ProducerOf(Value value) {
  const bool is_source = llvm::any_of(value.getUsers(), [&](Operation* user) {
    auto request = dyn_cast<ir::GradientOp>(user);
    return request && llvm::is_contained(request.getSources(), value);
  });
  return is_source ? nullptr : value.getDefiningOp();
}

bool OnlyMoves(Operation* op) {
  return mlir::isa_and_present<ir::BroadcastOp, ir::ReshapeOp, ir::TransposeOp,
                               ir::SliceOp, ir::CheckSizesOp>(op);
}

Frame::Frame(llvm::ArrayRef<Size> weights) {
  for (const Size& dim : weights)
    order_.push_back(dim == 1 ? kNoAxis : Add(dim));
}

int Frame::Add(const Size& dim) {
  axes_.push_back({dim, {}});
  return static_cast<int>(axes_.size()) - 1;
}

Seen Frame::Of(Value value) const {
  Seen x = {value, {}};
  for (auto [dim, axis] : llvm::zip(ShapeOf(value), order_)) {
    x.axes.push_back({dim == 1 ? Axes() : Axes{axis}, std::nullopt});
  }
  return x;
}

Axes Frame::FromEnd(int index) const {
  const int axis = order_.end()[index];
  return axis == kNoAxis ? Axes() : Axes{axis};
}

Axes Frame::Parts(llvm::ArrayRef<int> axes) const {
  Axes parts;
  for (int axis : axes) {
    if (axis == kNoAxis) continue;
    parts.append(axes_[axis].parts.empty() ? Axes{axis}
                                           : Parts(axes_[axis].parts));
  }
  return parts;
}

Axes Frame::Parts(const Seen& x) const {
  Axes parts;
  for (const Seen::Axis& axis : x.axes) parts.append(Parts(axis.axes));
  return parts;
}

ir::Shape Frame::DimsOf(llvm::ArrayRef<int> order) const {
  return llvm::map_to_vector<4>(order, [&](int axis) {
    return axis == kNoAxis ? Size(1) : axes_[axis].dim;
  });
}

bool Frame::Same(const Seen& a, const Seen& b) const {
  return a.value == b.value &&
         llvm::equal(a.axes, b.axes, [&](const auto& x, const auto& y) {
           return x.start == y.start && Parts(x.axes) == Parts(y.axes);
         });
}

bool Frame::IsInOrder(const Seen& x) const {
  return Parts(x) == Parts(order_) &&
         llvm::none_of(x.axes, [](const Seen::Axis& it) { return it.start; });
}

bool Frame::Spans(const Seen& x, llvm::ArrayRef<int> any_of) const {
  const Axes own = Parts(x);
  return llvm::any_of(Parts(any_of),
                      [&](int axis) { return llvm::is_contained(own, axis); });
}

Seen Frame::Trace(Seen x) {
  while (std::optional<Seen> before = Before(x)) x = std::move(*before);
  return x;
}

std::optional<Seen> Frame::Before(const Seen& x) {
  Operation* op = ProducerOf(x.value);
  if (!OnlyMoves(op)) return std::nullopt;
  Seen before = x.With(op->getOperand(0));
  if (mlir::isa<ir::BroadcastOp>(op)) {
    for (auto [axis, dim] : llvm::zip(before.axes, ShapeOf(before.value))) {
      if (dim == 1) axis = {};
    }
  } else if (auto transpose = dyn_cast<ir::TransposeOp>(op)) {
    for (auto [axis, from] : llvm::zip(x.axes, transpose.getPermutation())) {
      before.axes[from] = axis;
    }
  } else if (auto slice = dyn_cast<ir::SliceOp>(op)) {
    if (slice.getStep() != 1) return std::nullopt;
    std::optional<Size>& start = before.axes[slice.getAxis()].start;
    start = start.value_or(0) + slice.getStart();
  } else {
    if (mlir::isa<ir::CheckSizesOp>(op)) checks_.insert(op);
    return BeforeReshape(x, before.value);
  }
  return before;
}

std::optional<Seen> Frame::BeforeReshape(const Seen& x, Value input) {
  const llvm::ArrayRef<Size> dims = ShapeOf(input);
  // Its axes that are not of 1, each with its own dim.
  llvm::SmallVector<std::pair<Seen::Axis, Size>> left;
  for (auto [axis, dim] : llvm::zip(x.axes, ShapeOf(x.value))) {
    const Axes parts = Parts(axis.axes);
    if (axis.start || parts.size() == 1) {
      if (dim != 1) left.push_back({{parts, axis.start}, dim});
      continue;
    }
    for (int part : parts) left.push_back({{{part}, {}}, axes_[part].dim});
  }
  Seen before = {input, llvm::SmallVector<Seen::Axis, 4>(dims.size())};
  const auto wide = llvm::filter_to_vector(
      llvm::seq(dims.size()), [&](size_t axis) { return dims[axis] != 1; });
  // A check gives one dim the name of another.
  const bool renames = wide.size() == left.size() &&
                       llvm::count_if(llvm::seq(wide.size()), [&](size_t i) {
                         return dims[wide[i]] != left[i].second;
                       }) <= 1;
  size_t from = 0;
  for (size_t to = 0; to < wide.size(); ++to, ++from) {
    if (from == left.size()) return std::nullopt;
    Seen::Axis& axis = before.axes[wide[to]] = left[from].first;
    // What is left is equal, though a dim that was inferred may not show it.
    const bool is_last = to + 1 == wide.size() && from + 1 == left.size();
    if (renames || is_last || left[from].second == dims[wide[to]]) continue;
    if (axis.start) return std::nullopt;
    // Either several axes join in this one, or several of the input do.
    Size joined = left[from].second;
    size_t last = from;
    while (joined != dims[wide[to]] && ++last < left.size() &&
           !left[last].first.start) {
      joined = joined * left[last].second;
      axis.axes.append(left[last].first.axes);
    }
    if (joined == dims[wide[to]]) {
      from = last;
      continue;
    }
    const int whole = axis.axes.front();
    if (divisible_ == nullptr || !divisible_->contains(input) ||
        whole == whole_) {
      return std::nullopt;
    }
    joined = dims[wide[last = to]];
    while (joined != left[from].second) {
      if (++last == wide.size()) return std::nullopt;
      joined = joined * dims[wide[last]];
    }
    for (; to <= last; ++to) {
      const int part = Add(dims[wide[to]]);
      axes_[whole].parts.push_back(part);
      before.axes[wide[to]] = {{part}, {}};
    }
    --to;
  }
  return from == left.size() ? std::optional(before) : std::nullopt;
}

Value Frame::Place(ir::Emitter& emit, Seen x, llvm::ArrayRef<int> order) const {
  if (auto iota = x.value.getDefiningOp<ir::IotaOp>()) {
    const Size dim = ShapeOf(iota)[iota.getAxis()];
    x = {emit.Iota({dim}, 0), {x.axes[iota.getAxis()]}};
  }
  for (auto [index, axis] : llvm::enumerate(x.axes)) {
    if (!axis.start) continue;
    x.value = emit.Slice(x.value, static_cast<int>(index), *axis.start,
                         ir::Product(DimsOf(Parts(axis.axes))));
  }
  const Axes own = Parts(x);
  llvm::SmallVector<int64_t> permutation;
  Axes kept;
  for (int axis : order) {
    const auto* found = llvm::find(own, axis);
    if (found != own.end()) permutation.push_back(found - own.begin());
    kept.push_back(found != own.end() ? axis : kNoAxis);
  }
  const ir::TensorType type = ir::TypeOf(x.value).WithShape(DimsOf(own));
  const Size count = ir::TypeOf(x.value).Count();
  // Only a reshape of empty weights can have changed a dim.
  const Value parts =
      count == type.Count()
          ? emit.Reshape(x.value, type.getShape())
          : ir::CheckSizesOp::create(
                emit, type, x.value, ir::Predicate::kEq, count, type.Count(),
                ir::Shape{count, type.Count()},
                "an operand of attention has {s0} elements, but its weights "
                "were reshaped to need {s1}");
  return emit.Reshape(emit.Transpose(parts, permutation), DimsOf(kept));
}

}  // namespace lithe::attention
