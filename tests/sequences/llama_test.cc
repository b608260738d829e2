// The example's Llama against that of `transformers`, from llama/generate.py.

#include "examples/llama/model.h"
#include "lithe/pytorch.h"
#include "lithe/safetensors.h"
#include "tests/sequences/support.h"

namespace lithe::harness {
namespace {

class ImportedLlama : public SequenceTest {
 protected:
  void SetUp() override {
    logits_ = Traced({RaggedTensorSpec(kInt64, {None, Ragged})},
                     [&](Expr tokens) { return llama_(tokens); });
    Must(ImportPyTorch(FIXTURES "/model.safetensors", llama_,
                       {{"", "model"}, {"lm_head", "lm_head"}}));
  }

  static RaggedTensor Expected(const std::string& name) {
    const auto file = Must(ReadSafetensors(FIXTURES "/expected.safetensors"));
    return Must(RaggedTensor::FromSplits(file.tensors.at(name),
                                         file.tensors.at(name + "_splits")));
  }

  std::string Continued(const GenerateOptions& options) {
    return Must(Evaluate({Expected("prompts")},
                         FORMULA(llama_.Continue(x, 9, options).tokens)))
        .ToString();
  }

  example::Llama llama_{{.vocabulary = 16,
                         .width = 32,
                         .hidden = 24,
                         .layers = 2,
                         .heads = 4,
                         .key_heads = 2}};
  std::optional<Function> logits_;
};
LITHE_ON_BOTH_BACKENDS(ImportedLlama);

TEST_P(ImportedLlama, HasTheSameLogits) {
  const Value found = Must(logits_->Call<Value>(Expected("prompts")));
  EXPECT_LT(Largest({found, Expected("logits")}, FORMULA(x - y)), 1e-4);
}

TEST_P(ImportedLlama, GeneratesTheSameTokens) {
  EXPECT_EQ(Continued({.end_token = 5}), Expected("greedy").ToString());
  EXPECT_EQ(Continued({.end_token = 5, .beam_width = 3}),
            Expected("beams").ToString());
  EXPECT_EQ(Continued({.end_token = 5, .beam_width = 3, .length_penalty = 0}),
            Expected("beams_without_penalty").ToString());
}

TEST_P(ImportedLlama, TakesAnEmptyBatch) {
  EXPECT_EQ(Must(Evaluate({IdRows({})}, FORMULA(llama_.Continue(x, 9).tokens)))
                .ToString(),
            "[]");
}

TEST_P(ImportedLlama, GivesTheSameWithNoCache) {
  EXPECT_LT(Largest({Expected("prompts")},
                    [&](In in) {
                      const GenerateResult cached = llama_.Continue(in[0], 9);
                      const Expr whole = Concat({in[0], cached.tokens}, 1);
                      const Expr log_p =
                          LogSoftmax(llama_(whole))[{Slice(), Slice(-10, -1)}];
                      Assert(ArgMax(log_p) == cached.tokens,
                             "the tokens differ");
                      return ReduceSum(ReduceMax(log_p, 2), 1) -
                             cached.log_probabilities;
                    }),
            1e-4);
}

}  // namespace
}  // namespace lithe::harness
