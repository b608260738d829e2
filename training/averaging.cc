// The averages that an optimiser keeps of its weights. Each has a count of
// samples of its own, since a weight may join the training late.

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "lithe/ops.h"
#include "lithe/optimizers.h"
#include "lithe/status_macros.h"
#include "training/inputs.h"
#include "training/optimizer_record.h"

namespace lithe {

void Optimizer::UpdateAverages(const std::vector<Variable>& weights) {
  if (options_.averaging == WeightAveraging::kNone ||
      !internal::RequireFraction("average_decay", options_.average_decay) ||
      !internal::RequireNotNegative("average_start", options_.average_start) ||
      !internal::RequirePositive("average_every", options_.average_every)) {
    return;
  }
  OnTraceFailure([record = record_, earlier = record_->averages] {
    record->averages = earlier;
  });
  const Expr since = iterations_ - options_.average_start;
  const Expr is_due = since >= 0 && since % options_.average_every == 0;
  for (const Variable& weight : weights) {
    const Variable average = Slot(weight, "average");
    const Variable samples =
        MakeSlot(weight, "average_samples", {.dtype = kInt64}, 0);
    if (!TraceOk()) return;
    const Expr count = Cast(samples, kFloat64);
    const Expr share = options_.averaging == WeightAveraging::kEqual
                           ? 1 / (count + 1)
                           : Select(count == 0, Constant(1, kFloat64),
                                    1 - options_.average_decay);
    AssignAdd(average, (weight - average) *
                           Cast(Select(is_due, share, 0), weight.dtype()));
    AssignAdd(samples, Cast(is_due, kInt64));
    record_->averages.try_emplace(
        weight.id(), internal::WeightAverage{weight, average, samples});
  }
}

absl::Status Optimizer::AssignAveragedWeights() {
  if (options_.averaging == WeightAveraging::kNone) {
    return absl::FailedPreconditionError(
        "the optimiser keeps no averages: set its option `averaging`");
  }
  if (record_->averages.empty()) {
    return absl::FailedPreconditionError(
        "the optimiser does not know its weights yet: trace the training step "
        "first. It need not run");
  }
  std::vector<Variable> weights, averages;
  for (const auto& [id, each] : record_->averages) {
    if (each.samples.Read().Item<int64_t>().value_or(0) == 0) continue;
    weights.push_back(each.weight);
    averages.push_back(each.average);
  }
  return AssignVariables(weights, ReadVariables(averages));
}

absl::Status Optimizer::WithAveragedWeights(
    const std::function<absl::Status()>& work) {
  if (!work) return absl::InvalidArgumentError("`work` is a null function");
  std::vector<Variable> weights;
  weights.reserve(record_->averages.size());
  for (const auto& [id, each] : record_->averages) {
    weights.push_back(each.weight);
  }
  const std::vector<Tensor> trained = ReadVariables(weights);
  LITHE_RETURN_IF_ERROR(AssignAveragedWeights());
  // The types are those that were read.
  const absl::Cleanup put_back = [&] {
    AssignVariables(weights, trained).IgnoreError();
  };
  return work();
}

}  // namespace lithe
