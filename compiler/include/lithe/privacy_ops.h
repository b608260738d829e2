// The two parts of a differentially private step that plain ops cannot give.
// PrivateTraining is made of them; see docs/guides/privacy.md.

#ifndef LITHE_PRIVACY_OPS_H_
#define LITHE_PRIVACY_OPS_H_

#include <functional>
#include <optional>
#include <vector>

#include "lithe/expr.h"
#include "lithe/random.h"

namespace lithe {

struct SecretOptions {
  // For tests: the numbers then follow from this generator, so they repeat, and
  // hide nothing from whoever knows its seed or its state.
  std::optional<Generator> generator = {};
};

// The floats `x` plus Gaussian noise, whose `stddev` is a scalar. The noise is
// from a cipher, with a key that each run takes from the system and does not
// keep. The sum is taken in float64 and rounded once. Its gradient is that of
// `x`, but one through a branch, a loop or Recompute that holds it is refused.
Expr AddSecureNoise(const Expr& x, const Operand& stddev,
                    const SecretOptions& options = {},
                    Location loc = Location::current());

// Map, for rows that must not affect each other or leave a trace. The trace
// fails if `body` assigns a variable, or uses the number of rows or a value
// that is computed from all of them, or if `inputs` are made from a reduction
// over the rows. Its draws, as for dropout, start from a
// secret place, and their generators advance by the same amount in every call.
std::vector<Expr> MapInSecret(
    const std::vector<Expr>& inputs,
    const std::function<std::vector<Expr>(const std::vector<Expr>& row)>& body,
    const SecretOptions& options = {}, Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_PRIVACY_OPS_H_
