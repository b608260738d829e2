// The loop that continues prompts token by token. See
// docs/guides/generation.md.

#ifndef LITHE_GENERATE_H_
#define LITHE_GENERATE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "lithe/any_int.h"
#include "lithe/control_flow.h"
#include "lithe/expr.h"
#include "lithe/random.h"

namespace lithe {

// What a model gives for some tokens.
struct DecodeStep {
  // Of the token after each one, `[batch, steps, vocabulary]`, or after the
  // last one of each row, `[batch, vocabulary]`.
  Expr logits;
  // Each value is `[batch, ...]`, or a scalar that all rows share. It keeps its
  // shape, except as the option `changing` says.
  std::vector<Expr> state;
};

// Takes new tokens `[batch, steps]` and the state after those before them.
using DecodeModel = std::function<DecodeStep(const Expr& tokens,
                                             const std::vector<Expr>& state)>;

struct GenerateOptions {
  // A row ends with this token.
  std::optional<int64_t> end_token = {};
  // With a generator tokens are drawn; without, the likeliest is taken.
  std::optional<Generator> generator = {};
  // For draws: divides the logits. 0 takes the likeliest token.
  double temperature = 1;
  // Then keeps that many of the likeliest tokens, and their ties. 0 is all.
  AnyInt top_k = 0;
  // Then keeps the fewest likeliest tokens that have this probability together,
  // and their ties.
  double top_p = 1;
  // Above 1, a beam search. The model then sees that many consecutive rows for
  // each prompt, after its first call.
  AnyInt beam_width = 1;
  // A beam search ranks whole results by log probability / length^this.
  double length_penalty = 1;
  // For the model's first call.
  std::vector<Expr> initial_state = {};
  // For a beam search: `state` with row i taken from rows[i], a beam of the
  // same prompt. By default each value is gathered whole.
  std::function<std::vector<Expr>(const std::vector<Expr>& state,
                                  const Expr& rows)>
      reorder = {};
  // The axes of the state that may grow from call to call, as in While.
  std::vector<ChangingAxis> changing = {};
};

struct GenerateResult {
  // The new tokens, with any end token: `[batch, ragged]`, of the prompts'
  // type.
  Expr tokens;
  // `[batch]`: of those tokens under the model's own logits.
  Expr log_probabilities;
};

// Continues each row of the integer `prompts`, `[batch, steps]` and dense,
// masked or ragged, by at most `max_new_tokens`. `model` is traced twice: on
// the prompts, and in a loop on `[batch, 1]`. An empty prompt fails the call.
// The results have no gradient.
GenerateResult Generate(const Expr& prompts, const SizeExpr& max_new_tokens,
                        const DecodeModel& model,
                        const GenerateOptions& options = {},
                        Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_GENERATE_H_
