// The decode loop, on models whose answers are known.

#include "lithe/recurrent.h"
#include "tests/sequences/support.h"

namespace lithe::harness {
namespace {

class Generation : public SequenceTest {};
LITHE_ON_BOTH_BACKENDS(Generation);

using State = const std::vector<Expr>&;

// A recurrent model: the next token is the sum of all so far, modulo 7.
DecodeStep Adder(const Expr& tokens, State state) {
  const Expr sum = ReduceSum(tokens, 1) + state[0];
  return {OneHot(sum % 7, 7) * 9, {sum}};
}

Expr Sums(const Expr& prompts, const Expr& count, int beams = 1) {
  return Generate(prompts, ToSize(count), Adder,
                  {.end_token = 4,
                   .beam_width = beams,
                   .initial_state = {Zeros({prompts.dim(0)}, kInt32)}})
      .tokens;
}

// Row i of `table` has the probabilities of what follows token i.
DecodeModel Bigrams(const Tensor& table) {
  return [=](const Expr& tokens, State) {
    return DecodeStep{Gather(Log(table), tokens), {}};
  };
}

TEST_P(Generation, OneCompileServesAnyPromptsAndCount) {
  for (int beams : {1, 2}) {
    const Function sums = Traced(
        {RaggedTensorSpec(kInt32, {None, Ragged}), TensorSpec(kInt32, {})},
        [&](Expr prompts, Expr count) { return Sums(prompts, count, beams); });
    auto show = [&](const RaggedTensor& prompts, int count) {
      return Must(sums.Call<Value>(prompts, count)).ToString();
    };
    EXPECT_EQ(show(IdRows({{1}, {1, 1, 1}, {2, 2}}), 5),
              "[[1, 2, 4], [3, 6, 5, 3, 6], [4]]");
    EXPECT_EQ(show(IdRows({{1}, {3}}), 1), "[[1], [3]]");
    EXPECT_EQ(show(IdRows({{1}, {3}}), 0), "[[], []]");
    EXPECT_EQ(show(IdRows({}), 3), "[]");
    EXPECT_TRUE(
        Fails(sums.Call<Value>(IdRows({{1}, {}}), 3), {"prompt 1 is empty"}));
  }
}

TEST_P(Generation, ContinuesFromTheLastRealToken) {
  const Tensor cycle = F32({{0, 1, 0}, {0, 0, 1}, {1, 0, 0}});
  EXPECT_EQ(
      Show({I32({{-1, -1, 1}, {2, 0, -1}})},
           FORMULA(Generate(x.WithMask(x >= 0), 2, Bigrams(cycle)).tokens)),
      "[[2, 0], [1, 2]]");
}

TEST_P(Generation, ARecurrentStateGivesWhatAGrowingHistoryDoes) {
  nn::Gru gru(nullptr, "", {.units = 5});
  auto logits = [&](const Expr& tokens) { return 9 * gru(OneHot(tokens, 5)); };
  auto from_history = [&](const Expr& tokens, State state) {
    const Expr all = state.empty() ? tokens : Concat({state[0], tokens}, 1);
    return DecodeStep{logits(all), {all}};
  };
  auto from_state = [&](const Expr& tokens, State state) {
    const Expr h = state.empty()
                       ? gru(OneHot(tokens, 5))
                       : gru.cell()(OneHot(Squeeze(tokens, 1), 5), state)[0];
    return DecodeStep{9 * h, {h}};
  };
  EXPECT_LT(
      Largest({IdRows({{1, 4, 2}, {3}})},
              [&](In in) {
                const GenerateResult slow = Generate(
                    in[0], 5, from_history,
                    {.beam_width = 2, .changing = {{.value = 0, .axis = 1}}});
                const GenerateResult fast =
                    Generate(in[0], 5, from_state, {.beam_width = 2});
                Assert(slow.tokens == fast.tokens, "the tokens differ");
                return slow.log_probabilities - fast.log_probabilities;
              }),
      1e-4);
}

TEST_P(Generation, BeamsFindWhatGreedMisses) {
  // Token 3 ends a row.
  const DecodeModel model = Bigrams(F32(
      {{0, 0.6, 0.4, 0}, {0.3, 0.3, 0, 0.4}, {0, 0, 0.1, 0.9}, {1, 0, 0, 0}}));
  auto best = [&](int beams) {
    return Show({I32({{0}})}, [&](In in) {
      const GenerateResult result =
          Generate(in[0], 6, model,
                   {.end_token = 3, .beam_width = beams, .length_penalty = 0});
      const Expr percent = Round(100 * Exp(result.log_probabilities));
      return Concat({result.tokens.flat_values(), Cast(percent, kInt32)});
    });
  };
  EXPECT_EQ(best(1), "[1, 3, 24]");
  EXPECT_EQ(best(2), "[2, 3, 36]");
  EXPECT_EQ(best(9), "[2, 3, 36]");
}

TEST_P(Generation, AnExtremeLengthPenaltyPicksTheLongestOrTheShortest) {
  const DecodeModel model = Bigrams(F32({{0.6, 0.4}, {1, 0}}));
  auto best = [&](double penalty, std::optional<int64_t> end_token) {
    const GenerateOptions options = {
        .end_token = end_token, .beam_width = 9, .length_penalty = penalty};
    return Show({I32({{0}})}, FORMULA(Generate(x, 3, model, options).tokens));
  };
  EXPECT_EQ(best(200, 1), "[[0, 0, 0]]");
  EXPECT_EQ(best(-200, 1), "[[1]]");
  EXPECT_EQ(best(-200, {}), best(1, {}));
}

TEST_P(Generation, DrawsFollowTheNarrowedDistribution) {
  const Generator generator(3);
  auto error = [&](GenerateOptions options, const Tensor& shares) {
    options.generator = generator;
    return Largest({F32({{0.1, 0.4, 0.2, 0.3}}), shares}, [&](In in) {
      auto model = [&](const Expr& tokens, State) {
        return DecodeStep{Tile(Log(in[0]), {tokens.dim(0), 1}), {}};
      };
      const Expr drawn =
          Generate(Zeros({1000, 1}, kInt64), 4, model, options).tokens;
      const Expr found = ReduceMean(OneHot(drawn.flat_values(), 4), 0);
      return Select(in[1] > 0, found - in[1], found * 1000);
    });
  };
  EXPECT_LT(error({}, F32({0.1, 0.4, 0.2, 0.3})), 0.025);
  EXPECT_LT(error({.temperature = 0.5}, F32({0.033, 0.533, 0.133, 0.3})),
            0.025);
  EXPECT_LT(error({.top_k = 2}, F32({0, 0.571, 0, 0.429})), 0.025);
  EXPECT_LT(error({.top_k = 9, .top_p = 0.75}, F32({0, 0.444, 0.222, 0.333})),
            0.025);
  EXPECT_LT(error({.top_k = 3, .top_p = 0.75}, F32({0, 0.571, 0, 0.429})),
            0.025);
  EXPECT_EQ(error({.temperature = 0}, F32({0, 1, 0, 0})), 0);
}

TEST_P(Generation, SaysWhatIsWrong) {
  auto refuses = [&](const Tensor& table, const GenerateOptions& options,
                     const std::string& cause) {
    return Refuses({I32({{0}})},
                   FORMULA(Generate(x, 3, Bigrams(table), options).tokens),
                   {"generate_test.cc", "Generate", cause});
  };
  const Tensor fair = F32({{1, 1}, {1, 1}}), broken = F32({{0, 1}, {NAN, 1}});
  EXPECT_TRUE(refuses(fair, {.top_k = 1}, "`generator`"));
  EXPECT_TRUE(refuses(fair, {.top_p = 0}, "top_p"));
  EXPECT_TRUE(refuses(fair, {.beam_width = 0}, "beam_width"));
  EXPECT_TRUE(refuses(fair, {.end_token = 2}, "the end token 2"));
  std::string line;
  auto faulty = [&](const Expr& tokens, State) {
    return DecodeStep{(line = Here(), Exp(tokens)), {}};
  };
  const auto failed =
      Evaluate({I32({{0}})}, FORMULA(Generate(x, 3, faulty).tokens));
  EXPECT_TRUE(Fails(failed, {line, "Exp: "}));
  EXPECT_TRUE(refuses(broken, {}, "new token 2 have a NaN"));
  EXPECT_TRUE(refuses(broken, {.beam_width = 2}, "new token 2 have a NaN"));
}

}  // namespace
}  // namespace lithe::harness
