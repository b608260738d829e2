// Running products, extremes and log-sum-exp. One that runs from the end is the
// plain one between two reversals.

#include <cmath>

#include "compiler/formulas/lines.h"
#include "compiler/masks/steps.h"
#include "compiler/ops/operands.h"
#include "lithe/indexing_ops.h"
#include "lithe/masks.h"
#include "lithe/math_ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::Lines;
using internal::Named;
using internal::OpContext;
using internal::Term;
using ir::RunningKind;
using masked::Neutral;

// The operand of a running op, with a neutral value in its padding.
class Run {
 public:
  Run(OpContext& op, const Operand& x, Elements elements, Neutral neutral,
      int axis, bool reverse)
      : op_(op), reverse_(reverse) {
    const Named input = GetOperand(op, masked::Bare(x), "x", elements);
    if (!op.ok()) return;
    axis_ = op.GetAxis(axis, input.value.rank());
    if (op.ok() && axis_ < input.value.flat_axis()) {
      op.Fail("axis " + std::to_string(axis_) +
              " stands before a ragged axis: " + Describe(input) +
              "; pad with ToPadded first");
    }
    if (!op.ok()) return;
    x_ = op.Get(Turn(FillPadding(
        x.ToExpr(), masked::ValueOf(neutral, input.value.dtype()))));
  }

  Term values() const { return {op_.emit(), x_.values}; }
  Lines lines() const {
    const bool by_rows = x_.is_ragged() && axis_ == x_.flat_axis();
    return {axis_ - x_.flat_axis(),
            by_rows ? x_.ragged.back().splits : nullptr};
  }
  // Flat values in the order of the run, in that of the operand.
  Expr Result(const Term& flat) const {
    return Turn(op_.Result(x_.WithValues(flat)));
  }

 private:
  Expr Turn(const Expr& x) const { return reverse_ ? Reverse(x, axis_) : x; }

  OpContext& op_;
  bool reverse_;
  int axis_ = 0;
  internal::Traced x_;
};

Expr Accumulate(const char* name, RunningKind kind, const Operand& x, int axis,
                const RunningOptions& options) {
  OpContext op(name, x.location());
  const bool multiplies = kind == RunningKind::kProd;
  const Run run(op, x, multiplies ? Elements::kNumbers : Elements::kFloats,
                multiplies ? Neutral::kOne : Neutral::kLowest, axis,
                options.reverse);
  if (!op.ok()) return {};
  Term values = run.values();
  if (options.exclusive) {
    values = run.lines().Previous(values, multiplies ? 1 : -HUGE_VAL);
  }
  return masked::Like(x, run.Result(run.lines().Running(kind, values)));
}

RunningExtremeResult FindExtremes(const char* name, RunningKind kind,
                                  const Operand& x, int axis, bool reverse) {
  OpContext op(name, x.location());
  const Run run(
      op, x, Elements::kNumbers,
      kind == RunningKind::kArgMax ? Neutral::kLowest : Neutral::kHighest, axis,
      reverse);
  if (!op.ok()) return {};
  const Lines lines = run.lines();
  const Term found = lines.Running(kind, run.values());
  const Expr values = run.Result(lines.Take(run.values(), found));
  Expr indices = run.Result(found);
  if (reverse) {
    indices = TakeAlongAxis(run.Result(lines.Positions(found)), indices, axis);
  }
  if (masked::IsPadded(x)) {
    // On a padded axis, positions count real steps.
    const internal::MaskParts parts = internal::PartsOf(*x.expr());
    axis = masked::FromStart(axis, values.rank());
    if (masked::IsPaddedOn(parts, axis)) {
      const Expr real = BroadcastLike(internal::AllReal(parts), values);
      indices = TakeAlongAxis(masked::RanksOf(real, axis), indices, axis);
    }
  }
  return {masked::Like(x, values), masked::Like(x, indices)};
}

}  // namespace

Expr Cumprod(const Operand& x, int axis, const RunningOptions& options) {
  return Accumulate("Cumprod", RunningKind::kProd, x, axis, options);
}

Expr LogCumsumExp(const Operand& x, int axis, const RunningOptions& options) {
  return Accumulate("LogCumsumExp", RunningKind::kLogSumExp, x, axis, options);
}

RunningExtremeResult Cummax(const Operand& x, int axis,
                            const RunningExtremeOptions& options) {
  return FindExtremes("Cummax", RunningKind::kArgMax, x, axis, options.reverse);
}

RunningExtremeResult Cummin(const Operand& x, int axis,
                            const RunningExtremeOptions& options) {
  return FindExtremes("Cummin", RunningKind::kArgMin, x, axis, options.reverse);
}

}  // namespace lithe
