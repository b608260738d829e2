// Cross-entropies in which easy elements count for less.

#include <cmath>

#include "lithe/losses.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "training/inputs.h"
#include "training/labels.h"
#include "training/loss_parts.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// Below a power of 2, the derivatives of a smaller miss may overflow.
constexpr double kLeastMiss = 1e-15;

bool RequireFocal(const LossOptions& options, bool takes_ignore_index) {
  const double alpha = options.alpha.value_or(0);
  return RequireOptions(options, {.class_weights = true,
                                  .ignore_index = takes_ignore_index,
                                  .alpha = true}) &&
         RequireNotNegative("gamma", options.gamma) &&
         Require(alpha >= 0 && alpha <= 1, "`alpha` must be from 0 to 1");
}

// `losses` times miss^gamma, where `miss` is 1 - p.
Expr Focused(const Expr& losses, const Expr& miss, double gamma) {
  if (gamma == 0) return losses;
  if (gamma == 2) return losses * Square(miss);
  return losses * Select(miss < kLeastMiss, 0, Pow(miss, gamma));
}

Expr Scaled(const Expr& losses, const LossOptions& options) {
  return options.alpha ? losses * *options.alpha : losses;
}

// From labels [..., classes].
Expr FocalTerms(const Expr& labels, const Expr& scores,
                const LossOptions& options) {
  Expr targets = ClassTargets(labels, scores, options);
  const Expr weights = ClassWeights(options, scores.dim(-1), scores.dtype());
  if (!weights.empty()) targets *= weights;
  const Expr all = LogSoftmax(ClassLogits(scores, options));
  // A class that is ruled out, and is not the label, adds nothing.
  const Expr logs = Select(targets == 0 && !IsFinite(all) && all < 0, 0, all);
  return Scaled(
      ReduceSum(Focused(-targets * logs, -Expm1(logs), options.gamma), -1),
      options);
}

}  // namespace

Expr SparseFocalLoss(const Expr& labels, const Expr& predictions,
                     const LossOptions& options, Location loc) {
  Scope scope("SparseFocalLoss", loc);
  if (!RequireFocal(options, /*takes_ignore_index=*/true) ||
      !RequireClassIds(labels, predictions)) {
    return {};
  }
  const auto [ids, scores] =
      ShareMasks(labels, predictions, options.mask, options.ignore_index);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  if (options.label_smoothing > 0) {
    const Expr losses = FocalTerms(OneHot(ids, scores.dim(-1), scores.dtype()),
                                   scores, options);
    return Reduce(losses, options, SharesOf(ids, scores, options));
  }
  Expr losses = SparseSoftmaxCrossEntropy(ids, ClassLogits(scores, options));
  losses = Scaled(Focused(losses, -Expm1(-losses), options.gamma), options);
  const Expr shares = SharesOf(ids, scores, options);
  if (!shares.empty()) losses *= Cast(shares, losses.dtype());
  return Reduce(losses, options, shares);
}

Expr FocalLoss(const Expr& labels, const Expr& predictions,
               const LossOptions& options, Location loc) {
  Scope scope("FocalLoss", loc);
  if (!RequireFocal(options, /*takes_ignore_index=*/false) ||
      !RequireSameShape(labels, predictions)) {
    return {};
  }
  const auto [given, scores] = ShareMasks(labels, predictions, options.mask);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  return Reduce(FocalTerms(given, scores, options), options);
}

Expr BinaryFocalLoss(const Expr& labels, const Expr& predictions,
                     const LossOptions& options, Location loc) {
  Scope scope("BinaryFocalLoss", loc);
  if (!RequireFocal(options, /*takes_ignore_index=*/true)) return {};
  auto [targets, scores, losses] =
      BinaryCrossEntropyTerms(labels, predictions, options);
  if (!TraceOk()) return {};
  const Expr logits = options.from_logits ? scores : LogOdds(scores);
  const Expr yes = logits.empty() ? scores : Sigmoid(logits);
  const Expr no = logits.empty() ? 1 - scores : Sigmoid(-logits);
  losses = Focused(losses, targets * no + (1 - targets) * yes, options.gamma);
  if (const std::optional<double> alpha = options.alpha) {
    losses *= targets * *alpha + (1 - targets) * (1 - *alpha);
  }
  return Reduce(losses, options);
}

}  // namespace lithe
