// All rows of a cache are written at one place, with padding where a row has
// fewer steps. The stored positions hide that padding and order the rest.

#include "lithe/key_value_cache.h"

#include "absl/strings/str_format.h"
#include "compiler/ops/attention_steps.h"
#include "compiler/ops/operands.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::OpContext;

// Where a state keeps the room taken and the positions. Its entries follow.
constexpr size_t kTaken = 0;
constexpr size_t kPositions = 1;
constexpr size_t kFirstEntry = 2;

bool RequireState(OpContext& op, const std::vector<Expr>& state) {
  auto is_int64 = [&](size_t i, int rank) {
    return state[i].dtype() == kInt64 && state[i].rank() == rank;
  };
  if (state.size() < kFirstEntry || state.size() % 2 != 0 ||
      !is_int64(kTaken, 0) || !is_int64(kPositions, 2)) {
    op.Fail("the state must be what KeyValueCache::state() gave");
  }
  return op.ok();
}

Expr FirstSteps(const Expr& x, const SizeExpr& count) {
  return x[{Slice(), Slice(0, count)}];
}

Expr WriteSteps(const Expr& x, const Expr& steps, const SizeExpr& start) {
  std::vector<Operand> starts(x.rank(), 0);
  if (starts.size() > 1) starts[1] = start;
  return UpdateSlice(x, steps, starts);
}

// An int64 for each step of `[batch, steps, ...]`: 1 if it is real, else 0.
Expr CountSteps(const Expr& x) {
  const Expr ones = x.is_ragged() ? OnesLike(RowPositions(x))
                                  : Ones({x.dim(0), x.dim(1)}, kInt64);
  return x.mask().rank() == 2 ? ones * Cast(x.mask(), kInt64) : ones;
}

bool RequireSteps(OpContext& op, const Expr& x, const char* role) {
  const internal::Named steps = GetOperand(op, x.WithMask({}), role);
  if (!op.ok()) return false;
  if (x.rank() < 2 || steps.value.flat_axis() > 1 || x.mask().rank() > 2) {
    op.Fail(
        "needs [batch, steps, ...], ragged or masked on the steps alone, "
        "but " +
        Describe(steps));
  }
  return op.ok();
}

}  // namespace

struct KeyValueCache::Entries {
  bool is_first() const { return before.empty(); }

  // Where the next entry is in both states.
  size_t Next(OpContext& op) const {
    if (!is_first() && after.size() >= before.size()) op.Fail(Mismatch("more"));
    return after.size();
  }
  std::string Mismatch(const char* uses) const {
    return absl::StrFormat(
        "the state has %d entries, but this call of the model has %s uses of "
        "the cache; make a KeyValueCache for each call, and use it in the same "
        "order",
        (before.size() - kFirstEntry) / 2, uses);
  }

  // Of the new steps: their mask, their positions, and those as they are
  // stored.
  Expr mask;
  Expr positions;
  Expr padded_positions;
  // The room that they take.
  SizeExpr start;
  SizeExpr end;
  std::vector<Expr> before;
  std::vector<Expr> after;
};

KeyValueCache::KeyValueCache(const Expr& tokens, const std::vector<Expr>& state,
                             const SizeExpr& capacity, Location loc)
    : entries_(std::make_shared<Entries>()) {
  OpContext op("KeyValueCache", loc);
  if (!RequireSteps(op, tokens, "tokens")) return;
  if (!state.empty() && !RequireState(op, state)) return;
  Entries& e = *entries_;
  e.before = state;
  e.mask = tokens.mask();
  const Expr counts = CountSteps(tokens);
  e.positions = Cumsum(counts, 1, {.exclusive = true});
  Expr stored;
  if (e.is_first()) {
    stored = Full({tokens.dim(0), capacity}, -1, kInt64);
  } else {
    stored = state[kPositions];
    e.start = ToSize(state[kTaken]);
    Assert(Equal(stored.dim(0), tokens.dim(0)),
           "the state has {} rows, but the tokens have {}",
           {stored.dim(0), tokens.dim(0)});
    const Expr real = Cast(FirstSteps(stored, e.start) >= 0, kInt64);
    e.positions += ReduceSum(real, 1, {.keepdims = true});
  }
  e.padded_positions = ToPadded(Select(counts > 0, e.positions, -1), -1);
  e.end = e.start + e.padded_positions.dim(1);
  Assert(LessEqual(e.end, stored.dim(1)),
         "{} steps do not fit a capacity of {}; it needs the longest prompt "
         "and the new tokens",
         {e.end, stored.dim(1)});
  e.after = {Expr(e.end), WriteSteps(stored, e.padded_positions, e.start)};
}

Expr KeyValueCache::positions() const { return entries_->positions; }

