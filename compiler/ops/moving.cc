// Repeat, Roll and the diagonals.

#include <algorithm>

#include "compiler/masks/steps.h"
#include "compiler/ops/broadcast.h"
#include "lithe/indexing_ops.h"
#include "lithe/masks.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace lithe {
namespace {

using namespace internal;  // NOLINT: terms, rows and the algebra of masks.
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

// With counts up to this, their sum cannot wrap.
constexpr int64_t kMostCopies = INT32_MAX;

// An op that moves slices along `axis`, on a masked value: the mask moves too.
Expr MoveWithMask(const Operand& x, int axis,
                  const std::function<Expr(const Expr&)>& move) {
  return masked::Move(x, move, [&](const Expr& from, const Expr& moved) {
    axis = masked::FromStart(axis, from.rank());
    MaskParts parts = PartsOf(from);
    for (MaskPart& part : parts) {
      if (!Has(part.axes(), axis) && !part.real.is_ragged()) continue;
      part.real = move(Spread(part.real, from, Bit(axis)));
    }
    return Attach(moved, parts);
  });
}

Value RepeatEvenly(ir::Emitter& emit, Value x, int axis, const Size& copies) {
  const Value spaced = InsertAxis(emit, x, axis + 1).values;
  return emit.Reshape(
      emit.Broadcast(spaced,
                     ir::TypeOf(spaced).WithDim(axis + 1, copies).getShape()),
      ir::TypeOf(x).WithDim(axis, copies * ShapeOf(x)[axis]).getShape());
}

// Where the copies of each slice start, for a count of each of `dims`.
RaggedAxis CopiesOf(OpContext& op, const Named& counts, const Named& x,
                    ArrayRef<Size> dims, Levels levels) {
  const Traced each =
      Stretch(op, counts, dims, levels,
              "the slices of x are " + Describe(dims) + ", as " + Describe(x));
  if (!op.ok()) return {};
  const Term wide = Term(op.emit(), each.values).ToInt64();
  const Value checked =
      op.Check((wide >= 0) & (wide <= kMostCopies), wide,
               "count {v0} at position {i} is not between 0 and " +
                   std::to_string(kMostCopies),
               Value(wide));
  return MakeRaggedAxis(op, {}, {op.emit(), checked});
}

// The real steps of each row turn among their own places.
Expr RollRealSteps(const Expr& x, const Expr& shift, int axis) {
  const MaskParts parts = PartsOf(x);
  const Expr real = masked::RealSteps(x, parts, axis);
  const Expr count = Maximum(masked::CountOf(real, axis), 1);
  const Expr turned = (masked::RanksOf(real, axis) - shift % count) % count;
  const Expr sources = Select(
      real, masked::TakeAlong(masked::RealFirst(real, axis), turned, axis),
      masked::Positions(x.dim(axis), axis, x.rank()));
  return Attach(masked::TakeAlong(Bare(x), sources, axis),
                masked::TakeAlong(parts, x, sources, axis));
}

// For each position of a line of `length`, the one that moves there.
Term TurnedBack(const Term& position, const Term& length, Value shift) {
  const Term moves =
      length.Like(shift).Apply(ir::BinaryKind::kFloorMod, length);
  const Term back = position - moves;
  return Where(back < 0, back + length, back);
}

// A diagonal of the flat values of something with `rank` axes.
struct DiagonalPlace {
  DiagonalPlace(OpContext& op, const Named& x, int rank,
                const DiagonalOptions& options)
      : offset(std::clamp(options.offset, -kFarthest, kFarthest)) {
    const int first = x.value.is_ragged() ? x.value.flat_axis() : 0;
    const int64_t rows = op.GetAxis(options.axis1, rank) - first;
    const int64_t columns = op.GetAxis(options.axis2, rank) - first;
    if (rows == columns || std::min(rows, columns) < x.value.is_ragged()) {
      op.Fail("needs two different axes, after any ragged one, but has " +
              std::to_string(options.axis1) + " and " +
              std::to_string(options.axis2) + ", and " + Describe(x));
    }
    for (int64_t axis : llvm::seq<int64_t>(rank - first)) {
      if (axis != rows && axis != columns) order.push_back(axis);
    }
    order.append({rows, columns});
  }

