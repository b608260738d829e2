#include "compiler/ops/rows.h"

#include <algorithm>

namespace lithe::internal {

using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

static size_t OuterAxes(const RaggedAxis& level) { return level.outer.size(); }

Shape LeadingShape(Levels levels) {
  Shape shape;
  for (const RaggedAxis& level : levels) {
    llvm::append_range(shape, level.outer);
    shape.push_back(Size::Varying());
  }
  return shape;
}

bool SameRaggedAxes(Levels lhs, Levels rhs) {
  return std::ranges::equal(lhs, rhs, {}, OuterAxes, OuterAxes);
}

AxisPlace PlaceOf(Levels levels, int axis) {
  AxisPlace place{0, static_cast<size_t>(axis)};
  while (place.level < levels.size() &&
         place.index > levels[place.level].outer.size()) {
    place.index -= levels[place.level++].outer.size() + 1;
  }
  return place;
}

Shape RowGrid(Levels levels, size_t level) {
  if (level == 0) return levels[0].outer;
  return Join({levels[level - 1].total}, levels[level].outer);
}

Term RowStarts(ir::Emitter& emit, Value splits) {
  return {emit, emit.Slice(splits, 0, 0, ShapeOf(splits)[0] - 1)};
}

Term RowSizes(ir::Emitter& emit, Value splits) {
  return {emit, LengthsOfSplits(emit, splits)};
}

Term SplitsOf(const Term& lengths) {
  return {lengths.emit(), SplitsOfLengths(lengths.emit(), lengths.Flatten())};
}

Term LastSplit(const Term& splits) {
  ir::Emitter& emit = splits.emit();
  return Term(emit, emit.Slice(splits, 0, splits.shape()[0] - 1, 1))
      .Reshape({});
}

Size Longest(OpContext& op, const Term& lengths) {
  Term greatest(op.emit(),
                op.emit().Reduce(ir::Reduction::kMax, lengths.Flatten(), {0}));
  return op.BindSize(AtLeast(greatest.Reshape({}).ToInt64(), 0), "longest",
                     "the length of the longest row");
}

RaggedAxis MakeRaggedAxis(OpContext& op, ArrayRef<Size> outer,
                          const Term& lengths, std::optional<Size> total) {
  Term splits = SplitsOf(lengths);
  if (!total) {
    total = op.BindSize(LastSplit(splits), "total",
                        "the number of steps in all rows");
  }
  return {Shape(outer), splits, *total};
}

Term LeadingIndex(ir::Emitter& emit, Levels levels, int count) {
  AxisPlace last = PlaceOf(levels, count - 1);
  std::optional<Term> index;
  for (size_t level = levels.size(); level-- > last.level;) {
    ArrayRef<Size> dropped = levels[level].outer;
    if (level == last.level) {
      if (last.index == dropped.size()) break;
      dropped = dropped.drop_front(last.index + 1);
    }
    Term rows(emit, emit.RowIds(levels[level].splits, levels[level].total));
    index = index ? rows.At(*index) : rows;
    Size rows_per_index = ir::Product(dropped);
    if (rows_per_index != 1) index = Quotient(*index, rows_per_index);
  }
  return index ? *index : Iota(emit, {levels.back().total});
}

Term PositionOnAxis(ir::Emitter& emit, Levels levels, int axis) {
  Term index = LeadingIndex(emit, levels, axis + 1);
  if (axis == 0) return index;
  AxisPlace place = PlaceOf(levels, axis);
  const RaggedAxis& level = levels[place.level];
  if (place.index < level.outer.size()) {
    return index.Apply(ir::BinaryKind::kFloorMod, level.outer[place.index]);
  }
  return index - Term(emit, level.splits).At(LeadingIndex(emit, levels, axis));
}

Value KeptIndex(ir::Emitter& emit, Levels levels, ArrayRef<bool> kept) {
  Shape dims = LeadingShape(levels);
  int first_dropped = llvm::find(kept, false) - kept.begin();
  std::optional<Term> index;
  if (first_dropped > 0) index = LeadingIndex(emit, levels, first_dropped);
  for (int axis : llvm::seq<int>(first_dropped, dims.size())) {
    if (!kept[axis]) continue;
    Term position = PositionOnAxis(emit, levels, axis);
    index = index ? *index * dims[axis] + position : position;
  }
  return index ? Value(*index) : Value();
}

Value LeadingSplits(ir::Emitter& emit, Levels levels, int count) {
  AxisPlace place = PlaceOf(levels, count);
  const RaggedAxis& first = levels[place.level];
  ArrayRef<Size> merged = ArrayRef(first.outer).drop_front(place.index);
  Term splits(emit, first.splits);
  if (ir::Product(merged) != 1) {
    Shape grid = RowGrid(levels, place.level);
    Size groups = ir::Product(ArrayRef(grid).drop_back(merged.size()));
    splits = splits.At(Iota(emit, {groups + 1}) * ir::Product(merged));
  }
  for (const RaggedAxis& level : levels.drop_front(place.level + 1)) {
    splits = Term(emit, level.splits).At(splits * ir::Product(level.outer));
  }
  return splits;
}

Term FlattenLeading(ir::Emitter& emit, const Traced& x, int count) {
  ArrayRef<Size> dims = ShapeOf(x.values);
  int merged = count - x.flat_axis();
  return Term(emit, x.values)
      .Reshape(Join({ir::Product(dims.take_front(merged))},
                    dims.drop_front(merged)));
}

Traced MakeAxisRagged(ir::Emitter& emit, const Traced& x, int axis) {
  llvm::SmallVector<bool> ragged;
  for (const Size& dim : x.shape()) ragged.push_back(dim.IsVarying());
  ragged[axis] = true;
  return MakeRagged(emit, x, ragged);
}

Traced MakeLevelUniform(ir::Emitter& emit, Traced x, size_t level,
                        ArrayRef<Size> dims) {
  if (level + 1 < x.ragged.size()) {
    x.ragged[level + 1].outer = Join(dims, x.ragged[level + 1].outer);
  } else {
    Shape shape = Join(dims, ShapeOf(x.values).drop_front());
    if (level > 0) shape = Join({x.ragged[level - 1].total}, shape);
    x.values = emit.Reshape(x.values, shape);
  }
  x.ragged.erase(x.ragged.begin() + level);
  return x;
}

Traced NestUnder(Levels levels, Traced x) {
  if (levels.empty()) return x;
  if (x.is_ragged()) x.ragged[0].outer.erase(x.ragged[0].outer.begin());
  x.ragged.insert(x.ragged.begin(), levels.begin(), levels.end());
  return x;
}

Term TruePositions(OpContext& op, const Term& mask) {
  // Each position is a row of one item or none.
  Term splits = SplitsOf(mask.ToInt64());
  Size count =
      op.BindSize(LastSplit(splits), "kept", "the number of true elements");
  return {op.emit(), op.emit().RowIds(splits, count)};
}

Traced TakeItems(OpContext& op, Traced x, size_t level, const Term& items,
                 Selection selection) {
  ir::Emitter& emit = op.emit();
  if (level + 1 == x.ragged.size()) {
    return x.WithValues(emit.Gather(x.values, items));
  }
  const Shape& outer = x.ragged[level + 1].outer;
  Size count = items.shape()[0];
  Size rows_per_item = ir::Product(outer);
  Term rows = items;
  if (rows_per_item != 1) {
    rows = Iota(emit, {count, rows_per_item}, 1) +
           (items * rows_per_item).Reshape({count, 1});
  }
  return TakeRows(op, x, level + 1, rows.Reshape(Join({count}, outer)),
                  selection);
}

Traced TakeRanges(OpContext& op, const Traced& x, size_t level,
                  ArrayRef<Size> outer, const Term& starts, const Term& lengths,
                  int64_t step, Selection selection) {
  ir::Emitter& emit = op.emit();
  std::optional<Size> total;
  if (selection == Selection::kPermutation) total = x.ragged[level].total;
  RaggedAxis axis = MakeRaggedAxis(op, outer, lengths, total);
  Term shifts = starts - RowStarts(emit, axis.splits) * step;
  Term items = Iota(emit, {axis.total}) * step +
               shifts.At(emit.RowIds(axis.splits, axis.total));
  Traced result = TakeItems(op, x, level, items, selection);
  result.ragged[level] = axis;
  return result;
}

Traced TakeRows(OpContext& op, const Traced& x, size_t level, const Term& rows,
                Selection selection) {
  ir::Emitter& emit = op.emit();
  Value splits = x.ragged[level].splits;
  Term taken = rows.Flatten();
  Traced result =
      TakeRanges(op, x, level, rows.shape().drop_front(level > 0 ? 1 : 0),
                 Term(emit, splits).At(taken), RowSizes(emit, splits).At(taken),
                 1, selection);
  if (level > 0 || !rows.shape().empty()) return result;
  // A single row is not ragged.
  return MakeLevelUniform(emit, result, 0, {result.ragged[0].total});
}

Term NumberRows(ir::Emitter& emit, Levels levels, size_t level,
                const Size& first) {
  Shape grid = RowGrid(levels, level);
  Term rows = Iota(emit, {ir::Product(grid)});
  return (first == 0 ? rows : rows + first).Reshape(grid);
}

Traced Rearrange(OpContext& op, const Traced& x, int axis, MoveAlongAxis move,
                 Selection selection) {
  if (!op.ok()) return {};
  AxisPlace place = PlaceOf(x.ragged, axis);
  if (place.level == x.ragged.size()) {
    return x.WithValues(move(x.values, axis - x.flat_axis()));
  }
  Value rows = NumberRows(op.emit(), x.ragged, place.level);
  Value moved = move(rows, place.index + (place.level > 0 ? 1 : 0));
  if (!moved) return {};
  if (moved == rows) return x;
  return TakeRows(op, x, place.level, Term(op.emit(), moved), selection);
}

Traced InsertAxis(ir::Emitter& emit, Traced x, int axis) {
  AxisPlace place = PlaceOf(x.ragged, axis);
  if (place.level < x.ragged.size()) {
    Shape& outer = x.ragged[place.level].outer;
    outer.insert(outer.begin() + place.index, Size(1));
    return x;
  }
  Shape shape(ShapeOf(x.values));
  shape.insert(shape.begin() + (axis - x.flat_axis()), Size(1));
  return x.WithValues(emit.Reshape(x.values, shape));
}

}  // namespace lithe::internal
