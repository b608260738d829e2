#include "lithe/losses.h"

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/nn_ops.h"
#include "training/inputs.h"
#include "training/labels.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// Keeps the logarithm of a probability finite, as in Keras.
constexpr double kLeastProbability = 1e-7;

Expr MaskOf(const Expr& labels, const Expr& predictions,
            const LossOptions& options) {
  return BothMasks(BothMasks(labels.mask(), predictions.mask()), options.mask);
}

// `mask` already includes that of the options.
Expr Reduce(const Expr& losses, const Expr& mask, const LossOptions& options) {
  Expr weighted = losses;
  if (!options.weights.empty()) {
    weighted *= AlignLeading(options.weights, losses, "the weights");
  }
  weighted = FillMasked(weighted, mask).WithMask(mask);
  if (options.reduction == Reduction::kNone) return weighted;
  const Expr sum = ReduceSum(weighted.flat_values());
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
bool RequireScale(const Expr& predictions, const Expr& mask,
                  const LossOptions& options) {
  const std::string_view producer = predictions.producer();
  if (!options.from_logits) {
    const Expr real = FillMasked(predictions, mask).flat_values();
    Assert(!(real < 0 || real > 1 + 1e-5),
           "from_logits is false, but the prediction {} is no probability. End "
           "the model with a softmax or sigmoid, or leave from_logits on",
           {real});
  } else if (producer == "Softmax" || producer == "Sigmoid") {
    FailTrace(absl::StrFormat(
        "the loss takes logits, but the predictions come from %s, so they are "
        "probabilities already. Remove that activation, or set "
        "{.from_logits = false}",
        producer));
  }
  return RequireFraction("label_smoothing", options.label_smoothing);
}

Expr ClassLogits(const Expr& predictions, const LossOptions& options) {
  if (options.from_logits) return predictions;
  return Log(Maximum(predictions, kLeastProbability));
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
  const Expr mask = MaskOf(labels, predictions, options);
  return Reduce(of_error(predictions - FillMasked(labels, mask)), mask,
                options);
}

}  // namespace

Expr SparseCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options, Location loc) {
  Scope scope("SparseCrossEntropy", loc);
  if (!RequireClassIds(labels, predictions)) return {};
  const Expr mask = MaskOf(labels, predictions, options);
  if (!RequireClasses(predictions) ||
      !RequireScale(predictions, mask, options)) {
    return {};
  }
  const Expr logits = ClassLogits(predictions, options);
  Expr losses = SparseSoftmaxCrossEntropy(FillMasked(labels, mask), logits);
  if (const double share = options.label_smoothing; share > 0) {
    losses = losses * (1 - share) - ReduceMean(LogSoftmax(logits), -1) * share;
  }
  return Reduce(losses, mask, options);
}

Expr CrossEntropy(const Expr& labels, const Expr& predictions,
                  const LossOptions& options, Location loc) {
  Scope scope("CrossEntropy", loc);
  if (!RequireSameShape(labels, predictions)) return {};
  const Expr mask = MaskOf(labels, predictions, options);
  if (!RequireClasses(predictions) ||
      !RequireScale(predictions, mask, options)) {
    return {};
  }
  const Expr targets =
      Smoothed(FillMasked(Cast(labels, predictions.dtype()), mask),
               predictions.dim(-1), options.label_smoothing);
  return Reduce(SoftmaxCrossEntropy(targets, ClassLogits(predictions, options)),
                mask, options);
}

Expr BinaryCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options, Location loc) {
  Scope scope("BinaryCrossEntropy", loc);
  if (!RequireSameShape(labels, predictions)) return {};
  const Expr mask = MaskOf(labels, predictions, options);
  if (!RequireScale(predictions, mask, options)) return {};
  const Expr real = FillMasked(Cast(labels, predictions.dtype()), mask);
  const Expr flat = real.flat_values();
  Assert(!(flat < 0 || flat > 1),
         "a binary label must be between 0 and 1, but one is {}. For more "
         "classes, use SparseCrossEntropy",
         {flat});
  const Expr targets = Smoothed(real, 2, options.label_smoothing);
  if (options.from_logits) {
    return Reduce(SigmoidCrossEntropy(targets, predictions), mask, options);
  }
  const Expr p = Clip(predictions, kLeastProbability, 1 - kLeastProbability);
  return Reduce(-(targets * Log(p) + (1 - targets) * Log1p(-p)), mask, options);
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
  return Reduce(losses, BothMasks(losses.mask(), options.mask), options);
}

Expr CountReal(const Expr& values, Location loc) {
  Scope scope("CountReal", loc);
  if (values.mask().empty()) return ElementCount(values);
  return ReduceSum(
      FillMasked(OnesLike(values, kInt64), values.mask()).flat_values());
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
  const Expr losses = per_element_(labels, predictions, loc);
  if (!losses.mask().empty() || losses.rank() == 0) return losses;
  Scope scope("loss", loc);
  const Expr mask = MaskOf(labels, predictions, {});
  // With fewer axes than the mask, the function has pooled the steps itself.
  return mask.rank() <= losses.rank() ? losses.WithMask(mask) : losses;
}

Expr Loss::operator()(const Expr& labels, const Expr& predictions,
                      const Expr& weights, Location loc) const {
  return ReduceLoss(PerElement(labels, predictions, loc),
                    {.reduction = reduction_, .weights = weights}, loc);
}

}  // namespace lithe
