// The area under a curve over all thresholds, from counts in bins of logits.

#include <cmath>
#include <limits>

#include "lithe/classification_metrics.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "training/count_tables.h"
#include "training/decisions.h"
#include "training/inputs.h"
#include "training/labels.h"
#include "training/loss_parts.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// An AUC's bins are even in sign(z) * log(1 + |z| / kFinestLogit), and the last
// on each side takes all from kLargestLogit on.
constexpr double kFinestLogit = 1e-3;
constexpr double kLargestLogit = 1e4;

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

}  // namespace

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
  AddCounts(variables()[0], FlatElements(places), FlatElements(amounts));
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

}  // namespace lithe
