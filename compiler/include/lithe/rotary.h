// Rotary positions, for the queries and keys of attention.

#ifndef LITHE_ROTARY_H_
#define LITHE_ROTARY_H_

#include <vector>

#include "lithe/any_int.h"
#include "lithe/expr.h"

namespace lithe {

struct RotaryOptions {
  // Pair i turns by base^(-2i / dims) radians for each step.
  double base = 10000;
  // Whether features 2i and 2i + 1 are a pair, as in GPT-J. Otherwise features
  // i and i + dims / 2 are, as in Hugging Face's Llama.
  bool interleaved = false;
  // How many leading features turn, an even number. 0 is all.
  AnyInt dims = 0;
  // The radians for each step of each pair, in place of those from `base`.
  std::vector<double> frequencies = {};
};

// Turns pairs of features of `x`, `[batch..., steps, heads, width]` with a
// static width, by angles that grow with the step's position. The steps may be
// ragged, and only real ones are counted.
Expr RotaryEmbedding(const Expr& x, const RotaryOptions& options = {},
                     Location loc = Location::current());
// The same at given `positions`: integers or floats that broadcast to
// `[batch..., steps]`, or have the rows of a ragged `x`.
Expr RotaryEmbedding(const Expr& x, const Expr& positions,
                     const RotaryOptions& options = {},
                     Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_ROTARY_H_
