#include "training/inputs.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/masks.h"
#include "lithe/ops.h"

namespace lithe::internal {

std::string TypeString(DType dtype, ShapeView shape) {
  return absl::StrFormat("%s[%s]", DTypeName(dtype),
                         absl::StrJoin(shape, ", "));
}

bool Require(bool condition, std::string_view message) {
  if (!condition) FailTrace(message);
  return TraceOk();
}

bool RequirePositive(std::string_view option, double value) {
  return Require(value > 0,
                 absl::StrFormat("the option `%s` must be positive, but is %g",
                                 option, value));
}

bool RequireNotNegative(std::string_view option, double value) {
  return Require(value >= 0 && std::isfinite(value),
                 absl::StrFormat("the option `%s` must be finite and not "
                                 "negative, but is %g",
                                 option, value));
}

bool RequireFraction(std::string_view option, double value) {
  return Require(value >= 0 && value < 1,
                 absl::StrFormat("the option `%s` must be in [0, 1), but is %g",
                                 option, value));
}

bool RequireMode(std::string_view layer) {
  return Require(
      CurrentMode() != Mode::kUnspecified,
      absl::StrFormat("%s must know whether it is training: trace with "
                      "{.mode = Mode::kTraining} or {.mode = Mode::kInference}",
                      layer));
}

bool RequireFeatures(std::string_view layer, const Expr& x) {
  if (!Require(!x.empty(), "the input is an empty Expr")) return false;
  if (!IsFloat(x.dtype())) {
    FailTrace(absl::StrFormat(
        "%s takes floats, but its input is %s. Ids go through an Embedding "
        "first; for quantities, use Cast(x, kFloat32)",
        layer, x.ToString()));
  } else if (x.rank() == 0 || x.is_ragged_axis(x.rank() - 1) ||
             !x.dim(-1).static_value()) {
    FailTrace(absl::StrFormat(
        "%s needs a last axis of features whose size is fixed, but its input "
        "is %s. Give that size in the signature; for one feature, use "
        "ExpandDims(x, -1)",
        layer, x.ToString()));
  }
  return TraceOk();
}

bool RequireBatchOf(std::string_view layer, const Expr& x, int space_axes) {
  if (!x.empty() && x.rank() != space_axes + 2) {
    FailTrace(absl::StrFormat(
        "%s takes [batch, %s, features], but its input is %s. %s", layer,
        space_axes == 1   ? "steps"
        : space_axes == 2 ? "height, width"
                          : "depth, height, width",
        x.ToString(),
        x.rank() > space_axes + 2
            ? "It has too many axes: was it batched twice? For groups of "
              "sequences, call it on each group with Map"
        : !IsFloat(x.dtype())
            ? "Ids go through an Embedding first"
            : "If the batch axis is missing, use ExpandDims(x, 0); if this is "
              "a recurrent layer's last step, set its return_sequences"));
  }
  return RequireFeatures(layer, x);
}

DType WeightType(const Expr& x) {
  return x.dtype() == kBFloat16 ? kFloat32 : x.dtype();
}

Expr Widened(const Expr& x) {
  return x.dtype() == kBFloat16 ? Cast(x, kFloat32) : x;
}

std::vector<int> AxisRange(int begin, int end) {
  std::vector<int> axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Expr AlignLeading(const Expr& leading, const Expr& x, std::string_view what) {
  bool fits = leading.rank() <= x.rank();
  for (int axis = 0; fits && axis < leading.rank(); ++axis) {
    if (leading.is_ragged_axis(axis) || x.is_ragged_axis(axis)) continue;
    fits = leading.dim(axis).static_value() == 1 ||
           !ProvablyDifferent(leading.dim(axis), x.dim(axis));
  }
  if (!fits) {
    return FailTrace(
        absl::StrFormat("%s must cover the leading axes of %s, but is %s", what,
                        x.ToString(), leading.ToString()));
  }
  Expr aligned = leading;
  for (int axis = leading.rank(); axis < x.rank(); ++axis) {
    aligned = ExpandDims(aligned, axis);
  }
  return aligned;
}

Expr FillMasked(const Expr& x, const Expr& mask, const Operand& fill) {
  return FillPadding(x.WithMask(mask), fill);
}

Expr WithPooledMask(const Expr& y, const Expr& x,
                    const std::vector<int>& axes) {
  return x.mask().empty() ? y : y.WithMask(ReduceSum(x, axes).mask());
}

Expr StepMask(const Expr& x) { return x.mask().rank() > 1 ? x.mask() : Expr(); }

}  // namespace lithe::internal
