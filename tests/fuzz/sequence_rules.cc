// Rules for rotary positions, windows of attention, its cache, CTC and the CRF.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// `[batch, steps, width]`, or empty if none is at hand that is small enough.
Expr Steps(Builder& b, int64_t least_width) {
  const Expr x = b.random().OneIn(2) ? b.Sequences() : b.Features(3);
  if (x.rank() != 3 || (x.is_ragged() && !x.is_ragged_axis(1)) ||
      *x.dim(-1).static_value() < least_width ||
      !b.Affords(x, x.is_ragged() ? SizeExpr(32) : x.dim(1) + 16)) {
    return {};
  }
  return x;
}

void Banded(Builder& b) {
  const Expr x = Steps(b, 2);
  if (x.empty()) return;
  const RotaryOptions rotary = {.base = 50,
                                .interleaved = b.random().OneIn(2),
                                .dims = *x.dim(-1).static_value() / 2 * 2};
  const Expr heads = ExpandDims(x, 2);
  const Expr turned = RotaryEmbedding(heads, rotary);
  const AttentionOptions options = {.causal = b.random().OneIn(2),
                                    .window = b.random().Between(0, 3)};
  if (b.random().OneIn(2)) {
    return b.Add(Squeeze(
        ScaledDotProductAttention(turned, turned, Sin(heads), options), 2));
  }
  const SizeExpr capacity = 2 * ToPadded(x).dim(1) + 1;
  const KeyValueCache first(x, {}, capacity);
  const Expr mixed = first.Attend(turned, turned, Sin(heads), options);
  const KeyValueCache second(x, first.state(), capacity);
  const Expr later = RotaryEmbedding(mixed, second.positions(), rotary);
  b.Add(Squeeze(second.Attend(later, later, heads, options), 2));
}

void Ctc(Builder& b) {
  const Expr x = Steps(b, 2);
  if (x.empty()) return;
  const Expr every_other = ReduceSum(x, 2)[{Slice(), Slice({}, {}, 2)}];
  const Expr labels = IntegersFrom(every_other, x.dim(2) - 1) + 1;
  b.Add(Sin(CtcLoss(labels, x, {.zero_infinity = true}) / 64));
}

void Crf(Builder& b) {
  const Expr x = Steps(b, 1);
  if (x.empty() || !b.Affords(x, 4 * x.dim(2))) return;
  const int64_t tags = *x.dim(2).static_value();
  const Expr transitions = b.Weight({tags, tags});
  CrfOptions options;
  if (b.random().OneIn(2)) options.start_transitions = b.Weight({tags});
  if (b.random().OneIn(2)) options.end_transitions = b.Weight({tags});
  if (b.random().OneIn(2)) return b.Add(CrfMarginals(x, transitions, options));
  if (b.random().OneIn(3)) {
    return b.Add(Sin(CrfLogPartition(x, transitions, options) / 64));
  }
  const Expr path = IntegersFrom(ReduceSum(x, 2), tags);
  b.Add(Sin(CrfLogLikelihood(path, x, transitions, options) / 64));
}

}  // namespace

std::vector<Rule> SequenceRules() {
  return {{"Banded", Banded}, {"Ctc", Ctc}, {"Crf", Crf}};
}

}  // namespace lithe::fuzz
