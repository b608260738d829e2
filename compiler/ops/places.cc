#include "compiler/ops/places.h"

namespace lithe::internal {
namespace {

using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

// 0, 1, 2... in the given shape.
Term Numbered(ir::Emitter& emit, ArrayRef<Size> shape) {
  return Iota(emit, {ir::Product(shape)}).Reshape(shape);
}

// `x` without its axes from `rank` on, which are uniform and of size 1.
Traced DropOnes(ir::Emitter& emit, const Traced& x, int rank) {
  return x.WithValues(emit.Reshape(
      x.values, ShapeOf(x.values).take_front(rank - x.flat_axis())));
}

// Numbers the rows of the first `covered` axes of `x` at index 0 of `axis`, and
// has a dim of 1 there. Also gives the lengths, if that axis is ragged.
llvm::SmallVector<Named, 3> StartsOfLines(ir::Emitter& emit, const Named& x,
                                          int axis, int covered) {
  const Traced& value = x.value;
  const int at = axis - value.flat_axis();
  const ArrayRef<Size> dims =
      ShapeOf(value.values).take_front(covered - value.flat_axis());
  const ArrayRef<Size> after = dims.drop_front(at + 1);
  const bool is_ragged = value.is_ragged() && at == 0;
  const Shape before = is_ragged
                           ? RowGrid(value.ragged, value.ragged.size() - 1)
                           : Shape(dims.take_front(at));
  const Levels levels = Levels(value.ragged).drop_back(is_ragged ? 1 : 0);
  const Shape column = Join(before, Shape(after.size() + 1, 1));
  const Term firsts = is_ragged ? RowStarts(emit, value.ragged.back().splits)
                                : Numbered(emit, before) * dims[at];
  const Term within(emit, emit.Broadcast(Numbered(emit, after),
                                         Join(Join(before, {1}), after)));
  const Term starts = within + (firsts * ir::Product(after)).Reshape(column);
  llvm::SmallVector<Named, 3> lines = {
      {"a slice of x", Traced(starts, levels)}};
  if (is_ragged) {
    lines.push_back(
        {lines[0].role,
         Traced(RowSizes(emit, value.ragged.back().splits).Reshape(column),
                levels)});
  }
  return lines;
}

}  // namespace

Value CheckOnAxis(OpContext& op, Value indices, const Named& x, int axis) {
  return CheckIndices(op, indices, x.value.shape()[axis],
                      "index {v0} at position {i} is out of range for size "
                      "{s0} on axis " +
                          std::to_string(axis) + " of " + Describe(x.value));
}

Term CheckInRows(OpContext& op, const Term& indices, const Term& lengths,
                 const Traced& x) {
  const Term index = indices.ToInt64();
  return {op.emit(), op.Check((index >= 0) & (index < lengths), index,
                              "index {v0} at position {i} is out of range for "
                              "a row of length {v1} of " +
                                  Describe(x),
                              {index, lengths})};
}

Places PlacesOfSlices(OpContext& op, const Named& x, const Named& indices,
                      int axis) {
  if (!op.ok()) return {};
  if (x.value.is_ragged() || (indices.value.is_ragged() && axis > 0)) {
    return op.Fail(
        "needs a dense x, and dense indices unless the axis is 0, but " +
        Describe(x, indices) + "; use PutAlongAxis, or the flat values");
  }
  const Value checked = CheckOnAxis(op, indices.value.values, x, axis);
  if (!op.ok()) return {};
  if (axis == 0) return {indices.value.WithValues(checked), 1};
  ir::Emitter& emit = op.emit();
  const ArrayRef<Size> before = ShapeOf(x.value.values).take_front(axis);
  const Term spread(emit,
                    emit.Broadcast(checked, Join(before, ShapeOf(checked))));
  const Term firsts =
      Numbered(emit, Join(before, Shape(ShapeOf(checked).size(), 1)));
  return {Value(spread.ToInt64() + firsts * ShapeOf(x.value.values)[axis]),
          axis + 1};
}

Places PlacesAlongAxis(OpContext& op, const Named& x, const Named& indices,
                       int axis) {
  if (!op.ok()) return {};
  if (indices.value.rank() != x.value.rank()) {
    return op.Fail("the ranks must match, but " + Describe(x, indices) +
                   "; add axes of size 1 with ExpandDims");
  }
  if (axis < x.value.flat_axis()) {
    return op.Fail("axis " + std::to_string(axis) +
                   " stands before a ragged axis: " + Describe(x) +
                   "; use Gather for whole rows");
  }
  // Where one index serves all of the last axes, whole rows move.
  const Shape dims = indices.value.shape();
  int covered = x.value.rank();
  while (covered > axis + 1 && dims[covered - 1] == 1) --covered;

  ir::Emitter& emit = op.emit();
  Named ids = {indices.role, DropOnes(emit, indices.value, covered)};
  const bool in_rows = x.value.shape()[axis].IsVarying();
  if (!in_rows) ids.value.values = CheckOnAxis(op, ids.value.values, x, axis);
  if (!op.ok()) return {};
  llvm::SmallVector<Named, 3> operands = StartsOfLines(emit, x, axis, covered);
  operands.push_back(ids);
  const auto aligned = Align(op, operands);
  if (!aligned) return {};
  Term index = aligned->terms.back().ToInt64();
  if (in_rows) index = CheckInRows(op, index, aligned->terms[1], x.value);
  const Size stride = ir::Product(
      ArrayRef(x.value.shape()).take_front(covered).drop_front(axis + 1));
  return {aligned->With(aligned->terms[0] + index * stride), covered};
}

Places PlacesAtCoordinates(OpContext& op, const Named& x, const Named& indices,
                           int batch_dims) {
  if (!RequireUniformTail(op, indices, 1, "it holds the coordinates"))
    return {};
  const Shape dims = x.value.shape();
  const Shape leading(ArrayRef(indices.value.shape()).drop_back());
  if (batch_dims < 0 || batch_dims > std::ssize(leading) ||
      batch_dims > (x.value.is_ragged() ? x.value.AxisOf(0) : x.value.rank())) {
    return op.Fail(
        "batch_dims must count uniform axes that x and indices share, but is " +
        std::to_string(batch_dims) + " and " + Describe(x, indices));
  }
  const Size count = ShapeOf(indices.value.values).back();
  const int least =
      x.value.is_ragged() ? x.value.flat_axis() + 1 - batch_dims : 0;
  const int most = x.value.rank() - batch_dims;
  if (!count.IsStatic() || count.constant() < least ||
      count.constant() > most) {
    return op.Fail("the last dim of indices must be static, and from " +
                   std::to_string(least) + " to " + std::to_string(most) +
                   ", but " + Describe(x, indices));
  }
  ir::Emitter& emit = op.emit();
  const Named batch = {
      "the batch of x",
      Value(Numbered(emit, Join(ArrayRef(dims).take_front(batch_dims),
                                Shape(leading.size() - batch_dims, 1))))};
  const Traced firsts =
      Stretch(op, batch, leading, indices.value.ragged, Describe(indices));
  if (!op.ok()) return {};

  Term row(emit, firsts.values);
  const int covered = batch_dims + static_cast<int>(count.constant());
  for (int axis : llvm::seq(batch_dims, covered)) {
    const int last = static_cast<int>(row.shape().size());
    const Term index =
        Term(emit, emit.Slice(indices.value.values, last, axis - batch_dims, 1))
            .Reshape(row.shape());
    if (dims[axis].IsVarying()) {
      const Value splits =
          x.value.ragged[PlaceOf(x.value.ragged, axis).level].splits;
      auto of_row = [&](const Term& each) {
        return each.At(row.Flatten()).Reshape(row.shape());
      };
      const Term checked =
          CheckInRows(op, index, of_row(RowSizes(emit, splits)), x.value);
      row = of_row(RowStarts(emit, splits)) + checked;
      continue;
    }
    const Value checked = CheckOnAxis(op, index, x, axis);
    if (!op.ok()) return {};
    row = row * dims[axis] + Term(emit, checked).ToInt64();
  }
  return {firsts.WithValues(row), covered};
}

}  // namespace lithe::internal
