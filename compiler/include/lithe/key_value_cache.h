// What attention keeps between the steps of decoding. See
// docs/guides/generation.md.

#ifndef LITHE_KEY_VALUE_CACHE_H_
#define LITHE_KEY_VALUE_CACHE_H_

#include <functional>
#include <memory>
#include <vector>

#include "lithe/attention_ops.h"
#include "lithe/expr.h"

namespace lithe {

// The keys and values of all of a model's attention, during one call of the
// model. Each use takes the next entry, so every call must use the cache in the
// same order. Copies share the entries.
//
//   KeyValueCache cache(tokens, state, capacity);
//   Expr logits = model(tokens, cache);
//   state = cache.state();
class KeyValueCache {
 public:
  // `tokens` are the model's new steps, `[batch, steps, ...]`: dense, masked or
  // ragged. `state` is the state() of the call before, or empty for the first.
  // `capacity` is the room for steps, of which each call takes those of its
  // longest row. To pass it fails the call.
  KeyValueCache(const Expr& tokens, const std::vector<Expr>& state,
                const SizeExpr& capacity, Location loc = Location::current());

  // For each new step, the int64 number of real steps before it in its row.
  Expr positions() const;

  // Stores the `key` and `value` of the new steps, and then is
  // ScaledDotProductAttention over all steps so far. A mask or a bias has a
  // column for each of those, padding included.
  Expr Attend(const Expr& query, const Expr& key, const Expr& value,
              const AttentionOptions& options = {},
              Location loc = Location::current()) const;

  // `compute()` in the first call, and the same value in later ones. It is
  // `[batch, steps, ...]`, as the keys of an encoder's output are. Later calls
  // get it dense, with a mask if it was ragged or masked.
  Expr Remember(const std::function<Expr()>& compute,
                Location loc = Location::current()) const;

  // The dense values to hand to the next call: the int64 room taken, the int64
  // `[batch, capacity]` positions with -1 for padding, and two for each use.
  // Those of Attend are `[batch, capacity, key heads, width]`.
  std::vector<Expr> state(Location loc = Location::current()) const;

 private:
  struct Entries;

  std::shared_ptr<Entries> entries_;
};

// For GenerateOptions::reorder: the state of a KeyValueCache with row i taken
// from rows[i]. It moves only the steps so far.
std::vector<Expr> ReorderCache(const std::vector<Expr>& state, const Expr& rows,
                               Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_KEY_VALUE_CACHE_H_
