// Ops that take or update the elements at traced indices.

#include "compiler/masks/rules.h"
#include "compiler/ops/broadcast.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::Describe;
using internal::Elements;
using internal::GatherAxis;
using internal::Iota;
using internal::Join;
using internal::MoveAxes;
using internal::Named;
using internal::OpContext;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::RowStarts;
using internal::Selection;
using internal::Term;
using internal::Traced;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

Value CheckOnAxis(OpContext& op, Value indices, const Named& x, int axis) {
  return CheckIndices(op, indices, x.value.shape()[axis],
                      "index {v0} at position {i} is out of range for size "
                      "{s0} on axis " +
                          std::to_string(axis) + " of " + Describe(x.value));
}

// `indices` with its first `count` dims those of `x`, and all uniform.
Traced MatchBatch(OpContext& op, const Named& indices, const Named& x,
                  int count) {
  Traced result = indices.value;
  Shape dims = result.shape();
  Shape wanted = x.value.shape();
  std::string need = "the first " + std::to_string(count) +
                     " dims must match, but " + Describe(x, indices);
  for (int axis : llvm::seq(count)) {
    if (dims[axis].IsVarying() || wanted[axis].IsVarying()) {
      return op.Fail("the shared axes must not be ragged, but " +
                     Describe(x, indices) + "; gather from the flat values");
    }
    std::string message = need + ": {s1} against {s0}";
    if (!result.is_ragged()) {
      result.values = op.MatchDim(result.values, axis, wanted[axis], message);
      continue;
    }
    RaggedAxis& rows = result.ragged[0];
    rows.outer[axis] = wanted[axis];
    Shape splits = {ir::Product(rows.outer) + 1};
    rows.splits = op.CheckSizes(rows.splits, dims[axis], ir::Predicate::kEq,
                                wanted[axis], message, {}, ArrayRef(splits));
  }
  return op.ok() ? result : Traced();
}

// A dense `[batch...]` as one value for each element of `indices`.
Term PerIndex(OpContext& op, const Term& per_batch, const Traced& indices) {
  Shape dims = indices.shape();
  Shape padded =
      Join(per_batch.shape(), Shape(dims.size() - per_batch.shape().size(), 1));
  Named batch{"the batch", Value(per_batch.Reshape(padded))};
  return {op.emit(), Stretch(op, batch, dims, indices.ragged, "").values};
}

// Gathers along a uniform axis of a dense value.
Traced GatherDense(OpContext& op, const Named& x, const Traced& indices,
                   int axis, int batch_dims) {
  ir::Emitter& emit = op.emit();
  Term positions(emit, CheckOnAxis(op, indices.values, x, axis));
  ArrayRef<Size> shape = ShapeOf(x.value.values);
  Traced table = MoveAxes(emit, x.value.values, axis, 1, batch_dims);
  if (batch_dims > 0) {
    ArrayRef<Size> batch = shape.take_front(batch_dims);
    Term firsts = Iota(emit, {ir::Product(batch)}) * shape[axis];
    positions =
        positions.ToInt64() + PerIndex(op, firsts.Reshape(batch), indices);
  }
  Value taken = GatherAxis(emit, FlattenLeading(emit, table, batch_dims + 1), 0,
                           positions);
  if (indices.is_ragged()) return indices.WithValues(taken);
  return MoveAxes(emit, taken, batch_dims, indices.rank() - batch_dims, axis);
}

// The given items of the first level of `x`, laid out as `items` is.
Traced PlaceItems(OpContext& op, const Traced& x, const Traced& items) {
  ir::Emitter& emit = op.emit();
  Term flat(emit, items.values);
  Traced taken = TakeItems(op, x, 0, flat.Flatten(), Selection::kAny);
  return NestUnder(items.ragged,
                   MakeLevelUniform(emit, taken, 0, flat.shape()));
}

// result[b..., k...] = x[b..., indices[b..., k...]] for ragged rows x[b...].
Traced GatherWithinRows(OpContext& op, const Traced& x, const Traced& indices) {
  ir::Emitter& emit = op.emit();
  const RaggedAxis& rows = x.ragged[0];
  auto per_index = [&](const Term& per_row) {
    return PerIndex(op, per_row.Reshape(rows.outer), indices);
  };
  Term index = Term(emit, indices.values).ToInt64();
  Term length = per_index(RowSizes(emit, rows.splits));
  Term checked(emit, op.Check((index >= 0) & (index < length), index,
                              "index {v0} at position {i} is out of range for "
                              "a row of length {v1} of " +
                                  Describe(x),
                              {index, length}));
  return PlaceItems(
      op, x,
      indices.WithValues(checked + per_index(RowStarts(emit, rows.splits))));
}

}  // namespace

