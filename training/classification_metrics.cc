// The metrics that judge the class which is predicted.

#include "lithe/classification_metrics.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "lithe/ops.h"
#include "training/count_tables.h"
#include "training/decisions.h"
#include "training/inputs.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// The class of each element, and the one that is predicted, in int64.
std::pair<Expr, Expr> Classify(const Expr& labels, const Expr& predictions,
                               int64_t classes,
                               std::optional<int64_t> ignore_index) {
  const auto [ids, scores] = ClassIds(labels, predictions, ignore_index);
  if (!RequireStatedClasses(scores, classes)) return {};
  return {ids, ArgMax(scores)};
}

// As Classify, for two classes, which may have one prediction for each label.
std::pair<Expr, Expr> ClassifyInTwo(const Expr& labels, const Expr& predictions,
                                    double threshold,
                                    std::optional<int64_t> ignore_index) {
  if (labels.rank() != predictions.rank() || MayBeOneHot(labels, predictions)) {
    return Classify(labels, predictions, 2, ignore_index);
  }
  const auto [wanted, scores] = YesOrNo(labels, predictions, ignore_index);
  return {Cast(wanted, kInt64),
          Cast(IsAbove(scores, threshold, "the metric"), kInt64)};
}

// The three parts of a ClassMetric's table.
struct ClassCounts {
  explicit ClassCounts(absl::Span<const double> all)
      : hits(all.first(all.size() / 3)),
        predicted(all.subspan(hits.size(), hits.size())),
        labelled(all.last(hits.size())) {}

  double Figure(size_t i, double share) const {
    return Ratio(hits[i], share * predicted[i] + (1 - share) * labelled[i]);
  }

  absl::Span<const double> hits, predicted, labelled;
};

// Adds to such a table from bools, whose last axis is the class if it has more
// than one.
void CountAnswers(const Variable& counts, const Expr& labelled,
                  const Expr& predicted, const Expr& weights) {
  const Expr hit = labelled && predicted;
  const Expr each = WeightsOf(hit, weights);
  const auto total = [&](const Expr& counted) {
    const Expr amounts = FlatElements(Select(counted, each, 0));
    return ReduceSum(Reshape(amounts, {-1, counts.size() / 3}), 0);
  };
  const Expr sums = Concat({total(hit), total(predicted), total(labelled)});
  AddFromAllRanks(counts, sums);
}

// The same from the class of each element, and the one that is predicted.
void CountClasses(const Variable& counts, const Expr& wanted, const Expr& found,
                  const Expr& weights) {
  const Expr hit = wanted == found;
  const Expr each = WeightsOf(hit, weights);
  const auto total = [&](const Expr& amounts, const Expr& classes) {
    return SegmentSum(FlatElements(amounts), FlatElements(classes),
                      counts.size() / 3);
  };
  const Expr sums = Concat({total(Select(hit, each, 0), wanted),
                            total(each, found), total(each, wanted)});
  AddFromAllRanks(counts, sums);
}

Expr TopKHits(const Expr& labels, const Expr& predictions,
              const TopKAccuracyOptions& options) {
  const auto [ids, scores] =
      ClassIds(labels, predictions, options.ignore_index);
  if (!RequirePositive("k", options.k)) return {};
  const Expr label = ExpandDims(ids, -1);
  const Expr classes = Range(scores.dim(-1));
  const Expr own =
      ReduceSum(Select(classes == label, scores, 0), -1, {.keepdims = true});
  // Written so that a NaN on either side counts against the label.
  const Expr ahead = Select(classes < label, !(scores < own), !(scores <= own));
  const Expr place = ReduceSum(Cast(ahead, kInt64), -1);
  return Cast(place < options.k && !IsNan(Squeeze(own, -1)), scores.dtype());
}

}  // namespace

ClassMetric::ClassMetric(const std::string& kind, double share,
                         ClassMetricOptions options)
    : Metric(options.name.empty() ? kind : options.name, Better::kHigher),
      share_(share),
      options_(std::move(options)) {
  const bool is_binary = options_.average == Average::kBinary;
  AddTotal("counts", {TableSize(3, is_binary ? 1 : options_.classes.value())});
}

