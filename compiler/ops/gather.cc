// Ops that take or update the elements at traced indices.

#include "compiler/masks/rules.h"
#include "compiler/ops/places.h"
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

// `indices` with its first `count` dims those of `x`, and all uniform.
Traced MatchBatch(OpContext& op, const Named& indices, const Named& x,
                  int count) {
  Traced result = indices.value;
  Shape dims = result.shape();
  Shape wanted = x.value.shape();
  std::string need = "the first " + std::to_string(count) +
                     " dims must match, but " + Describe(x, indices);
  for (int axis : llvm::seq(count)) {
    if (dims[axis].IsVarying() || wanted[axis].IsVarying())
      return op.Fail(need);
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
  Term checked = CheckInRows(op, {emit, indices.values},
                             per_index(RowSizes(emit, rows.splits)), x);
  return PlaceItems(
      op, x,
      indices.WithValues(checked + per_index(RowStarts(emit, rows.splits))));
}

// Dense `[batch..., own...]` indices, with a copy for each position on `dims`.
Traced RepeatPerBatch(ir::Emitter& emit, Value indices, int batch_dims,
                      ArrayRef<Size> dims) {
  ArrayRef<Size> batch = ShapeOf(indices).take_front(batch_dims);
  ArrayRef<Size> own = ShapeOf(indices).drop_front(batch_dims);
  Value spaced =
      emit.Reshape(indices, Join(Join(batch, Shape(dims.size(), 1)), own));
  return emit.Broadcast(spaced, Join(Join(batch, dims), own));
}

// The first `batch_dims` axes are uniform.
Traced GatherBatched(OpContext& op, const Named& x, const Named& ids, int axis,
                     int batch_dims) {
  const Traced& table = x.value;
  Traced matched = MatchBatch(op, ids, x, batch_dims);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const bool in_place = !matched.is_ragged() || axis == batch_dims;
  if (!table.is_ragged() && in_place) {
    return GatherDense(op, x, matched, axis, batch_dims);
  }
  if (table.is_ragged() && axis == table.AxisOf(0) && batch_dims > 0 &&
      in_place) {
    if (axis > batch_dims) {
      matched = RepeatPerBatch(
          emit, matched.values, batch_dims,
          ArrayRef(table.ragged[0].outer).drop_front(batch_dims));
    }
    return GatherWithinRows(op, table, matched);
  }
  if (batch_dims > 0 && !matched.is_ragged() && axis > table.flat_axis()) {
    // Each flat value takes the indices of its batch.
    Term own = FlattenLeading(emit, matched, batch_dims)
                   .At(LeadingIndex(emit, table.ragged, batch_dims));
    return table.WithValues(GatherDense(op, {x.role, table.values}, Value(own),
                                        axis - table.flat_axis(), 1)
                                .values);
  }
  if (table.shape()[axis].IsVarying() || (matched.is_ragged() && axis > 0) ||
      (batch_dims > 0 && axis > table.AxisOf(0))) {
    return op.Fail(
        "cannot gather along axis " + std::to_string(axis) + " when " +
        Describe(x, ids) +
        "; set batch_dims to the axis to gather within each row, or use Map");
  }
  Value checked = CheckOnAxis(op, matched.values, x, axis);
  Traced taken = Rearrange(op, table, axis, [&](Value value, int at) {
    return batch_dims == 0
               ? GatherAxis(emit, value, at, checked)
               : GatherDense(op, {x.role, value}, checked, at, batch_dims)
                     .values;
  });
  return NestUnder(matched.ragged, taken);
}

// Ragged axes that the two share become one uniform axis of their items.
Traced GatherShared(OpContext& op, Named x, Named ids, int axis,
                    int batch_dims) {
  const size_t count = PlaceOf(x.value.ragged, batch_dims).level;
  if (count == 0) return GatherBatched(op, x, ids, axis, batch_dims);
  const auto shared =
      llvm::to_vector(ArrayRef(x.value.ragged).take_front(count));
  if (!SameRaggedAxes(shared, ArrayRef(ids.value.ragged).take_front(count))) {
    return op.Fail("the shared axes must be ragged alike, but " +
                   Describe(x, ids));
  }
  ids.value = op.MatchRows(ids.value, shared, "x and indices");
  if (!op.ok()) return {};
  const int merged = x.value.AxisOf(static_cast<int>(count) - 1);
  for (Traced* value : {&x.value, &ids.value}) {
    value->ragged.erase(value->ragged.begin(), value->ragged.begin() + count);
    if (!value->is_ragged()) continue;
    value->ragged[0].outer =
        Join({shared.back().total}, value->ragged[0].outer);
  }
  Traced taken = GatherBatched(op, x, ids, axis - merged, batch_dims - merged);
  return taken ? NestUnder(shared, taken) : taken;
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
  int axis = op.GetAxis(options.axis, input.value.rank());
  int batch_dims = options.batch_dims;
  if (!op.ok()) return {};
  if (batch_dims < 0 || batch_dims > std::min(axis, ids.value.rank())) {
    return op.Fail("batch_dims must be from 0 to the axis (" +
                   std::to_string(axis) +
                   ") and to the rank of indices, but is " +
                   std::to_string(batch_dims) + " and " + Describe(ids));
  }
  return op.Result(GatherShared(op, input, ids, axis, batch_dims));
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
