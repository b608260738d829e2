// Ops that combine the elements along axes, of which padding is none.

#include <cmath>
#include <limits>

#include "compiler/masks/steps.h"
#include "compiler/tracer/op_context.h"
#include "lithe/control_flow.h"
#include "lithe/gradients.h"
#include "lithe/masks.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

// A value that is about to be combined along some axes.
struct Along {
  Along(const Expr& x, AxisSet axes) : parts(PartsOf(x)), axes(axes) {
    if (!TraceOk()) return;
    values = parts.empty() ? x : Gate(Bare(x), AllReal(parts));
    const MaskParts touching = Touching(parts, axes);
    if (!touching.empty()) real = AllReal(touching);
  }

  Expr Filled(Neutral neutral) const {
    if (real.empty()) return values;
    return Select(real, values, ValueOf(neutral, values.dtype()));
  }
  Expr Result(const Expr& y, bool keepdims) const {
    return Attach(y, Reduced(parts, axes, keepdims));
  }

  MaskParts parts;
  AxisSet axes;
  Expr values;
  // Empty if the mask does not vary along the axes.
  Expr real;
};

// log(p / (1 - p)) for each probability of a softmax. Only the largest can be
// near 1; its complement is the sum of the others.
Expr SoftmaxLogOdds(const Expr& logits, int axis) {
  const Expr log_p = LogSoftmax(logits, axis);
  const Expr is_large = log_p > std::log(0.75);
  const Expr others = ReduceLogSumExp(Select(is_large, -HUGE_VAL, log_p), axis,
                                      {.keepdims = true});
  return log_p -
         Select(is_large, others, Log1p(-Exp(Select(is_large, -1.0, log_p))));
}

}  // namespace

Expr Reduce(const char* name, ReduceOp op, Neutral neutral, const Operand& x,
            const Axes& axes, const ReduceOptions& options) {
  OpContext context(name, x.location());
  op(Bare(x), axes, options);
  if (!TraceOk()) return {};
  const Along along(*x.expr(), SetOf(axes, x.expr()->rank()));
  Expr y = op(along.Filled(neutral), axes, options);
  if (!along.real.empty() && IsFloat(y.dtype()) &&
      (op == &ReduceMax || op == &ReduceMin)) {
    // As for an empty ragged row.
    const double limit =
        y.dtype() == kFloat64    ? std::numeric_limits<double>::max()
        : y.dtype() == kBFloat16 ? float{BFloat16::FromBits(0x7f7f)}
                                 : std::numeric_limits<float>::max();
    y = op == &ReduceMax ? Maximum(y, -limit) : Minimum(y, limit);
  }
  return along.Result(y, options.keepdims);
}

Expr Moment(const char* name, bool variance, const Operand& x, const Axes& axes,
            const ReduceOptions& options) {
  OpContext context(name, x.location());
  if (x.expr()->dtype() == kBFloat16) {
    return lithe::Cast(
        Moment(name, variance, lithe::Cast(x, kFloat32), axes, options),
        kBFloat16);
  }
  ReduceOp* op = variance ? &ReduceVariance : &ReduceMean;
  op(Bare(x), axes, options);
  if (!TraceOk()) return {};
  const Along along(*x.expr(), SetOf(axes, x.expr()->rank()));
  if (along.real.empty()) {
    return along.Result(op(along.values, axes, options), options.keepdims);
  }
  const Expr ones =
      lithe::Cast(Spread(along.real, along.values, along.axes), kInt64);
  auto mean = [&](const Expr& values, const ReduceOptions& how) {
    return ReduceSum(Select(along.real, values, 0), axes, how) /
           lithe::Cast(ReduceSum(ones, axes, how), values.dtype());
  };
  Expr values = along.values;
  if (variance) {
    // The second time takes away what rounding left of a large mean.
    for (int pass = 0; pass < 2; ++pass) {
      values = Select(along.real, values - mean(values, {.keepdims = true}), 0);
    }
    values = Square(values);
  }
  return along.Result(mean(values, options), options.keepdims);
}

