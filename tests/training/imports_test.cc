// Weights in shards, tied weights, and weights from Keras.

#include <fstream>

#include "lithe/lora.h"
#include "lithe/pytorch.h"
#include "tests/files/scratch.h"
#include "tests/training/support.h"

namespace lithe {
namespace {

std::map<std::string, Tensor> Expected(const std::string& name) {
  return Ok(ReadSafetensors(FIXTURES "/expected_" + name + ".safetensors"))
      .tensors;
}

// The twin of the modules in pytorch/generate_layers.py.
struct Twin : nn::Module {
  std::map<std::string, Expr> operator()(const Expr& ids, const Expr& image) {
    const Expr steps = image[{Slice(), 0}];
    std::map<std::string, Expr> outputs;
    auto run = [&](const Expr& x, const std::vector<nn::Layer*>& layers) {
      for (nn::Layer* layer : layers) outputs[layer->name()] = (*layer)(x);
    };
    run(ids, {&bag});
    run(image, {&strided, &depthwise, &transposed, &group, &instance, &prelu});
    run(ExpandDims(image, 0), {&volume});
    run(steps, {&separable, &folded, &normed, &rms, &attention, &adapted});
    return outputs;
  }

  nn::Conv2D strided{this,
                     "strided",
                     {.filters = 2,
                      .kernel_size = 3,
                      .strides = 2,
                      .explicit_padding = {{1, 1}},
                      .groups = 2,
                      .padding_mode = PadMode::kReflect}};
  nn::Conv3D volume{this,
                    "volume",
                    {.filters = 2,
                     .kernel_size = {1, 2, 3},
                     .explicit_padding = {{0, 0}, {1, 1}, {1, 1}}}};
  nn::DepthwiseConv2D depthwise{
      this,
      "depthwise",
      {.kernel_size = 3, .padding = Padding::kSame, .depth_multiplier = 2}};
  nn::SeparableConv1D separable{
      this,
      "separable",
      {.filters = 3, .kernel_size = 3, .depth_multiplier = 2}};
  nn::Conv2DTranspose transposed{this,
                                 "transposed",
                                 {.filters = 6,
                                  .kernel_size = 3,
                                  .strides = 2,
                                  .output_padding = 1,
                                  .explicit_padding = {{1, 1}},
                                  .groups = 2,
                                  .weight_norm = true}};
  nn::Dense normed{this, "normed", {.units = 3, .weight_norm = true}};
  nn::Conv1D folded{this, "folded", {.filters = 2, .kernel_size = 3}};
  nn::RmsNorm rms{this, "rms"};
  nn::GroupNorm group{this, "group", {.groups = 2}};
  nn::InstanceNorm instance{this, "instance", {.affine = true}};
  nn::Prelu prelu{this, "prelu"};
  nn::EmbeddingBag bag{this, "bag", {.rows = 7, .width = 3}};
  nn::MultiHeadAttention attention{
      this, "attention", {.heads = 2, .key_heads = 1}};
  nn::Dense adapted{this, "adapted", {.units = 3}};
  nn::Lora lora{*this, {.rank = 2, .targets = {"adapted"}}};
};

TEST(Import, ShardsGivePyTorchsOutputs) {
  auto expected = Expected("layers");
  const Values inputs = {expected["ids"], expected["image"]};
  Twin twin;
  std::vector<std::string> names;
  const Function run = Ok(TraceFor(inputs, [&](const Exprs& in) {
    Exprs results;
    for (const auto& [name, result] : twin(in[0], in[1])) {
      names.push_back(name);
      results.push_back(result);
    }
    return results;
  }));
  Ok(ImportPyTorch(FIXTURES "/sharded", twin, {{"", ""}}));
  const Values results = Ok(run.Call<Values>(inputs));
  ASSERT_EQ(results.size(), 14u);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& wanted = expected.at(names[i]);
    EXPECT_EQ(results[i].TypeString(), wanted.TypeString()) << names[i];
    EXPECT_THAT(Elements(results[i]), Near(Elements(wanted))) << names[i];
  }
  Ok(ImportPyTorch(FIXTURES "/sharded/model.safetensors.index.json", twin,
                   {{"", ""}}));
}

struct Tied : nn::Module {
  nn::Embedding tokens{this, "tokens", {.rows = 7, .width = 4}};
  nn::Dense head{this, "lm_head", {.units = 7, .use_bias = false}};
};

class TiedImport : public ::testing::Test {
 protected:
  // The error of an import, or nothing once its outputs are checked.
  std::string Import(const std::string& path, bool attends) {
    Tied model;
    const Function run = Ok(TraceFor({expected_["ids"]}, [&](const Exprs& in) {
      const Expr x = model.tokens(in[0]);
      return Exprs{attends ? model.tokens.Attend(x) : model.head(x)};
    }));
    std::map<std::string, std::string> names = {{"tokens", "tokens"}};
    if (!attends) names["lm_head"] = "lm_head";
    const absl::Status status = ImportPyTorch(path, model, names).status();
    if (!status.ok()) return status.ToString();
    EXPECT_THAT(Elements(Ok(run.Call<Values>(expected_["ids"])).at(0)),
                Near(Elements(expected_["tied"])));
    return "";
  }
  void Save(const std::string& file, std::map<std::string, Tensor> tensors) {
    ASSERT_EQ(WriteSafetensors(folder_ / file, {std::move(tensors)}),
              absl::OkStatus());
  }

