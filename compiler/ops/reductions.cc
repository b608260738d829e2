// Ops that combine the elements along axes, or within segments.

#include "compiler/masks/rules.h"
#include "compiler/ops/groups.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Describe;
using internal::Elements;
using internal::Groups;
using internal::Iota;
using internal::Named;
using internal::OpContext;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::Term;
using internal::Traced;
using internal::ValueList;
using ir::Reduction;
using ir::Size;
using masked::Neutral;
using mlir::Value;

Expr ReduceWith(const char* name, const Operand& x, Elements elements,
                const Axes& axes, const ReduceOptions& options,
                llvm::function_ref<Term(const Groups&, Term)> formula) {
  OpContext op(name, x.location());
  auto groups = Groups::Along(op, GetOperand(op, x, "x", elements), axes);
  if (!groups) return {};
  return op.Result(
      groups->Result(formula(*groups, groups->values()), options.keepdims));
}

Term Extreme(Reduction kind, const Groups& groups, const Term& x) {
  Term extreme = groups.Reduce(kind, x);
  if (!groups.by_rows() || !x.type().IsFloat()) return extreme;
  if (groups.staged()) {
    // Each stage would share the gradient among its own ties only.
    extreme = WithGradient({x}, extreme, [&](Term g) -> ValueList {
      Term tied = x.Equals(groups.Spread(extreme)).Cast(x.type().getElement());
      return {tied * groups.Spread(g / AtLeast(groups.Sum(tied), 1))};
    });
  }
  // An infinity from an empty row would turn the next product into NaN.
  return kind == Reduction::kMax ? AtLeast(extreme, extreme.Lowest())
                                 : AtMost(extreme, extreme.Highest());
}

// The extreme float32 that stands for nothing rounds to an infinity.
Expr KeptFinite(Reduction kind, const Expr& y) {
  if (y.dtype() != kBFloat16) return y;
  const double highest = BFloat16::FromBits(0x7f7f);
  return kind == Reduction::kMax ? Maximum(y, -highest) : Minimum(y, highest);
}

Expr ReduceExtreme(const char* name, Reduction kind, Elements elements,
                   const Operand& x, const Axes& axes,
                   const ReduceOptions& options) {
  bool by_rows = false;
  const Expr extreme = ReduceWith(name, x, elements, axes, options,
                                  [&](const Groups& groups, Term values) {
                                    by_rows = groups.by_rows();
                                    return Extreme(kind, groups, values);
                                  });
  return by_rows ? KeptFinite(kind, extreme) : extreme;
}

Expr ArgExtreme(const char* name, Reduction kind, const Operand& x, int axis) {
  OpContext op(name, x.location());
  if (masked::IsPadded(x))
    return masked::ArgExtreme(kind == Reduction::kMax, x, axis);
  Named input = GetOperand(op, x, "x", Elements::kNumbers);
  auto groups = Groups::Along(op, input, axis);
  if (!groups) return {};
  ir::Emitter& emit = op.emit();
  axis = op.GetAxis(axis, input.value.rank());
  Term values = groups->values();
  int value_axis = axis - input.value.flat_axis();

  Term positions = Iota(emit, values.shape(), value_axis);
  if (groups->by_rows()) {
    ir::Shape column(values.shape().size(), 1);
    column[0] = values.shape()[0];
    positions = values.Like(
        PositionOnAxis(emit, input.value.ragged, axis).Reshape(column));
  }
  Term wins = values.Equals(groups->Spread(groups->Reduce(kind, values)));
  if (values.type().IsFloat()) wins = wins | values.Differs(values);
  Term first = groups->Reduce(Reduction::kMin,
                              Where(wins, positions, positions.Highest()));

  Value checked =
      groups->by_rows()
          ? op.Check(
                RowSizes(emit, input.value.ragged.back().splits) > 0, first,
                "row {i} is empty, so it has no extreme: " + Describe(input))
          : op.CheckSizes(
                first, values.shape()[value_axis], ir::Predicate::kGe, 1,
                "axis " + std::to_string(axis) +
                    " is empty, so it has no extreme: " + Describe(input));
  if (!op.ok()) return {};
  return op.Result(groups->Result({emit, checked}, /*keepdims=*/false));
}

