// Batching rules for sources, and for ops that work element by element or only
// move elements.

#include "compiler/batching/indexing.h"
#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using internal::Join;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

bool BatchSize(ir::SizeOp op, Batcher& b) {
  b.SetFlat(op, b.rows().Lengths(op.getValue()));
  return true;
}

bool BatchBindSize(ir::BindSizeOp op, Batcher& b) {
  const Value lengths = b.Flat(op.getInput());
  for (const Size& symbol : b.NewSymbols(op)) {
    b.rows().BindLengths(symbol, lengths);
  }
  b.SetFlat(op, b.emit().Fill(b.rows().FlatType(op.getType()), 0));
  return true;
}

bool BatchIota(ir::IotaOp op, Batcher& b) {
  Rows& rows = b.rows();
  const Dims shape = ShapeOf(op);
  const int axis = op.getAxis();
  const Shape flat = rows.FlatShape(shape);
  if (!rows.Varies(shape[axis])) {
    b.SetFlat(op, b.emit().Iota(flat, rows.FlatAxis(shape, axis)));
    return true;
  }
  const Value column = rows.Positions(shape, axis)
                           .Reshape(Join({flat[0]}, Shape(flat.size() - 1, 1)));
  b.SetFlat(op, b.emit().Broadcast(column, flat));
  return true;
}

bool BatchBroadcast(ir::BroadcastOp op, Batcher& b) {
  b.SetFlat(op, b.Stretched(op.getInput(), ShapeOf(op)));
  return true;
}

// The products of the runs of a shape's dims, which are uniform and varying in
// turn. The first and the last are uniform.
Shape Runs(const Rows& rows, Dims shape) {
  Shape runs = {1};
  for (const Size& dim : shape) {
    if (dim == 1) continue;
    if (rows.Varies(dim) == (runs.size() % 2 == 1)) runs.push_back(1);
    runs.back() = runs.back() * dim;
  }
  if (runs.size() % 2 == 0) runs.push_back(1);
  return runs;
}

// Whether the flat forms of two shapes have their elements in one order.
bool HaveSameOrder(const Rows& rows, Dims from, Dims to) {
  const Shape before = Runs(rows, from);
  const Shape after = Runs(rows, to);
  auto is_row_major = [](const Shape& runs) {
    return runs.size() == 1 || (runs.size() == 3 && runs[0] == 1);
  };
  if (is_row_major(before) && is_row_major(after)) return true;
  return before == after || (before.size() == 3 && after.size() == 3 &&
                             before[0] == after[0] && before[2] == after[2]);
}

bool BatchReshape(ir::ReshapeOp op, Batcher& b) {
  if (op.getType().Count() == 0 || op.getInput().getType().Count() == 0) {
    b.SetFlat(op, b.emit().Fill(b.rows().FlatType(op.getType()), 0));
    return true;
  }
  if (!HaveSameOrder(b.rows(), ShapeOf(op.getInput()), ShapeOf(op))) {
    return false;
  }
  b.SetFlat(op, b.Flat(op.getInput()));
  return true;
}

bool BatchTranspose(ir::TransposeOp op, Batcher& b) {
  const Dims shape = ShapeOf(op.getInput());
  llvm::SmallVector<int64_t> varying;
  llvm::SmallVector<int64_t> flat = {0};
  for (int64_t axis : op.getPermutation()) {
    if (b.rows().Varies(shape[axis])) {
      varying.push_back(axis);
    } else {
      flat.push_back(b.rows().FlatAxis(shape, axis));
    }
  }
  if (!llvm::is_sorted(varying)) return false;
  b.SetFlat(op, b.emit().Transpose(b.Flat(op.getInput()), flat));
  return true;
}

// For a slice or an unslice: whether all rows take the same indices.
template <typename Op>
bool BatchEvenly(Op op, Batcher& b) {
  const int axis = op.getAxis();
  if (b.rows().Varies(Dims{op.getStart(), ShapeOf(op)[axis],
                           ShapeOf(op.getInput())[axis]})) {
    return false;
  }
  mlir::cast<Op>(b.CloneFlat(op, b.Flat(op.getInput())))
      .setAxis(b.rows().FlatAxis(ShapeOf(op), axis));
  return true;
}

// Where the slice of this shape is in the whole.
template <typename Op>
Term CoordinatesOfSlice(Op op, Rows& rows, Dims slice) {
  const Term steps = OwnCoordinates(rows, slice, op.getAxis()) * op.getStep();
  if (op.getStart() == 0) return steps;
  return steps + SizeCoordinates(rows, op.getStart(), slice, op.getAxis());
}

bool BatchSlice(ir::SliceOp op, Batcher& b) {
  if (BatchEvenly(op, b)) return true;
  b.SetFlat(op, Take(b, op.getInput(), ShapeOf(op), op.getAxis(),
                     CoordinatesOfSlice(op, b.rows(), ShapeOf(op))));
  return true;
}