Expr ArgExtreme(bool max, const Operand& x, int axis) {
  const Expr values = Bare(*x.expr());
  const Expr plain = max ? ArgMax(values, axis) : ArgMin(values, axis);
  if (!TraceOk()) return {};
  axis = FromStart(axis, values.rank());
  const Along along(*x.expr(), Bit(axis));
  if (along.real.empty()) return along.Result(plain, false);
  const Expr extreme =
      max ? ReduceMax(along.Filled(Neutral::kLowest), axis, {.keepdims = true})
          : ReduceMin(along.Filled(Neutral::kHighest), axis,
                      {.keepdims = true});
  const Expr real = Spread(along.real, values, Bit(axis));
  const Expr wins = real && (values == extreme || values != values);
  const Expr steps = IsPaddedOn(along.parts, axis) ? real : OnesLike(real);
  const Operand none = ValueOf(Neutral::kHighest, kInt64);
  const Expr first =
      along.Result(ReduceMin(Select(wins, RanksOf(steps, axis), none), axis),
                   /*keepdims=*/false);
  Assert(first != none, "a row has no real step, so it has no extreme");
  return Like(first, FillPadding(first));
}

TopKResult TopK(const Operand& x, const SizeExpr& k) {
  lithe::TopK(Bare(x), k);
  if (!TraceOk()) return {};
  const int axis = x.expr()->rank() - 1;
  const Expr compact =
      x.expr()->is_ragged() ? *x.expr() : Compact(*x.expr(), axis);
  const Along along(compact, Bit(axis));
  const auto [values, indices] = lithe::TopK(along.Filled(Neutral::kLowest), k);
  MaskParts parts = along.parts;
  for (MaskPart& part : parts) {
    if (!Has(part.axes(), axis)) continue;
    part.real = Positions(k, axis, axis + 1) <
                CountOf(Spread(part.real, compact, Bit(axis)), axis);
  }
  const Expr padded = Attach(values, parts);
  return {Like(padded, FillPadding(padded)), Like(padded, indices)};
}

Expr Cumsum(const Operand& x, int axis, const RunningOptions& options) {
  lithe::Cumsum(Bare(x), axis, options);
  if (!TraceOk()) return {};
  const Along along(*x.expr(), SetOf(axis, x.expr()->rank()));
  return Like(x, lithe::Cumsum(along.Filled(Neutral::kZero), axis, options));
}

Expr Normalize(const Operand& logits, int axis,
               const std::function<Expr(const Operand&)>& op) {
  op(Bare(logits));
  if (!TraceOk()) return {};
  const Along along(*logits.expr(), SetOf(axis, logits.expr()->rank()));
  const Expr y = op(along.Filled(Neutral::kLowest));
  return Like(logits, along.real.empty() ? y : Select(along.real, y, 0));
}

Expr Softmax(const Operand& logits, int axis, const Expr& y) {
  if (logits.expr() == nullptr) return y;
  auto logarithms = [z = *logits.expr(), axis](LogScale scale) {
    return scale == LogScale::kOdds ? SoftmaxLogOdds(z, axis)
                                    : LogSoftmax(z, axis);
  };
  return AsProbabilities(y, {"Softmax", logarithms});
}

Expr ClassCrossEntropy(bool sparse, const Operand& labels,
                       const Operand& logits) {
  auto op = sparse ? &SparseSoftmaxCrossEntropy : &SoftmaxCrossEntropy;
  Expr given = labels.ToExpr();
  Expr scores = logits.ToExpr();
  if (scores.rank() == 0 || given.rank() != scores.rank() - sparse) {
    return op(Bare(given), Bare(scores));
  }
  const int classes = scores.rank() - 1;
  given = LineUpSteps(given, scores);
  scores = AddMask(scores, given.mask());
  // A class id counts real classes.
  if (sparse && !scores.is_ragged()) scores = Compact(scores, classes);
  const Along along(scores, Bit(classes));
  if (!TraceOk()) return {};
  Expr real = AllReal(along.parts);
  if (sparse) real = ReduceAny(real, classes);
  return along.Result(
      op(Select(real, Bare(given), 0), along.Filled(Neutral::kLowest)), false);
}

Expr Segments(const Operand& x, const Operand& ids,
              const std::function<Expr(const Expr&, const Expr&)>& op) {
  const Expr values = x.ToExpr();
  const Expr labels = AddMask(ids.ToExpr(), values.mask());
  if (labels.rank() == 0) return op(Bare(values), Bare(labels));
  const Expr real = FillPadding(OnesLike(labels, kBool), false);
  return op(BooleanMask(Bare(values), real), BooleanMask(Bare(labels), real));
}

}  // namespace lithe::masked
