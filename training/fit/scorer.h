#ifndef LITHE_TRAINING_FIT_SCORER_H_
#define LITHE_TRAINING_FIT_SCORER_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lithe/ops.h"
#include "training/fit/feed.h"
#include "training/fit/metric_lease.h"

namespace lithe::internal {

// A batch's loss, inside a trace.
struct BatchLoss {
  Expr total() const { return penalty.empty() ? of_data : of_data + penalty; }

  Expr of_data;
  Expr penalty;  // Empty with no regularizer.
  Expr count;    // The elements that a mean is taken over; empty for a sum.
};

// The loss and the metrics of a model, totalled inside its step.
class Scorer : public Stateful {
 public:
  // It refers to `loss` and the metrics. `regularizer` may be null.
  Scorer(const Loss& loss, std::vector<Metric*> metrics,
         std::function<Expr()> regularizer);

  // Takes the metrics for as long as it lives. Refuses those whose figures
  // could not be told apart, or that another thread has.
  absl::Status TakeMetrics();

  Reduction reduction() const { return loss_.reduction(); }
  // For each figure, under `prefix`, which values are better.
  std::map<std::string, Better> Directions(const std::string& prefix) const;

  // While tracing. Score() also updates the totals.
  BatchLoss LossOf(const Outcome& outcome, Location loc) const;
  BatchLoss Score(const Outcome& outcome, Location loc);

  // The totals since the last Reset().
  Figures Read() const;
  void Reset();

  absl::StatusOr<Function> TraceEvaluation(const ModelRef& model,
                                           const Dataset& batches,
                                           const Roles& roles, Backend backend,
                                           bool distributed,
                                           Precision precision, Location loc);
  // Resets the totals, and runs such a function over the batches.
  absl::StatusOr<Figures> Evaluate(
      const Function& step, const Dataset& batches,
      const std::function<absl::Status()>& after_batch = {});

  void ListState(StateList& state) override;

 private:
  const Loss& loss_;
  std::vector<Metric*> metrics_;
  std::function<Expr()> regularizer_;
  RunningMean mean_loss_{"fit/loss"};
  MetricLease lease_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_SCORER_H_
