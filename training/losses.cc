#include "lithe/losses.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "training/inputs.h"
#include "training/labels.h"
#include "training/loss_parts.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// Keeps the derivatives of a norm finite, as in PyTorch.
constexpr double kLeastNorm = 1e-8;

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

// Labels as numbers of the predictions' type, as the cross-entropies take them.
Expr Targets(const Expr& labels, const Expr& predictions) {
  return IsFloat(predictions.dtype()) ? Cast(labels, predictions.dtype())
                                      : labels;
}

// Of a function of each prediction less its label.
Expr ErrorLoss(const Expr& labels, const Expr& predictions,
               const LossOptions& options,
               absl::FunctionRef<Expr(const Expr&)> of_error) {
  if (!RequireOptions(options, {}) || !RequireSameShape(labels, predictions)) {
    return {};
  }
  const auto [wanted, found] = ShareMasks(labels, predictions, options.mask);
  return Reduce(of_error(found - Targets(wanted, found)), options);
}

Expr Length(const Expr& x) {
  return Sqrt(Maximum(ReduceSum(Square(x), -1), kLeastNorm * kLeastNorm));
}

bool IsSupplied(Loss::Supplied* loss) {
  constexpr Loss::Supplied* kSupplied[] = {
      SparseCrossEntropy, CrossEntropy,    BinaryCrossEntropy, MeanSquaredError,
      MeanAbsoluteError,  HuberLoss,       KlDivergence,       SparseFocalLoss,
      FocalLoss,          BinaryFocalLoss, CosineLoss};
  return std::ranges::count(kSupplied, loss) > 0;
}

}  // namespace

Expr SparseCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options, Location loc) {
  Scope scope("SparseCrossEntropy", loc);
  if (!RequireOptions(options, {.class_weights = true, .ignore_index = true}) ||
      !RequireClassIds(labels, predictions)) {
    return {};
  }
  const auto [ids, scores] =
      ShareMasks(labels, predictions, options.mask, options.ignore_index);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  const Expr logits = ClassLogits(scores, options);
  Expr losses = SparseSoftmaxCrossEntropy(ids, logits);
  const Expr shares = SharesOf(ids, scores, options);
  if (!shares.empty()) losses *= Cast(shares, losses.dtype());
  if (const double spread = options.label_smoothing; spread > 0) {
    Expr logs = LogSoftmax(logits);
    if (!shares.empty()) {
      logs *= ClassWeights(options, scores.dim(-1), scores.dtype());
    }
    losses = losses * (1 - spread) - ReduceMean(logs, -1) * spread;
  }
  return Reduce(losses, options, shares);
}

Expr CrossEntropy(const Expr& labels, const Expr& predictions,
                  const LossOptions& options, Location loc) {
  Scope scope("CrossEntropy", loc);
  if (!RequireOptions(options, {.class_weights = true}) ||
      !RequireSameShape(labels, predictions)) {
    return {};
  }
  const auto [given, scores] = ShareMasks(labels, predictions, options.mask);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  Expr targets = ClassTargets(given, scores, options);
  const Expr weights = ClassWeights(options, scores.dim(-1), scores.dtype());
  if (!weights.empty()) targets *= weights;
  return Reduce(SoftmaxCrossEntropy(targets, ClassLogits(scores, options)),
                options);
}

Expr BinaryCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options, Location loc) {
  Scope scope("BinaryCrossEntropy", loc);
  if (!RequireOptions(options, {.class_weights = true, .ignore_index = true})) {
    return {};
  }
  return Reduce(BinaryCrossEntropyTerms(labels, predictions, options).losses,
                options);
}

Expr MeanSquaredError(const Expr& labels, const Expr& predictions,
                      const LossOptions& options, Location loc) {
  Scope scope("MeanSquaredError", loc);
  return ErrorLoss(labels, predictions, options,
                   [](const Expr& error) { return Square(error); });
}

