// Each op is a scan along all rows at once. The state has its maximum taken off
// at every step, so it stays small however long the row.

#include <cmath>
#include <tuple>

#include "compiler/ops/real_rows.h"
#include "lithe/control_flow.h"
#include "lithe/crf_ops.h"
#include "lithe/gradients.h"
#include "lithe/nn_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::OpContext;
using internal::RealRows;

// `scores`, checked to have the type of `emissions` and `rank` axes of its
// tags.
Expr TagScores(OpContext& op, const Expr& scores, const char* role, int rank,
               const Expr& emissions) {
  const Operand given = scores, like = emissions;
  const auto operands = GetOperands(op, {{role, &given}, {"emissions", &like}},
                                    Elements::kFloats);
  if (!op.ok()) return {};
  const ir::Shape shape(rank, op.GetSize(emissions.dim(2)));
  return op.Result(
      op.MatchShape(op.GetDense(internal::Wide(scores), role), shape,
                    std::string(role) + " must have a score for each " +
                        (rank == 1 ? "tag" : "pair of tags")));
}

// The maximum over the tags, which is safe to subtract even where all are -inf.
Expr Peak(const Expr& x) {
  const Expr peak = ReduceMax(x, 1, {.keepdims = true});
  return Select(peak == -HUGE_VAL, 0, peak);
}

Expr SumRows(const Expr& x) { return ReduceSum(Cast(x, kFloat64), 1); }

// `value`, or -inf with no gradient where `score` is.
Expr UnlessForbidden(const Expr& score, const Expr& value) {
  return Select(score == -HUGE_VAL, -HUGE_VAL, value);
}

class Chain {
 public:
  Chain(OpContext& op, const Expr& emissions, const Expr& transitions,
        const CrfOptions& options)
      : rows_(op, internal::Wide(emissions), "emissions", Elements::kFloats,
              options.lengths, "lengths"),
        scores_(rows_.values()),
        result_type_(transitions.dtype() == kBFloat16 ? emissions.dtype()
                                                      : scores_.dtype()) {
    if (!op.ok()) return;
    transitions_ = TagScores(op, transitions, "transitions", 2, scores_);
    const Expr positions = RowPositions(scores_);
    is_first_ = ExpandDims(positions == 0, 2);
    is_last_ =
        ExpandDims(positions + 1 == ExpandDims(RowLengths(scores_), 1), 2);
    auto add = [&](const Expr& boundary, const char* role, const Expr& where) {
      if (boundary.empty()) return;
      scores_ += Select(where, TagScores(op, boundary, role, 1, scores_), 0);
    };
    add(options.start_transitions, "start_transitions", is_first_);
    add(options.end_transitions, "end_transitions", is_last_);
  }

  const RealRows& rows() const { return rows_; }
  DType result_type() const { return result_type_; }
  SizeExpr tag_count() const { return scores_.dim(2); }

  // This and Score() are float64.
  Expr LogPartition() const {
    const Sweep forward = Sum(/*reverse=*/false);
    const Expr total = SumRows(Squeeze(forward.peaks, 2)) +
                       Cast(Select(RowLengths(scores_) > 0,
                                   ReduceLogSumExp(forward.last, 1), 0),
                            kFloat64);
    return UnlessForbidden(total, total);
  }

  // `tags` have the chain's rows.
  Expr Score(const Expr& tags) const {
    const Expr flat = tags.flat_values();
    const Expr previous = Pad(flat, {{1, 0}})[Slice(0, flat.dim(0))];
    const Expr emitted = Gather(scores_.flat_values(), flat, kEachRow);
    const Expr moved =
        Gather(Reshape(transitions_, {-1}), previous * tag_count() + flat);
    return SumRows(tags.WithFlatValues(emitted)) +
           SumRows(
               Select(Squeeze(is_first_, 2), 0, tags.WithFlatValues(moved)));
  }

  Expr Marginals() const {
    return Softmax(Sum(/*reverse=*/false).incoming + scores_ +
                   Sum(/*reverse=*/true).incoming);
  }

  Expr BestTags() const {
    const Expr into = Transpose(transitions_);
    auto forward = [&](const Expr& best, const std::pair<Expr, Expr>& step) {
      const auto& [scores, is_first] = step;
      const Expr moves = ExpandDims(best, 1) + into;
      const Expr next = Select(is_first, 0, ReduceMax(moves, 2)) + scores;
      return std::pair(next - Peak(next), ArgMax(moves));
    };
    const auto [last, origins] =
        RaggedScan(Start(), std::pair(scores_, is_first_), forward);
    auto back = [](const Expr& tag, const Expr& origin) {
      return std::pair(Gather(origin, tag, kEachRow), tag);
    };
    return RaggedScan(ArgMax(last), origins, back, {.reverse = true}).second;
  }

