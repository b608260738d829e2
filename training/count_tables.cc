#include "training/count_tables.h"

#include <numeric>

#include "absl/strings/str_format.h"
#include "lithe/distributed.h"
#include "lithe/losses.h"
#include "lithe/masks.h"
#include "lithe/ops.h"
#include "training/inputs.h"
#include "training/labels.h"
#include "training/loss_parts.h"

namespace lithe::internal {
namespace {

// The most counts that a metric keeps: 1 GiB of them.
constexpr int64_t kMostCounts = int64_t{1} << 27;

}  // namespace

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

Expr FlatElements(const Expr& x) {
  const Expr flat = FillPadding(x).flat_values();
  return Reshape(flat, {ElementCount(flat)});
}

Expr WeightsOf(const Expr& like, const Expr& weights) {
  return ReduceLoss(
      OnesLike(like, kFloat64),
      {.reduction = Reduction::kNone,
       .weights = weights.empty() ? weights : Cast(weights, kFloat64)});
}

void AddFromAllRanks(const Variable& counts, const Expr& sums) {
  AssignAdd(counts, DiffersByRank(sums) ? AllReduce(sums) : sums);
}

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

bool MayBeOneHot(const Expr& labels, const Expr& predictions) {
  return labels.rank() == predictions.rank() && labels.rank() > 1 &&
         !IsInteger(labels.dtype()) &&
         !labels.is_ragged_axis(labels.rank() - 1) &&
         labels.dim(-1).static_value() == 2;
}

bool RequireBinary(const Expr& labels, const Expr& predictions,
                   std::string_view fix) {
  return Require(!MayBeOneHot(labels, predictions),
                 "the labels have two columns. If they are one-hot, set "
                 "`classes` to 2; if each is a yes or no, set `multi_label`") &&
         Require(labels.rank() >= predictions.rank() ||
                     predictions.dim(-1).static_value() <= 2,
                 fix);
}

double Ratio(double part, double whole) {
  return whole == 0 ? 0 : part / whole;
}

double Sum(absl::Span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace lithe::internal
