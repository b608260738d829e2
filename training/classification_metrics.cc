// Each of these metrics adds the weights of its elements to a table of float64
// counts, and works out its figure from that on the host.

#include "lithe/classification_metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "lithe/distributed.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "training/decisions.h"
#include "training/inputs.h"
#include "training/labels.h"
#include "training/loss_parts.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// The most counts that a metric keeps: 1 GiB of them.
constexpr int64_t kMostCounts = int64_t{1} << 27;

// An AUC's bins are even in sign(z) * log(1 + |z| / kFinestLogit), and the last
// on each side takes all from kLargestLogit on.
constexpr double kFinestLogit = 1e-3;
constexpr double kLargestLogit = 1e4;

// rows * columns, or 0 if that is not a size that a table may have.
int64_t TableSize(int64_t rows, int64_t columns) {
  const bool fits = rows > 0 && columns > 0 && rows <= kMostCounts / columns;
  return fits ? rows * columns : 0;
}

bool RequireTable(const Variable& counts) {
  return Require(counts.size() > 0,
                 absl::StrFormat("`classes` is negative, or the options need "
                                 "more than %d counts",
                                 kMostCounts));
}

// The elements of `x` as a vector, with 0 for padding.
Expr Elements(const Expr& x) {
  const Expr flat = FillPadding(x).flat_values();
  return Reshape(flat, {ElementCount(flat)});
}

// The float64 weight of each element of `like`, under its mask.
Expr WeightsOf(const Expr& like, const Expr& weights) {
  return ReduceLoss(
      OnesLike(like, kFloat64),
      {.reduction = Reduction::kNone,
       .weights = weights.empty() ? weights : Cast(weights, kFloat64)});
}

void AddFromAllRanks(const Variable& counts, const Expr& sums) {
  AssignAdd(counts, DiffersByRank(sums) ? AllReduce(sums) : sums);
}

// Adds each of `amounts` to the count at its place. Both are vectors.
void AddCounts(const Variable& counts, const Expr& places,
               const Expr& amounts) {
  if (DiffersByRank(places) || DiffersByRank(amounts)) {
    AddFromAllRanks(counts, SegmentSum(amounts, places, counts.size()));
  } else {
    Assign(counts, ScatterAdd(counts, places, amounts));
  }
}

bool RequireStatedClasses(const Expr& predictions, int64_t classes) {
  return Require(predictions.rank() > 0,
                 "the predictions need an axis of classes, but are " +
                     predictions.ToString()) &&
         RequireClassCount(predictions.dim(-1), classes, "`classes`");
}

// The class of each element, and the one that is predicted, in int64.
std::pair<Expr, Expr> Classify(const Expr& labels, const Expr& predictions,
                               int64_t classes,
                               std::optional<int64_t> ignore_index) {
  const auto [ids, scores] = ClassIds(labels, predictions, ignore_index);
  if (!RequireStatedClasses(scores, classes)) return {};
  return {ids, ArgMax(scores)};
}

// Labels [..., 2] may be one-hot, or two yes or no labels.
bool MayBeOneHot(const Expr& labels, const Expr& predictions) {
  return labels.rank() == predictions.rank() && labels.rank() > 1 &&
         !IsInteger(labels.dtype()) &&
         !labels.is_ragged_axis(labels.rank() - 1) &&
         labels.dim(-1).static_value() == 2;
}

// With no `classes`, the predictions must be those of one yes or no.
bool RequireBinary(const Expr& labels, const Expr& predictions,
                   std::string_view fix) {
  return Require(!MayBeOneHot(labels, predictions),
                 "the labels have two columns. If they are one-hot, set "
                 "`classes` to 2; if each is a yes or no, set `multi_label`") &&
         Require(labels.rank() >= predictions.rank() ||
                     predictions.dim(-1).static_value() <= 2,
                 fix);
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

double Ratio(double part, double whole) {
  return whole == 0 ? 0 : part / whole;
}

double Sum(absl::Span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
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
    const Expr amounts = Elements(Select(counted, each, 0));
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
    return SegmentSum(Elements(amounts), Elements(classes), counts.size() / 3);
  };
  const Expr sums = Concat({total(Select(hit, each, 0), wanted),
                            total(each, found), total(each, wanted)});
  AddFromAllRanks(counts, sums);
}

