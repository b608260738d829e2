// What a layer or a loss of your own needs of masks and probabilities, which
// follow a value through ops. docs/guides/masks.md has the rules.

#ifndef LITHE_MASKS_H_
#define LITHE_MASKS_H_

#include <string_view>

#include "lithe/expr.h"

namespace lithe {

// `x` under both its own mask and `mask`, which may be empty.
Expr AddMask(const Expr& x, const Expr& mask,
             Location loc = Location::current());

// `x` with `fill` in its padding, and no mask.
Expr FillPadding(const Expr& x, const Operand& fill = 0,
                 Location loc = Location::current());

// `x` with 0 for each NaN and infinity in its padding, and no mask. A formula
// that treats each step alone can then ignore the mask.
Expr CleanPadding(const Expr& x, Location loc = Location::current());

// `x` with its real steps where those of `other` are, if an op such as Reverse
// or Concat has left the two out of line. Their leading axes correspond.
Expr LineUpSteps(const Expr& x, const Expr& other,
                 Location loc = Location::current());

// "Sigmoid" or "Softmax" if `x` holds their results, moved or cast in any way;
// else empty.
std::string_view ProbabilitySource(const Expr& x);

// For such probabilities p: log(p) and log(p / (1 - p)), computed from the
// logits, so that they stay exact where p has rounded to 0 or 1. Empty if the
// logits are out of reach, as inside a branch or a loop that has ended.
Expr LogProbabilities(const Expr& p, Location loc = Location::current());
Expr LogOdds(const Expr& p, Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_MASKS_H_