void ClassMetric::Accumulate(const Expr& labels, const Expr& predictions,
                             const Expr& weights) {
  const bool is_binary = options_.average == Average::kBinary;
  const int64_t classes = options_.classes;
  constexpr char kFix[] =
      "for more than a yes or no, set `classes`, and `average` to kMicro, "
      "kMacro or kWeighted";
  if (!Require(is_binary ? !options_.multi_label && classes <= 2 : classes > 0,
               kFix) ||
      (classes == 0 && !RequireBinary(labels, predictions, kFix)) ||
      !RequireTable(variables()[0])) {
    return;
  }
  const Variable& counts = variables()[0];
  if (options_.multi_label) {
    const Judged judged = YesOrNo(labels, predictions, options_.ignore_index);
    if (!RequireStatedClasses(judged.scores, classes)) return;
    CountAnswers(counts, judged.labels,
                 IsAbove(judged.scores, options_.threshold, "the metric"),
                 weights);
  } else if (is_binary) {
    const auto [wanted, found] = ClassifyInTwo(
        labels, predictions, options_.threshold, options_.ignore_index);
    CountAnswers(counts, wanted == 1, found == 1, weights);
  } else {
    const auto [wanted, found] =
        Classify(labels, predictions, classes, options_.ignore_index);
    CountClasses(counts, wanted, found, weights);
  }
}

std::vector<double> ClassMetric::PerClass() const {
  const std::vector<double> totals = ReadTotals();
  const ClassCounts counts(totals);
  std::vector<double> figures;
  figures.reserve(counts.hits.size());
  for (size_t i = 0; i < counts.hits.size(); ++i) {
    figures.push_back(counts.Figure(i, share_));
  }
  return figures;
}

double ClassMetric::Result() const {
  const std::vector<double> totals = ReadTotals();
  const ClassCounts counts(totals);
  if (options_.average == Average::kBinary ||
      options_.average == Average::kMicro) {
    return Ratio(Sum(counts.hits), share_ * Sum(counts.predicted) +
                                       (1 - share_) * Sum(counts.labelled));
  }
  double sum = 0, all = 0;
  for (size_t i = 0; i < counts.hits.size(); ++i) {
    const bool occurs = counts.labelled[i] != 0 || counts.predicted[i] != 0;
    const double weight = options_.average == Average::kWeighted
                              ? counts.labelled[i]
                              : static_cast<double>(occurs);
    sum += weight * counts.Figure(i, share_);
    all += weight;
  }
  return Ratio(sum, all);
}

PrecisionScore::PrecisionScore(ClassMetricOptions options)
    : ClassMetric("precision", 1, std::move(options)) {}

RecallScore::RecallScore(ClassMetricOptions options)
    : ClassMetric("recall", 0, std::move(options)) {}

F1Score::F1Score(ClassMetricOptions options)
    : ClassMetric("f1", 0.5, std::move(options)) {}

TopKAccuracy::TopKAccuracy(const TopKAccuracyOptions& options)
    : MeanMetric(
          options.name.empty()
              ? absl::StrFormat("top_%d_accuracy", options.k.value())
              : options.name,
          [options](const Expr& labels, const Expr& predictions) {
            return TopKHits(labels, predictions, options);
          },
          Better::kHigher) {}

Perplexity::Perplexity(const PerplexityOptions& options)
    : MeanMetric(options.name, Loss(SparseCrossEntropy,
                                    {.from_logits = options.from_logits,
                                     .ignore_index = options.ignore_index})) {}

double Perplexity::Result() const { return std::exp(MeanMetric::Result()); }

// Two more totals spare Result(), which Fit reads at each step, the matrix.
ConfusionMatrix::ConfusionMatrix(ConfusionMatrixOptions options)
    : Metric(options.name, Better::kHigher), options_(std::move(options)) {
  AddTotal("counts", {TableSize(options_.classes, options_.classes)});
  AddTotal("misses_and_hits", {2});
}

void ConfusionMatrix::Accumulate(const Expr& labels, const Expr& predictions,
                                 const Expr& weights) {
  const int64_t classes = options_.classes;
  if (!RequirePositive("classes", options_.classes) ||
      !RequireTable(variables()[0])) {
    return;
  }
  const auto [wanted, found] =
      classes == 2
          ? ClassifyInTwo(labels, predictions, options_.threshold,
                          options_.ignore_index)
          : Classify(labels, predictions, classes, options_.ignore_index);
  const Expr places = wanted * classes + found;
  const Expr amounts = FlatElements(WeightsOf(places, weights));
  AddCounts(variables()[0], FlatElements(places), amounts);
  AddCounts(variables()[1], FlatElements(Cast(wanted == found, kInt64)),
            amounts);
}

Tensor ConfusionMatrix::Counts() const {
  const Tensor counts = variables()[0].Read();
  return counts.Reshape({options_.classes, options_.classes}).value_or(counts);
}

double ConfusionMatrix::Result() const {
  const Tensor totals = variables()[1].Read();
  const double misses = totals.data<double>()[0],
               hits = totals.data<double>()[1];
  return Ratio(hits, misses + hits);
}

}  // namespace lithe
