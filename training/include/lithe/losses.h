// Losses. Each takes the labels first, dense or ragged, and leaves out the
// elements that the mask of the labels, of the predictions or in the options
// hides. Shapes never broadcast: a column against a vector fails the trace.

#ifndef LITHE_LOSSES_H_
#define LITHE_LOSSES_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "lithe/expr.h"

namespace lithe {

enum class Reduction {
  // The sum over the number of real elements, and 0 if there are none.
  kMean,
  kSum,
  // A loss for each element, with 0 where the mask hides it.
  kNone,
};

struct LossOptions {
  // For cross-entropies: false if the predictions are probabilities.
  bool from_logits = true;
  // For cross-entropies: the share of each label spread over all classes.
  double label_smoothing = 0;
  Reduction reduction = Reduction::kMean;
  // A bool over the leading axes, true on real elements.
  Expr mask = {};
  // A float over the leading axes that scales each element's loss. As in Keras,
  // it does not change the divisor of the mean.
  Expr weights = {};
  // For cross-entropies and focal losses: a factor for each class; for a yes or
  // no, those of 0 and of 1. As in PyTorch, the mean over class ids divides by
  // the sum of their factors, and any other by the number of elements.
  std::vector<double> class_weights = {};
  // For class ids and binary labels: elements with this label are left out.
  std::optional<int64_t> ignore_index = {};
  // For HuberLoss: the error at which it turns from a square to a line.
  double delta = 1;
  // For focal losses: the power of 1 - p, and a factor. Of a yes or no, that is
  // `alpha` for 1 and 1 - `alpha` for 0.
  double gamma = 2;
  std::optional<double> alpha = {};
};

// Integer `labels` [...] against `predictions` [..., classes]. A real label
// outside [0, classes) fails the call.
Expr SparseCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options = {},
                        Location loc = Location::current());

// One-hot or soft `labels`, of the shape of `predictions` [..., classes].
Expr CrossEntropy(const Expr& labels, const Expr& predictions,
                  const LossOptions& options = {},
                  Location loc = Location::current());

// These three have a loss for each element of `predictions`, and take labels of
// that shape. Binary labels may also be integers or bools.
Expr BinaryCrossEntropy(const Expr& labels, const Expr& predictions,
                        const LossOptions& options = {},
                        Location loc = Location::current());
Expr MeanSquaredError(const Expr& labels, const Expr& predictions,
                      const LossOptions& options = {},
                      Location loc = Location::current());
Expr MeanAbsoluteError(const Expr& labels, const Expr& predictions,
                       const LossOptions& options = {},
                       Location loc = Location::current());

// For each error e, e² / 2 up to `delta`, and delta * (|e| - delta / 2) beyond.
Expr HuberLoss(const Expr& labels, const Expr& predictions,
               const LossOptions& options = {},
               Location loc = Location::current());

// The sum of labels * log(labels / p) over the last axis, in which a label of 0
// adds 0. `labels` are probabilities, and `predictions` are as in CrossEntropy.
Expr KlDivergence(const Expr& labels, const Expr& predictions,
                  const LossOptions& options = {},
                  Location loc = Location::current());

// The three cross-entropies with each term scaled by (1 - p)^gamma, where p is
// the probability given to the label, so that easy elements count for less.
Expr SparseFocalLoss(const Expr& labels, const Expr& predictions,
                     const LossOptions& options = {},
                     Location loc = Location::current());
Expr FocalLoss(const Expr& labels, const Expr& predictions,
               const LossOptions& options = {},
               Location loc = Location::current());
Expr BinaryFocalLoss(const Expr& labels, const Expr& predictions,
                     const LossOptions& options = {},
                     Location loc = Location::current());

// 1 less the cosine of the angle between the two, along their last axis. A
// vector of zeros gives 1.
Expr CosineLoss(const Expr& labels, const Expr& predictions,
                const LossOptions& options = {},
                Location loc = Location::current());

// For a loss of your own: masks, weights and reduces a loss for each element.
Expr ReduceLoss(const Expr& losses, const LossOptions& options = {},
                Location loc = Location::current());

// The number of elements of `values` that its mask leaves, as an int64 scalar.
Expr CountReal(const Expr& values, Location loc = Location::current());

// Any loss, for code such as Fit() that takes one.
class Loss {
 public:
  using Supplied = Expr(const Expr&, const Expr&, const LossOptions&, Location);

  // `Loss(SparseCrossEntropy, {.label_smoothing = 0.1})`.
  Loss(Supplied* loss, LossOptions options = {});  // NOLINT: implicit.
  // Your own function of labels and predictions. If it returns a loss for each
  // element, these are masked, weighted and averaged.
  template <std::invocable<const Expr&, const Expr&> F>
  Loss(F loss)  // NOLINT: implicit.
      : per_element_([loss = std::move(loss)](
                         const Expr& labels, const Expr& predictions,
                         Location) { return loss(labels, predictions); }) {}

  // The loss for each element, with its mask, before weights and reduction.
  Expr PerElement(const Expr& labels, const Expr& predictions,
                  Location loc = Location::current()) const;

  // What each element adds to the divisor of the mean: the weight of its class,
  // in float64 and with its mask. It is empty if each adds 1.
  Expr Shares(const Expr& labels, const Expr& predictions,
              Location loc = Location::current()) const;

  Expr operator()(const Expr& labels, const Expr& predictions,
                  const Expr& weights = {},
                  Location loc = Location::current()) const;

  Reduction reduction() const { return reduction_; }
  std::optional<int64_t> ignore_index() const { return options_.ignore_index; }
  // Whether it is one of the losses above.
  bool is_supplied() const { return is_supplied_; }

 private:
  std::function<Expr(const Expr&, const Expr&, Location)> per_element_;
  Reduction reduction_ = Reduction::kMean;
  bool is_supplied_ = false;
  bool takes_class_ids_ = false;
  LossOptions options_;
};

}  // namespace lithe

#endif  // LITHE_LOSSES_H_