 private:
  static constexpr GatherOptions kEachRow = {.axis = 1, .batch_dims = 1};

  struct Sweep {
    // The state after each row.
    Expr last;
    // For each step: what was taken off, and for each tag the log of the summed
    // paths that lead to it.
    Expr peaks;
    Expr incoming;
  };

  Expr Start() const {
    return Zeros({scores_.dim(0), tag_count()}, scores_.dtype());
  }

  // The peaks keep their gradient. It is zero but for rounding, which it takes
  // out of the backward pass at each step.
  Sweep Sum(bool reverse) const {
    const Expr into = reverse ? transitions_ : Transpose(transitions_);
    auto advance = [&](const Expr& state, const std::pair<Expr, Expr>& step) {
      const auto& [scores, begins] = step;
      const Expr incoming =
          Select(begins, 0, ReduceLogSumExp(ExpandDims(state, 1) + into, 2));
      const Expr next = incoming + scores;
      const Expr peak = Peak(next);
      return std::pair(next - peak, std::pair(peak, incoming));
    };
    const auto [last, outputs] =
        RaggedScan(Start(), std::pair(scores_, reverse ? is_last_ : is_first_),
                   advance, {.reverse = reverse});
    return {last, outputs.first, outputs.second};
  }

  RealRows rows_;
  // The emissions, with the scores for starting and ending added.
  Expr scores_;
  DType result_type_;
  Expr transitions_;
  // `[batch, ragged, 1]`.
  Expr is_first_;
  Expr is_last_;
};

// `x` with its mask or, if it has none, with that of a partner in its form.
Expr MaskedWith(const Expr& x, const Expr& partner) {
  const bool borrows = x.mask().empty() && x.is_ragged() == partner.is_ragged();
  return borrows ? x.WithMask(partner.mask()) : x;
}

}  // namespace

Expr CrfLogLikelihood(const Expr& tags, const Expr& emissions,
                      const Expr& transitions, const CrfOptions& options,
                      Location loc) {
  OpContext op("CrfLogLikelihood", loc);
  const RealRows given(op, MaskedWith(tags, emissions), "tags",
                       Elements::kIntegers, options.lengths, "lengths");
  const Chain chain(op, MaskedWith(emissions, tags), transitions, options);
  if (!op.ok()) return {};
  const Expr path =
      Cast(op.Result(op.MatchRows(op.Get(given.values()),
                                  op.Get(chain.rows().values()).ragged,
                                  "emissions and tags")),
           kInt64);
  Assert(path >= 0 && path < chain.tag_count(),
         "tag {} in row {} is out of range for {} tags; mask any padding, or "
         "give lengths",
         {path, RowIds(path), chain.tag_count()});
  const Expr score = chain.Score(path);
  return chain.rows().PerRow(
      Cast(UnlessForbidden(score, score - chain.LogPartition()),
           chain.result_type()));
}

Expr CrfLogPartition(const Expr& emissions, const Expr& transitions,
                     const CrfOptions& options, Location loc) {
  OpContext op("CrfLogPartition", loc);
  const Chain chain(op, emissions, transitions, options);
  if (!op.ok()) return {};
  return chain.rows().PerRow(Cast(chain.LogPartition(), chain.result_type()));
}

Expr CrfMarginals(const Expr& emissions, const Expr& transitions,
                  const CrfOptions& options, Location loc) {
  OpContext op("CrfMarginals", loc);
  const Chain chain(op, emissions, transitions, options);
  if (!op.ok()) return {};
  return chain.rows().Restore(Cast(chain.Marginals(), chain.result_type()));
}

CrfDecodeResult CrfDecode(const Expr& emissions, const Expr& transitions,
                          const CrfOptions& options, Location loc) {
  OpContext op("CrfDecode", loc);
  const Chain chain(op, emissions, transitions, options);
  if (!op.ok()) return {};
  const Expr tags = chain.BestTags();
  return {chain.rows().Restore(tags),
          chain.rows().PerRow(
              StopGradient(Cast(chain.Score(tags), chain.result_type())))};
}

}  // namespace lithe
