#include "training/fit/steps.h"

#include "absl/strings/str_format.h"
#include "lithe/code_pool.h"
#include "lithe/gradients.h"
#include "lithe/status_macros.h"
#include "training/fit_memory.h"
#include "training/name_patterns.h"
#include "training/optimizer_record.h"

namespace lithe::internal {

absl::Status Steps::Trace(const Batches& batches, Location loc) {
  roles_ = {options_.inputs, options_.label, options_.weights};
  LITHE_ASSIGN_OR_RETURN(roles_.inputs,
                         BindInputs(model_, batches.training, roles_,
                                    FitMemory::Of(model_.module()).inputs));
  const auto finish = [&](const Outcome& outcome) {
    return std::vector{Update(outcome, loc)};
  };
  TraceOptions options = {.name = "train",
                          .mode = Mode::kTraining,
                          .backend = options_.backend,
                          .distributed = options_.distributed,
                          .precision = options_.precision};
  LITHE_ASSIGN_OR_RETURN(train_, TraceModel(model_, batches.training, roles_,
                                            finish, options, loc));
  LITHE_RETURN_IF_ERROR(RefuseUntrained(batches.training, loc));
  if (optimizer_.accumulation_steps() > 1) {
    // Every rank has the same sums, so they need not talk.
    options.distributed = false;
    LITHE_ASSIGN_OR_RETURN(
        apply_accumulated_,
        lithe::Trace(
            {}, [&] { optimizer_.ApplyAccumulated(loc); }, options, loc));
  }
  if (!batches.validation) return absl::OkStatus();
  return During("validation", TraceValidation(*batches.validation, loc));
}

Expr Steps::Update(const Outcome& outcome, Location loc) {
  const BatchLoss loss = scorer_.Score(outcome, loc);
  BatchLoss minimized = loss;
  // The steps of a sum add up, and one batch would have the penalty once.
  if (optimizer_.accumulation_steps() > 1 && !loss.penalty.empty() &&
      scorer_.reduction() == Reduction::kSum) {
    minimized.penalty *=
        Cast(Expr(optimizer_.accumulated_steps()) == 0, loss.penalty.dtype());
  }
  optimizer_.Minimize(minimized.total(), model_.module().variables(),
                      {.check_finite = options_.check_finite,
                       .reduction = scorer_.reduction(),
                       .count = loss.count},
                      loc);
  return loss.total();
}

absl::Status Steps::TraceValidation(const Dataset& batches, Location loc) {
  Roles roles = {options_.inputs, options_.label, options_.weights};
  LITHE_ASSIGN_OR_RETURN(roles.inputs,
                         BindInputs(model_, batches, roles, roles_.inputs));
  LITHE_ASSIGN_OR_RETURN(
      validate_,
      scorer_.TraceEvaluation(model_, batches, roles, options_.backend,
                              options_.distributed, options_.precision, loc));
  return absl::OkStatus();
}

absl::Status Steps::RefuseUntrained(const Dataset& batches,
                                    Location loc) const {
  absl::Status probed;
  const auto reaches = [&](const std::vector<Variable>& others) {
    std::vector<bool> reached;
    const auto finish = [&](const Outcome& outcome) {
      reached = GradientReaches(scorer_.LossOf(outcome, loc).total(), others);
      return std::vector<Expr>();
    };
    probed = Probe(batches, finish, loc).status();
    return reached;
  };
  const std::vector<Variable> untrained =
      OptimizerRecord::Of(optimizer_)
          .LeftUntrained(train_.variables(), model_.module(), reaches);
  if (!probed.ok() || untrained.empty()) return probed;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the loss depends on trainable variables that are not the model's, and "
      "that nothing would train: %s. Give their layer the model as its parent "
      "in place of nullptr, or freeze them with set_trainable(false). If "
      "another optimiser trains them, trace its step before Fit",
      SomeNames(untrained)));
}

absl::Status Steps::ApplyAccumulated() {
  // With nothing left over, that function is never compiled.
  if (*optimizer_.accumulated_steps().Read().data<int64_t>() == 0 ||
      apply_accumulated_.empty()) {
    return absl::OkStatus();
  }
  return apply_accumulated_.Call();
}

absl::StatusOr<std::string> Steps::Fingerprint(const Dataset& batches,
                                               bool with_loss,
                                               Location loc) const {
  const auto finish = [&](const Outcome& outcome) {
    return std::vector{with_loss ? scorer_.LossOf(outcome, loc).total()
                                 : outcome.predictions};
  };
  LITHE_ASSIGN_OR_RETURN(const Function traced, Probe(batches, finish, loc));
  return lithe::Fingerprint(traced);
}

absl::StatusOr<Function> Steps::Probe(const Dataset& batches,
                                      const Finish& finish,
                                      Location loc) const {
  Roles roles = roles_;
  roles.warns = false;
  return TraceModel(model_, batches, roles, finish,
                    {.name = "train", .mode = Mode::kTraining}, loc);
}

}  // namespace lithe::internal
