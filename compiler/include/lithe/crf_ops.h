// A linear-chain conditional random field. See
// docs/reference/sequence-labelling.md.
//
// `emissions` are `[batch, steps, tags]`: ragged, or padded with a mask or with
// lengths. transitions[i, j] scores tag j after tag i. A path's score is the
// sum of its emissions and transitions, and one of -inf forbids it.

#ifndef LITHE_CRF_OPS_H_
#define LITHE_CRF_OPS_H_

#include "lithe/expr.h"

namespace lithe {

struct CrfOptions {
  // `[tags]`: added for the first and for the last tag of a row.
  Expr start_transitions = {};
  Expr end_transitions = {};
  // Integers `[batch]`: how many leading steps count.
  Expr lengths = {};
};

// `[batch]`: the log probability of the integer `tags`, `[batch, steps]`. It is
// 0 for an empty row, and -inf with a gradient of zero for a forbidden path. A
// tag out of range on a real step fails the call.
Expr CrfLogLikelihood(const Expr& tags, const Expr& emissions,
                      const Expr& transitions, const CrfOptions& options = {},
                      Location loc = Location::current());

// `[batch]`: the log of the sum of exp(score) over all paths.
Expr CrfLogPartition(const Expr& emissions, const Expr& transitions,
                     const CrfOptions& options = {},
                     Location loc = Location::current());

// The probability of each tag at each step, shaped and masked like `emissions`.
// Padding, and a row with no allowed path, get zeros.
Expr CrfMarginals(const Expr& emissions, const Expr& transitions,
                  const CrfOptions& options = {},
                  Location loc = Location::current());

// Neither has a gradient.
struct CrfDecodeResult {
  // int64 `[batch, steps]`, with the rows or the mask of the emissions. Padding
  // holds 0.
  Expr tags;
  // `[batch]`. Less the log partition, it is the log probability.
  Expr scores;
};

// The best path of each row, by Viterbi's algorithm. Ties go to the lower tag,
// from the last step back.
CrfDecodeResult CrfDecode(const Expr& emissions, const Expr& transitions,
                          const CrfOptions& options = {},
                          Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_CRF_OPS_H_
