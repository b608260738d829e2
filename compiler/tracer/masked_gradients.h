// The mask rules of gradients: padding is no part of an output's sum, and a
// gradient has the mask of its source.

#ifndef LITHE_COMPILER_TRACER_MASKED_GRADIENTS_H_
#define LITHE_COMPILER_TRACER_MASKED_GRADIENTS_H_

#include <functional>
#include <vector>

#include "compiler/tracer/masks.h"
#include "compiler/tracer/op_context.h"
#include "compiler/tracer/probabilities.h"
#include "lithe/gradients.h"

namespace lithe::internal {

using Sources = std::vector<GradientSource>;

// Whether any value has a mask. Also refuses a source that a loss has bypassed.
bool NeedsMaskRule(OpContext& op, const Flat& outputs, const Flat& cotangents,
                   const Sources& sources);
Flat MaskedGradients(Flat outputs, Flat cotangents, const Sources& sources,
                     const std::function<Flat(const Flat&, const Flat&,
                                              const Sources&)>& request);

Expr MaskedStopGradient(const Expr& x);

using GradientRule = std::function<std::vector<Expr>(const std::vector<Expr>&)>;
std::vector<Expr> MaskedCustomGradients(const std::vector<Expr>& inputs,
                                        const std::vector<Expr>& outputs,
                                        const GradientRule& backward,
                                        Location loc);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_MASKED_GRADIENTS_H_
