#include "lithe/metrics.h"

#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/masks.h"
#include "lithe/ops.h"
#include "training/inputs.h"
#include "training/labels.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// A mean is kept as two totals: the weighted sum, then the sum of the weights.
void AddToMean(const std::vector<Variable>& totals, const Expr& values,
               const Expr& weights) {
  auto total = [&](const Expr& each) {
    return ReduceSum(
        ReduceLoss(each, {.reduction = Reduction::kNone,
                          .weights = weights.empty() ? weights
                                                     : Cast(weights, kFloat64)})
            .flat_values());
  };
  std::vector sums = {total(Cast(values, kFloat64)),
                      weights.empty() ? Cast(CountReal(values), kFloat64)
                                      : total(OnesLike(values, kFloat64))};
  if (DiffersByRank(sums[0])) sums = AllReduce(sums);
  AssignAdd(totals[0], sums[0]);
  AssignAdd(totals[1], sums[1]);
}

double MeanOf(const std::vector<double>& totals) {
  return totals[1] == 0 ? 0 : totals[0] / totals[1];
}

Expr ClassHits(const Expr& labels, const Expr& predictions) {
  Require(predictions.rank() > 0 && predictions.dim(-1).static_value() != 1,
          "Accuracy needs a prediction for each of two or more classes, but "
          "got " +
              predictions.ToString() + ". For a yes or no, use BinaryAccuracy");
  if (labels.rank() == predictions.rank() && !IsInteger(labels.dtype())) {
    if (!RequireSameShape(labels, predictions)) return {};
    return Cast(ArgMax(labels) == ArgMax(predictions), predictions.dtype());
  }
  if (!RequireClassIds(labels, predictions)) return {};
  const auto [wanted, scores] = ShareMasks(labels, predictions);
  const Expr ids = FillPadding(wanted).flat_values();
  Assert(ids >= 0 && ids < scores.dim(-1),
         "a label is {}, but there are {} classes: number them from 0",
         {ids, scores.dim(-1)});
  return Cast(Cast(wanted, kInt64) == ArgMax(scores), scores.dtype());
}

Expr BinaryHits(const Expr& labels, const Expr& predictions, double threshold) {
  const std::string source(ProbabilitySource(predictions));
  if (!RequireSameShape(labels, predictions) ||
      !Require(threshold > 0 || source.empty(),
               "the predictions come from " + source +
                   ", so all are above the "
                   "threshold. Give BinaryAccuracy a threshold of 0.5")) {
    return {};
  }
  const auto [given, scores] = ShareMasks(labels, predictions);
  const DType dtype = scores.dtype();
  return Cast((BinaryLabels(given, dtype) > 0.5) == (scores > threshold),
              dtype);
}

}  // namespace

Variable Accumulator::AddTotal(const std::string& total) {
  return totals_.emplace_back(name_ + "/" + total, Tensor::Scalar(0.0),
                              VariableOptions{.trainable = false});
}

std::vector<double> Accumulator::ReadTotals() const {
  std::vector<double> totals;
  for (const Tensor& total : ReadVariables(totals_)) {
    totals.push_back(*total.data<double>());
  }
  return totals;
}

void Accumulator::Reset() {
  // The types are right by construction.
  AssignVariables(totals_, std::vector(totals_.size(), Tensor::Scalar(0.0)))
      .IgnoreError();
}

void Accumulator::ListState(StateList& state) {
  for (const Variable& total : totals_) state.Add(total);
}

RunningMean::RunningMean(std::string name) : Accumulator(std::move(name)) {
  AddTotal("total");
  AddTotal("count");
}

void RunningMean::Update(const Expr& values, const Expr& weights,
                         Location loc) {
  Scope scope(name(), loc);
  AddToMean(variables(), values, weights);
}

double RunningMean::Result() const { return MeanOf(ReadTotals()); }

void Metric::Update(const Expr& labels, const Expr& predictions,
                    const Expr& weights, Location loc) {
  Scope scope(name(), loc);
  Accumulate(labels, predictions, weights);
}

MeanMetric::MeanMetric(std::string name, Loss per_element, Better better)
    : Metric(std::move(name),
             better == Better::kUnknown && per_element.is_supplied()
                 ? Better::kLower
                 : better),
      per_element_(std::move(per_element)) {
  AddTotal("total");
  AddTotal("count");
}

void MeanMetric::Accumulate(const Expr& labels, const Expr& predictions,
                            const Expr& weights) {
  AddToMean(variables(), per_element_.PerElement(labels, predictions), weights);
}

double MeanMetric::Result() const { return MeanOf(ReadTotals()); }

Accuracy::Accuracy(std::string name)
    : MeanMetric(std::move(name), ClassHits, Better::kHigher) {}

BinaryAccuracy::BinaryAccuracy(std::string name, double threshold)
    : MeanMetric(
          std::move(name),
          [threshold](const Expr& labels, const Expr& predictions) {
            return BinaryHits(labels, predictions, threshold);
          },
          Better::kHigher) {}

}  // namespace lithe
