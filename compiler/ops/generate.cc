// One loop calls the model, and a search chooses each token from its logits.

#include "lithe/generate.h"

#include <cmath>
#include <tuple>

#include "absl/strings/str_format.h"
#include "compiler/ops/operands.h"
#include "lithe/control_flow.h"
#include "lithe/gradients.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using Exprs = std::vector<Expr>;

// A lower temperature would overflow float32, and draws nothing else anyway.
constexpr double kColdest = 1e-30;

// Where a search stands after a step.
struct Choice {
  // For each row of the model: its int64 token, and the row that it continues.
  Expr tokens;
  Expr parents;
  // For each prompt.
  Expr done;
  Expr lengths;
  Expr log_probabilities;
  // Whatever else the search keeps.
  Exprs notes;

  Exprs Pack() const {
    Exprs all = {tokens, parents, done, lengths, log_probabilities};
    all.insert(all.end(), notes.begin(), notes.end());
    return all;
  }
  static Choice Unpack(const Exprs& all) {
    return {all[0], all[1], all[2],
            all[3], all[4], {all.begin() + 5, all.end()}};
  }
};

// The last choice, and the tokens and parents of all as `[steps, rows]`.
struct Trail {
  Choice last;
  Expr tokens;
  Expr parents;
};

bool Require(bool holds, const std::string& message) {
  if (!holds) FailTrace(message);
  return TraceOk();
}

bool RequireOptions(const GenerateOptions& o) {
  const bool filters = (o.temperature != 1 && o.temperature != 0) ||
                       o.top_k != 0 || o.top_p != 1;
  return Require(o.temperature >= 0 && std::isfinite(o.temperature),
                 absl::StrFormat("the temperature must be 0 or more, but is %g",
                                 o.temperature)) &&
         Require(o.top_k >= 0,
                 absl::StrFormat("top_k must be 0 or more, but is %d",
                                 o.top_k.value())) &&
         Require(
             o.top_p > 0 && o.top_p <= 1,
             absl::StrFormat("top_p must be in (0, 1], but is %g", o.top_p)) &&
         Require(o.beam_width >= 1 && o.beam_width <= 1 << 20,
                 absl::StrFormat("beam_width must be from 1 to 2^20, but is %d",
                                 o.beam_width.value())) &&
         Require(std::isfinite(o.length_penalty),
                 "the length penalty must be finite") &&
         Require(o.generator || !filters,
                 "temperature, top_k and top_p are for draws: set the option "
                 "`generator`") &&
         Require(
             !o.generator || o.beam_width == 1,
             "a beam search does not draw: drop `generator` or `beam_width`");
}

// The log probabilities `[rows, vocabulary]` of what follows each row.
Expr NextToken(Expr logits, const Expr& tokens) {
  const std::string source(ProbabilitySource(logits));
  if (!Require(!logits.empty() && IsFloat(logits.dtype()) &&
                   (logits.rank() == 2 || logits.rank() == 3) &&
                   !logits.is_ragged_axis(logits.rank() - 1),
               "the model must give float logits [batch, steps, vocabulary] or "
               "[batch, vocabulary], but gave " +
                   logits.ToString()) ||
      !Require(source.empty(),
               "the model must give logits: drop its " + source)) {
    return {};
  }
  Assert(Equal(logits.dim(0), tokens.dim(0)),
         "the model gave logits for {} rows, but got {}",
         {logits.dim(0), tokens.dim(0)});
  if (logits.rank() == 3) {
    // A model may have padded its tokens, or dropped their mask.
    if (!logits.is_ragged() && logits.mask().empty() &&
        logits.dim(1).static_value() != 1) {
      logits = logits.WithMask(tokens.is_ragged()
                                   ? ToPadded(FillPadding(OnesLike(tokens))) > 0
                                   : tokens.mask());
    }
    logits = logits[{Slice(), -1}];
  }
  return LogSoftmax(internal::Wide(StopGradient(logits.WithMask({}))));
}

