// Attention, over `[batch..., steps, heads, width]`.
//
// With one batch axis, the steps may be ragged. Masked steps are hidden,
// whatever they hold. The *weights* are `[batch..., heads, queries, keys]`,
// where ragged steps have the size of their longest row.

#ifndef LITHE_ATTENTION_OPS_H_
#define LITHE_ATTENTION_OPS_H_

#include <optional>

#include "lithe/any_int.h"
#include "lithe/expr.h"
#include "lithe/random.h"

namespace lithe {

// Which query and key are level with each other when their numbers differ. Only
// the real steps of each row are counted.
enum class CausalAlignment {
  // The last query sees every key, as decoding with a cache needs.
  kEnd,
  // The first query sees only the first key.
  kStart,
};

struct AttentionOptions {
  // Multiplies query keyᵀ. By default it is 1 / √width.
  std::optional<double> scale = {};
  // Floats that broadcast to the weights, and are added to the scaled products.
  Expr bias = {};
  // Bools that broadcast to the weights: true where a query may see a key.
  Expr mask = {};
  // Hides the keys that come after a query.
  bool causal = false;
  CausalAlignment alignment = CausalAlignment::kEnd;
  // The probability of dropping a weight, in any mode. The others are scaled up
  // to keep the mean. It draws from `generator`.
  double dropout = 0;
  std::optional<Generator> generator = {};
  // Hides the keys that are this many real steps or more from a query, on
  // either side. With `causal`, a query sees `window` keys, its own included.
  // 0 is no limit.
  AnyInt window = 0;
  // For a cache with room to spare: the index of the key that is level with the
  // first query, as an integer scalar or one for each row, `[batch...]`. It
  // needs `causal`, and takes the place of `alignment`. The keys after the last
  // query are hidden, whatever they hold, and cost nothing.
  Expr query_offset = {};
};

// softmax(scale * query keyᵀ + bias) value, for each head. The result is shaped
// and masked like `query`, with the width of `value`. A query that may see no
// key gives zeros.
//
// `key` and `value` may have fewer heads, if their number divides the query's:
// each then serves a run of query heads. Dense batch axes broadcast.
Expr ScaledDotProductAttention(const Expr& query, const Expr& key,
                               const Expr& value,
                               const AttentionOptions& options = {},
                               Location loc = Location::current());

// Its weights, before dropout.
Expr ScaledDotProductWeights(const Expr& query, const Expr& key,
                             const AttentionOptions& options = {},
                             Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_ATTENTION_OPS_H_
