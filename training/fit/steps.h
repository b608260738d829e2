// The functions that a fit traces.

#ifndef LITHE_TRAINING_FIT_STEPS_H_
#define LITHE_TRAINING_FIT_STEPS_H_

#include <string>
#include <vector>

#include "training/fit/batches.h"
#include "training/fit/scorer.h"

namespace lithe::internal {

class Steps {
 public:
  // It refers to all four.
  Steps(const ModelRef& model, Optimizer& optimizer, Scorer& scorer,
        const FitOptions& options)
      : model_(model),
        optimizer_(optimizer),
        scorer_(scorer),
        options_(options) {}

  // Call it before any of the rest.
  absl::Status Trace(const Batches& batches, Location loc);

  const nn::Module& module() const { return model_.module(); }
  const Optimizer& optimizer() const { return optimizer_; }
  // With the inputs filled in.
  const Roles& roles() const { return roles_; }
  // Takes a batch, and returns its loss.
  const Function& train() const { return train_; }
  // Takes a batch of validation data.
  const Function& validate() const { return validate_; }

  // Updates from the steps that the optimiser has only accumulated.
  absl::Status ApplyAccumulated();

  // Of the model in training mode on `batches`, alone or with its loss. Neither
  // depends on the optimiser, the metrics or the number of ranks.
  absl::StatusOr<std::string> Fingerprint(const Dataset& batches,
                                          bool with_loss, Location loc) const;

 private:
  using Finish = std::function<std::vector<Expr>(const Outcome&)>;

  Expr Update(const Outcome& outcome, Location loc);
  absl::Status TraceValidation(const Dataset& batches, Location loc);
  absl::Status RefuseUntrained(const Dataset& batches, Location loc) const;
  // A trace that is only looked at.
  absl::StatusOr<Function> Probe(const Dataset& batches, const Finish& finish,
                                 Location loc) const;

  const ModelRef& model_;
  Optimizer& optimizer_;
  Scorer& scorer_;
  const FitOptions& options_;
  Roles roles_;
  Function train_;
  Function validate_;
  Function apply_accumulated_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_STEPS_H_
