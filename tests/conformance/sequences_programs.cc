// The `sequences` family. An input after the op's own is the option of its
// name.

#include "lithe/attention_ops.h"
#include "lithe/crf_ops.h"
#include "lithe/ctc.h"
#include "lithe/rotary.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

Expr Optional(In in, size_t index) {
  return index < in.size() ? in[index] : Expr();
}
bool IsSet(Attrs attrs, const char* name) {
  return attrs.Has(name) && attrs[name].Bool();
}
int IntOrZero(Attrs attrs, const char* name) {
  return attrs.Has(name) ? attrs[name].Int() : 0;
}

Outcome Attention(In in, Attrs attrs) {
  const bool at_start =
      attrs.Has("alignment") && attrs["alignment"].String() == "start";
  return ScaledDotProductAttention(
      in[0], in[1], in[2],
      {.causal = IsSet(attrs, "causal"),
       .alignment = at_start ? CausalAlignment::kStart : CausalAlignment::kEnd,
       .window = IntOrZero(attrs, "window"),
       .query_offset = Optional(in, 3)});
}

Outcome Rotary(In in, Attrs attrs) {
  RotaryOptions options = {.interleaved = IsSet(attrs, "interleaved"),
                           .dims = IntOrZero(attrs, "dims")};
  if (attrs.Has("base")) options.base = attrs["base"].Float();
  return in.size() == 1 ? RotaryEmbedding(in[0], options)
                        : RotaryEmbedding(in[0], in[1], options);
}

Outcome Ctc(In in, Attrs attrs) {
  return CtcLoss(in[0], in[1],
                 {.blank = IntOrZero(attrs, "blank"),
                  .zero_infinity = IsSet(attrs, "zero_infinity"),
                  .logit_lengths = Optional(in, 2),
                  .label_lengths = Optional(in, 3)});
}

Outcome LogLikelihood(In in, Attrs) {
  return CrfLogLikelihood(in[0], in[1], in[2], {in[3], in[4]});
}
Outcome LogPartition(In in, Attrs) {
  return CrfLogPartition(in[0], in[1], {in[2], in[3]});
}
Outcome Marginals(In in, Attrs) {
  return CrfMarginals(in[0], in[1], {in[2], in[3]});
}
Outcome Viterbi(In in, Attrs) {
  const CrfDecodeResult path = CrfDecode(in[0], in[1], {in[2], in[3]});
  return std::vector{path.tags, path.scores};
}

Outcome Greedy(const Inputs& in, const Attribute&) {
  const auto [labels, log_probabilities] = CtcGreedyDecode(in[0]);
  return std::vector{labels, log_probabilities};
}

const Registration kSequences({{"scaled_dot_product_attention", Attention},
                               {"rotary_embedding", Rotary},
                               {"ctc_loss", Ctc},
                               {"ctc_greedy_decode", Greedy},
                               {"crf_log_likelihood", LogLikelihood},
                               {"crf_log_partition", LogPartition},
                               {"crf_marginals", Marginals},
                               {"crf_decode", Viterbi}});

}  // namespace
}  // namespace lithe::conformance
