// The ops of indexing_ops.h that find and count elements.

#include "compiler/masks/steps.h"
#include "compiler/ops/broadcast.h"
#include "lithe/control_flow.h"
#include "lithe/gradients.h"
#include "lithe/indexing_ops.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using namespace internal;  // NOLINT: terms, rows and the algebra of masks.
using ir::Shape;
using ir::ShapeOf;
using mlir::Value;

// The stable order of the rows of a matrix, by their first column and then by
// later ones.
Expr OrderOfRows(const Expr& rows) {
  if (IsOne(rows, 1)) return ArgSort(Squeeze(rows, 1));
  auto refine = [](const Expr& order, const Expr& column) {
    return std::pair(Gather(order, ArgSort(Gather(column, order))),
                     std::tuple());
  };
  return std::get<0>(
      Scan(Range(rows.dim(0)), Transpose(rows), refine, {.reverse = true}));
}

// Among the slices on the first axis of a dense `x`.
UniqueResult UniqueSlices(const Expr& x, bool consecutive) {
  if (!TraceOk()) return {};
  const SizeExpr count = x.dim(0);
  SizeExpr width = 1;
  for (int axis = 1; axis < x.rank(); ++axis) width = width * x.dim(axis);
  const Expr rows = Reshape(
      x.dtype() == kBool ? Cast(x, kInt32) : StopGradient(x), {count, width});
  const Expr positions = Range(count);
  const Expr order = consecutive ? positions : OrderOfRows(rows);
  const Expr sorted = Gather(rows, order);
  const Expr is_new =
      positions == 0 ||
      ReduceAny(sorted != Gather(sorted, Maximum(positions - 1, 0)), 1);
  const Expr ranks = Cumsum(Cast(is_new, kInt64)) - 1;
  const Expr indices = BooleanMask(order, is_new);
  if (!TraceOk()) return {};
  return {Gather(x, indices), Scatter(ZerosLike(ranks), order, ranks),
          SegmentSum(OnesLike(ranks), ranks, indices.dim(0)), indices};
}

UniqueResult UniqueElements(const Expr& x, bool consecutive) {
  const Expr flat = Bare(x).flat_values();
  auto line = [](const Expr& value) {
    return Reshape(value.flat_values(), {-1});
  };
  UniqueResult found;
  if (IsPadded(x)) {
    const Expr real = line(FillPadding(OnesLike(x, kBool), false));
    const Expr places = BooleanMask(Range(real.dim(0)), real);
    found = UniqueSlices(Gather(line(flat), places), consecutive);
    found.inverse = Scatter(ZerosLike(real, kInt64), places, found.inverse);
    found.indices = Gather(places, found.indices);
  } else {
    found = UniqueSlices(line(flat), consecutive);
  }
  found.inverse = masked::Like(
      x, Bare(x).WithFlatValues(Reshape(found.inverse, flat.shape())));
  return found;
}

// `x` without the padding of its last axis.
Operand RealElements(const Operand& x) {
  if (!IsPadded(x) || x.expr()->rank() == 0) return x;
  const Expr real = FillPadding(OnesLike(x, kBool), false);
  return (real.rank() == 1 ? BooleanMask : RaggedFromMask)(Bare(x), real);
}

// How many elements the last axis of `x` has, shaped like the axes before it.
Named LastLengths(ir::Emitter& emit, const Named& x) {
  Traced rows = x.value;
  if (rows.flat_axis() < rows.rank() - 1)
    rows = MakeAxisRagged(emit, rows, rows.rank() - 1);
  const Term lengths = RowSizes(emit, rows.ragged.back().splits);
  return {"the rows of " + x.role,
          Traced(lengths.Reshape(RowGrid(rows.ragged, rows.ragged.size() - 1)),
                 Levels(rows.ragged).drop_back())};
}

}  // namespace

