// Activations. Those with a gradient of their own take it from their output
// where they can, so that the backward pass need not keep their input.

#include "lithe/activations.h"

#include <cmath>
#include <numbers>

#include "compiler/masks/rules.h"
#include "compiler/ops/elementwise.h"
#include "lithe/nn_ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Elements;
using internal::MapElements;
using internal::OpContext;
using internal::Term;
using internal::Traced;
using internal::ValueList;
using ir::UnaryKind;

// log(1 + exp(-|x|)): what softplus adds to max(x, 0).
Term SoftplusExcess(const Term& x) {
  return (-x.Apply(UnaryKind::kAbs))
      .Apply(UnaryKind::kExp)
      .Apply(UnaryKind::kLog1p);
}

// The slope is exactly 0 from each bound on.
Term Between(const Term& x, double low, double high) {
  return Where(x <= low, x.Like(low), Where(x >= high, x.Like(high), x));
}

Term HardSigmoidOf(const Term& x) { return (Between(x, -3, 3) + 3) / 6; }

}  // namespace

Expr Relu(const Operand& x) {
  return MapElements("Relu", x, Elements::kFloats, [](Term input) {
    Term y = AtLeast(input, 0);
    return WithGradient({input}, y, [&](Term g) -> ValueList {
      return {Where(y.Differs(0), g, 0)};
    });
  });
}

Expr LeakyRelu(const Operand& x, double alpha) {
  return MapElements("LeakyRelu", x, Elements::kFloats, [&](Term input) {
    return Where(input > 0, input, input * alpha);
  });
}

Expr Elu(const Operand& x) {
  return MapElements("Elu", x, Elements::kFloats, [](Term input) {
    // The bound keeps the side not taken finite, for second derivatives.
    Term y = Where(input > 0, input, AtMost(input, 0).Apply(UnaryKind::kExpm1));
    return WithGradient({input}, y, [&](Term g) -> ValueList {
      return {g * (AtMost(y, 0) + 1)};
    });
  });
}

Expr Softplus(const Operand& x) {
  return MapElements("Softplus", x, Elements::kFloats, [](Term input) {
    Term y = AtLeast(input, 0) + SoftplusExcess(input);
    return WithGradient({input}, y, [&](Term g) -> ValueList {
      return {g * input.Apply(UnaryKind::kSigmoid)};
    });
  });
}

Expr Silu(const Operand& x) {
  return MapElements("Silu", x, Elements::kFloats, [](Term input) {
    return input * input.Apply(UnaryKind::kSigmoid);
  });
}

Expr Gelu(const Operand& x, const GeluOptions& options) {
  return MapElements("Gelu", x, Elements::kFloats, [&](Term input) {
    using std::numbers::sqrt2;
    constexpr double kSlope = sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double kCubic = kSlope * 0.044715;
    const Term odd = options.approximate
                         ? (input * (input * input * kCubic + kSlope))
                               .Apply(UnaryKind::kTanh)
                         : (input * (1 / sqrt2)).Apply(UnaryKind::kErf);
    const Term gate = odd * 0.5 + 0.5;
    // One factor, which the forward pass can leave in place of the input.
    return WithGradient({input}, input * gate, [&](Term g) -> ValueList {
      const Term square = input * input;
      const Term bell =
          options.approximate
              ? (odd.Like(1) - odd * odd) *
                    (square * (1.5 * kCubic) + kSlope / 2)
              : (square * -0.5).Apply(UnaryKind::kExp) * (kSlope / 2);
      return {g * (input * bell + gate)};
    });
  });
}

Expr Relu6(const Operand& x) {
  return MapElements("Relu6", x, Elements::kFloats, [](Term input) {
    Term y = AtMost(AtLeast(input, 0), 6);
    return WithGradient({input}, y, [&](Term g) -> ValueList {
      const Term above_zero = y.Differs(0);
      return {Where(above_zero & y.Differs(6), g, 0)};
    });
  });
}

Expr HardSigmoid(const Operand& x) {
  return MapElements("HardSigmoid", x, Elements::kFloats, HardSigmoidOf);
}

Expr HardSwish(const Operand& x) {
  return MapElements("HardSwish", x, Elements::kFloats, [](Term input) {
    // The bound keeps -inf from meeting the factor of 0.
    const Term bounded = AtLeast(input, -3);
    return WithGradient(
        {input}, bounded * HardSigmoidOf(input), [&](Term g) -> ValueList {
          const Term slope =
              Where(input >= 3, input.Like(1), input * (1. / 3) + 0.5);
          return {Where(input <= -3, g.Like(0), g * slope)};
        });
  });
}