  // No matrix reaches so far, and arithmetic on sizes does not overflow yet.
  static constexpr int64_t kFarthest = int64_t{1} << 40;

  int64_t offset;
  // Puts the two axes last.
  llvm::SmallVector<int64_t> order;
};

// A mask stays if it ends before both axes, of a value with `rank` axes.
bool KeepsMask(const Operand& x, int rank, const DiagonalOptions& options) {
  return HasMask(x) &&
         x.expr()->mask().rank() <=
             std::min({masked::FromStart(options.axis1, rank),
                       masked::FromStart(options.axis2, rank), rank - 2});
}

}  // namespace

Expr Repeat(const Operand& x, const Operand& counts, int axis) {
  OpContext op("Repeat", x.location());
  const Operand times =
      IsPadded(counts) ? FillPadding(*counts.expr(), 1) : counts;
  if (masked::Follows(x)) {
    return MoveWithMask(
        x, axis, [=](const Expr& each) { return Repeat(each, times, axis); });
  }
  const Named input = GetOperand(op, x, "x");
  const Named given =
      GetOperand(op, times, "counts", Elements::kIntegers, kInt64);
  if (!op.ok()) return {};
  axis = op.GetAxis(axis, input.value.rank());
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const Shape dims = input.value.shape();
  if (dims[axis].IsVarying()) {
    const size_t level = PlaceOf(input.value.ragged, axis).level;
    const RaggedAxis copies =
        CopiesOf(op, given, input, ArrayRef(dims).take_front(axis + 1),
                 Levels(input.value.ragged).take_front(level + 1));
    if (!op.ok()) return {};
    Traced result = TakeItems(op, input.value, level,
                              {emit, emit.RowIds(copies.splits, copies.total)},
                              Selection::kAny);
    RaggedAxis& rows = result.ragged[level];
    rows.splits = emit.Gather(copies.splits, rows.splits);
    rows.total = copies.total;
    return op.Result(result);
  }
  if (given.value.rank() == 0) {
    const std::optional<Size> size = op.GetIfSize(times);
    const Size copies =
        CheckDim(op, size ? *size : op.GetSize(ToSize(times)), "the count");
    return op.Result(Rearrange(op, input.value, axis, [&](Value value, int at) {
      return RepeatEvenly(emit, value, at, copies);
    }));
  }
  const RaggedAxis copies = CopiesOf(op, given, input, dims[axis], {});
  return op.Result(Rearrange(op, input.value, axis, [&](Value value, int at) {
    return GatherAxis(emit, value, at,
                      emit.RowIds(copies.splits, copies.total));
  }));
}

Expr Roll(const Operand& x, const Operand& shift, int axis) {
  OpContext op("Roll", x.location());
  auto roll = [=](const Expr& each) { return Roll(each, shift, axis); };
  if (masked::Follows(x)) {
    return masked::Move(x, roll, [&](const Expr& from, const Expr& rolled) {
      const int at = masked::FromStart(axis, from.rank());
      const MaskParts parts = PartsOf(from);
      if (!masked::IsPaddedOn(parts, at)) return MoveWithMask(from, axis, roll);
      return from.is_ragged() ? LoseMask(rolled)
                              : RollRealSteps(from, shift.ToExpr(kInt64), at);
    });
  }
  const Traced input = op.Get(x);
  const Value steps = GetScalar(op, shift, "shift", kInt64);
  if (!op.ok()) return {};
  axis = op.GetAxis(axis, input.rank());
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  if (input.shape()[axis].IsVarying()) {
    const size_t level = PlaceOf(input.ragged, axis).level;
    const RaggedAxis& rows = input.ragged[level];
    const Value row = emit.RowIds(rows.splits, rows.total);
    const Term start = RowStarts(emit, rows.splits).At(row);
    const Term items =
        start + TurnedBack(Iota(emit, {rows.total}) - start,
                           RowSizes(emit, rows.splits).At(row), steps);
    return op.Result(
        TakeItems(op, input, level, items, Selection::kPermutation));
  }
  const std::optional<Size> known = op.GetIfSize(shift);
  auto turn = [&](Value value, int at) {
    const Size length = ShapeOf(value)[at];
    if (known && known->IsStatic() && length.IsStatic() && length != 0) {
      // Two slices are copied as vectors, on the last axis too.
      const int64_t moved = llvm::mod(known->constant(), length.constant());
      const Value end = SliceAxis(emit, value, at, length - moved, moved);
      return emit.Concat({end, emit.Slice(value, at, 0, length - moved)}, at);
    }
    const Term position = Iota(emit, {length});
    return GatherAxis(emit, value, at,
                      TurnedBack(position, position.Like(length), steps));
  };
  return op.Result(Rearrange(op, input, axis, turn, Selection::kPermutation));
}

