#include "training/decisions.h"

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"
#include "lithe/ops.h"
#include "training/inputs.h"
#include "training/labels.h"

namespace lithe::internal {

Judged ClassIds(const Expr& labels, const Expr& predictions,
                std::optional<int64_t> ignore_index) {
  const bool is_one_hot =
      labels.rank() == predictions.rank() && !IsInteger(labels.dtype());
  if (is_one_hot && !RequireSameShape(labels, predictions)) return {};
  const Expr given = is_one_hot ? ArgMax(labels) : labels;
  if (!RequireClassIds(given, predictions)) return {};
  const auto [wanted, scores] =
      ShareMasks(given, predictions, {}, ignore_index);
  const Expr ids = FillPadding(wanted).flat_values();
  Assert(ids >= 0 && ids < scores.dim(-1),
         "a label is {}, but there are {} classes: number them from 0",
         {ids, scores.dim(-1)});
  return {Cast(wanted, kInt64), scores};
}

Judged YesOrNo(const Expr& labels, const Expr& predictions,
               std::optional<int64_t> ignore_index) {
  if (!RequireSameShape(labels, predictions)) return {};
  const auto [given, scores] =
      ShareMasks(labels, predictions, {}, ignore_index);
  return {(BinaryLabels(given, scores.dtype()) > 0.5).WithMask(given.mask()),
          scores};
}

Expr IsAbove(const Expr& scores, double threshold, std::string_view metric) {
  const std::string_view source = ProbabilitySource(scores);
  Require(threshold > 0 || source.empty(),
          absl::StrFormat("the predictions come from %s, so all are above the "
                          "threshold. Give %s a threshold of 0.5",
                          source, metric));
  return scores > threshold;
}

}  // namespace lithe::internal