Expr KeyValueCache::Attend(const Expr& query, const Expr& key,
                           const Expr& value, const AttentionOptions& options,
                           Location loc) const {
  OpContext op("KeyValueCache::Attend", loc);
  Entries& e = *entries_;
  for (const Expr* x : {&query, &key, &value}) {
    if (op.ok() && x->rank() != 4) {
      op.Fail("needs [batch, steps, heads, width], but got " + x->ToString());
    }
  }
  if (!options.query_offset.empty()) {
    op.Fail("the cache knows the offset of its queries: drop `query_offset`");
  }
  internal::CheckWindow(op, options);
  if (!options.mask.empty()) {
    GetOperand(op, options.mask.WithMask({}), "the mask", Elements::kBools);
  }
  const size_t entry = e.Next(op);
  if (!op.ok()) return {};

  const Expr positions = e.after[kPositions];
  const Expr real = ExpandDims(ExpandDims(e.padded_positions >= 0, -1), -1);
  auto padded = [&](const Expr& x) {
    const Expr dense = ToPadded(x.WithMask({}));
    Assert(Equal(dense.dim(0), real.dim(0)) && Equal(dense.dim(1), real.dim(1)),
           "got {} rows of {} steps, but the cache's tokens are {} of {}",
           {dense.dim(0), dense.dim(1), real.dim(0), real.dim(1)});
    return Select(real, dense, 0);
  };
  for (const Expr* x : {&key, &value}) {
    const Expr room =
        e.is_first()
            ? Zeros({positions.dim(0), positions.dim(1), x->dim(2), x->dim(3)},
                    x->dtype())
            : e.before[e.after.size()];
    if (room.rank() != 4) return op.Fail(e.Mismatch("other"));
    Assert(Equal(room.dim(2), x->dim(2)) && Equal(room.dim(3), x->dim(3)),
           "the entry has {} heads of width {}, but the new steps {} of {}",
           {room.dim(2), room.dim(3), x->dim(2), x->dim(3)});
    e.after.push_back(WriteSteps(room, padded(*x), e.start));
  }
  if (e.is_first()) {
    auto masked = [&](const Expr& x) {
      return x.mask().empty() ? x.WithMask(e.mask) : x;
    };
    return ScaledDotProductAttention(masked(query), masked(key), masked(value),
                                     options);
  }

  const Expr so_far = internal::AsKeys(FirstSteps(positions, e.end));
  AttentionOptions by_position = options;
  by_position.mask = internal::Both(options.mask, so_far >= 0);
  internal::MaskByLag(internal::AsQueries(e.padded_positions) - so_far,
                      by_position);
  return internal::Unpadded(
      ScaledDotProductAttention(
          padded(query), FirstSteps(e.after[entry], e.end),
          FirstSteps(e.after[entry + 1], e.end), by_position),
      query);
}

// The entry is the value and its mask, for which a scalar stands if it has
// none.
Expr KeyValueCache::Remember(const std::function<Expr()>& compute,
                             Location loc) const {
  Entries& e = *entries_;
  if (!compute)
    return FailTrace("KeyValueCache::Remember: needs a function", loc);
  const Expr x = e.is_first() ? compute() : Expr();
  OpContext op("KeyValueCache::Remember", loc);
  if (e.is_first()) {
    if (!RequireSteps(op, x, "the value")) return {};
    const bool is_padded = x.is_ragged() || x.mask().rank() == 2;
    e.after.push_back(ToPadded(x.WithMask({})));
    e.after.push_back(is_padded ? ToPadded(CountSteps(x)) > 0
                                : Constant(true, kBool));
    return x;
  }
  const size_t entry = e.Next(op);
  if (!op.ok()) return {};
  const Expr &value = e.before[entry], &mask = e.before[entry + 1];
  if (mask.dtype() != kBool) return op.Fail(e.Mismatch("other"));
  e.after.insert(e.after.end(), {value, mask});
  return mask.rank() == 0 ? value : value.WithMask(mask);
}

std::vector<Expr> KeyValueCache::state(Location loc) const {
  OpContext op("KeyValueCache::state", loc);
  const Entries& e = *entries_;
  if (op.ok() && e.after.size() < e.before.size()) op.Fail(e.Mismatch("fewer"));
  return e.after;
}

std::vector<Expr> ReorderCache(const std::vector<Expr>& state, const Expr& rows,
                               Location loc) {
  OpContext op("ReorderCache", loc);
  if (!RequireState(op, state)) return state;
  if (rows.rank() != 1) {
    op.Fail("needs a vector of rows, but got " + rows.ToString());
    return state;
  }
  const SizeExpr batch = state[kPositions].dim(0);
  Assert(Equal(rows.dim(0), batch),
         "got {} rows for a state of {}; to change their number, use Gather",
         {rows.dim(0), batch});
  const SizeExpr taken = ToSize(state[kTaken]);
  std::vector<Expr> moved = state;
  for (size_t i = kPositions; i < state.size(); ++i) {
    if (state[i].rank() == 0) continue;
    const bool remembered = state[i | 1].dtype() == kBool;
    moved[i] = remembered
                   ? Gather(state[i], rows)
                   : WriteSteps(state[i],
                                Gather(FirstSteps(state[i], taken), rows), 0);
  }
  return moved;
}

}  // namespace lithe