// From the weights of the two labels in each bin, lowest score first.
double Area(absl::Span<const double> no, absl::Span<const double> yes,
            AucCurve curve) {
  double area = 0, no_above = 0, yes_above = 0;
  for (size_t bin = no.size(); bin-- > 0;) {
    if (curve == AucCurve::kRoc) area += no[bin] * (yes_above + yes[bin] / 2);
    no_above += no[bin];
    yes_above += yes[bin];
    if (curve == AucCurve::kPrecisionRecall && yes[bin] != 0) {
      area += yes[bin] * yes_above / (yes_above + no_above);
    }
  }
  return area / (curve == AucCurve::kRoc ? yes_above * no_above : yes_above);
}

// Rises with the probability of a yes, and has room where that nears 0 or 1.
Expr BinaryLogits(const Expr& scores, bool from_logits) {
  if (from_logits && ProbabilitySource(scores).empty()) return scores;
  if (const Expr exact = LogOdds(scores); !exact.empty()) return exact;
  RequireScale(scores, {.from_logits = false});
  const Expr p = Minimum(Cast(scores, kFloat64), 1);
  return Log(p) - Log1p(-p);
}

// The same for each class against the rest.
Expr OneAgainstRest(const Expr& scores, bool from_logits) {
  const Expr wide = Cast(scores, kFloat64);
  if (!from_logits || !ProbabilitySource(scores).empty()) {
    return BinaryLogits(wide * 1, /*from_logits=*/false);
  }
  const Expr logs = LogSoftmax(wide);
  return logs - Log(-Expm1(logs));
}

Expr BinOf(const Expr& logits, int64_t bins) {
  const Expr z = Cast(logits, kFloat64);
  const double half = static_cast<double>(bins) / 2;
  const double scale = half / std::log1p(kLargestLogit / kFinestLogit);
  const Expr place = half + Sign(z) * Log1p(Abs(z) / kFinestLogit) * scale;
  return Clip(Cast(place, kInt64), 0, bins - 1);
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

// The table is [classes, label, bins].
Auc::Auc(AucOptions options)
    : Metric(options.name, Better::kHigher), options_(std::move(options)) {
  const int64_t classes = options_.classes == 0 ? 1 : options_.classes.value();
  AddTotal("counts", {TableSize(classes, TableSize(2, options_.bins))});
}

void Auc::Accumulate(const Expr& labels, const Expr& predictions,
                     const Expr& weights) {
  const int64_t classes = options_.classes, bins = options_.bins;
  const bool has_ids = labels.rank() < predictions.rank();
  constexpr char kFix[] = "for more than a yes or no, set `classes`";
  if (!RequirePositive("bins", options_.bins) ||
      !RequireTable(variables()[0]) ||
      (classes == 0 && !(Require(!options_.multi_label, kFix) &&
                         RequireBinary(labels, predictions, kFix)))) {
    return;
  }
  Expr is_yes, logits;
  if (options_.multi_label || (classes == 0 && !has_ids)) {
    const Judged judged = YesOrNo(labels, predictions, options_.ignore_index);
    is_yes = judged.labels;
    logits = BinaryLogits(judged.scores, options_.from_logits);
  } else {
    const auto [ids, scores] =
        ClassIds(labels, predictions, options_.ignore_index);
    if (!RequireStatedClasses(scores, classes == 0 ? 2 : classes)) return;
    logits = OneAgainstRest(scores, options_.from_logits);
    is_yes =
        classes == 0 ? ids == 1 : ExpandDims(ids, -1) == Range(scores.dim(-1));
    if (classes == 0) logits = Squeeze(SplitEvenly(logits, 2, -1)[1], -1);
  }
  Expr places = Cast(is_yes, kInt64) * bins + BinOf(logits, bins);
  if (classes > 0) {
    if (!RequireStatedClasses(logits, classes)) return;
    places += Range(SizeExpr(classes)) * (2 * bins);
  }
  // A prediction of NaN has no place, and so makes the figure NaN.
  const Expr amounts =
      Select(IsNan(logits), std::numeric_limits<double>::quiet_NaN(),
             WeightsOf(places, weights));
  AddCounts(variables()[0], Elements(places), Elements(amounts));
}

double Auc::Result() const {
  const Tensor counts = variables()[0].Read();
  absl::Span<const double> rest(counts.data<double>(), counts.size());
  double sum = 0, classes = 0;
  for (const int64_t bins = options_.bins; !rest.empty();
       rest.remove_prefix(2 * bins)) {
    const auto no = rest.first(bins), yes = rest.subspan(bins, bins);
    if (Sum(no) * Sum(yes) == 0) continue;
    sum += Area(no, yes, options_.curve);
    ++classes;
  }
  return Ratio(sum, classes);
}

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
  const Expr amounts = Elements(WeightsOf(places, weights));
  AddCounts(variables()[0], Elements(places), amounts);
  AddCounts(variables()[1], Elements(Cast(wanted == found, kInt64)), amounts);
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