// result[b, ...] = x[b, indices[b, ...]].
Expr Pick(const Expr& x, const Expr& indices) {
  return Gather(x, indices, {.axis = 1, .batch_dims = 1});
}

// Logits to draw from, with -inf for the tokens that are ruled out.
Expr Narrowed(const Expr& log_p, const GenerateOptions& options) {
  constexpr ReduceOptions kKeep = {.keepdims = true};
  Expr logits = (log_p - ReduceMax(log_p, 1, kKeep)) / options.temperature;
  if (options.top_k == 0 && options.top_p == 1) return logits;
  const SizeExpr all = logits.dim(1);
  const Expr sorted =
      TopK(logits, options.top_k == 0 ? all : MinSize(options.top_k, all))
          .values;
  auto down_to_least_of = [&](const Expr& kept) {
    return Select(logits >= ReduceMin(kept, 1, kKeep), logits, -HUGE_VAL);
  };
  if (options.top_k > 0) logits = down_to_least_of(sorted);
  if (options.top_p == 1) return logits;
  const Expr likelier = Cumsum(Exp(sorted - ReduceLogSumExp(logits, 1, kKeep)),
                               1, {.exclusive = true});
  return down_to_least_of(Select(likelier < options.top_p, sorted, 0));
}

class Search {
 public:
  Search(const Expr& prompts, SizeExpr limit, const DecodeModel& model,
         const GenerateOptions& options)
      : prompts_(prompts),
        batch_(prompts.dim(0)),
        beams_(options.beam_width),
        limit_(std::move(limit)),
        model_(model),
        options_(options) {}

  GenerateResult Run() const {
    DecodeStep first = model_(prompts_, options_.initial_state);
    Expr log_p = NextToken(first.logits, prompts_);
    for (const ChangingAxis& changing : options_.changing) {
      Require(changing.value < std::ssize(first.state),
              absl::StrFormat("`changing` names value %d, but the state has %d",
                              changing.value, first.state.size()));
    }
    if (!TraceOk()) return {};
    if (options_.end_token) {
      Assert(
          *options_.end_token >= 0 && Less(*options_.end_token, log_p.dim(1)),
          "the end token {} is not among the model's {}",
          {*options_.end_token, log_p.dim(1)});
    }
    if (beams_ > 1) {
      const Expr rows = FloorDiv(Range(batch_ * beams_), beams_);
      log_p = Gather(log_p, rows);
      first.state = GatherRows(first.state, rows, batch_);
    }
    const Choice chosen =
        Choose(Start(log_p.dtype()), log_p, Constant(1, kInt64));
    if (!TraceOk()) return {};
    const Trail trail = Continue(chosen, first.state);
    if (!TraceOk()) return {};
    const Expr tokens = beams_ > 1 ? TraceBack(trail) : trail.tokens;
    return {RaggedFromPadded(Cast(Transpose(tokens), prompts_.dtype()),
                             trail.last.lengths),
            trail.last.log_probabilities};
  }

 private:
  // The notes of a beam search. The first two are `[batch, beams]`: the log
  // probability of each live beam, and the best scores of ended ones. The
  // others are the last token of the best, and the row that it continued.
  enum Note { kLive, kEnded, kBestToken, kBestParent, kNotes };

  static Exprs GatherRows(Exprs state, const Expr& rows,
                          const SizeExpr& count) {
    for (Expr& value : state) {
      if (value.rank() == 0) continue;
      Assert(Equal(value.dim(0), count),
             "for a beam search each value of the state must be a scalar or "
             "have the {} rows of the tokens first, but one has {}",
             {count, value.dim(0)});
      value = Gather(value, rows);
    }
    return state;
  }

