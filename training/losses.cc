#include "lithe/losses.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "training/inputs.h"
#include "training/labels.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// Keeps the logarithm of a probability finite, as in Keras.
constexpr double kLeastProbability = 1e-7;

// Whether the mask of `from` provably suits `x` too.
bool SharesAxes(const Expr& from, const Expr& x) {
  const int rank = from.mask().rank();
  if (rank > std::min(from.rank(), x.rank())) return false;
  return std::ranges::all_of(AxisRange(0, rank), [&](int axis) {
    if (from.is_ragged_axis(axis) || x.is_ragged_axis(axis)) {
      return from.is_ragged_axis(axis) == x.is_ragged_axis(axis);
    }
    return ProvablyEqual(from.dim(axis), x.dim(axis));
  });
}

Expr Reduce(const Expr& losses, const LossOptions& options) {
  Expr weighted = losses;
  if (!options.weights.empty()) {
    weighted *= AlignLeading(options.weights, losses, "the weights");
  }
  weighted = FillPadding(weighted).WithMask(weighted.mask());
  if (options.reduction == Reduction::kNone) return weighted;
  const Expr sum = ReduceSum(weighted.WithMask({}).flat_values());
  const bool is_part = DiffersByRank(sum);
  if (options.reduction == Reduction::kSum) {
    return is_part ? AllReduce(sum) : sum;
  }
  Require(!is_part || losses.rank() > 0,
          "a mean over the ranks needs a loss for each element, so that each "
          "rank counts for as many as it has, but the loss is a scalar");
  std::vector totals = {sum, CountReal(weighted)};
  if (is_part) totals = AllReduce(totals);
  return totals[0] / Cast(Maximum(totals[1], 1), sum.dtype());
}

// Checks the predictions of a cross-entropy against what the options say.
bool RequireScale(const Expr& predictions, const LossOptions& options) {
  const std::string_view source = ProbabilitySource(predictions);
  if (!options.from_logits) {
    const Expr real = FillPadding(predictions).flat_values();
    Assert(!(real < 0 || real > 1 + 1e-5),
           "from_logits is false, but the prediction {} is no probability. End "
           "the model with a softmax or sigmoid, or leave from_logits on",
           {real});
  } else if (!source.empty()) {
    FailTrace(absl::StrFormat(
        "the loss takes logits, but the predictions come from %s, so they are "
        "probabilities already. Remove that activation, or set "
        "{.from_logits = false}",
        source));
  }
  return RequireFraction("label_smoothing", options.label_smoothing);
}

Expr ClassLogits(const Expr& predictions, const LossOptions& options) {
  if (options.from_logits) return predictions;
  const Expr exact = LogProbabilities(predictions);
  return exact.empty() ? Log(Maximum(predictions, kLeastProbability)) : exact;
}

bool RequireClasses(const Expr& predictions) {
  return Require(
      predictions.rank() > 0 && predictions.dim(-1).static_value() != 1,
      absl::StrFormat(
          "the predictions %s have one class, so the loss is always "
          "0. For a yes or no, use BinaryCrossEntropy",
          predictions.ToString()));
}

Expr Smoothed(const Expr& labels, const Operand& classes, double smoothing) {
  if (smoothing == 0) return labels;
  return labels * (1 - smoothing) + smoothing / Cast(classes, labels.dtype());
}

Expr ErrorLoss(const Expr& labels, const Expr& predictions,
               const LossOptions& options, Expr of_error(const Operand&)) {
  if (!RequireSameShape(labels, predictions)) return {};
  const auto [wanted, found] = ShareMasks(labels, predictions, options.mask);
  return Reduce(of_error(found - wanted), options);
}

}  // namespace

Expr SparseCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options, Location loc) {
  Scope scope("SparseCrossEntropy", loc);
  if (!RequireClassIds(labels, predictions)) return {};
  const auto [ids, scores] = ShareMasks(labels, predictions, options.mask);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  const Expr logits = ClassLogits(scores, options);
  Expr losses = SparseSoftmaxCrossEntropy(ids, logits);
  if (const double share = options.label_smoothing; share > 0) {
    losses = losses * (1 - share) - ReduceMean(LogSoftmax(logits), -1) * share;
  }
  return Reduce(losses, options);
}