Expr MeanAbsoluteError(const Expr& labels, const Expr& predictions,
                       const LossOptions& options, Location loc) {
  Scope scope("MeanAbsoluteError", loc);
  return ErrorLoss(labels, predictions, options,
                   [](const Expr& error) { return Abs(error); });
}

Expr HuberLoss(const Expr& labels, const Expr& predictions,
               const LossOptions& options, Location loc) {
  Scope scope("HuberLoss", loc);
  const double delta = options.delta;
  if (!RequirePositive("delta", delta)) return {};
  return ErrorLoss(labels, predictions, options, [&](const Expr& error) {
    const Expr size = Abs(error);
    return Select(size <= delta, Square(error) * 0.5,
                  (size - delta / 2) * delta);
  });
}

Expr KlDivergence(const Expr& labels, const Expr& predictions,
                  const LossOptions& options, Location loc) {
  Scope scope("KlDivergence", loc);
  if (!RequireOptions(options, {}) || !RequireSameShape(labels, predictions)) {
    return {};
  }
  const auto [given, scores] = ShareMasks(labels, predictions, options.mask);
  if (!RequireClasses(scores) || !RequireScale(scores, options)) return {};
  const Expr targets = ClassTargets(given, scores, options);
  const Expr real = FillPadding(targets).flat_values();
  Assert(!(real < 0 || real > 1 + 1e-5),
         "the labels must be probabilities, but one is {}. For a teacher's "
         "logits, pass their Softmax",
         {real});
  const Expr absent = targets == 0;
  const Expr logs = LogSoftmax(ClassLogits(scores, options));
  const Expr ratios = Log(Select(absent, 1, targets)) - Select(absent, 0, logs);
  return Reduce(ReduceSum(targets * ratios, -1), options);
}

Expr CosineLoss(const Expr& labels, const Expr& predictions,
                const LossOptions& options, Location loc) {
  Scope scope("CosineLoss", loc);
  if (!RequireOptions(options, {}) || !RequireSameShape(labels, predictions) ||
      !Require(predictions.rank() > 0, "needs vectors, but got scalars")) {
    return {};
  }
  const auto [given, found] = ShareMasks(labels, predictions, options.mask);
  const Expr wanted = Targets(given, found);
  return Reduce(
      1 - ReduceSum(wanted * found, -1) / Length(wanted) / Length(found),
      options);
}

Expr ReduceLoss(const Expr& losses, const LossOptions& options, Location loc) {
  Scope scope("ReduceLoss", loc);
  if (!RequireOptions(options, {})) return {};
  return Reduce(AddMask(losses, options.mask), options);
}

Expr CountReal(const Expr& values, Location loc) {
  Scope scope("CountReal", loc);
  if (values.mask().empty()) return ElementCount(values);
  return ReduceSum(FillPadding(OnesLike(values, kInt64)).flat_values());
}

Loss::Loss(Supplied* loss, LossOptions options)
    : reduction_(std::exchange(options.reduction, Reduction::kNone)),
      is_supplied_(IsSupplied(loss)),
      takes_class_ids_(loss == SparseCrossEntropy || loss == SparseFocalLoss),
      options_(options) {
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

Expr Loss::Shares(const Expr& labels, const Expr& predictions,
                  Location loc) const {
  if (!takes_class_ids_ || options_.class_weights.empty()) return {};
  Scope scope("loss", loc);
  if (!RequireClassIds(labels, predictions)) return {};
  const auto [ids, scores] =
      ShareMasks(labels, predictions, options_.mask, options_.ignore_index);
  return SharesOf(ids, scores, options_);
}

Expr Loss::operator()(const Expr& labels, const Expr& predictions,
                      const Expr& weights, Location loc) const {
  const Expr losses = PerElement(labels, predictions, loc);
  const Expr shares = Shares(labels, predictions, loc);
  Scope scope("ReduceLoss", loc);
  return Reduce(losses, {.reduction = reduction_, .weights = weights}, shares);
}

}  // namespace lithe
