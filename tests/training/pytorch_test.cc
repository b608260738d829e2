#include "lithe/pytorch.h"

#include "lithe/safetensors.h"
#include "tests/training/support.h"

namespace lithe {
namespace {

constexpr char kStateDict[] = FIXTURES "/state_dict.safetensors";

// The twin of the modules in pytorch/generate.py.
struct Twin : nn::Module {
  explicit Twin(int64_t filters = 3)
      : conv2(this, "conv2", {.filters = filters, .kernel_size = {2, 3}}) {}

  std::map<std::string, Expr> operator()(const Expr& ids, const Expr& image) {
    ModeScope inference(Mode::kInference);
    const Expr x = embedding(ids), memory = conv1(x), encoded = encoder(x);
    return {{"embedding", x},
            {"fp16", fp16(x)},
            {"bf16", bf16(x)},
            {"conv1", memory},
            {"conv2", conv2(image)},
            {"batch", batch(x)},
            {"lstm", lstm1(lstm0(x))},
            {"gru", gru(x)},
            {"rnn", rnn(x)},
            {"attention", attention(x, {.memory = memory})},
            {"encoder", encoded},
            {"decoder", decoder(x, encoded)}};
  }

  const nn::RnnOptions steps = {.units = 3, .return_sequences = true};
  nn::Embedding embedding{this, "embedding", {.rows = 7, .width = 4}};
  nn::Dense fp16{this, "fp16", {.units = 3}};
  nn::Dense bf16{this, "bf16", {.units = 3, .use_bias = false}};
  nn::Conv1D conv1{this, "conv1", {.filters = 3, .kernel_size = 2}};
  nn::Conv2D conv2;
  nn::BatchNorm batch{this, "batch", {.epsilon = 1e-5}};
  nn::Lstm lstm0{this, "lstm0", steps};
  nn::Lstm lstm1{this, "lstm1", steps};
  nn::Bidirectional<nn::Gru> gru{this, "gru", steps};
  nn::SimpleRnn rnn{this, "rnn", steps};
  nn::MultiHeadAttention attention{this, "attention", {.heads = 2}};
  nn::TransformerEncoderLayer encoder{this,
                                      "encoder",
                                      {.width = 4,
                                       .heads = 2,
                                       .feed_forward = 5,
                                       .norm_epsilon = 1e-5,
                                       .norm_first = true}};
  nn::TransformerDecoderLayer decoder{
      this,
      "decoder",
      {.width = 4, .heads = 2, .feed_forward = 5, .norm_epsilon = 1e-5}};
};

class PyTorchTest : public ::testing::Test {
 protected:
  Function TraceTwin(Twin& twin) {
    return Ok(TraceFor(inputs_, [&](const Exprs& in) {
      Exprs results;
      for (const auto& [name, result] : twin(in[0], in[1])) {
        outputs_.push_back(name);
        results.push_back(result);
      }
      return results;
    }));
  }

  std::map<std::string, Tensor> expected_ =
      Ok(ReadSafetensors(FIXTURES "/expected.safetensors")).tensors;
  Values inputs_ = {expected_["ids"], expected_["image"]};
  std::vector<std::string> outputs_;
  std::map<std::string, std::string> names_ = {
      {"embedding", "embed"}, {"fp16", "fp16"},       {"bf16", "bf16"},
      {"conv1", "conv1"},     {"conv2", "conv2"},     {"batch", "batch"},
      {"lstm0", "lstm"},      {"lstm1", "lstm:1"},    {"gru", "gru"},
      {"rnn", "rnn"},         {"encoder", "encoder"}, {"decoder", "decoder"},
      {"attention", "attend"}};
};

TEST_F(PyTorchTest, EveryLayerGivesPyTorchsOutput) {
  Twin twin;
  const Function run = TraceTwin(twin);
  Ok(ImportPyTorch(kStateDict, twin, names_));
  const Values results = Ok(run.Call<Values>(inputs_));
  ASSERT_EQ(results.size(), 12u);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& expected = expected_.at(outputs_[i]);
    EXPECT_EQ(results[i].TypeString(), expected.TypeString()) << outputs_[i];
    EXPECT_THAT(Elements(results[i]), Near(Elements(expected))) << outputs_[i];
  }
}

TEST_F(PyTorchTest, AMisfitNamesEachCauseAndChangesNothing) {
  Twin twin(/*filters=*/5);
  EXPECT_THAT(ImportPyTorch(kStateDict, twin, names_).status().ToString(),
              Says({"build or trace it"}));
  TraceTwin(twin);
  const std::vector<Tensor> before = ReadVariables(twin.variables());
  names_.erase("rnn");
  EXPECT_THAT(ImportPyTorch(kStateDict, twin, names_).status().ToString(),
              Says({"conv2/kernel", "rnn/kernel", "rnn.weight_ih_l0"}));
  EXPECT_EQ(ReadVariables(twin.variables()), before);

  const RestoreReport report =
      Ok(ImportPyTorch(kStateDict, twin, names_, kPartialRestore));
  EXPECT_THAT(report.mismatched,
              ::testing::ElementsAre("conv2/bias", "conv2/kernel"));
  EXPECT_THAT(report.loaded, ::testing::Contains("lstm1/bias"));

  names_["no_such_layer"] = "rnn";
  EXPECT_THAT(ImportPyTorch(kStateDict, twin, names_).status().ToString(),
              Says({"no_such_layer", "no such layer"}));
}

}  // namespace
}  // namespace lithe