Expr CrossEntropy(const Expr& labels, const Expr& predictions,
                  const LossOptions& options, Location loc) {
  Scope scope("CrossEntropy", loc);
  if (!RequireSameShape(labels, predictions)) return {};
  const auto [given, scores] = ShareMasks(labels, predictions, options.mask);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  const Operand classes =
      scores.mask().rank() < scores.rank()
          ? Operand(scores.dim(-1))
          : Operand(ReduceSum(OnesLike(scores), -1, {.keepdims = true}));
  const Expr targets =
      Smoothed(Cast(given, scores.dtype()), classes, options.label_smoothing);
  return Reduce(SoftmaxCrossEntropy(targets, ClassLogits(scores, options)),
                options);
}

Expr BinaryCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options, Location loc) {
  Scope scope("BinaryCrossEntropy", loc);
  if (!RequireSameShape(labels, predictions)) return {};
  const auto [given, scores] = ShareMasks(labels, predictions, options.mask);
  if (!RequireScale(scores, options)) return {};
  const Expr targets =
      Smoothed(BinaryLabels(given, scores.dtype()), 2, options.label_smoothing);
  const Expr logits = options.from_logits ? scores : LogOdds(scores);
  if (!logits.empty()) {
    return Reduce(SigmoidCrossEntropy(targets, logits), options);
  }
  const Expr p = Clip(scores, kLeastProbability, 1 - kLeastProbability);
  return Reduce(-(targets * Log(p) + (1 - targets) * Log1p(-p)), options);
}

Expr MeanSquaredError(const Expr& labels, const Expr& predictions,
                      const LossOptions& options, Location loc) {
  Scope scope("MeanSquaredError", loc);
  return ErrorLoss(labels, predictions, options, Square);
}

Expr MeanAbsoluteError(const Expr& labels, const Expr& predictions,
                       const LossOptions& options, Location loc) {
  Scope scope("MeanAbsoluteError", loc);
  return ErrorLoss(labels, predictions, options, Abs);
}

Expr ReduceLoss(const Expr& losses, const LossOptions& options, Location loc) {
  Scope scope("ReduceLoss", loc);
  return Reduce(AddMask(losses, options.mask), options);
}

Expr CountReal(const Expr& values, Location loc) {
  Scope scope("CountReal", loc);
  if (values.mask().empty()) return ElementCount(values);
  return ReduceSum(FillPadding(OnesLike(values, kInt64)).flat_values());
}

Loss::Loss(Supplied* loss, LossOptions options)
    : reduction_(std::exchange(options.reduction, Reduction::kNone)),
      is_supplied_(loss == SparseCrossEntropy || loss == CrossEntropy ||
                   loss == BinaryCrossEntropy || loss == MeanSquaredError ||
                   loss == MeanAbsoluteError) {
  per_element_ = [loss, options](const Expr& labels, const Expr& predictions,
                                 Location loc) {
    return loss(labels, predictions, options, loc);
  };
}

Expr Loss::PerElement(const Expr& labels, const Expr& predictions,
                      Location loc) const {
  // Your own loss may take labels whose axes are not those of the predictions.
  auto under_both = [&](const Expr& x, const Expr& other) {
    Scope scope("loss", loc);
    return SharesAxes(other, x) ? AddMask(x, other.mask(), loc) : x;
  };
  const Expr in_line = SharesAxes(predictions, labels)
                           ? LineUpSteps(labels, predictions, loc)
                           : labels;
  return per_element_(under_both(in_line, predictions),
                      under_both(predictions, in_line), loc);
}

Expr Loss::operator()(const Expr& labels, const Expr& predictions,
                      const Expr& weights, Location loc) const {
  return ReduceLoss(PerElement(labels, predictions, loc),
                    {.reduction = reduction_, .weights = weights}, loc);
}

}  // namespace lithe