// Combines `updates` into the flat `base` at their coordinates on an axis.
Value Put(Batcher& b, ir::Reduction kind, Value base, Dims shape, Value updates,
          int axis, const Term& coordinates) {
  Rows& rows = b.rows();
  const Value from = Table(rows, b.Flat(updates), ShapeOf(updates), axis);
  const Term at = SourceRows(rows, shape, ShapeOf(updates), axis, coordinates);
  const Value table = Table(rows, base, shape, axis);
  return FromTable(rows, b.emit().Scatter(kind, table, at, from), shape, axis);
}

bool BatchUnslice(ir::UnsliceOp op, Batcher& b) {
  if (BatchEvenly(op, b)) return true;
  // The gradient of a sum is a plain gather.
  const ir::Reduction kind =
      op.getType().IsFloat() ? ir::Reduction::kSum : ir::Reduction::kSet;
  const Value zeros = b.emit().Fill(b.rows().FlatType(op.getType()), 0);
  b.SetFlat(op, Put(b, kind, zeros, ShapeOf(op), op.getInput(), op.getAxis(),
                    CoordinatesOfSlice(op, b.rows(), ShapeOf(op.getInput()))));
  return true;
}

// The coordinates on axis 0 of `shape` that a vector of indices gives, unless
// another axis varies.
std::optional<Term> CoordinatesOf(Batcher& b, Value indices, Dims shape) {
  if (b.rows().Varies(shape.drop_front())) return std::nullopt;
  return Term(b.emit(), b.Flat(indices)).Flatten();
}

bool BatchGather(ir::GatherOp op, Batcher& b) {
  const auto coordinates = CoordinatesOf(b, op.getIndices(), ShapeOf(op));
  if (!coordinates) return false;
  b.SetFlat(op, Take(b, op.getInput(), ShapeOf(op), 0, *coordinates));
  return true;
}

bool BatchScatter(ir::ScatterOp op, Batcher& b) {
  const auto coordinates = CoordinatesOf(b, op.getIndices(), ShapeOf(op));
  if (!coordinates) return false;
  const Value base = b.Flat(op.getBase());
  b.SetFlat(op, Put(b, op.getKind(), base, ShapeOf(op), op.getUpdates(), 0,
                    coordinates->ToInt64()));
  return true;
}

bool BatchConcat(ir::ConcatOp op, Batcher& b) {
  Rows& rows = b.rows();
  const Dims shape = ShapeOf(op);
  const int axis = op.getAxis();
  if (llvm::none_of(op.getInputs(), [&](Value input) {
        return rows.Varies(ShapeOf(input)[axis]);
      })) {
    mlir::cast<ir::ConcatOp>(b.CloneFlat(op, b.FlatOperands(op)))
        .setAxis(rows.FlatAxis(shape, axis));
    return true;
  }
  // One gather from the tables of all inputs.
  const Term own = OwnCoordinates(rows, shape, axis);
  llvm::SmallVector<Value> tables;
  std::optional<Term> at;
  Size start = 0;
  Size earlier_rows = 0;
  for (Value input : op.getInputs()) {
    const Dims part = ShapeOf(input);
    tables.push_back(Table(rows, b.Flat(input), part, axis));
    const Term within = own - SizeCoordinates(rows, start, shape, axis);
    const Term row = SourceRows(rows, part, shape, axis, within) + earlier_rows;
    at = at ? Where(within >= 0, row, *at) : row;
    start = start + part[axis];
    earlier_rows = earlier_rows + ShapeOf(tables.back())[0];
  }
  const Term joined(b.emit(), b.emit().Concat(tables, 0));
  b.SetFlat(op, FromTable(rows, joined.At(*at), shape, axis));
  return true;
}

bool BatchUpdateSlice(ir::UpdateSliceOp op, Batcher& b) {
  const Rows& rows = b.rows();
  if (rows.Varies(op.getStarts()) || rows.Varies(ShapeOf(op)) ||
      rows.Varies(ShapeOf(op.getUpdate()))) {
    return false;
  }
  mlir::cast<ir::UpdateSliceOp>(b.CloneFlat(op, b.FlatOperands(op)))
      .setStarts(Join({0}, op.getStarts()));
  return true;
}

bool BatchEachElement(Operation* op, Batcher& b) {
  b.CloneFlat(op, b.FlatOperands(op));
  return true;
}

}  // namespace

void AddTensorRules(RuleTable& rules) {
  rules.AddForAll<ir::FillOp, ir::UnaryOp, ir::BinaryOp, ir::CompareOp,
                  ir::SelectOp, ir::CastOp, ir::PolygammaOp, ir::StopGradientOp,
                  ir::TapOp>(BatchEachElement);
  rules.Add(BatchSize);
  rules.Add(BatchBindSize);
  rules.Add(BatchIota);
  rules.Add(BatchBroadcast);
  rules.Add(BatchReshape);
  rules.Add(BatchTranspose);
  rules.Add(BatchSlice);
  rules.Add(BatchUnslice);
  rules.Add(BatchGather);
  rules.Add(BatchScatter);
  rules.Add(BatchConcat);
  rules.Add(BatchUpdateSlice);
}

}  // namespace lithe::batching
