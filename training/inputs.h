// Checks of inputs and options, and masks, as layers and losses share them.
// Each check fails the trace, and returns whether the trace is still good.

#ifndef LITHE_TRAINING_INPUTS_H_
#define LITHE_TRAINING_INPUTS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/expr.h"
#include "lithe/tensor.h"

namespace lithe::internal {

// "f32[2, 3]".
std::string TypeString(DType dtype, ShapeView shape);

bool Require(bool condition, std::string_view message);
bool RequirePositive(std::string_view option, double value);
// Finite, and 0 or more.
bool RequireNotNegative(std::string_view option, double value);
// In [0, 1).
bool RequireFraction(std::string_view option, double value);
// The trace must state whether it trains.
bool RequireMode(std::string_view layer);

// Floats whose last axis is static.
bool RequireFeatures(std::string_view layer, const Expr& x);
// The same, with a batch axis and `space_axes` more.
bool RequireBatchOf(std::string_view layer, const Expr& x, int space_axes);

// The type of the weights and the state of a layer with the input `x`. It is
// float32 for bfloat16, which could not hold small updates.
DType WeightType(const Expr& x);
// `x` in that type.
Expr Widened(const Expr& x);

// The axes `begin` up to `end`.
std::vector<int> AxisRange(int begin, int end);

// `leading`, which covers the first axes of `x`, with axes of 1 added so that
// it broadcasts to `x`. `what` names it in a message.
Expr AlignLeading(const Expr& leading, const Expr& x, std::string_view what);

// `x` where `mask`, which may be empty, is true, and `fill` elsewhere. The
// result has no mask.
Expr FillMasked(const Expr& x, const Expr& mask, const Operand& fill = 0);

// `y`, which pools the `axes` of `x`, under what is left of the mask of `x`.
Expr WithPooledMask(const Expr& y, const Expr& x, const std::vector<int>& axes);

// The mask of `x` if it tells steps apart; one of whole rows gives nothing.
Expr StepMask(const Expr& x);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_INPUTS_H_
