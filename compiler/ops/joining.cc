// Ops that join several values into one, or cut one into several.

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AxisPlace;
using internal::Describe;
using internal::Elements;
using internal::InsertAxis;
using internal::Levels;
using internal::Named;
using internal::OpContext;
using internal::Quotient;
using internal::RaggedAxis;
using internal::Selection;
using internal::SliceAxis;
using internal::Term;
using internal::Traced;
using internal::ValueList;
using ir::Shape;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

// The first part with the most ragged axes.
const Named& MostRagged(ArrayRef<Named> parts) {
  return *llvm::max_element(parts, [](const Named& lhs, const Named& rhs) {
    return lhs.value.ragged.size() < rhs.value.ragged.size();
  });
}

// `part` with the ragged axes of `model`, and with its dims and rows but for
// those that joining along `axis`, or along a new axis there, lets differ.
Traced Conform(OpContext& op, const Named& part, const Named& model, int axis,
               bool new_axis) {
  if (!op.ok()) return {};
  Levels levels = model.value.ragged;
  std::string found =
      &part < &model ? Describe(part, model) : Describe(model, part);
  Traced x = part.value;
  if (x.rank() != model.value.rank()) {
    return op.Fail("the ranks must match, but " + found);
  }
  for (size_t level = x.ragged.size(); level < levels.size(); ++level) {
    int ragged_axis = model.value.AxisOf(level);
    if (ragged_axis <= x.flat_axis()) break;
    x = MakeAxisRagged(op.emit(), x, ragged_axis);
  }
  if (!SameRaggedAxes(x.ragged, levels)) {
    return op.Fail("the same axes must be ragged, but " + found);
  }

  size_t shared = PlaceOf(levels, axis).level;
  if (shared > 0) {
    x = op.MatchRows(x, levels.take_front(shared),
                     model.role + " and " + part.role);
  }
  Shape wanted = model.value.shape();
  for (int other : llvm::seq<int>(
           LeadingShape(levels.take_front(shared)).size(), wanted.size())) {
    if (!op.ok() || (other == axis && !new_axis) || wanted[other].IsVarying())
      continue;
    std::string message = "axis " + std::to_string(other) +
                          " must match, but " + found + ": {s0} against {s1}";
    AxisPlace place = PlaceOf(levels, other);
    if (place.level == levels.size()) {
      x.values =
          op.MatchDim(x.values, other - x.flat_axis(), wanted[other], message);
      continue;
    }
    RaggedAxis& level = x.ragged[place.level];
    Size dim = std::exchange(level.outer[place.index], wanted[other]);
    Shape splits = {ir::Product(RowGrid(x.ragged, place.level)) + 1};
    level.splits = op.CheckSizes(level.splits, dim, ir::Predicate::kEq,
                                 wanted[other], message, {}, ArrayRef(splits));
  }
  if (!op.ok()) return {};
  return new_axis ? InsertAxis(op.emit(), x, axis) : x;
}

// The rows of all parts, one part after another, from `first_level` down.
Traced Pool(ir::Emitter& emit, ArrayRef<Traced> parts, size_t first_level) {
  Traced pool = parts[0];
  for (size_t level = first_level; level < pool.ragged.size(); ++level) {
    ValueList splits;
    Size total = 0;
    for (const Traced& part : parts) {
      const RaggedAxis& axis = part.ragged[level];
      splits.push_back(
          splits.empty()
              ? axis.splits
              : Term(emit, SliceAxis(emit, axis.splits, 0, 1, axis.rows())) +
                    total);
      total = total + axis.total;
    }
    pool.ragged[level].splits = emit.Concat(splits, 0);
    pool.ragged[level].total = total;
  }
  ValueList values;
  for (const Traced& part : parts) values.push_back(part.values);
  return pool.WithValues(emit.Concat(values, 0));
}

// Joins along a leading axis: pools the rows, then puts them in order.
Traced JoinRows(OpContext& op, ArrayRef<Traced> parts, int axis) {
  ir::Emitter& emit = op.emit();
  auto [level, index] = PlaceOf(parts[0].ragged, axis);
  Traced pool = Pool(emit, parts, level);
  if (axis == 0) {
    for (const Traced& part : parts.drop_front()) {
      pool.ragged[0].outer[0] =
          pool.ragged[0].outer[0] + part.ragged[0].outer[0];
    }
    return pool;
  }

  // Along the ragged axis itself, the rows that join are first made neighbours
  // on an axis of their own.
  bool within_rows = index == pool.ragged[level].outer.size();
  int grid_axis = index + (level > 0 ? 1 : 0);
  ValueList grids;
  Size first_row = 0;
  for (const Traced& part : parts) {
    Value grid = NumberRows(emit, part.ragged, level, first_row);
    grids.push_back(within_rows ? InsertAxis(emit, grid, grid_axis).values
                                : grid);
    first_row = first_row + part.ragged[level].rows();
  }
  Traced joined =
      TakeRows(op, pool, level, {emit, emit.Concat(grids, grid_axis)},
               Selection::kPermutation);
  if (within_rows) {
    RaggedAxis& rows = joined.ragged[level];
    rows.outer.pop_back();
    rows.splits = emit.Slice(rows.splits, 0, 0,
                             parts[0].ragged[level].rows() + 1, parts.size());
  }
  return joined;
}