  std::map<std::string, Tensor> expected_ = Expected("layers");
  Tensor table_ = Ok(ReadSafetensors(FIXTURES "/tied.safetensors"))
                      .tensors["lm_head.weight"];
  Scratch folder_;
};

TEST_F(TiedImport, TakesEachWayToStoreThem) {
  Save("both", {{"tokens.weight", table_}, {"lm_head.weight", table_}});
  Save("model.safetensors", {{"tokens.weight", table_}});
  EXPECT_THAT(Import(folder_.path(), false), Says({"lm_head/kernel"}));
  std::ofstream(folder_ / "config.json") << R"({"tie_word_embeddings": true})";
  for (const std::string& path : {std::string(FIXTURES "/tied.safetensors"),
                                  folder_ / "both", folder_.path()}) {
    EXPECT_EQ(Import(path, true), "") << path;
    EXPECT_EQ(Import(path, false), "") << path;
  }
}

TEST_F(TiedImport, RefusesToTieWeightsThatDiffer) {
  Save("both", {{"tokens.weight", table_}, {"lm_head.weight", Noise({7, 4})}});
  EXPECT_THAT(Import(folder_ / "both", true), Says({"lm_head.weight"}));
}

TEST_F(TiedImport, SaysWhatIsWrongWithShards) {
  EXPECT_THAT(Import(folder_.path(), true), Says({"no .safetensors file"}));
  Save("a.safetensors", {{"tokens.weight", table_}});
  Save("b.safetensors", {{"tokens.weight", table_}});
  EXPECT_THAT(Import(folder_.path(), true), Says({"name one of them"}));
  for (const auto& [map, cause] : std::map<std::string, std::string>{
           {"[", "no index"},
           {R"({"x": 1})", "no index"},
           {R"({"x": "c.safetensors"})", "c.safetensors"},
           {R"({"x": "sub/a.safetensors"})", "not in its own folder"},
           {R"({"x": "a.safetensors"})", "but it does not"},
           {R"({"x": "a.safetensors", "y": "b.safetensors"})", "another"}}) {
    std::ofstream(folder_ / "model.safetensors.index.json")
        << "{\"weight_map\": " << map << "}";
    EXPECT_THAT(Import(folder_.path(), true), Says({cause}));
  }
}

// The twin of pytorch/generate_keras.py, loaded as the manual says.
TEST(Import, KerasWeightsNeedOnlyTheirNames) {
  constexpr Padding kSame = Padding::kSame;
  nn::Sequential model;
  model.Add<nn::Conv2D>("conv", {4, 3, 2, kSame});
  model.Add<nn::BatchNorm>("batch");
  model.Add<nn::DepthwiseConv2D>("depthwise", {2, 1, kSame, 2});
  model.Add<nn::SeparableConv2D>("separable", {.filters = 4,
                                               .kernel_size = 2,
                                               .depth_multiplier = 2,
                                               .activation = "tanh"});
  model.Add<nn::Conv2DTranspose>("transposed", {4, 3, 2, kSame});
  model.Add<nn::GroupNorm>("group", {.groups = 2, .epsilon = 1e-3});
  model.Add<nn::Activation>(
      "steps", [](const Expr& x) { return Reshape(x, {x.dim(0), -1, 4}); });
  model.Add<nn::MultiHeadAttention>("attention", {.heads = 2, .key_dim = 2});
  model.Add<nn::RmsNorm>("rms");
  model.Add<nn::Bidirectional<nn::Gru>>("gru",
                                        {.units = 2, .return_sequences = true});
  model.Add<nn::Lstm>("lstm", {.units = 3});
  model.Add<nn::Dense>("dense", {.units = 2});
  auto expected = Expected("keras");
  const Function run = Ok(TraceFor({expected["image"]}, [&](const Exprs& in) {
    ModeScope inference(Mode::kInference);
    return Exprs{model(in[0])};
  }));

  const std::string path = FIXTURES "/keras.safetensors";
  std::vector<Variable> weights = model.variables();
  std::erase_if(weights, [](auto& each) { return !IsFloat(each.dtype()); });
  Ok(Checkpoint().Add(weights).RestoreFromTensors(
      Ok(ReadSafetensors(path)).tensors, path));
  EXPECT_THAT(Elements(Ok(run.Call<Values>(expected["image"])).at(0)),
              Near(Elements(expected["output"])));
}

}  // namespace
}  // namespace lithe
