// The way back from probabilities to their logits.

#ifndef LITHE_COMPILER_TRACER_LOGARITHMS_H_
#define LITHE_COMPILER_TRACER_LOGARITHMS_H_

#include <memory>
#include <vector>

#include "compiler/tracer/probabilities.h"

namespace lithe::internal {

// Traces them, and marks `p` and what it was moved from as bypassed. Empty if
// the logits are out of reach.
Expr Logarithms(const Expr& p, LogScale scale, Location loc = Location());

using ProbabilityNotes = std::vector<std::shared_ptr<const Probabilities>>;

// The same before it is known whether they will be used. The notes to mark are
// added to `to_bypass`, for a call of Bypass() once they are.
Expr EarlyLogarithms(const Expr& p, LogScale scale,
                     ProbabilityNotes& to_bypass);
void Bypass(const ProbabilityNotes& notes);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_LOGARITHMS_H_
