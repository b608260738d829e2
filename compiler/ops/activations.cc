// Activations. Those with a gradient of their own take it from their output
// where they can, so that the backward pass need not keep their input.

#include <numbers>

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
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
    Term odd = options.approximate
                   ? (input * (input * input * (kSlope * 0.044715) + kSlope))
                         .Apply(UnaryKind::kTanh)
                   : (input * (1 / sqrt2)).Apply(UnaryKind::kErf);
    return input * (odd * 0.5 + 0.5);
  });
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
