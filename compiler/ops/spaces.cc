#include "compiler/ops/spaces.h"

#include <numeric>

#include "compiler/masks/steps.h"
#include "compiler/ops/rows.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"

namespace lithe::internal {
namespace {

using masked::Positions;

// Rows of `table`, from `start` on, are the inputs of each output.
Outputs MakeOutputs(const Expr& table, const Expr& start, const Expr& position,
                    const Expr& old_length, const Expr& new_length,
                    bool may_be_empty) {
  if (!TraceOk()) return {.take = [](const Expr&) { return Expr(); }};
  Outputs outputs;
  outputs.old_length = BroadcastLike(old_length, position);
  outputs.new_length = Maximum(BroadcastLike(new_length, position), 1);
  // Outputs in the padding repeat the last real one.
  outputs.position = Minimum(position, outputs.new_length - 1);
  std::vector<std::pair<SizeExpr, SizeExpr>> spare(table.rank());
  if (may_be_empty) spare[0].second = MaxSize(1 - table.dim(0), 0);
  outputs.take = [table = Pad(table, spare),
                  start = BroadcastLike(start, position),
                  length = outputs.old_length,
                  may_be_empty](const Expr& index) {
    const Expr count = WithRank(length, index.rank());
    const Expr row =
        WithRank(start, index.rank()) + Clip(index, 0, Maximum(count - 1, 0));
    if (!may_be_empty) return Gather(table, row);
    const Expr taken = Gather(table, Select(count > 0, row, 0));
    return Select(WithRank(length > 0, taken.rank()), taken, ZerosLike(taken));
  };
  return outputs;
}

// Moves `axis` to stand at `to`, which is not after it, or else back.
std::vector<int> Moving(int rank, int axis, int to, bool back) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + to, order.begin() + (back ? to + 1 : axis),
              order.begin() + axis + 1);
  return order;
}

// Whether an axis can be empty while its result is not.
bool MayNeedZeros(const SizeExpr& from, const SizeExpr& to) {
  return !ProvablyEqual(MaxSize(from, MinSize(to, 1)), from) &&
         !ProvablyEqual(MaxSize(from * 1024, to), from * 1024);
}

}  // namespace

Expr Outputs::Between(const Expr& begin, const Expr& end) {
  const Expr counts = Maximum(end - begin, 1);
  const Expr rows =
      RaggedFromLengths(Zeros({ToSize(ReduceSum(counts))}, kBool), counts);
  return RowPositions(rows) + ExpandDims(begin, 1);
}

Spaces::Spaces(OpContext& op, const Expr& x, int end, double fill)
    : op_(op), values_(x) {
  if (!op.ok() || !IsPadded(x)) return;
  values_ = Bare(x);
  MaskParts own;
  for (const MaskPart& part : PartsOf(x)) {
    const bool of_rows = (part.axes() & ~Bit(0)) == 0;
    (of_rows ? row_parts_ : own).push_back(part);
    if (!of_rows && (Has(part.padded, 0) || (part.axes() & ~Span(0, end)))) {
      op.Fail("cannot follow the mask " + x.mask().ToString() +
              ", which must be over [batch, space...]; use FillPadding");
    }
  }
  if (!op.ok()) return;
  values_ = FillPadding(x, x.dtype() == kBool   ? Operand(false)
                           : IsFloat(x.dtype()) ? Operand(fill)
                                                : Operand(0));
  if (own.empty()) return;
  if (x.is_ragged()) {
    const int leading = op.Get(values_).flat_axis() + 1;
    values_ = RaggedFromMask(
        values_, WithRank(Spread(AllReal(own), x, Span(0, leading)), leading));
    return;
  }
  AxisSet padded = 0;
  for (const MaskPart& part : own) padded |= part.axes() & ~Bit(0);
  const Expr real = Spread(AllReal(own), x, padded | Bit(0));
  for (int axis : ListOf(padded)) {
    const Expr line =
        ReduceAny(real, ListOf(padded & ~Bit(axis)), {.keepdims = true});
    values_ = masked::TakeAlong(values_, masked::RealFirst(line, axis), axis);
    lengths_[axis] = WithRank(masked::CountOf(line, axis), 1);
  }
}

bool Spaces::IsUniform(int axis) const {
  return !lengths_.contains(axis) && !values_.is_ragged_axis(axis);
}

Expr Spaces::Length(int axis) const {
  if (IsUniform(axis)) return values_.dim(axis);
  return values_.is_ragged() ? RowLengths(values_) : lengths_.at(axis);
}

void Spaces::ResampleRagged(
    const NewLength& length,
    const std::function<Expr(const Outputs&)>& formula) {
  const Expr old_lengths = Reshape(RowLengths(values_).flat_values(), {-1});
  const Expr new_lengths = length.of_rows
                               ? length.of_rows(old_lengths)
                               : FullLike(old_lengths, length.of_axis);
  Traced result = op_.Get(values_);
  const Term counts(op_.emit(), op_.Get(new_lengths).values);
  if (!op_.ok()) return;
  RaggedAxis& rows = result.ragged.back();
  const Expr starts =
      op_.Result(mlir::Value(RowStarts(op_.emit(), rows.splits)));
  std::optional<ir::Size> total;
  if (!length.of_rows) total = rows.rows() * op_.GetSize(length.of_axis);
  rows = MakeRaggedAxis(op_, rows.outer, counts, total);
  const Expr row = op_.Result(op_.emit().RowIds(rows.splits, rows.total));
  const Expr position =
      Range(row.dim(0)) - Gather(op_.Result(rows.splits), row);
  const Expr flat = formula(
      MakeOutputs(values_.flat_values(), Gather(starts, row), position,
                  Gather(old_lengths, row), Gather(new_lengths, row), true));
  result.values = op_.Get(flat).values;
  if (!op_.ok()) return;
  if (!length.of_rows) {
    result = MakeLevelUniform(op_.emit(), result, result.ragged.size() - 1,
                              Join(rows.outer, {op_.GetSize(length.of_axis)}));
  }
  values_ = op_.Result(result);
}

