// What the losses share: checks of their options and predictions, and the
// reduction. Each check fails the trace, and returns whether it is still good.

#ifndef LITHE_TRAINING_LOSS_PARTS_H_
#define LITHE_TRAINING_LOSS_PARTS_H_

#include "lithe/expr.h"
#include "lithe/losses.h"

namespace lithe::internal {

// Keeps the logarithm of a probability finite, as in Keras.
inline constexpr double kLeastProbability = 1e-7;

// Which of the options that not every loss has this one takes.
struct Takes {
  bool class_weights = false;
  bool ignore_index = false;
  bool alpha = false;
};
bool RequireOptions(const LossOptions& options, Takes takes);

// Checks the predictions of a cross-entropy against what the options say.
bool RequireScale(const Expr& predictions, const LossOptions& options);
// Predictions [..., classes] of more than one class.
bool RequireClasses(const Expr& predictions);

Expr ClassLogits(const Expr& predictions, const LossOptions& options);
// `labels` [..., classes] in the type of `predictions`, and smoothed.
Expr ClassTargets(const Expr& labels, const Expr& predictions,
                  const LossOptions& options);
// The class weights as a vector of `dtype`, or empty if there are none.
Expr ClassWeights(const LossOptions& options, const SizeExpr& classes,
                  DType dtype);
// Those of class ids, in float64 and under the mask of their losses.
Expr SharesOf(const Expr& ids, const Expr& predictions,
              const LossOptions& options);

// A yes or no: its smoothed labels, its predictions and its weighted losses.
struct BinaryTerms {
  Expr targets;
  Expr scores;
  Expr losses;
};
BinaryTerms BinaryCrossEntropyTerms(const Expr& labels, const Expr& predictions,
                                    const LossOptions& options);

// What the mean of `losses` divides by, on this rank: the sum of `shares` or,
// if that is empty, the number of real elements.
Expr Divisor(const Expr& losses, const Expr& shares);
// Weights and reduces `losses`, which have their mask already.
Expr Reduce(const Expr& losses, const LossOptions& options,
            const Expr& shares = {});

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_LOSS_PARTS_H_