Expr Diagonal(const Operand& x, const DiagonalOptions& options) {
  OpContext op("Diagonal", x.location());
  if (x.expr() && KeepsMask(x, x.expr()->rank(), options)) {
    return masked::Like(x, Diagonal(Bare(x), options));
  }
  const Named input = GetOperand(op, x, "x");
  if (!RequireRank(op, input, 2)) return {};
  const DiagonalPlace place(op, input, input.value.rank(), options);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const Term matrices(emit, emit.Transpose(input.value.values, place.order));
  const ArrayRef<Size> batch = matrices.shape().drop_back(2);
  const Size rows = matrices.shape()[batch.size()];
  const Size columns = matrices.shape().back();
  const int64_t down = std::max<int64_t>(-place.offset, 0);
  const int64_t right = std::max<int64_t>(place.offset, 0);
  const Size length = AtLeast(AtMost(rows - down, columns - right), 0);
  const Shape lines = {ir::Product(batch), length};
  const Term step = Iota(emit, lines, 1);
  const Term row = Iota(emit, lines, 0) * rows + step + down;
  const Term positions = row * columns + step + right;
  return op.Result(input.value.WithValues(
      matrices.Flatten().At(positions.Flatten()).Reshape(Join(batch, length))));
}

Expr DiagonalEmbed(const Operand& x, const DiagonalOptions& options) {
  OpContext op("DiagonalEmbed", x.location());
  if (x.expr() && KeepsMask(x, x.expr()->rank() + 1, options)) {
    return masked::Like(x, DiagonalEmbed(Bare(x), options));
  }
  const Named input = GetOperand(op, x, "x");
  if (!RequireUniformTail(op, input, 1, kMapOrPad)) return {};
  const DiagonalPlace place(op, input, input.value.rank() + 1, options);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const ArrayRef<Size> batch = ShapeOf(input.value.values).drop_back();
  // Element j of `line` stands in column j.
  const Term line(
      emit, PadAxis(emit, input.value.values, static_cast<int>(batch.size()),
                    std::max<int64_t>(place.offset, 0),
                    std::max<int64_t>(-place.offset, 0), nullptr));
  const Shape square(2, line.shape().back());
  const Term row = Iota(emit, square, 0);
  const Term is_on = (row + place.offset).Equals(Iota(emit, square, 1));
  const Term spread(emit,
                    emit.Broadcast(line.Reshape(Join(batch, {1, square[1]})),
                                   Join(batch, square)));
  return op.Result(input.value.WithValues(emit.Transpose(
      Where(is_on, spread, 0), mlir::invertPermutationVector(place.order))));
}

Expr MatrixTrace(const Operand& x, const DiagonalOptions& options) {
  OpContext op("MatrixTrace", x.location());
  return ReduceSum(Diagonal(x, options), -1);
}

Expr Eye(const SizeExpr& rows, const EyeOptions& options, Location loc) {
  OpContext op("Eye", loc);
  const Shape shape = {
      GetDim(op, rows, "the number of rows"),
      GetDim(op, options.columns.value_or(rows), "the number of columns")};
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const Term column = Iota(emit, shape, 1);
  return op.Result(
      Value((column - Iota(emit, shape, 0))
                .Equals(options.offset)
                .Cast(ElementTypeOf(options.dtype, emit.getContext()))));
}

}  // namespace lithe