// Each row is summed alone: differences of one running sum would lose digits.
// Floats add up as float64, in which a long sum stays accurate.
Value CumsumWithinRows(OpContext& op, const Traced& x,
                       const RunningOptions& options) {
  ir::Emitter& emit = op.emit();
  const RaggedAxis& rows = x.ragged.back();
  ir::TensorType type = ir::TypeOf(x.values);
  mlir::Type total = type.IsFloat() ? emit.getF64Type() : type.getElement();
  Value zeros = emit.Fill(type.WithDim(0, rows.rows()).WithElement(total), 0);
  Size active = op.FreshSymbol("active", "the number of unfinished rows");
  auto scan = ir::RaggedScanOp::create(
      emit, mlir::TypeRange{zeros.getType(), type}, mlir::ValueRange(zeros),
      mlir::ValueRange(x.values), rows.splits, active, options.reverse);

  mlir::OpBuilder::InsertionGuard guard(emit);
  ir::TensorType step = type.WithDim(0, active);
  mlir::Block* body =
      emit.createBlock(&scan.getBody(), {}, {step.WithElement(total), step},
                       {emit.getLoc(), emit.getLoc()});
  Value before = body->getArgument(0);
  Value after = emit.Add(before, emit.Cast(body->getArgument(1), total));
  Value sum = emit.Cast(options.exclusive ? before : after, type.getElement());
  ir::YieldOp::create(emit, mlir::ValueRange{after, sum});
  return scan.getResult(1);
}

// The rows of `x`, and the checked segment of each.
using SegmentFormula =
    llvm::function_ref<Term(Term rows, Value ids, Term zeros)>;

Expr ReduceSegments(const char* name, const Operand& x, Elements elements,
                    const Operand& ids, const SizeExpr& segments,
                    SegmentFormula formula) {
  OpContext op(name, x.location());
  if (masked::IsPadded(x) || masked::IsPadded(ids)) {
    return masked::Segments(x, ids, [&](const Expr& real, const Expr& labels) {
      return ReduceSegments(name, real, elements, labels, segments, formula);
    });
  }
  Named input = GetOperand(op, x, "x", elements);
  Named labels = GetOperand(op, ids, "ids", Elements::kIntegers);
  Size count = GetDim(op, segments, "the number of segments");
  Traced matched = MatchCovering(op, labels, input);
  Value checked =
      CheckIndices(op, matched.values, count,
                   "id {v0} at position {i} is out of range for {s0} segments");
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  Term rows = FlattenLeading(emit, input.value, matched.rank());
  Term zeros(emit, emit.Fill(rows.type().WithDim(0, count), 0));
  return op.Result(Value(formula(rows, Term(emit, checked).Flatten(), zeros)));
}

Term Scatter(Reduction kind, const Term& base, Value ids, const Term& rows) {
  return {base.emit(), base.emit().Scatter(kind, base, ids, rows)};
}

}  // namespace

Expr ReduceSum(const Operand& x, const Axes& axes,
               const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceSum", ReduceSum, Neutral::kZero, x, axes,
                          options);
  return ReduceWith(
      "ReduceSum", x, Elements::kNumbers, axes, options,
      [](const Groups& groups, Term values) { return groups.Sum(values); });
}

Expr ReduceMean(const Operand& x, const Axes& axes,
                const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Moment("ReduceMean", /*variance=*/false, x, axes, options);
  return ReduceWith(
      "ReduceMean", x, Elements::kFloats, axes, options,
      [](const Groups& groups, Term values) { return groups.Mean(values); });
}

Expr ReduceVariance(const Operand& x, const Axes& axes,
                    const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Moment("ReduceVariance", /*variance=*/true, x, axes,
                          options);
  return ReduceWith("ReduceVariance", x, Elements::kFloats, axes, options,
                    [](const Groups& groups, Term values) {
                      Term centred =
                          values - groups.Spread(groups.Mean(values));
                      // What rounding left of a large mean.
                      centred = centred - groups.Spread(groups.Mean(centred));
                      return groups.Mean(centred * centred);
                    });
}

Expr ReduceProd(const Operand& x, const Axes& axes,
                const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceProd", ReduceProd, Neutral::kOne, x, axes,
                          options);
  return ReduceWith("ReduceProd", x, Elements::kNumbers, axes, options,
                    [](const Groups& groups, Term values) {
                      return groups.Reduce(Reduction::kProd, values);
                    });
}

