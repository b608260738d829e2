// Branches and loops that run inside the compiled function. Each lambda is
// traced, not run per trip. It may use any earlier value and read and assign
// variables, but its own values leave only by being returned.
//
// State, inputs and results are *nests*: an Expr, a TensorArrayExpr, or a
// std::tuple, pair, array or vector of nests.

#ifndef LITHE_CONTROL_FLOW_H_
#define LITHE_CONTROL_FLOW_H_

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "lithe/expr.h"
#include "lithe/internal/structure.h"
#include "lithe/tensor_array_expr.h"

namespace lithe {

// An axis of the loop state whose dim, or whose row lengths, may differ from
// trip to trip. `value` counts the values of the state from 0.
struct ChangingAxis {
  int value = 0;
  int axis = 0;
};

struct WhileOptions {
  std::vector<ChangingAxis> changing = {};
};

struct ScanOptions {
  // Steps from the end. Outputs keep the places of their inputs.
  bool reverse = false;
};

namespace internal {

struct Step {
  Flat state;
  Flat outputs;
};
using StepBody = std::function<Step(const Flat& state, const Flat& inputs)>;
using Stepper = Step(const Flat& state, const Flat& inputs,
                     const StepBody& body, const ScanOptions& options,
                     Location loc);

Flat TraceCond(const Operand& condition, const std::function<Flat()>& on_true,
               const std::function<Flat()>& on_false);
Flat TraceWhile(const Flat& state, const FlatBody& condition,
                const FlatBody& body, const WhileOptions& options,
                Location loc);
Stepper TraceScan;
Stepper TraceRaggedScan;
Flat TraceMap(const Flat& inputs, const FlatBody& body, Location loc);

template <typename State, typename Inputs, typename Body>
auto ScanNests(Stepper& stepper, const State& state, const Inputs& inputs,
               Body& body, const ScanOptions& options, Location loc) {
  const auto row = RowForm(inputs);
  using Returned = decltype(CallForNest(loc, body, state, row));
  static_assert(std::tuple_size_v<Returned> == 2,
                "the body must return std::pair(next_state, outputs)");
  std::tuple_element_t<1, Returned> outputs;
  Step last = stepper(
      Flatten(state), Flatten(inputs),
      [&](const Flat& current, const Flat& slices) {
        Returned step = CallForNest(loc, body, Unflatten(state, current),
                                    Unflatten(row, slices));
        outputs = std::get<1>(step);
        return Step{Flatten(std::get<0>(step)), Flatten(outputs)};
      },
      options, loc);
  return std::pair(Unflatten(state, last.state),
                   Unflatten(outputs, last.outputs));
}

}  // namespace internal

// Runs `on_true()` or `on_false()`, as a bool scalar says. They return nothing,
// or nests of the same dtypes and ranks; a dim on which they differ becomes
// unknown. The side not taken is not run, in the backward pass either.
template <typename OnTrue, typename OnFalse>
auto Cond(const Operand& condition, OnTrue on_true, OnFalse on_false) {
  const Location loc = condition.location();
  decltype(internal::CallForNest(loc, on_true)) like;
  internal::Flat results = internal::TraceCond(
      condition,
      [&] {
        like = internal::CallForNest(loc, on_true);
        return internal::Flatten(like);
      },
      [&] { return internal::Flatten(internal::CallForNest(loc, on_false)); });
  return internal::Unflatten(like, results);
}

// `while (condition(state)) state = body(state);`, and returns the last state.
// The lambdas may take the parts of a tuple as separate parameters. The state
// keeps its type, except on the axes in `options.changing`. `condition` is
// traced twice: before the loop and after the body.
template <typename State, typename Condition, typename Body>
auto While(const State& state, Condition condition, Body body,
           const WhileOptions& options = {},
           Location loc = Location::current()) {
  const auto like = internal::ToNest(state, loc);
  auto on_flat = [&](auto& lambda) {
    return [&](const internal::Flat& current) {
      return internal::Flatten(
          internal::Spread(loc, lambda, internal::Unflatten(like, current)));
    };
  };
  return internal::Unflatten(
      like, internal::TraceWhile(internal::Flatten(like), on_flat(condition),
                                 on_flat(body), options, loc));
}

// Steps along axis 0 of `inputs`, which are equally long there:
//
//   auto [last, all] = Scan(h0, xs, [&](Expr h, Expr x) {
//     h = Tanh(x + Matmul(h, w));
//     return std::pair(h, h);  // The next state, and this step's outputs.
//   });
//
// Returns the last state, and the outputs stacked as Map stacks them. The state
// keeps its type. For no outputs, return `std::tuple()`.
template <typename State, typename Inputs, typename Body>
auto Scan(const State& state, const Inputs& inputs, Body body,
          const ScanOptions& options = {}, Location loc = Location::current()) {
  return internal::ScanNests(internal::TraceScan, internal::ToNest(state, loc),
                             internal::ToNest(inputs, loc), body, options, loc);
}

// Steps along every row of ragged `[rows, ragged, ...]` inputs at once, with no
// padding. The state is `[rows, ...]`. The body is that of Scan, and sees a
// batch `[active, ...]` of the rows that have not ended, in no stated order.
// Returns each row's state after its own last step, and ragged outputs.
//
// The body cannot capture a per-row value. Pass it among `inputs` as a dense
// `[rows, ...]`, and each step gets its active rows.
template <typename State, typename Inputs, typename Body>
auto RaggedScan(const State& state, const Inputs& inputs, Body body,
                const ScanOptions& options = {},
                Location loc = Location::current()) {
  return internal::ScanNests(internal::TraceRaggedScan,
                             internal::ToNest(state, loc),
                             internal::ToNest(inputs, loc), body, options, loc);
}

// Applies `body` to each row (index of axis 0) of `inputs`, in parallel where
// it can, and stacks the results. The inputs have equally many rows, and may be
// dense, arrays, or ragged with different lengths. `body` may take the parts of
// a tuple as separate parameters.
//
// A result whose first dim differs from row to row is ragged. If that dim is
// the length of an input's row, it has that input's rows.
template <typename Inputs, typename Body>
auto Map(const Inputs& inputs, Body body, Location loc = Location::current()) {
  const auto whole = internal::ToNest(inputs, loc);
  const auto like = internal::RowForm(whole);
  decltype(internal::Spread(loc, body, like)) outputs;
  internal::Flat results = internal::TraceMap(
      internal::Flatten(whole),
      [&](const internal::Flat& rows) {
        outputs = internal::Spread(loc, body, internal::Unflatten(like, rows));
        return internal::Flatten(outputs);
      },
      loc);
  return internal::Unflatten(outputs, results);
}

// Fails the call with `message` unless every element of the bool `condition` is
// true. Each "{}" in `message` shows the next of `shown`, which is a scalar or
// has the shape of `condition`, at the first false element.
void Assert(const Operand& condition, std::string_view message,
            const std::vector<Operand>& shown = {});

// Prints a line when the call runs. Each "{}" in `message` shows the next of
// `shown`, and any that are left follow it.
void Print(std::string_view message, const std::vector<Operand>& shown = {},
           Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_CONTROL_FLOW_H_
