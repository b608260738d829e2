#include "compiler/ops/broadcast.h"

namespace lithe::internal {
namespace {

using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

Shape WithRank(ArrayRef<Size> shape, int rank) {
  return Join(Shape(rank - shape.size(), 1), shape);
}

// The shape that an operand is stretched to, and its words for messages.
struct Target {
  ArrayRef<Size> shape;
  Levels levels;
  // Names the two sides of a difference between rows.
  std::string sides;
  // Describes the two sides of a difference on an axis.
  llvm::function_ref<std::string(int axis)> found;
};

// `x` at the target's rank, with each dim 1 or the target's.
Traced MatchDims(OpContext& op, Traced x, const Target& target) {
  int rank = target.shape.size();
  Shape dims = WithRank(x.shape(), rank);
  auto mismatch = [&](int axis) {
    return "axis " + std::to_string(axis) + " must match, but " +
           target.found(axis);
  };
  if (x.is_ragged() && x.rank() != rank) {
    return op.Fail("a ragged value does not gain leading axes, but " +
                   target.found(0) + "; align the axes with ExpandDims");
  }
  for (int axis : llvm::seq(rank)) {
    bool own_rows = x.is_ragged() && axis <= x.flat_axis();
    if (dims[axis].IsVarying() == target.shape[axis].IsVarying()) continue;
    if (dims[axis] == 1 && !own_rows) continue;
    return op.Fail(mismatch(axis) +
                   "; against a ragged axis, use equal rows or a dim of 1");
  }

  int first = 0;
  if (x.is_ragged()) {
    first = x.flat_axis() + 1;
    x = op.MatchRows(x, target.levels.take_front(x.ragged.size()),
                     target.sides);
  } else {
    x.values = op.emit().Reshape(x.values, dims);
  }
  for (int axis : llvm::seq(first, rank)) {
    if (!op.ok() || dims[axis] == 1 || dims[axis] == target.shape[axis]) {
      continue;
    }
    x.values = op.MatchDim(x.values, axis - x.flat_axis(), target.shape[axis],
                           mismatch(axis) + ": {s0} against {s1}");
  }
  return op.ok() ? x : Traced();
}

Value StretchValues(OpContext& op, const Traced& operand,
                    const Target& target) {
  Traced x = MatchDims(op, operand, target);
  if (!x) return {};
  ir::Emitter& emit = op.emit();
  if (target.levels.empty()) return emit.Broadcast(x.values, target.shape);

  int leading = LeadingShape(target.levels).size();
  Term values = FlattenLeading(emit, x, leading);
  if (x.ragged.size() < target.levels.size()) {
    Shape dims = x.shape();
    llvm::SmallVector<bool> kept;
    for (int axis : llvm::seq(leading)) {
      kept.push_back(dims[axis] != 1 ||
                     (x.is_ragged() && axis <= x.flat_axis()));
    }
    if (Value index = KeptIndex(emit, target.levels, kept)) {
      values = values.At(index);
    }
  }
  return emit.Broadcast(values, Join({target.levels.back().total},
                                     target.shape.drop_front(leading)));
}

}  // namespace

std::optional<Aligned> Align(OpContext& op, ArrayRef<Named> operands,
                             int own_axes) {
  if (!op.ok()) return std::nullopt;
  int rank = 0;
  const Named* widest = &operands[0];
  for (const Named& operand : operands) {
    rank = std::max(rank, operand.value.rank());
    if (operand.value.ragged.size() > widest->value.ragged.size()) {
      widest = &operand;
    }
  }

  // The operand with the most ragged axes gives all the leading dims. Elsewhere
  // a static dim is preferred, as it tells later ops the most.
  Shape shape = WithRank(widest->value.shape(), rank);
  llvm::SmallVector<const Named*> sources(rank, widest);
  int leading = LeadingShape(widest->value.ragged).size();
  for (const Named& operand : operands) {
    Shape dims = WithRank(operand.value.shape(), rank);
    for (int axis = leading; axis < rank; ++axis) {
      bool better = shape[axis] == 1 ||
                    (dims[axis].IsStatic() && !shape[axis].IsStatic());
      if (!better || dims[axis] == 1 || dims[axis].IsVarying()) continue;
      shape[axis] = dims[axis];
      sources[axis] = &operand;
    }
  }

  Aligned aligned{{}, widest->value.ragged};
  auto stretch = [&](const Named& operand) {
    auto found = [&](int axis) {
      const Named* other = sources[axis];
      if (other == &operand) {
        other = llvm::max_element(operands, [](auto& lhs, auto& rhs) {
          return lhs.value.rank() < rhs.value.rank();
        });
      }
      return Describe(*std::min(other, &operand), *std::max(other, &operand));
    };
    Shape own = Join(ArrayRef(shape).drop_back(own_axes),
                     ShapeOf(operand.value.values).take_back(own_axes));
    return StretchValues(
        op, operand.value,
        {own, aligned.levels, widest->role + " and " + operand.role, found});
  };
  // The widest goes first: the others rely on it having the full rank.
  Value widest_values = stretch(*widest);
  for (const Named& operand : operands) {
    if (!op.ok()) break;
    aligned.terms.emplace_back(
        op.emit(), &operand == widest ? widest_values : stretch(operand));
  }
  return op.ok() ? std::optional(aligned) : std::nullopt;
}

Traced Stretch(OpContext& op, const Named& x, ArrayRef<Size> shape,
               Levels levels, const std::string& target) {
  if (!op.ok()) return {};
  auto found = [&](int) { return Describe(x) + " and " + target; };
  if (x.value.rank() > std::ssize(shape)) {
    return op.Fail("cannot remove axes, but " + found(0));
  }
  Value values = StretchValues(
      op, x.value, {shape, levels, "the target and " + x.role, found});
  return {values, levels};
}

Value FitToStretch(OpContext& op, const Named& x, ArrayRef<Size> shape,
                   const std::string& target) {
  if (!op.ok()) return {};
  auto found = [&](int) { return Describe(x) + " and " + target; };
  if (x.value.is_ragged() || x.value.rank() > std::ssize(shape)) {
    return op.Fail(x.role + " must be dense and have at most " +
                   std::to_string(shape.size()) + " axes, but " + found(0));
  }
  return MatchDims(op, x.value, {shape, {}, "", found}).values;
}

}  // namespace lithe::internal