Expr Gather(const Operand& x, const Operand& indices,
            const GatherOptions& options) {
  OpContext op("Gather", x.location());
  if (internal::ProbabilitiesOf(x) || masked::HaveMasks({x, indices}))
    return masked::Gather(x, indices, options);
  Named input = GetOperand(op, x, "x");
  Named ids = GetOperand(op, indices, "indices", Elements::kIntegers);
  if (!RequireRank(op, input, 1)) return {};
  const Traced& table = input.value;
  int axis = op.GetAxis(options.axis, table.rank());
  int batch_dims = options.batch_dims;
  if (!op.ok()) return {};
  if (batch_dims < 0 || batch_dims > std::min(axis, ids.value.rank())) {
    return op.Fail("batch_dims must be from 0 to the axis (" +
                   std::to_string(axis) +
                   ") and to the rank of indices, but is " +
                   std::to_string(batch_dims) + " and " + Describe(ids));
  }
  Traced matched = MatchBatch(op, ids, input, batch_dims);
  if (!op.ok()) return {};

  if (!table.is_ragged() && (!matched.is_ragged() || axis == batch_dims)) {
    return op.Result(GatherDense(op, input, matched, axis, batch_dims));
  }
  if (table.is_ragged() && axis == batch_dims && axis == table.AxisOf(0)) {
    return op.Result(GatherWithinRows(op, table, matched));
  }
  if (batch_dims > 0 || table.shape()[axis].IsVarying() ||
      (matched.is_ragged() && axis > 0)) {
    return op.Fail(
        "cannot gather along axis " + std::to_string(axis) + " when " +
        Describe(input, ids) +
        "; set batch_dims to the axis to gather within each row, or use Map");
  }
  Value checked = CheckOnAxis(op, matched.values, input, axis);
  Traced taken = Rearrange(op, table, axis, [&](Value value, int at) {
    return GatherAxis(op.emit(), value, at, checked);
  });
  return op.Result(NestUnder(matched.ragged, taken));
}

Expr ScatterAdd(const Operand& x, const Operand& indices,
                const Operand& updates) {
  OpContext op("ScatterAdd", x.location());
  if (masked::IsPadded(indices) || masked::IsPadded(updates))
    return masked::ScatterAdd(x, indices, updates);
  auto operands =
      GetOperands(op, {{"x", &x}, {"updates", &updates}}, Elements::kNumbers);
  Named ids = GetOperand(op, indices, "indices", Elements::kIntegers);
  if (!op.ok() || !RequireRank(op, operands[0], 1)) return {};
  const Traced& base = operands[0].value;
  if (base.is_ragged()) {
    return op.Fail("needs a dense value, but " + Describe(operands[0]) +
                   "; add to x.flat_values()");
  }
  ArrayRef<Size> row = ShapeOf(base.values).drop_front();
  Shape shape = Join(ids.value.shape(), row);
  Traced rows = Stretch(op, operands[1], shape, ids.value.ragged,
                        "the indexed rows are " + Describe(shape));
  Value checked = CheckOnAxis(op, ids.value.values, operands[0], 0);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  return op.Result(emit.Scatter(ir::Reduction::kSum, base.values,
                                Term(emit, checked).Flatten(),
                                FlattenLeading(emit, rows, ids.value.rank())));
}

Expr BooleanMask(const Operand& x, const Operand& mask) {
  OpContext op("BooleanMask", x.location());
  if (internal::ProbabilitiesOf(x))
    return internal::MoveProbabilities({*x.expr()}, [=](const auto& one) {
      return BooleanMask(one[0], mask);
    });
  if (masked::HaveMasks({x, mask})) return masked::Keep(BooleanMask, x, mask);
  Named input = GetOperand(op, x, "x");
  Named keep = GetOperand(op, mask, "mask", Elements::kBools);
  if (!RequireRank(op, keep, 1)) return {};
  // A vector can also choose whole rows of a ragged value.
  bool whole_rows = input.value.is_ragged() && keep.value.rank() == 1;
  Traced matched =
      whole_rows
          ? MatchLeading(op, keep, input, "mask must match the first axis of x")
          : MatchCovering(op, keep, input);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  Term chosen = TruePositions(op, {emit, matched.values});
  if (!whole_rows) {
    return op.Result(
        Value(FlattenLeading(emit, input.value, matched.rank()).At(chosen)));
  }
  return op.Result(Rearrange(op, input.value, 0, [&](Value rows, int) {
    return emit.Gather(rows, chosen);
  }));
}

}  // namespace lithe
