#include "lithe/recurrent.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

std::string StateName(size_t part) {
  return part == 0 ? "rnn_state" : absl::StrCat("rnn_state_", part);
}

Expr SwapBatchAndSteps(const Expr& x) {
  std::vector<int> permutation = AxisRange(0, std::max(x.rank(), 2));
  std::swap(permutation[0], permutation[1]);
  return Transpose(x, permutation);
}

// Gives each part of `state` the type [batch, width].
void FitState(const Expr& x, const std::vector<int64_t>& widths, State& state) {
  if (!Require(state.size() == widths.size(),
               absl::StrFormat("the initial state needs %d parts, but has %d",
                               widths.size(), state.size()))) {
    return;
  }
  for (size_t i = 0; i < state.size(); ++i) {
    Require(state[i].rank() == 2 && !state[i].is_ragged() &&
                !ProvablyDifferent(state[i].dim(1), widths[i]),
            absl::StrFormat(
                "part %d of the initial state must be [%s, %d], but is %s", i,
                x.dim(0).ToString(), widths[i], state[i].ToString()));
    state[i] = BroadcastTo(CleanPadding(state[i]), {x.dim(0), widths[i]});
  }
}

// Whether a real step has come yet: at each step, or by the end of each row.
Expr Started(const Expr& x, const Expr& mask, bool at_each_step, bool reverse) {
  if (mask.empty()) {
    if (at_each_step) return {};
    return (x.is_ragged() ? RowLengths(x) : Expr(x.dim(1))) > 0;
  }
  return at_each_step ? Cumsum(Cast(mask, kInt32), 1, {.reverse = reverse}) > 0
                      : ReduceAny(mask, 1);
}

Expr Merged(Merge merge, const Expr& a, const Expr& b) {
  if (merge == Merge::kConcat) return Concat({a, b}, -1);
  if (merge == Merge::kProduct) return a * b;
  return merge == Merge::kSum ? a + b : (a + b) * 0.5;
}

}  // namespace

Recurrent::Recurrent(Module* parent, std::string name,
                     const RnnOptions& options)
    : Layer(parent, std::move(name)),
      return_sequences_(options.return_sequences),
      go_backwards_(options.go_backwards),
      stateful_(options.stateful) {}

State Recurrent::KeptState(const Expr& x, DType dtype) {
  Require(x.dim(0).static_value().has_value(),
          "a stateful layer keeps a state for each row, so the signature must "
          "fix the batch size, but its input is " +
              x.ToString());
  State state;
  for (int64_t width : cell().StateWidths()) {
    state.push_back(Weight(StateName(state.size()), {x.dim(0), width},
                           {init::Zeros(), dtype, /*trainable=*/false}));
  }
  return state;
}

void Recurrent::ResetState() {
  for (size_t part = 0; auto kept = FindVariable(StateName(part)); ++part) {
    if (auto zeros = Tensor::Zeros(kept->dtype(), kept->shape()); zeros.ok()) {
      kept->Assign(*zeros).IgnoreError();
    }
  }
}

RnnResult Recurrent::Unroll(const Expr& x, State state, bool reverse) {
  const std::vector<int64_t> widths = cell().StateWidths();
  const RnnResult failed = {Expr(), State(widths.size())};
  if (!RequireBatchOf("a recurrent layer", x, 1) ||
      !Require(!widths.empty(), "the cell's StateWidths is empty") ||
      !RequirePositive("units", std::ranges::min(widths))) {
    return failed;
  }
  if (stateful_) {
    const State kept = KeptState(x, internal::WeightType(x));
    if (state.empty()) state = kept;
  }
  const bool from_zeros = state.empty();
  if (from_zeros) {
    state = cell().ZeroState(x.dim(0), internal::WeightType(x));
  } else {
    FitState(x, widths, state);
  }
  if (!TraceOk()) return failed;

  Expr mask = StepMask(x);
  if (mask.rank() > 2) {
    FailTrace(
        "a recurrent layer needs a mask of whole steps, but this one is " +
        mask.ToString() + "; use FillPadding, then WithMask");
    return failed;
  }
  std::vector<Expr> inputs = {FillPadding(x)};
  if (!mask.empty()) {
    if (!x.is_ragged()) mask = BroadcastTo(mask, {x.dim(0), x.dim(1)});
    inputs.push_back(mask);
  }
  auto step = [&](const State& current, const std::vector<Expr>& slices) {
    State next = cell()(slices[0], current);
    for (size_t i = 0; !mask.empty() && i < next.size(); ++i) {
      next[i] = FillMasked(next[i], slices[1], current[i]);
    }
    return std::pair(next, State(return_sequences_ ? 1 : 0, next[0]));
  };
  if (!x.is_ragged()) {
    for (Expr& input : inputs) input = SwapBatchAndSteps(input);
  }
  auto [last, outputs] =
      x.is_ragged() ? RaggedScan(state, inputs, step, {.reverse = reverse})
                    : Scan(state, inputs, step, {.reverse = reverse});
  if (!TraceOk()) return failed;

  for (size_t part = 0; stateful_ && part < last.size(); ++part) {
    Assign(*FindVariable(StateName(part)), last[part]);
  }
  Expr output = !return_sequences_ ? last[0]
                : x.is_ragged()    ? outputs[0]
                                   : SwapBatchAndSteps(outputs[0]);
  if (!from_zeros) {
    output = FillMasked(output, Started(x, mask, return_sequences_, reverse));
  }
  for (Expr& part : last) part = WithPooledMask(part, x, {1});
  return {output.WithMask((return_sequences_ ? x : last[0]).mask()), last};
}

RnnResult Recurrent::RunInOrder(const Expr& x, const State& initial_state) {
  RnnResult result = Unroll(x, initial_state, go_backwards_);
  if (go_backwards_ && return_sequences_) {
    result.output = Reverse(result.output, 1);
  }
  return result;
}

Expr Recurrent::Forward(const Expr& x) { return RunInOrder(x, {}).output; }

RnnResult Recurrent::Run(const Expr& x, const State& initial_state,
                         Location loc) {
  Call call(*this, loc);
  RnnResult result = RunInOrder(x, initial_state);
  call.Return(result.output);
  return result;
}

RnnResult BidirectionalBase::RunBoth(const Expr& x,
                                     const State& initial_state) {
  Require(!forward().go_backwards_,
          "Bidirectional reads both ways already: do not set go_backwards");
  auto run = [&](Recurrent& layer, State state, bool reverse) {
    Call call(layer, Location::current());
    RnnResult result = layer.Unroll(x, std::move(state), reverse);
    call.Return(result.output);
    return result;
  };
  const auto middle = initial_state.begin() + (initial_state.size() + 1) / 2;
  RnnResult both = run(forward(), {initial_state.begin(), middle}, false);
  const RnnResult back = run(backward(), {middle, initial_state.end()}, true);
  const Expr mask = both.output.mask();
  both.output =
      FillMasked(Merged(merge_, both.output, back.output), mask).WithMask(mask);
  both.state.insert(both.state.end(), back.state.begin(), back.state.end());
  return both;
}

Expr BidirectionalBase::Forward(const Expr& x) { return RunBoth(x, {}).output; }

RnnResult BidirectionalBase::Run(const Expr& x, const State& initial_state,
                                 Location loc) {
  Call call(*this, loc);
  RnnResult result = RunBoth(x, initial_state);
  call.Return(result.output);
  return result;
}

}  // namespace lithe::nn