Expr Nonzero(const Operand& x) {
  OpContext op("Nonzero", x.location());
  const Expr given = x.ToExpr();
  const Traced input = op.Get(FillPadding(Cast(given, kBool), false));
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  Term left = TruePositions(op, {emit, input.values});
  const Shape column = {left.shape()[0], 1};
  const Shape dims = input.shape();
  if (dims.empty())
    return op.Result(emit.Fill(left.type().WithShape({column[0], 0}), 0));

  ValueList coordinates(dims.size());
  for (int axis = input.rank() - 1; axis > input.flat_axis(); --axis) {
    const Term before = Quotient(left, dims[axis]);
    coordinates[axis] = (left - before * dims[axis]).Reshape(column);
    left = before;
  }
  for (int axis : llvm::seq(input.flat_axis() + 1)) {
    coordinates[axis] =
        (input.is_ragged() ? PositionOnAxis(emit, input.ragged, axis).At(left)
                           : left)
            .Reshape(column);
  }
  return op.Result(emit.Concat(coordinates, 1));
}

UniqueResult Unique(const Operand& x, const UniqueOptions& options) {
  OpContext op("Unique", x.location());
  const Expr input = x.ToExpr();
  op.Get(Bare(input));
  if (!op.ok()) return {};
  if (!options.axis) return UniqueElements(input, options.consecutive);
  const int axis = op.GetAxis(*options.axis, input.rank());
  if (input.is_ragged() || IsPadded(input)) {
    return op.Fail(
        "compares the slices of a dense value with no mask, but x is " +
        input.ToString() + "; use ToPadded or FillPadding first");
  }
  std::vector<int> order = ListOf(Span(0, input.rank()) & ~Bit(axis));
  order.insert(order.begin(), axis);
  UniqueResult found =
      UniqueSlices(Transpose(input, order), options.consecutive);
  found.values = Gather(input, found.indices, {.axis = axis});
  return found;
}

Expr SearchSorted(const Operand& sorted, const Operand& values,
                  const SearchSortedOptions& options) {
  OpContext op("SearchSorted", sorted.location());
  const Operand real = RealElements(sorted);
  const Operand bare = Bare(values);
  const auto operands = GetOperands(op, {{"sorted", &real}, {"values", &bare}},
                                    Elements::kNumbers);
  if (!op.ok() || !RequireRank(op, operands[0], 1)) return {};
  ir::Emitter& emit = op.emit();
  const Traced& wanted = operands[1].value;
  const Term keys = Term(emit, operands[0].value.values).Flatten();
  const Term flat = Term(emit, wanted.values).Flatten();
  Value key_splits = Iota(emit, {2}) * keys.shape()[0];
  Value splits = Iota(emit, {2}) * flat.shape()[0];
  if (operands[0].value.rank() > 1) {
    const std::string need =
        "sorted must be a vector, or match values on all axes but the last";
    if (wanted.rank() != operands[0].value.rank()) {
      return op.Fail(need + ", but " + Describe(operands[0], operands[1]));
    }
    const Named rows = LastLengths(emit, operands[1]);
    const Traced lengths =
        MatchLeading(op, LastLengths(emit, operands[0]), rows, need, 0);
    if (!op.ok()) return {};
    key_splits = SplitsOf({emit, lengths.values});
    splits = SplitsOf({emit, rows.value.values});
  }
  const Value places = ir::SearchSortedOp::create(
      emit, flat.type().WithElement(emit.getI64Type()), keys, key_splits, flat,
      splits, options.right);
  return masked::Like(values, op.Result(wanted.WithValues(emit.Reshape(
                                  places, ShapeOf(wanted.values)))));
}

Expr Bincount(const Operand& x, const BincountOptions& options) {
  OpContext op("Bincount", x.location());
  const Named ids = GetOperand(op, Bare(x), "x", Elements::kIntegers);
  Expr weights = options.weights;
  if (weights.empty()) weights = OnesLike(x, kInt64);
  MatchLeading(op, GetOperand(op, Bare(weights), "weights", Elements::kNumbers),
               ids, "weights must have the shape of x", 0);
  const SizeExpr least =
      op.ResultSize(GetDim(op, options.min_length, "min_length"));
  if (!RequireRank(op, ids, 1)) return {};
  const Expr wide = AddMask(Cast(x, kInt64), weights.mask());
  const Expr real = FillPadding(wide, 0);
  Assert(real >= 0, "counts elements from 0 on, but x holds {}", {real});
  if (options.length) return SegmentSum(weights, x, *options.length);
  const Expr greatest = ReduceMax(FillPadding(wide, -1));
  return SegmentSum(weights, x,
                    MaxSize(ToSize(Maximum(greatest, -1) + 1), least));
}

}  // namespace lithe