Expr Mish(const Operand& x) {
  return MapElements("Mish", x, Elements::kFloats, [](Term input) {
    // With e = exp(x) and n = e * (e + 2), tanh(softplus(x)) is n / (n + 2).
    // From 21 on that is 1, in float64 too.
    const Term finite = AtLeast(input, input.Lowest());
    const Term bounded = AtMost(finite, 21);
    // Far out, e alone would underflow before x * e does. There the result is
    // in proportion to e, so a factor of it can wait.
    constexpr double kShift = 24;
    const Term is_far = bounded < -64;
    const Term waiting = Where(is_far, input.Like(std::exp(-kShift)), 1);
    const Term e =
        Where(is_far, bounded + kShift, bounded).Apply(UnaryKind::kExp);
    const Term n = e * (e + 2);
    const Term gate = n / (n + 2);
    const Term y = finite * gate * waiting;
    return WithGradient({input}, y, [&](Term g) -> ValueList {
      const Term rest = n.Like(2) / (n + 2);
      const Term left = bounded * e * rest;
      return {g * ((gate + left * ((e + 1) * rest)) * waiting)};
    });
  });
}

Expr Selu(const Operand& x) {
  return MapElements("Selu", x, Elements::kFloats, [](Term input) {
    constexpr double kScale = 1.0507009873554804934;
    constexpr double kAlpha = 1.6732632423543772848;
    const Term below = AtMost(input, 0).Apply(UnaryKind::kExpm1) * kAlpha;
    return Where(input > 0, input, below) * kScale;
  });
}

Expr Prelu(const Operand& x, const Operand& alpha) {
  return Pairwise("Prelu", x, alpha, Elements::kFloats,
                  [](Term input, Term slope) {
                    const Term below = input * slope;
                    return Where(input > 0, input, below);
                  });
}

Expr Glu(const Operand& x, int axis) {
  OpContext op("Glu", x.location());
  if (internal::HasBFloat16({x})) {
    return internal::RoundedFor({x}, Glu(internal::Wide(x), axis));
  }
  const internal::Named input =
      GetOperand(op, masked::Bare(x), "x", Elements::kFloats);
  if (op.ok()) axis = op.GetAxis(axis, input.value.rank());
  if (!op.ok()) return {};
  if (const ir::Size size = input.value.shape()[axis]; !size.IsVarying()) {
    op.CheckSizes(
        input.value.values, size, ir::Predicate::kEq,
        ir::Size::FloorDiv(size, 2) * 2,
        "needs an even size on axis " + std::to_string(axis) +
            ", for values and their gates, but it is {s0}: " + Describe(input));
  }
  const std::vector<Expr> halves = SplitEvenly(x, 2, axis);
  return op.ok() ? halves[0] * Sigmoid(halves[1]) : Expr();
}

Expr SigmoidCrossEntropy(const Operand& labels, const Operand& logits) {
  OpContext op("SigmoidCrossEntropy", labels.location());
  internal::RefuseProbabilities(logits);
  if (masked::HaveMasks({labels, logits})) {
    return masked::Elementwise({labels, logits},
                               [&](const masked::Operands& bare) {
                                 return SigmoidCrossEntropy(bare[0], bare[1]);
                               });
  }
  auto operands = GetOperands(op, {{"labels", &labels}, {"logits", &logits}},
                              Elements::kFloats);
  if (!op.ok()) return {};
  Traced matched = MatchLeading(op, operands[0], operands[1],
                                "labels must have the shape of logits", 0);
  if (!op.ok()) return {};
  Term label(op.emit(), matched.values);
  Term x(op.emit(), operands[1].value.values);
  Term miss = Where(x > 0, x.Like(1) - label, -label);
  // An infinite logit on the side of its label adds nothing.
  Term loss = Where(miss.Differs(0), x * miss, 0) + SoftplusExcess(x);
  return op.Result(matched.WithValues(
      WithGradient({label, x}, loss, [&](Term g) -> ValueList {
        return {-g * x, g * (x.Apply(UnaryKind::kSigmoid) - label)};
      })));
}

}  // namespace lithe
