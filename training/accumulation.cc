// One update from the gradients of several steps.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/ops.h"
#include "lithe/optimizers.h"
#include "training/inputs.h"
#include "training/name_patterns.h"
#include "training/optimizer_record.h"
#include "training/weight_part.h"

namespace lithe {

using internal::Require;
using internal::RowsWhere;
using internal::SomeNames;
using internal::WeightPart;

// After k steps, a "gradient_sum" is k times the gradient of their joined
// batch.
void Optimizer::Accumulate(const Step& step, const UpdateOptions& options) {
  if (!Require(
          options.reduction != Reduction::kNone && options.count.rank() == 0,
          "to accumulate, `reduction` must be kMean or kSum, and `count` "
          "a scalar")) {
    return;
  }
  // One count of steps serves every sum, so all must be added to together.
  std::vector<Variable> left_out = record_->accumulating;
  std::erase_if(left_out, [&](const Variable& weight) {
    return !weight.trainable() || std::ranges::count(step.weights, weight) > 0;
  });
  if (!Require(
          left_out.empty(),
          absl::StrFormat(
              "the optimiser also accumulates gradients for %s, which this "
              "update leaves out. With accumulation_steps, update all of "
              "them at once, or give each set an optimiser of its own",
              SomeNames(left_out)))) {
    return;
  }
  OnTraceFailure([record = record_, earlier = record_->accumulating,
                  earlier_rows = record_->accumulating_rows] {
    record->accumulating = earlier;
    record->accumulating_rows = earlier_rows;
  });
  record_->accumulating_rows.clear();
  // The joined gradient is `kept` times that so far, plus `added` times this.
  const Expr done = Cast(accumulated_steps_, kFloat64);
  Expr kept, added;
  if (options.reduction == Reduction::kSum) {
    kept = added = Constant(1, kFloat64);
  } else if (!options.count.empty()) {
    Expr count = Cast(options.count, kFloat64);
    if (DiffersByRank(count)) count = AllReduce(count);
    const Expr before = Select(accumulated_count_ < 0 || done == 0,
                               done * count, accumulated_count_);
    const Expr total = before + count;
    kept = Select(total > 0, before / total, 0);
    added = Select(total > 0, count / total, 1);
    Assign(accumulated_count_, total);
    record_->counts = true;
  }
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Variable sum = Slot(weight, "gradient_sum");
    const WeightPart part = {step.rows[i]};
    if (!part.rows.empty()) {
      part.Add(SlotOfShape(weight, "lookups", {weight.shape()[0]}),
               OnesLike(part.rows, weight.dtype()));
      record_->accumulating_rows.push_back(weight);
    }
    if (kept.empty()) {
      part.Add(sum, step.gradients[i]);
      continue;
    }
    Assign(sum, sum * Cast(kept * (done + 1) / Maximum(done, 1), sum.dtype()));
    part.Add(sum, step.gradients[i] * Cast(added * (done + 1), sum.dtype()));
  }
  AssignAdd(accumulated_steps_, 1);
  record_->accumulating = step.weights;
  UpdateFromSums(accumulated_steps_ >= options_.accumulation_steps);
}

void Optimizer::ApplyAccumulated(Location loc) {
  Scope scope(name(), loc);
  if (options_.accumulation_steps == 1 ||
      !Require(!record_->accumulating.empty(),
               "ApplyAccumulated needs the step that accumulates: trace "
               "Minimize or ApplyGradients first")) {
    return;
  }
  UpdateFromSums(accumulated_steps_ > 0);
}

void Optimizer::UpdateFromSums(const Expr& condition) {
  const auto update = [&] {
    const Expr share = 1 / Cast(accumulated_steps_, kFloat64);
    Step step;
    step.weights = record_->accumulating;
    for (const Variable& weight : step.weights) {
      const Variable sum = Slot(weight, "gradient_sum");
      RowGradient total = {.gradients = sum};
      if (std::ranges::count(record_->accumulating_rows, weight) > 0) {
        const Variable lookups =
            SlotOfShape(weight, "lookups", {weight.shape()[0]});
        total = RowsWhere(lookups > 0, sum);
        Assign(lookups, 0);
      }
      step.gradients.push_back(total.gradients * Cast(share, sum.dtype()));
      step.rows.push_back(total.rows);
      Assign(sum, 0);
    }
    Assign(accumulated_steps_, 0);
    ClipAndUpdate(std::move(step));
  };
  Cond(condition, update, [] {});
}

}  // namespace lithe
