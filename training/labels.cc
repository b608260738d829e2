#include "training/labels.h"

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"
#include "lithe/ops.h"
#include "training/inputs.h"

namespace lithe::internal {
namespace {

bool IsOne(const Expr& x, int axis) {
  return !x.is_ragged_axis(axis) && x.dim(axis).static_value() == 1;
}

// Whether an axis of the labels differs from that of the predictions, or would
// broadcast against it.
bool DimsClash(const Expr& labels, const Expr& predictions) {
  for (int axis = 0; axis < labels.rank(); ++axis) {
    if (IsOne(labels, axis) != IsOne(predictions, axis)) return true;
    if (!labels.is_ragged_axis(axis) && !predictions.is_ragged_axis(axis) &&
        ProvablyDifferent(labels.dim(axis), predictions.dim(axis))) {
      return true;
    }
  }
  return false;
}

const char* Remedy(const Expr& labels, const Expr& predictions, int rank) {
  if (labels.rank() == rank) return "Their sizes must be equal";
  if (labels.rank() > rank) {
    if (IsOne(labels, labels.rank() - 1)) return "Use Squeeze(labels, -1)";
    return "If there is a label for each step, the model must predict at each "
           "step: set return_sequences on its last recurrent layer. One-hot "
           "labels go to CrossEntropy";
  }
  if (rank == predictions.rank() && IsOne(predictions, rank - 1)) {
    return "Use Squeeze(predictions, -1), or ExpandDims(labels, -1)";
  }
  if (rank == predictions.rank() && IsInteger(labels.dtype())) {
    return "Class ids go to SparseCrossEntropy";
  }
  return "If there is one label for each sequence, the model must predict once "
         "for each: pool the steps, or turn return_sequences off";
}

bool RequireLabels(const Expr& labels, const Expr& predictions, int rank,
                   std::string_view wanted) {
  if (!Require(!labels.empty() && !predictions.empty(),
               "the labels or the predictions are an empty Expr")) {
    return false;
  }
  const std::string found =
      absl::StrFormat("the labels are %s and the predictions %s",
                      labels.ToString(), predictions.ToString());
  if (!IsFloat(predictions.dtype())) {
    FailTrace(
        "the predictions must be floats, and come after the labels, but " +
        found);
  } else if (labels.rank() != rank || DimsClash(labels, predictions)) {
    FailTrace(absl::StrFormat("the labels must have %s, but %s. %s", wanted,
                              found, Remedy(labels, predictions, rank)));
  }
  return TraceOk();
}

}  // namespace

bool RequireSameShape(const Expr& labels, const Expr& predictions) {
  return RequireLabels(labels, predictions, predictions.rank(),
                       "the shape of the predictions");
}

bool RequireClassIds(const Expr& labels, const Expr& predictions) {
  return RequireLabels(
             labels, predictions, predictions.rank() - 1,
             "the shape of the predictions without their last axis") &&
         Require(IsInteger(labels.dtype()),
                 absl::StrFormat("class ids must be integers, but the labels "
                                 "are %s: use Cast(labels, kInt32)",
                                 labels.ToString()));
}

std::pair<Expr, Expr> ShareMasks(const Expr& labels, const Expr& predictions,
                                 const Expr& mask,
                                 std::optional<int64_t> ignore_index) {
  Expr in_line = LineUpSteps(labels, predictions);
  if (ignore_index) {
    const DType wide = IsFloat(labels.dtype()) ? kFloat64 : kInt64;
    in_line =
        AddMask(in_line, Cast(in_line.WithMask({}), wide) != *ignore_index);
  }
  const Expr both =
      AddMask(AddMask(Widened(predictions), mask), in_line.mask());
  // Class ids have no axis for a mask of classes.
  const bool fits = both.mask().rank() <= in_line.rank();
  return {fits ? in_line.WithMask(both.mask()) : in_line, both};
}

bool RequireClassCount(const SizeExpr& classes, int64_t stated,
                       std::string_view what) {
  const auto message = [&](const std::string& found) {
    return absl::StrFormat("%s is %d, but the predictions have %s classes",
                           what, stated, found);
  };
  if (ProvablyDifferent(classes, stated)) {
    FailTrace(message(classes.ToString()));
  } else if (!ProvablyEqual(classes, stated)) {
    Assert(classes == stated, message("{}"), {classes});
  }
  return TraceOk();
}

Expr BinaryLabels(const Expr& labels, DType dtype) {
  const Expr real = FillPadding(Cast(labels, dtype));
  const Expr flat = real.flat_values();
  Assert(!(flat < 0 || flat > 1),
         "a binary label must be between 0 and 1, but one is {}. For more "
         "classes, use SparseCrossEntropy and Accuracy",
         {flat});
  return real;
}

}  // namespace lithe::internal
