#include "training/loss_parts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "training/inputs.h"
#include "training/labels.h"

namespace lithe::internal {
namespace {

Expr Smoothed(const Expr& labels, const Operand& classes, double smoothing) {
  if (smoothing == 0) return labels;
  return labels * (1 - smoothing) + smoothing / Cast(classes, labels.dtype());
}

Expr BinaryLosses(const Expr& targets, const Expr& scores,
                  const LossOptions& options) {
  const Expr logits = options.from_logits ? scores : LogOdds(scores);
  if (!logits.empty()) return SigmoidCrossEntropy(targets, logits);
  const Expr p = Clip(scores, kLeastProbability, 1 - kLeastProbability);
  return -(targets * Log(p) + (1 - targets) * Log1p(-p));
}

}  // namespace

bool RequireOptions(const LossOptions& options, Takes takes) {
  const auto is_factor = [](double each) {
    return each >= 0 && std::isfinite(each);
  };
  return Require(takes.class_weights || options.class_weights.empty(),
                 "`class_weights` is for cross-entropies and focal losses; "
                 "give this loss `weights`, one for each element") &&
         Require(takes.ignore_index || !options.ignore_index,
                 "`ignore_index` is for class ids and binary labels; give "
                 "this loss a `mask`") &&
         Require(takes.alpha || !options.alpha,
                 "`alpha` is for focal losses; use `class_weights`") &&
         Require(std::ranges::all_of(options.class_weights, is_factor),
                 "`class_weights` must be finite and not negative");
}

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

bool RequireClasses(const Expr& predictions) {
  return Require(
      predictions.rank() > 0 && predictions.dim(-1).static_value() != 1,
      absl::StrFormat(
          "the predictions %s have one class, so the loss is always "
          "0. For a yes or no, use BinaryCrossEntropy",
          predictions.ToString()));
}

Expr ClassLogits(const Expr& predictions, const LossOptions& options) {
  if (options.from_logits) return predictions;
  const Expr exact = LogProbabilities(predictions);
  return exact.empty() ? Log(Maximum(predictions, kLeastProbability)) : exact;
}

Expr ClassTargets(const Expr& labels, const Expr& predictions,
                  const LossOptions& options) {
  const Operand classes =
      predictions.mask().rank() < predictions.rank()
          ? Operand(predictions.dim(-1))
          : Operand(ReduceSum(OnesLike(predictions), -1, {.keepdims = true}));
  return Smoothed(Cast(labels, predictions.dtype()), classes,
                  options.label_smoothing);
}

Expr ClassWeights(const LossOptions& options, const SizeExpr& classes,
                  DType dtype) {
  if (options.class_weights.empty()) return {};
  RequireClassCount(classes, std::ssize(options.class_weights),
                    "the length of `class_weights`");
  return Cast(Tensor::Vector(options.class_weights), dtype);
}

Expr SharesOf(const Expr& ids, const Expr& predictions,
              const LossOptions& options) {
  const Expr weights = ClassWeights(options, predictions.dim(-1), kFloat64);
  if (weights.empty()) return {};
  return AddMask(Gather(weights, ids), ReduceSum(predictions, -1).mask());
}

BinaryTerms BinaryCrossEntropyTerms(const Expr& labels, const Expr& predictions,
                                    const LossOptions& options) {
  if (!RequireSameShape(labels, predictions)) return {};
  const auto [given, scores] =
      ShareMasks(labels, predictions, options.mask, options.ignore_index);
  const std::vector<double>& weights = options.class_weights;
  if (!RequireScale(scores, options) ||
      !Require(weights.empty() || weights.size() == 2,
               "for a yes or no, `class_weights` has two factors: that of 0 "
               "and that of 1")) {
    return {};
  }
  const Expr targets =
      Smoothed(BinaryLabels(given, scores.dtype()), 2, options.label_smoothing);
  if (weights.empty()) {
    return {targets, scores, BinaryLosses(targets, scores, options)};
  }
  // The two weighted terms are a multiple of the loss for another label.
  const Expr yes = targets * weights[1];
  const Expr both = yes + (1 - targets) * weights[0];
  const Expr tilted = Select(both > 0, yes / both, targets);
  return {targets, scores, both * BinaryLosses(tilted, scores, options)};
}

Expr Divisor(const Expr& losses, const Expr& shares) {
  if (shares.empty()) return CountReal(losses);
  return ReduceSum(FillPadding(AddMask(shares, losses.mask())).flat_values());
}

Expr Reduce(const Expr& losses, const LossOptions& options,
            const Expr& shares) {
  Expr weighted = Widened(losses);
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
  std::vector totals = {sum, Divisor(weighted, shares)};
  if (is_part) totals = AllReduce(totals);
  const Expr divisor = shares.empty() ? Maximum(totals[1], 1)
                                      : Select(totals[1] > 0, totals[1], 1);
  return totals[0] / Cast(divisor, sum.dtype());
}

}  // namespace lithe::internal