  Choice Start(DType dtype) const {
    const Expr zeros = Zeros({batch_}, kInt64);
    Choice start = {{}, {}, zeros >= limit_, zeros, Zeros({batch_}, dtype), {}};
    if (beams_ == 1) return start;
    const Expr none = Full({batch_, beams_}, -HUGE_VAL, dtype);
    start.notes = {Select(Range(SizeExpr(beams_)) == 0, 0, none),
                   Cast(none, kFloat64), zeros, zeros};
    return start;
  }

  Expr Ends(const Expr& tokens, const Expr& step) const {
    return tokens == options_.end_token.value_or(-1) || step >= limit_;
  }

  // Rises with total / length^length_penalty, a power that may overflow.
  Expr Score(const Expr& total, const Expr& length) const {
    return Log(Cast(length, kFloat64)) * options_.length_penalty -
           Log(-Cast(total, kFloat64));
  }

  // `step` counts the new tokens, this one included.
  Choice Choose(const Choice& before, const Expr& log_p,
                const Expr& step) const {
    if (beams_ > 1) return ChooseBeams(before, log_p, step);
    const Expr tokens =
        options_.generator && options_.temperature > kColdest
            ? options_.generator->Categorical(Narrowed(log_p, options_))
            : ArgMax(log_p);
    const Expr gain = Select(before.done, 0, Pick(log_p, tokens));
    Assert(IsFinite(gain),
           "the logits for new token {} have a NaN or +inf, or allow nothing",
           {step});
    return {tokens,
            Range(batch_),
            before.done || Ends(tokens, step),
            Select(before.done, before.lengths, step),
            before.log_probabilities + gain,
            {}};
  }

  Choice ChooseBeams(const Choice& before, const Expr& log_p,
                     const Expr& step) const {
    const SizeExpr vocabulary = log_p.dim(1);
    const Expr done = ExpandDims(before.done, 1);
    const Expr so_far =
        ExpandDims(Select(done, -HUGE_VAL, before.notes[kLive]), 2);
    const Expr all = Select(
        so_far > -HUGE_VAL,
        so_far + Reshape(log_p, {batch_, beams_, vocabulary}), -HUGE_VAL);
    // Each beam ends in one way at most, so twice as many leave enough.
    const auto [totals, places] =
        TopK(Reshape(all, {batch_, beams_ * vocabulary}),
             MinSize(2, vocabulary) * beams_);
    Assert(!IsNan(totals), "the logits for new token {} have a NaN or +inf",
           {step});
    const Expr tokens = Cast(places, kInt64) % vocabulary;
    const Expr parents = FloorDiv(Cast(places, kInt64), vocabulary) +
                         ExpandDims(Range(batch_), 1) * beams_;
    const Expr ends = Ends(tokens, step);

    Choice after;
    after.notes.resize(kNotes);
    const TopKResult live = TopK(Select(ends, -HUGE_VAL, totals), beams_);
    after.tokens = Reshape(Pick(tokens, live.indices), {batch_ * beams_});
    after.parents = Reshape(Pick(parents, live.indices), {batch_ * beams_});
    after.notes[kLive] = live.values;

    const Expr scores = Select(ends, Score(totals, step),
                               -HUGE_VAL)[{Slice(), Slice(0, beams_)}];
    const Expr best = ArgMax(scores);
    const Expr wins = Pick(scores, best) > before.notes[kEnded][{Slice(), 0}];
    auto of_best = [&](const Expr& candidates, const Expr& held) {
      return Select(wins, Pick(candidates, best), held);
    };
    after.lengths = Select(wins, step, before.lengths);
    after.log_probabilities = of_best(totals, before.log_probabilities);
    after.notes[kBestToken] = of_best(tokens, before.notes[kBestToken]);
    after.notes[kBestParent] = of_best(parents, before.notes[kBestParent]);
    after.notes[kEnded] =
        TopK(Concat({before.notes[kEnded], scores}, 1), beams_).values;
    after.done = step >= limit_ || Score(live.values[{Slice(), 0}], step) <=
                                       after.notes[kEnded][{Slice(), -1}];
    Assert(!after.done || after.lengths > 0 || Equal(limit_, 0),
           "the logits for new token {} allow nothing", {step});
    return after;
  }