void Spaces::Resample(int axis, const NewLength& length,
                      const std::function<Expr(const Outputs&)>& formula) {
  if (!op_.ok()) return;
  if (values_.is_ragged_axis(axis)) return ResampleRagged(length, formula);
  // A uniform axis after the ragged ones is one of the flat values.
  const int at = axis - op_.Get(values_).flat_axis();
  const bool by_rows = !IsUniform(axis);
  const Expr flat = values_.flat_values();
  const int first = by_rows ? 1 : 0;
  Expr table = Transpose(flat, Moving(flat.rank(), at, first, false));
  ShapeExpr dims = table.shape();
  if (!op_.ok()) return;
  const SizeExpr from = dims[first];
  const SizeExpr& to = length.of_axis;
  Expr y;
  if (!by_rows) {
    y = formula(MakeOutputs(table, SizeExpr(0), Range(to), from, to,
                            MayNeedZeros(from, to)));
  } else {
    const SizeExpr rows = dims[0];
    auto each = [&](const Expr& value) {
      return Reshape(BroadcastTo(WithRank(value, 2), {rows, to}), {rows * to});
    };
    const Expr old_lengths = lengths_.at(axis);
    const Expr new_lengths =
        length.of_rows ? length.of_rows(old_lengths) : Expr(to);
    ShapeExpr joined(dims.begin() + 1, dims.end());
    joined[0] = rows * from;
    y = formula(MakeOutputs(Reshape(table, joined), each(Range(rows) * from),
                            each(Positions(to, 1, 2)), each(old_lengths),
                            each(new_lengths), true));
    if (!op_.ok()) return;
    dims = y.shape();
    dims[0] = to;
    dims.insert(dims.begin(), rows);
    y = Reshape(y, dims);
    lengths_[axis] = new_lengths;
    if (!length.of_rows) lengths_.erase(axis);
  }
  values_ = values_.WithFlatValues(
      Transpose(y, Moving(flat.rank(), at, first, true)));
}

void Spaces::Replace(
    const Expr& values,
    const std::function<Expr(int axis, const Expr&)>& new_lengths) {
  values_ = values;
  for (auto& [axis, lengths] : lengths_) lengths = new_lengths(axis, lengths);
}

Expr Spaces::Result() const {
  if (!op_.ok()) return {};
  MaskParts parts = row_parts_;
  MaskPart space{.displaced = true};
  const int rank = values_.rank();
  for (const auto& [axis, lengths] : lengths_) {
    const Expr real =
        Positions(values_.dim(axis), axis, rank) < WithRank(lengths, rank);
    space.real = space.real.empty() ? real : space.real && real;
    space.padded |= Bit(axis);
  }
  if (space.padded != 0) parts.push_back(space);
  const Expr y = op_.Result(op_.Get(values_));
  return parts.empty() ? y : Attach(y, parts);
}

int CountSpaceAxes(OpContext& op, const Operand& x, Elements elements) {
  const Named input = GetOperand(op, Bare(x), "x", elements);
  if (!op.ok()) return 0;
  const int axes = input.value.rank() - 2;
  if (axes < 1) {
    op.Fail("needs [batch, space..., channels], but " + Describe(input));
  } else if (input.value.is_ragged() &&
             (axes > 1 || input.value.flat_axis() != 1)) {
    op.Fail("only [batch, ragged, channels] may be ragged, but " +
            Describe(input) + "; " + kMapOrPad);
  }
  return op.ok() ? axes : 0;
}

Expr NumberPlaces(OpContext& op, const Operand& x) {
  if (IsPadded(x)) return op.Fail("does not take a mask; use FillPadding");
  const mlir::Value input = op.GetDense(x, "x");
  if (!op.ok()) return {};
  ir::Shape dims(ir::ShapeOf(input));
  dims.front() = dims.back() = 1;
  return op.Result(
      mlir::Value(Iota(op.emit(), {ir::Product(dims)}).Reshape(dims)));
}

std::string NeedsOnePerAxis(std::string_view what, size_t axes, size_t found) {
  return "needs one " + std::string(what) + " for each of " +
         std::to_string(axes) + " space axes, or one for all, but has " +
         std::to_string(found);
}

ShapeExpr GetSpaceDims(OpContext& op, const ShapeExpr& size, int axes) {
  if (size.size() != 1 && std::ssize(size) != axes) {
    return op.Fail(NeedsOnePerAxis("size", axes, size.size()));
  }
  ShapeExpr dims;
  for (int axis : llvm::seq(axes)) {
    dims.push_back(op.ResultSize(
        GetDim(op, size[size.size() == 1 ? 0 : axis], "the size")));
  }
  return dims;
}

}  // namespace lithe::internal
