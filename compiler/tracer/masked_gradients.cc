#include "compiler/tracer/masked_gradients.h"

#include "lithe/masks.h"

namespace lithe::internal {
namespace {

// Empty unless `value` is an Expr.
template <typename Variant>
Expr AsExpr(const Variant& value) {
  const Expr* x = std::get_if<Expr>(&value);
  return x ? *x : Expr();
}

std::vector<Expr> AllBare(std::vector<Expr> values) {
  for (Expr& value : values) value = Bare(value);
  return values;
}

}  // namespace

bool NeedsMaskRule(OpContext& op, const Flat& outputs, const Flat& cotangents,
                   const Sources& sources) {
  for (const GradientSource& source : sources) {
    const Probabilities* note = ProbabilitiesOf(AsExpr(source));
    if (note == nullptr || !note->bypassed) continue;
    op.Fail("a source holds probabilities from " + std::string(note->source) +
            ", and a cross-entropy has gone back to their logits, so its "
            "gradient passes them by. Take it for the logits, or give the loss "
            "`p * 1`");
  }
  auto padded = [](const auto& value) { return IsPadded(AsExpr(value)); };
  return op.ok() &&
         (llvm::any_of(outputs, padded) || llvm::any_of(cotangents, padded) ||
          llvm::any_of(sources, padded));
}

Flat MaskedGradients(Flat outputs, Flat cotangents, const Sources& sources,
                     const std::function<Flat(const Flat&, const Flat&,
                                              const Sources&)>& request) {
  for (Flat* values : {&outputs, &cotangents}) {
    for (AnyExpr& value : *values) {
      if (Expr* x = std::get_if<Expr>(&value)) *x = FillPadding(*x);
    }
  }
  Sources bare = sources;
  for (GradientSource& source : bare) {
    if (Expr* x = std::get_if<Expr>(&source)) *x = Bare(*x);
  }
  Flat gradients = request(outputs, cotangents, bare);
  for (auto [gradient, source] : llvm::zip(gradients, sources)) {
    if (Expr* x = std::get_if<Expr>(&gradient)) {
      *x = x->WithMask(AsExpr(source).mask());
    }
  }
  return gradients;
}

Expr MaskedStopGradient(const Expr& x) {
  if (!ProbabilitiesOf(x)) return StopGradient(Bare(x)).WithMask(x.mask());
  return MoveProbabilities(
      {x}, [](const std::vector<Expr>& one) { return StopGradient(one[0]); });
}

std::vector<Expr> MaskedCustomGradients(const std::vector<Expr>& inputs,
                                        const std::vector<Expr>& outputs,
                                        const GradientRule& backward,
                                        Location loc) {
  auto with_masks = [&](std::vector<Expr> values) {
    for (auto [value, output] : llvm::zip(values, outputs)) {
      value = value.WithMask(output.mask());
    }
    return values;
  };
  auto rule = [&](const std::vector<Expr>& cotangents) {
    std::vector<Expr> gradients = backward(with_masks(cotangents));
    for (Expr& gradient : gradients) {
      gradient = HasMask(gradient) ? FillPadding(gradient, 0, loc) : gradient;
    }
    return gradients;
  };
  return with_masks(
      CustomGradients(AllBare(inputs), AllBare(outputs), rule, loc));
}

}  // namespace lithe::internal