  Trail Continue(const Choice& first, const Exprs& first_state) const {
    const SizeExpr rows = batch_ * beams_;
    auto goes_on = [](const Exprs&, const Exprs& choice,
                      const TensorArrayExpr&) {
      return !ReduceAll(Choice::Unpack(choice).done);
    };
    auto record = [](const TensorArrayExpr& trail, const Choice& choice) {
      return trail.Append(Stack({choice.tokens, choice.parents}));
    };
    auto step = [&](Exprs state, const Exprs& packed,
                    const TensorArrayExpr& trail) {
      const Choice choice = Choice::Unpack(packed);
      if (beams_ > 1) {
        state = options_.reorder ? options_.reorder(state, choice.parents)
                                 : GatherRows(state, choice.parents, rows);
      }
      const Expr tokens = ExpandDims(Cast(choice.tokens, prompts_.dtype()), 1);
      const DecodeStep next = model_(tokens, state);
      Require(next.state.size() == first_state.size(),
              absl::StrFormat("the model's state must keep its %d values, but "
                              "its second call gave %d",
                              first_state.size(), next.state.size()));
      const Choice chosen =
          Choose(choice, NextToken(next.logits, tokens), trail.Size() + 1);
      return std::tuple(TraceOk() ? next.state : first_state, chosen.Pack(),
                        record(trail, chosen));
    };
    const auto [state, last, trail] = While(
        std::tuple(first_state, first.Pack(),
                   record(TensorArrayExpr::Growing(kInt64, {2, rows}), first)),
        goes_on, step, {options_.changing});
    const Expr steps = trail.Stack();
    return {Choice::Unpack(last), steps[{Slice(), 0}], steps[{Slice(), 1}]};
  }

  // The tokens `[steps, batch]` of each prompt's best beam.
  static Expr TraceBack(const Trail& trail) {
    const Choice& last = trail.last;
    auto back = [&](const Expr& row,
                    const std::tuple<Expr, Expr, Expr>& inputs) {
      const auto& [step, tokens, parents] = inputs;
      const Expr is_earlier = step + 1 < last.lengths;
      return std::pair(
          Select(is_earlier, Gather(parents, row), row),
          Select(is_earlier, Gather(tokens, row), last.notes[kBestToken]));
    };
    return Scan(last.notes[kBestParent],
                std::tuple(Range(trail.tokens.dim(0)), trail.tokens,
                           trail.parents),
                back, {.reverse = true})
        .second;
  }

  Expr prompts_;
  SizeExpr batch_;
  int64_t beams_;
  SizeExpr limit_;
  const DecodeModel& model_;
  const GenerateOptions& options_;
};

}  // namespace

GenerateResult Generate(const Expr& prompts, const SizeExpr& max_new_tokens,
                        const DecodeModel& model,
                        const GenerateOptions& options, Location loc) {
  // Unlike an op's context, a scope leaves the model's ops their own names.
  Scope scope("Generate", loc);
  if (!Require(model != nullptr, "needs a model") || !RequireOptions(options) ||
      !Require(prompts.rank() == 2 &&
                   (prompts.dtype() == kInt32 || prompts.dtype() == kInt64),
               "the prompts must be integers [batch, steps], but are " +
                   prompts.ToString())) {
    return {};
  }
  Assert(GreaterEqual(max_new_tokens, 0),
         "max_new_tokens must be 0 or more, but is {}", {max_new_tokens});
  Assert(ReduceSum(OnesLike(prompts), 1) > 0,
         "prompt {} is empty; begin each with a start token",
         {Range(prompts.dim(0))});
  return Search(prompts, max_new_tokens, model, options).Run();
}

}  // namespace lithe
