#include "training/fit/scorer.h"

#include <set>
#include <tuple>

#include "absl/strings/str_format.h"
#include "lithe/ops.h"
#include "lithe/status_macros.h"
#include "training/fit/state_keeper.h"
#include "training/labels.h"
#include "training/loss_parts.h"

namespace lithe::internal {

Scorer::Scorer(const Loss& loss, std::vector<Metric*> metrics,
               std::function<Expr()> regularizer)
    : loss_(loss),
      metrics_(std::move(metrics)),
      regularizer_(std::move(regularizer)) {}

absl::Status Scorer::TakeMetrics() {
  if (loss_.reduction() == Reduction::kNone) {
    return absl::InvalidArgumentError(
        "the loss must be one number for a batch; use Reduction::kMean or "
        "kSum");
  }
  std::set<std::string> names = {"", "loss", "batch_loss"};
  for (const Metric* metric : metrics_) {
    if (!metric) return absl::InvalidArgumentError("a metric is null");
    if (names.insert(metric->name()).second &&
        !metric->name().starts_with(kValidationPrefix)) {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrFormat(
        "the metric name \"%s\" is taken; each metric needs one of its own "
        "that is not \"loss\" and does not start with \"%s\"",
        metric->name(), kValidationPrefix));
  }
  return lease_.Take(metrics_);
}

std::map<std::string, Better> Scorer::Directions(
    const std::string& prefix) const {
  std::map<std::string, Better> better = {{prefix + "loss", Better::kLower}};
  for (const Metric* metric : metrics_) {
    better[prefix + metric->name()] = metric->better();
  }
  return better;
}

BatchLoss Scorer::LossOf(const Outcome& outcome, Location loc) const {
  const auto& [labels, predictions, weights] = outcome;
  const Expr losses = loss_.PerElement(labels, predictions, loc);
  BatchLoss loss;
  const Expr shares = loss_.Shares(labels, predictions, loc);
  {
    Scope scope("ReduceLoss", loc);
    loss.of_data = Reduce(
        losses, {.reduction = loss_.reduction(), .weights = weights}, shares);
    if (loss_.reduction() == Reduction::kMean) {
      loss.count =
          losses.rank() > 0 ? Divisor(losses, shares) : Expr(labels.dim(0));
    }
  }
  if (regularizer_) {
    loss.penalty = regularizer_();
    if (loss.penalty.empty() || loss.penalty.rank() != 0) {
      FailTrace(
          "the regularizer must give a scalar, not " + loss.penalty.ToString(),
          loc);
    }
  }
  return loss;
}

BatchLoss Scorer::Score(const Outcome& outcome, Location loc) {
  const BatchLoss loss = LossOf(outcome, loc);
  mean_loss_.Update(loss.total(), loss.count, loc);
  auto [labels, predictions, weights] = outcome;
  if (loss_.ignore_index()) {
    std::tie(labels, predictions) =
        ShareMasks(labels, predictions, {}, loss_.ignore_index());
  }
  for (Metric* metric : metrics_) {
    metric->Update(labels, predictions, weights, loc);
  }
  return loss;
}

Figures Scorer::Read() const {
  Figures figures = {{"loss", mean_loss_.Result()}};
  for (const Metric* metric : metrics_) {
    figures[metric->name()] = metric->Result();
  }
  return figures;
}

void Scorer::Reset() {
  mean_loss_.Reset();
  for (Metric* metric : metrics_) metric->Reset();
}

absl::StatusOr<Function> Scorer::TraceEvaluation(
    const ModelRef& model, const Dataset& batches, const Roles& roles,
    Backend backend, bool distributed, Precision precision, Location loc) {
  if (batches.endless()) {
    return absl::InvalidArgumentError(
        "cannot evaluate on an endless dataset; remove Repeat, or use Take");
  }
  const auto finish = [&](const Outcome& outcome) {
    Score(outcome, loc);
    return std::vector<Expr>();
  };
  return TraceModel(model, batches, roles, finish,
                    {.name = "evaluate",
                     .mode = Mode::kInference,
                     .backend = backend,
                     .distributed = distributed,
                     .precision = precision},
                    loc);
}

absl::StatusOr<Figures> Scorer::Evaluate(
    const Function& step, const Dataset& batches,
    const std::function<absl::Status()>& after_batch) {
  Reset();
  const StateKeeper::Inference inference;
  int64_t count = 0;
  LITHE_RETURN_IF_ERROR(batches.ForEach([&](const Fields& batch) {
    LITHE_RETURN_IF_ERROR(
        During("batch " + std::to_string(++count), step.Call(batch)));
    return after_batch ? after_batch() : absl::OkStatus();
  }));
  if (count == 0) {
    return absl::InvalidArgumentError("there is no data to evaluate on");
  }
  return Read();
}

void Scorer::ListState(StateList& state) {
  mean_loss_.ListState(state);
  for (Metric* metric : metrics_) metric->ListState(state);
}

}  // namespace lithe::internal
