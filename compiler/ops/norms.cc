// The norms that are made of Normalize and of reductions.

#include <cmath>

#include "compiler/masks/rules.h"
#include "compiler/ops/normalize.h"
#include "compiler/ops/operands.h"
#include "lithe/norm_ops.h"

namespace lithe {
namespace {

using internal::Bare;
using internal::Describe;
using internal::Elements;
using internal::ListOf;
using internal::Named;
using internal::OpContext;
using internal::Span;

bool RequireEpsilon(OpContext& op, double epsilon) {
  if (epsilon >= 0 && std::isfinite(epsilon)) return op.ok();
  return op.Fail("epsilon must be finite and not negative, but is " +
                 std::to_string(epsilon));
}

Expr WithZerosInPadding(const Expr& y) {
  return internal::IsPadded(y) ? masked::Like(y, FillPadding(y)) : y;
}

// Normalize, also within ragged rows, which it does not take.
Expr NormalizeWithin(OpContext& op, const Expr& x, const std::vector<int>& axes,
                     const NormalizeOptions& options, bool center = true) {
  // Normalize needs a positive epsilon, and rounds this one up.
  NormalizeOptions positive = options;
  positive.epsilon = std::max(options.epsilon, 1e-300);
  if (!RequireEpsilon(op, options.epsilon)) return {};
  const bool within_rows =
      !llvm::is_contained(axes, 0) &&
      llvm::any_of(axes, [&](int axis) { return x.is_ragged_axis(axis); });
  if (!within_rows) return internal::TraceNorm(x, axes, positive, center);

  const ReduceOptions keep = {.keepdims = true};
  const Expr count = Maximum(ReduceSum(OnesLike(x), axes, keep), 1);
  auto mean = [&](const Expr& y) { return ReduceSum(y, axes, keep) / count; };
  Expr deviations = x;
  // The second pass takes what rounding left of a large mean.
  for (int pass = 0; center && pass < 2; ++pass) {
    deviations -= mean(deviations);
  }
  const double least = x.dtype() == kFloat64 ? 0 : 0x1p-126;
  Expr y = deviations *
           Rsqrt(mean(Square(deviations)) + std::max(positive.epsilon, least));
  if (!options.scale.empty()) y *= options.scale;
  if (!options.offset.empty()) y += options.offset;
  return WithZerosInPadding(y);
}

// Takes `[batch, space..., channels]` with at least `space_axes`.
Named GetBatch(OpContext& op, const Operand& x, int space_axes) {
  const Named input = GetOperand(op, Bare(x), "x", Elements::kFloats);
  if (op.ok() && (input.value.rank() < space_axes + 2 ||
                  input.value.shape().back().IsVarying())) {
    op.Fail("needs [batch, space..., channels], but " + Describe(input));
  }
  return input;
}

// `weight`, checked to be empty or a vector of `length`.
Expr GetVector(OpContext& op, const Expr& weight, const std::string& role,
               const ir::Size& length) {
  if (weight.empty()) return {};
  return op.Result(op.MatchShape(op.GetDense(weight, role), {length},
                                 role + " must have one element for each"
                                        " slice"));
}

GroupNormalizeOptions Widened(GroupNormalizeOptions options) {
  options.scale = internal::Wide(options.scale);
  options.offset = internal::Wide(options.offset);
  return options;
}

}  // namespace

Expr RmsNormalize(const Operand& x, const RmsNormalizeOptions& options) {
  OpContext op("RmsNormalize", x.location());
  if (internal::HasBFloat16({x, options.scale})) {
    RmsNormalizeOptions wide = options;
    wide.scale = internal::Wide(options.scale);
    return internal::RoundedFor({x, options.scale},
                                RmsNormalize(internal::Wide(x), wide));
  }
  const Named input = GetOperand(op, Bare(x), "x", Elements::kFloats);
  if (!op.ok()) return {};
  const auto axes = GetAxes(op, options.axes, input.value.rank());
  return NormalizeWithin(op, x.ToExpr(), {axes.begin(), axes.end()},
                         {.epsilon = options.epsilon, .scale = options.scale},
                         /*center=*/false);
}

Expr GroupNormalize(const Operand& x, AnyInt groups,
                    const GroupNormalizeOptions& options) {
  OpContext op("GroupNormalize", x.location());
  if (internal::HasBFloat16({x, options.scale, options.offset})) {
    return internal::RoundedFor(
        {x, options.scale, options.offset},
        GroupNormalize(internal::Wide(x), groups, Widened(options)));
  }
  const Named input = GetBatch(op, x, 0);
  if (!op.ok()) return {};
  if (groups.value() < 1) {
    return op.Fail("needs at least one group, but has " +
                   std::to_string(groups));
  }
  const ir::Size channels = input.value.shape().back();
  const ir::Size each = ir::Size::FloorDiv(channels, groups.value());
  op.CheckSizes(input.value.values, channels, ir::Predicate::kEq,
                each * groups.value(),
                "{s0} channels do not divide among " + std::to_string(groups) +
                    " groups: " + Describe(input));
  const ShapeExpr runs = {groups, op.ResultSize(each)};
  auto by_run = [&](const Expr& weight, const char* role) {
    return weight.empty()
               ? weight
               : Reshape(GetVector(op, weight, role, channels), runs);
  };
  const int rank = input.value.rank();
  const Expr y =
      NormalizeWithin(op, ReshapeTrailing(x, 1, runs),
                      ListOf(Span(1, rank - 1) | internal::Bit(rank)),
                      {.epsilon = options.epsilon,
                       .scale = by_run(options.scale, "scale"),
                       .offset = by_run(options.offset, "offset")});
  return ReshapeTrailing(y, 2, {op.ResultSize(channels)});
}

Expr InstanceNormalize(const Operand& x, const GroupNormalizeOptions& options) {
  OpContext op("InstanceNormalize", x.location());
  if (internal::HasBFloat16({x, options.scale, options.offset})) {
    return internal::RoundedFor(
        {x, options.scale, options.offset},
        InstanceNormalize(internal::Wide(x), Widened(options)));
  }
  const Named input = GetBatch(op, x, 1);
  if (!op.ok()) return {};
  const ir::Size channels = input.value.shape().back();
  return NormalizeWithin(
      op, x.ToExpr(), ListOf(Span(1, input.value.rank() - 1)),
      {.epsilon = options.epsilon,
       .scale = GetVector(op, options.scale, "scale", channels),
       .offset = GetVector(op, options.offset, "offset", channels)});
}

Expr L2Normalize(const Operand& x, const L2NormalizeOptions& options) {
  OpContext op("L2Normalize", x.location());
  if (internal::HasBFloat16({x})) {
    return internal::RoundedFor({x}, L2Normalize(internal::Wide(x), options));
  }
  GetOperand(op, Bare(x), "x", Elements::kFloats);
  if (!RequireEpsilon(op, options.epsilon)) return {};
  const Expr input = WithZerosInPadding(x.ToExpr());
  const Expr sum = ReduceSum(Square(input), options.axes, {.keepdims = true});
  const Expr is_small = sum <= options.epsilon * options.epsilon;
  return WithZerosInPadding(input / Select(is_small, options.epsilon,
                                           Sqrt(Select(is_small, 1, sum))));
}

Expr WeightNormalize(const Operand& direction, const Operand& gain, int axis) {
  OpContext op("WeightNormalize", direction.location());
  if (internal::HasBFloat16({direction, gain})) {
    return internal::RoundedFor(
        {direction, gain},
        WeightNormalize(internal::Wide(direction), internal::Wide(gain), axis));
  }
  const auto operands = GetOperands(
      op, {{"direction", &direction}, {"gain", &gain}}, Elements::kFloats);
  op.GetDense(direction, "direction");
  if (!op.ok()) return {};
  const Expr v = direction.ToExpr();
  Expr lengths = gain.ToExpr(v.dtype());
  internal::AxisSet others = Span(0, v.rank());
  if (lengths.rank() > 0) {
    axis = op.GetAxis(axis, v.rank());
    if (!op.ok()) return {};
    others &= ~internal::Bit(axis);
    lengths = internal::WithRank(
        GetVector(op, lengths, "gain", operands[0].value.shape()[axis]),
        v.rank() - axis);
  }
  return v * (lengths /
              Sqrt(ReduceSum(Square(v), ListOf(others), {.keepdims = true})));
}

}  // namespace lithe