Expr ReduceMax(const Operand& x, const Axes& axes,
               const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceMax", ReduceMax, Neutral::kLowest, x, axes,
                          options);
  return ReduceExtreme("ReduceMax", Reduction::kMax, Elements::kNumbers, x,
                       axes, options);
}

Expr ReduceMin(const Operand& x, const Axes& axes,
               const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceMin", ReduceMin, Neutral::kHighest, x, axes,
                          options);
  return ReduceExtreme("ReduceMin", Reduction::kMin, Elements::kNumbers, x,
                       axes, options);
}

Expr ReduceAny(const Operand& x, const Axes& axes,
               const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceAny", ReduceAny, Neutral::kZero, x, axes,
                          options);
  return ReduceExtreme("ReduceAny", Reduction::kMax, Elements::kBools, x, axes,
                       options);
}

Expr ReduceAll(const Operand& x, const Axes& axes,
               const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceAll", ReduceAll, Neutral::kOne, x, axes,
                          options);
  return ReduceExtreme("ReduceAll", Reduction::kMin, Elements::kBools, x, axes,
                       options);
}

Expr ArgMax(const Operand& x, int axis) {
  return ArgExtreme("ArgMax", Reduction::kMax, x, axis);
}

Expr ArgMin(const Operand& x, int axis) {
  return ArgExtreme("ArgMin", Reduction::kMin, x, axis);
}

Expr Cumsum(const Operand& x, int axis, const RunningOptions& options) {
  OpContext op("Cumsum", x.location());
  if (masked::IsPadded(x)) return masked::Cumsum(x, axis, options);
  Named input = GetOperand(op, x, "x", Elements::kNumbers);
  if (!op.ok()) return {};
  const Traced& value = input.value;
  axis = op.GetAxis(axis, value.rank());
  if (!op.ok()) return {};
  if (axis < value.flat_axis()) {
    return op.Fail("axis " + std::to_string(axis) +
                   " stands before a ragged axis: " + Describe(input) +
                   "; pad with ToPadded first");
  }
  if (value.is_ragged() && axis == value.flat_axis()) {
    return op.Result(value.WithValues(CumsumWithinRows(op, value, options)));
  }
  return op.Result(
      value.WithValues(op.emit().Cumsum(value.values, axis - value.flat_axis(),
                                        options.exclusive, options.reverse)));
}

Expr SegmentSum(const Operand& x, const Operand& ids,
                const SizeExpr& segments) {
  return ReduceSegments("SegmentSum", x, Elements::kNumbers, ids, segments,
                        [](Term rows, Value segment, Term zeros) {
                          return Scatter(Reduction::kSum, zeros, segment, rows);
                        });
}

Expr SegmentMean(const Operand& x, const Operand& ids,
                 const SizeExpr& segments) {
  auto mean = [](Term rows, Value segment, Term zeros) {
    ir::Emitter& emit = rows.emit();
    ir::Shape column(rows.shape().size(), 1);
    auto integers = [&](const Size& count, int value) {
      column[0] = count;
      return Term(
          emit, emit.FillInteger(ir::TensorType::get(column, emit.getI64Type()),
                                 value));
    };
    Term ones = integers(rows.shape()[0], 1);
    Term counts =
        Scatter(Reduction::kSum, integers(zeros.shape()[0], 0), segment, ones);
    return Scatter(Reduction::kSum, zeros, segment, rows) /
           AtLeast(counts, 1).Cast(rows.type().getElement());
  };
  return ReduceSegments("SegmentMean", x, Elements::kFloats, ids, segments,
                        mean);
}

Expr SegmentMax(const Operand& x, const Operand& ids,
                const SizeExpr& segments) {
  return KeptFinite(
      Reduction::kMax,
      ReduceSegments("SegmentMax", x, Elements::kNumbers, ids, segments,
                     [](Term rows, Value segment, Term zeros) {
                       return Scatter(Reduction::kMax, zeros.Lowest(), segment,
                                      rows);
                     }));
}

Expr SegmentMin(const Operand& x, const Operand& ids,
                const SizeExpr& segments) {
  return KeptFinite(
      Reduction::kMin,
      ReduceSegments("SegmentMin", x, Elements::kNumbers, ids, segments,
                     [](Term rows, Value segment, Term zeros) {
                       return Scatter(Reduction::kMin, zeros.Highest(), segment,
                                      rows);
                     }));
}

}  // namespace lithe