// Many unrelated dims are joined in stages, so that no size is a long sum.
Value JoinValues(OpContext& op, ArrayRef<Value> values, int axis) {
  constexpr size_t kMostTerms = 16;
  llvm::SmallPtrSet<mlir::Type, kMostTerms> unknown;
  for (Value value : values) {
    if (!ir::ShapeOf(value)[axis].IsStatic()) unknown.insert(value.getType());
  }
  if (unknown.size() <= kMostTerms) return op.emit().Concat(values, axis);
  ValueList stages;
  for (size_t i = 0; i < values.size(); i += kMostTerms) {
    const Value stage =
        op.emit().Concat(values.drop_front(i).take_front(kMostTerms), axis);
    stages.push_back(op.emit().Reshape(
        stage, ir::TypeOf(stage)
                   .WithDim(axis, ir::ShapeOf(stage)[axis].Compact())
                   .getShape()));
  }
  return JoinValues(op, stages, axis);
}

// `axis` is an axis of the result, which Stack inserts into each part.
Expr JoinAlong(OpContext& op, const std::vector<Expr>& values, int axis,
               bool new_axis) {
  auto named = GetOperandList(op, values, "value", Elements::kAny);
  if (!op.ok()) return {};
  const Named& model = MostRagged(named);
  axis = op.GetAxis(axis, model.value.rank() + (new_axis ? 1 : 0));
  llvm::SmallVector<Traced> parts;
  for (const Named& part : named) {
    parts.push_back(Conform(op, part, model, axis, new_axis));
  }
  if (!op.ok()) return {};
  const Traced& first = parts[0];
  if (first.is_ragged() && axis <= first.flat_axis()) {
    return op.Result(JoinRows(op, parts, axis));
  }
  ValueList flat;
  for (const Traced& part : parts) flat.push_back(part.values);
  return op.Result(
      first.WithValues(JoinValues(op, flat, axis - first.flat_axis())));
}

// Cuts `axis` into parts of the sizes that `get_sizes` gives for its length.
std::vector<Expr> Cut(OpContext& op, const Operand& x, int axis, size_t count,
                      llvm::function_ref<Shape(const Size&)> get_sizes) {
  std::vector<Expr> parts(count);
  Named input = GetOperand(op, x, "x");
  if (op.ok()) axis = op.GetAxis(axis, input.value.rank());
  if (!op.ok()) return parts;
  Size length = input.value.shape()[axis];
  if (length.IsVarying()) {
    op.Fail("cannot cut a ragged axis into parts of one size each: " +
            Describe(input) + "; slice it instead");
    return parts;
  }
  Shape sizes = get_sizes(length);
  Size total = 0;
  for (const Size& size : sizes) total = total + size;
  std::string mismatch = "the parts add up to {s1}, but axis " +
                         std::to_string(axis) +
                         " has size {s0}: " + Describe(input);

  Size start = 0;
  for (auto [part, size] : llvm::zip(parts, sizes)) {
    auto slice = [&](Value value, int at) -> Value {
      value = op.CheckSizes(value, length, ir::Predicate::kEq, total, mismatch);
      return value ? SliceAxis(op.emit(), value, at, start, size) : value;
    };
    part = op.Result(Rearrange(op, input.value, axis, slice));
    start = start + size;
  }
  return parts;
}

}  // namespace

Expr Concat(const std::vector<Expr>& values, int axis, Location loc) {
  OpContext op("Concat", loc);
  if (masked::Follows(values)) return masked::Concat(values, axis);
  return JoinAlong(op, values, axis, /*new_axis=*/false);
}

Expr Stack(const std::vector<Expr>& values, int axis, Location loc) {
  OpContext op("Stack", loc);
  if (masked::Follows(values)) return masked::Stack(values, axis);
  return JoinAlong(op, values, axis, /*new_axis=*/true);
}

std::vector<Expr> Split(const Operand& x, const ShapeExpr& sizes, int axis) {
  OpContext op("Split", x.location());
  if (masked::Follows(x))
    return masked::Cut(
        x, axis, [=](const Expr& each) { return Split(each, sizes, axis); });
  return Cut(op, x, axis, sizes.size(), [&](const Size& length) -> Shape {
    Shape dims = op.GetShape(sizes);
    if (dims.empty()) return op.Fail("needs at least one size");
    if (llvm::count(dims, Size(-1)) > 1) {
      return op.Fail("only one size may be -1, but they are " + Describe(dims));
    }
    Size* left_over = llvm::find(dims, Size(-1));
    Size rest = length;
    for (Size& dim : dims) {
      if (&dim == left_over) continue;
      dim = CheckDim(op, dim, "the size of a part");
      rest = rest - dim;
    }
    if (left_over != dims.end()) *left_over = AtLeast(rest, 0);
    return dims;
  });
}

std::vector<Expr> SplitEvenly(const Operand& x, AnyInt count, int axis) {
  OpContext op("SplitEvenly", x.location());
  if (masked::Follows(x))
    return masked::Cut(x, axis, [=](const Expr& each) {
      return SplitEvenly(each, count, axis);
    });
  if (count < 1) return op.Fail("the number of parts must be positive");
  return Cut(op, x, axis, count, [&](const Size& length) {
    return Shape(count, Quotient(length, count.value()));
  });
}

}  // namespace lithe
