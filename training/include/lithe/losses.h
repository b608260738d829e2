// Losses. Each takes the labels first, dense or ragged, and leaves out the
// elements that the mask of the labels, of the predictions or in the options
// hides. Shapes never broadcast: a column against a vector fails the trace.

#ifndef LITHE_LOSSES_H_
#define LITHE_LOSSES_H_

#include <concepts>
#include <functional>
#include <utility>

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

  Expr operator()(const Expr& labels, const Expr& predictions,
                  const Expr& weights = {},
                  Location loc = Location::current()) const;

  Reduction reduction() const { return reduction_; }
  // Whether it is one of the five losses above.
  bool is_supplied() const { return is_supplied_; }

 private:
  std::function<Expr(const Expr&, const Expr&, Location)> per_element_;
  Reduction reduction_ = Reduction::kMean;
  bool is_supplied_ = false;
};

}  // namespace lithe

#endif  // LITHE_LOSSES_H_
