#include "compiler/batching/indexing.h"

namespace lithe::batching {
namespace {

using internal::Iota;
using internal::Join;
using internal::MoveAxes;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

// The rows that a table has for each item.
Size RowsOfItem(const Rows& rows, Dims shape, int axis) {
  return rows.Varies(shape[axis]) ? 1 : shape[axis];
}

// A number for each item, as one for each row of the table.
Term ForTable(Rows& rows, const Term& per_item, Dims shape, int axis) {
  const Size items = per_item.shape()[0];
  const Value repeated = rows.emit().Broadcast(
      per_item.Reshape({items, 1}), {items, RowsOfItem(rows, shape, axis)});
  return Term(rows.emit(), repeated).Flatten();
}

// The item of `source` with the given index on each of its varying axes. `fit`
// takes a number for each item of `target` to the shape of the result.
Term ItemAt(Rows& rows, Dims source, Dims target,
            llvm::function_ref<Term(int axis)> index,
            llvm::function_ref<Term(const Term&)> fit) {
  if (!rows.Varies(source)) return fit(rows.RowIds(target));
  std::optional<Term> place;
  for (int axis : llvm::seq<int>(source.size())) {
    if (!rows.Varies(source[axis])) continue;
    if (place) {
      place = *place * fit(rows.ForItems(rows.Lengths(source[axis]), target));
    }
    place = place ? *place + index(axis) : index(axis);
  }
  return *place + fit(rows.ForItems(rows.Starts(source), target));
}

}  // namespace

Value Table(Rows& rows, Value flat, Dims shape, int axis) {
  if (rows.Varies(shape[axis])) return flat;
  const Value moved =
      MoveAxes(rows.emit(), flat, rows.FlatAxis(shape, axis), 1, 1);
  const Dims dims = ShapeOf(moved);
  return rows.emit().Reshape(moved,
                             Join({dims[0] * dims[1]}, dims.drop_front(2)));
}

Value FromTable(Rows& rows, Value table, Dims shape, int axis) {
  const Dims rest = ShapeOf(table).drop_front();
  const Size items = rows.Items(shape);
  ir::Emitter& emit = rows.emit();
  if (rows.Varies(shape[axis])) return emit.Reshape(table, Join({items}, rest));
  return MoveAxes(emit, emit.Reshape(table, Join({items, shape[axis]}, rest)),
                  1, 1, rows.FlatAxis(shape, axis));
}

Term TableSplits(Rows& rows, Dims shape, int axis) {
  return rows.Splits(shape) * RowsOfItem(rows, shape, axis);
}

Term OwnCoordinates(Rows& rows, Dims shape, int axis) {
  if (rows.Varies(shape[axis])) return rows.Positions(shape, axis);
  return Iota(rows.emit(), {rows.Items(shape), shape[axis]}, 1).Flatten();
}

Term SizeCoordinates(Rows& rows, const Size& size, Dims shape, int axis) {
  if (rows.Varies(size)) {
    return ForTable(rows, rows.ForItems(rows.Lengths(size), shape), shape,
                    axis);
  }
  ir::Emitter& emit = rows.emit();
  const Size count = rows.Items(shape) * RowsOfItem(rows, shape, axis);
  return {emit, emit.Broadcast(emit.SizeValue(size), {count})};
}

Term SourceItems(Rows& rows, Dims source, Dims target) {
  return ItemAt(
      rows, source, target,
      [&](int axis) { return rows.Positions(target, axis); },
      [](const Term& per_item) { return per_item; });
}

Term SourceRows(Rows& rows, Dims source, Dims target, int axis,
                const Term& coordinates) {
  auto fit = [&](const Term& per_item) {
    return ForTable(rows, per_item, target, axis);
  };
  auto index = [&](int each) {
    return each == axis ? coordinates : fit(rows.Positions(target, each));
  };
  if (rows.Varies(source[axis])) {
    return ItemAt(rows, source, target, index, fit);
  }
  const Term item = rows.Varies(target[axis])
                        ? ItemAt(rows, source, target, index, fit)
                        : fit(Iota(rows.emit(), {rows.Items(target)}));
  return item * source[axis] + coordinates;
}

Value Take(Batcher& b, Value value, Dims target, int axis,
           const Term& coordinates) {
  Rows& rows = b.rows();
  const Value whole = b.Of(value);
  if (b.IsShared(value)) {
    const Term table(b.emit(), MoveAxes(b.emit(), whole, axis, 1, 0));
    return FromTable(rows, table.At(coordinates), target, axis);
  }
  const Dims source = ShapeOf(value);
  const Term table(b.emit(), Table(rows, whole, source, axis));
  const Term at = SourceRows(rows, source, target, axis, coordinates.ToInt64());
  return FromTable(rows, table.At(at), target, axis);
}

Term Positions(Rows& rows, Dims shape) {
  ir::Emitter& emit = rows.emit();
  const Shape flat = rows.FlatShape(shape);
  auto fit = [&](const Term& per_item) {
    return per_item.Reshape(Join({flat[0]}, Shape(flat.size() - 1, 1)));
  };
  Term position(emit,
                emit.Fill(ir::TensorType::get(flat, emit.getI64Type()), 0));
  for (int axis : llvm::seq<int>(shape.size())) {
    if (rows.Varies(shape[axis])) {
      position =
          position * fit(rows.ForItems(rows.Lengths(shape[axis]), shape));
      position = position + fit(rows.Positions(shape, axis));
    } else if (shape[axis] != 1) {
      position = position * shape[axis];
      position = position + Iota(emit, flat, rows.FlatAxis(shape, axis));
    }
  }
  return position;
}

Term JoinedSplits(Batcher& b, Value splits) {
  const Shape parts = {ShapeOf(splits)[0] - 1};
  const Term part = OwnCoordinates(b.rows(), parts, 0);
  const Term ends(b.emit(), Take(b, splits, parts, 0, part + 1));
  return SplitsOf((ends - Take(b, splits, parts, 0, part)).Flatten());
}

}  // namespace lithe::batching
