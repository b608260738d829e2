#include "lithe/metrics.h"

#include "lithe/distributed.h"
#include "lithe/ops.h"
#include "training/decisions.h"
#include "training/inputs.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// A mean is kept as two totals: the weighted sum, then the sum of the weights.
void AddToMean(const std::vector<Variable>& totals, const Expr& values,
               const Expr& weights, const Expr& shares = {}) {
  auto total = [&](const Expr& each) {
    return ReduceSum(
        ReduceLoss(each, {.reduction = Reduction::kNone,
                          .weights = weights.empty() ? weights
                                                     : Cast(weights, kFloat64)})
            .flat_values());
  };
  std::vector sums = {total(Cast(values, kFloat64)),
                      !shares.empty()   ? total(shares)
                      : weights.empty() ? Cast(CountReal(values), kFloat64)
                                        : total(OnesLike(values, kFloat64))};
  if (DiffersByRank(sums[0])) sums = AllReduce(sums);
  AssignAdd(totals[0], sums[0]);
  AssignAdd(totals[1], sums[1]);
}

double MeanOf(const std::vector<double>& totals) {
  return totals[1] == 0 ? 0 : totals[0] / totals[1];
}

Expr ClassHits(const Expr& labels, const Expr& predictions,
               std::optional<int64_t> ignore_index) {
  Require(predictions.rank() > 0 && predictions.dim(-1).static_value() != 1,
          "Accuracy needs a prediction for each of two or more classes, but "
          "got " +
              predictions.ToString() + ". For a yes or no, use BinaryAccuracy");
  const auto [ids, scores] = ClassIds(labels, predictions, ignore_index);
  return Cast(ids == ArgMax(scores), predictions.dtype());
}

Expr BinaryHits(const Expr& labels, const Expr& predictions, double threshold) {
  const auto [wanted, scores] = YesOrNo(labels, predictions, {});
  return Cast(wanted == IsAbove(scores, threshold, "BinaryAccuracy"),
              predictions.dtype());
}

}  // namespace

Variable Accumulator::AddTotal(const std::string& total,
                               const std::vector<int64_t>& shape) {
  // A shape that cannot be made leaves a scalar, which fails the first update.
  return totals_.emplace_back(
      name_ + "/" + total,
      Tensor::Zeros(kFloat64, shape).value_or(Tensor::Scalar(0.0)),
      VariableOptions{.trainable = false});
}

std::vector<double> Accumulator::ReadTotals() const {
  std::vector<double> totals;
  for (const Tensor& total : ReadVariables(totals_)) {
    const double* elements = total.data<double>();
    totals.insert(totals.end(), elements, elements + total.size());
  }
  return totals;
}

void Accumulator::Reset() {
  std::vector<Tensor> zeros;
  for (const Variable& total : totals_) {
    zeros.push_back(Tensor::Zeros(kFloat64, total.shape()).value_or(Tensor()));
  }
  // The types are right by construction.
  AssignVariables(totals_, zeros).IgnoreError();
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
  AddToMean(variables(), per_element_.PerElement(labels, predictions), weights,
            per_element_.Shares(labels, predictions));
}

double MeanMetric::Result() const { return MeanOf(ReadTotals()); }

Accuracy::Accuracy(std::string name, std::optional<int64_t> ignore_index)
    : MeanMetric(
          std::move(name),
          [ignore_index](const Expr& labels, const Expr& predictions) {
            return ClassHits(labels, predictions, ignore_index);
          },
          Better::kHigher) {}

BinaryAccuracy::BinaryAccuracy(std::string name, double threshold)
    : MeanMetric(
          std::move(name),
          [threshold](const Expr& labels, const Expr& predictions) {
            return BinaryHits(labels, predictions, threshold);
          },
          Better::kHigher) {}

}  // namespace lithe
