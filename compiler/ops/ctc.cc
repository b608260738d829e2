// The loss is a recursion over each row's frames, which autodiff reverses.

#include "lithe/ctc.h"

#include <cmath>
#include <tuple>

#include "absl/strings/str_format.h"
#include "compiler/ops/real_rows.h"
#include "compiler/tracer/probabilities.h"
#include "lithe/control_flow.h"
#include "lithe/gradients.h"
#include "lithe/nn_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::OpContext;
using internal::RealRows;

// Stands for log(0). It absorbs whatever is added to it, and unlike -inf it has
// a difference from itself, so that no derivative meets a NaN.
constexpr double kNever = -1e30;

constexpr int64_t kWidestBeam = 1 << 20;

struct Frames {
  Frames(OpContext& op, const Expr& logits, const CtcDecodeOptions& options)
      : rows(op, internal::Wide(logits), "logits", Elements::kFloats,
             options.logit_lengths, "logit_lengths") {
    internal::RefuseProbabilities(logits);
    if (!op.ok()) return;
    classes = logits.dim(2);
    blank = options.blank < 0 ? classes + options.blank : options.blank;
    const ir::Size count = op.GetSize(classes);
    const int64_t index = options.blank;
    const internal::Traced given = op.Get(rows.values());
    const mlir::Value checked = op.CheckSizes(
        given.values, count, ir::Predicate::kGt,
        index < 0 ? -(index + 1) : index,
        absl::StrFormat("the blank %d is not among the {s0} classes", index));
    if (!op.ok()) return;
    log_p = op.Result(given.WithValues(checked));
    if (options.from_logits) log_p = LogSoftmax(log_p);
  }

  RealRows rows;
  SizeExpr classes;
  SizeExpr blank;
  // `[batch, ragged, classes]`.
  Expr log_p;
};

// log(exp(a) + exp(b)). Sums of logarithms grow with the row, so they are
// float64; the correction is below log(2), and needs only `dtype`.
Expr LogAdd(const Expr& a, const Expr& b, DType dtype) {
  const Expr first = a >= b;
  const Expr high = Select(first, a, b);
  return high +
         Cast(Log1p(Exp(Cast(Select(first, b, a) - high, dtype))), kFloat64);
}

// Element i is x[i - 1], and `first` at 0.
Expr Shifted(const Expr& x, const Operand& first) {
  return Pad(x, {{1, 0}}, first)[Slice(0, x.dim(0))];
}

// The float64 log probability of one row's `labels`, given its `log_p`.
//
// Slot i of the state is for the alignments that have passed i labels and are
// on a blank, and for those that are on label i. The last slot has no label.
Expr LogProbability(const Expr& labels, const Expr& log_p,
                    const SizeExpr& blank) {
  const DType dtype = log_p.dtype();
  const Expr slots = Pad(labels, {{0, 1}}, blank);
  const Expr repeats = slots == Shifted(slots, -1);
  auto passed = [&](const Expr& on_blank, const Expr& on_label) {
    return LogAdd(on_blank, Shifted(on_label, kNever), dtype);
  };
  auto step = [&](const std::pair<Expr, Expr>& state, const Expr& frame) {
    const auto& [on_blank, on_label] = state;
    const Expr wide = Cast(Maximum(frame, kNever), kFloat64);
    const Expr ready = passed(on_blank, on_label);
    const Expr reached =
        LogAdd(on_label, Select(repeats, on_blank, ready), dtype);
    return std::pair(std::pair(ready + wide[-1], reached + wide), std::tuple());
  };
  const Expr never = FullLike(slots, kNever, kFloat64);
  const Expr start = Select(Range(slots.dim(0)) == 0, 0, never);
  const auto [on_blank, on_label] =
      Scan(std::pair(start, never), Gather(log_p, slots, {.axis = 1}), step)
          .first;
  return passed(on_blank, on_label)[-1];
}

}  // namespace

Expr CtcLoss(const Expr& labels, const Expr& logits,
             const CtcLossOptions& options, Location loc) {
  OpContext op("CtcLoss", loc);
  const RealRows targets(op, labels, "labels", Elements::kIntegers,
                         options.label_lengths, "label_lengths");
  const Frames frames(
      op, logits, {options.blank, options.from_logits, options.logit_lengths});
  if (!op.ok()) return {};
  const Expr ids = Cast(targets.values(), kInt64);
  Assert(Equal(ids.dim(0), logits.dim(0)),
         "there are {} rows of labels and {} of logits",
         {ids.dim(0), logits.dim(0)});
  Assert(
      ids >= 0 && ids < frames.classes && ids != frames.blank,
      "label {} in row {} must be one of the {} classes other than the blank, "
      "{}; mask any padding, or give label_lengths",
      {ids, RowIds(ids), frames.classes, frames.blank});
  const Expr total = Map(std::tuple(ids, frames.log_p),
                         [&](const Expr& row, const Expr& log_p) {
                           return LogProbability(row, log_p, frames.blank);
                         });
  const Expr loss = Select(total < kNever / 2,
                           options.zero_infinity ? 0 : HUGE_VAL, 0 - total);
  return frames.rows.PerRow(Cast(loss, logits.dtype()));
}

CtcDecodeResult CtcGreedyDecode(const Expr& logits,
                                const CtcDecodeOptions& options, Location loc) {
  OpContext op("CtcGreedyDecode", loc);
  const Frames frames(op, logits, options);
  if (!op.ok()) return {};
  const Expr log_p = StopGradient(frames.log_p);
  const Expr best = ArgMax(log_p);
  const Expr previous = best.WithFlatValues(Shifted(best.flat_values(), -1));
  const Expr is_new = RowPositions(best) == 0 || best != previous;
  return {
      frames.rows.PerRow(RaggedFromMask(best, is_new && best != frames.blank)),
      frames.rows.PerRow(ReduceSum(ReduceMax(log_p, 2), 1))};
}

CtcDecodeResult CtcBeamSearch(const Expr& logits,
                              const CtcBeamSearchOptions& options,
                              Location loc) {
  OpContext op("CtcBeamSearch", loc);
  const int64_t width = options.beam_width, paths = options.top_paths;
  if (paths < 1 || paths > width || width > kWidestBeam) {
    return op.Fail(absl::StrFormat(
        "needs 1 <= top_paths <= beam_width <= %d, but they are %d and %d",
        kWidestBeam, paths, width));
  }
  const Frames frames(
      op, logits, {options.blank, options.from_logits, options.logit_lengths});
  const internal::Traced log_p =
      op.Get(Cast(StopGradient(frames.log_p), kFloat64));
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const internal::RaggedAxis& rows = log_p.ragged[0];
  const ir::Shape grid = {rows.outer[0], paths};
  auto search = ir::CtcBeamSearchOp::create(
      emit, ir::TensorType::get({rows.total * paths}, emit.getI64Type()),
      ir::TensorType::get(grid, emit.getI64Type()),
      ir::TensorType::get(grid, emit.getF64Type()), log_p.values, rows.splits,
      options.blank.value(), width);
  const Expr labels = op.Result(mlir::Value(search.getLabels()));
  const Expr lengths = op.Result(mlir::Value(search.getLengths()));
  const Expr scores = op.Result(mlir::Value(search.getScores()));
  return {frames.rows.PerRow(
              RaggedFromLengths(BooleanMask(labels, labels >= 0), lengths)),
          frames.rows.PerRow(Cast(scores, logits.dtype()))};
}

}  // namespace lithe
