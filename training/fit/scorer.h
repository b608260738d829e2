#ifndef LITHE_TRAINING_FIT_SCORER_H_
#define LITHE_TRAINING_FIT_SCORER_H_

#include <functional>
#include <vector>

#include "training/fit/feed.h"

namespace lithe::internal {

// The loss and the metrics of a model, totalled inside its step.
class Scorer : public Stateful {
 public:
  // It refers to `loss` and the metrics. `regularizer` may be null.
  Scorer(const Loss& loss, std::vector<Metric*> metrics,
         std::function<Expr()> regularizer);

  // Refuses metrics whose figures could not be told apart.
  absl::Status Validate() const;

  // While tracing: updates the totals, and returns the batch's loss.
  Expr Score(const Outcome& outcome, Location loc);

  // The totals since the last Reset().
  Figures Read() const;
  void Reset();

  absl::StatusOr<Function> TraceEvaluation(const ModelRef& model,
                                           const Dataset& batches,
                                           const Roles& roles, Backend backend,
                                           bool distributed, Location loc);
  // Resets the totals, and runs such a function over the batches.
  absl::StatusOr<Figures> Evaluate(const Function& step,
                                   const Dataset& batches);

  void ListState(StateList& state) override;

 private:
  const Loss& loss_;
  std::vector<Metric*> metrics_;
  std::function<Expr()> regularizer_;
  RunningMean mean_loss_{"fit/loss"};
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_SCORER_H_
