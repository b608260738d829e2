// The manual's samples of data, models, training and checkpoints.

#include <cmath>
#include <cstring>
#include <fstream>

#include "lithe/pytorch.h"
#include "tests/manual/sample.h"

namespace lithe {
namespace {

struct Tagger : nn::Module {
  Expr operator()(const Expr& words) { return head(embedding(words)); }

  nn::Embedding embedding{this, "embedding", {.rows = 20, .width = 4}};
  nn::Dense head{this, "head", {.units = 17}};
};

RaggedTensor Sentences() {
  return *RaggedTensor::FromList<int32_t>({{1, 2, 3}, {4}, {5, 6}, {7}});
}

// Each word is its own label.
Dataset Examples(const std::string& label = "label") {
  return Dataset::FromTensors({{"words", Sentences()}, {label, Sentences()}});
}

Function StepOf(Tagger& model, Optimizer& optimizer) {
  return *Trace(
      {RaggedTensorSpec("words", kInt32, {None, Ragged})}, [&](Expr words) {
        optimizer.Minimize(SparseCrossEntropy(words, model(words)), model);
      });
}

SAMPLE(Training, Top) {
  const RaggedTensor words = Sentences(), tags = words;
#include "training/top.inc"
  EXPECT_NEAR(loss.value_or(0), std::log(17), 0.1);
  return loss.status();
}

TEST(Training, OneStepAtATime) {
  nn::Lstm lstm(nullptr, "lstm", {.units = 4});
  auto sample = [&] {
    const Expr x = Ones({1, 3});
#include "training/one-step-at-a-time.inc"
    return ReduceMax(Abs(state[0] - lstm(ExpandDims(x, 1)))) < 1e-6;
  };
  EXPECT_EQ(Shown(sample), "bool[] true");
}

SAMPLE(Training, WritingYourOwn) {
#include "training/writing-your-own.inc"
  LITHE_RETURN_IF_ERROR(rnn.Build(TensorSpec(kFloat32, {None, None, 3})));
  EXPECT_EQ(rnn.parameter_count(), 3 * 64);
  return absl::OkStatus();
}

SAMPLE(Fitting, All) {
  const Dataset test_examples = Examples("tags");
  const Dataset examples = Dataset::FromTensors(
      {{"words", *RaggedTensor::Concat(std::vector(5, Sentences()))},
       {"tags", *RaggedTensor::Concat(std::vector(5, Sentences()))}});
#include "fit/top.inc"
  EXPECT_EQ(logits.TypeString(), "f32[4, ragged, 17]");
#include "fit/stopping-and-resuming.inc"
  FitOptions options;
#include "fit/callbacks.inc"
  return absl::OkStatus();
}

SAMPLE(Data, Conll) {
  std::ofstream("train.conllu") << "we PRON\nwalk VERB\n\nwe PRON\n";
  const Function step =
      *Trace({RaggedTensorSpec("words", kInt32, {None, Ragged})}, [](Expr) {});
#include "data/top.inc"
  EXPECT_EQ(signature.size(), 2);
  return absl::OkStatus();
}

SAMPLE(Data, Resuming) {
  Tagger model;
  Adam adam;
  const Function step = StepOf(model, adam);
  const Dataset batches = Examples().RaggedBatch(2);
#include "data/resuming.inc"
  EXPECT_EQ(position.epoch(), 10);
  return absl::OkStatus();
}

SAMPLE(Data, Tables) {
  std::ofstream("iris.csv") << "length,species\n5.1,setosa\n6.3,virginica\n";
#include "data/csv-tables.inc"
  const std::string path = "model.safetensors";
  LITHE_RETURN_IF_ERROR(Checkpoint().Add("words", classes).Save(path));
#include "data/vocabulary-and-standardizer.inc"
  EXPECT_EQ(words.size(), 2);
  return examples.status();
}

SAMPLE(Checkpoints, All) {
  Tagger model;
  Adam adam;
  Vocabulary vocabulary;
  DatasetIterator position(Examples());
#include "checkpoints/top.inc"
  {
#include "checkpoints/keeping-the-last-n.inc"
    EXPECT_EQ(path, "runs/tagger/checkpoint-1.safetensors");
  }
#include "checkpoints/state-of-your-own.inc"
  Curriculum saved, restored;
  saved.stage = "hard";
  LITHE_RETURN_IF_ERROR(Checkpoint().Add(saved).Save("stage"));
  LITHE_RETURN_IF_ERROR(Checkpoint().Add(restored).Restore("stage"));
  EXPECT_EQ(restored.stage, "hard");
  return absl::OkStatus();
}

SAMPLE(ImportingWeights, FromPyTorch) {
  nn::Sequential model(nullptr, "");
  model.Add<nn::Embedding>("embedding",
                           nn::EmbeddingOptions{.rows = 3, .width = 1});
  Safetensors file;
  auto add = [&](const std::string& name, const std::vector<int64_t>& shape) {
    file.tensors.emplace(name, *Tensor::Zeros(kFloat32, shape));
  };
  for (const char* layer : {"0", "1"}) {
    model.Add<nn::Lstm>(absl::StrCat("lstm", layer),
                        nn::RnnOptions{.units = 1, .return_sequences = true});
    for (const char* part : {"ih_l", "hh_l"}) {
      add(absl::StrCat("rnn.weight_", part, layer), {4, 1});
      add(absl::StrCat("rnn.bias_", part, layer), {4});
    }
  }
  model.Add<nn::Dense>("logits", nn::DenseOptions{.units = 1});
  add("embed.weight", {3, 1});
  add("head.weight", {1, 1});
  add("head.bias", {1});
  LITHE_RETURN_IF_ERROR(WriteSafetensors("model.safetensors", file));
  LITHE_RETURN_IF_ERROR(model.Build(TensorSpec(kInt32, {None, None})));
#include "importing-weights/from-pytorch.inc"
  return absl::OkStatus();
}

SAMPLE(ImportingWeights, FromKeras) {
  nn::Dense model(nullptr, "dense", {.units = 1, .use_bias = false});
  LITHE_RETURN_IF_ERROR(model.Build(TensorSpec(kFloat32, {None, 1})));
  const std::string path = "keras.safetensors";
  LITHE_RETURN_IF_ERROR(WriteSafetensors(
      path, {.tensors = {{"dense/kernel", *Tensor::Ones(kFloat32, {1, 1})}}}));
#include "importing-weights/from-keras.inc"
  EXPECT_EQ(weights[0].Read().ToString(), "[[1]]");
  return absl::OkStatus();
}

SAMPLE(Generation, Top) {
  nn::Embedding embedding(nullptr, "embedding", {.rows = 9, .width = 4});
  nn::MultiHeadAttention attention(nullptr, "attention",
                                   {.heads = 2, .key_dim = 2});
  auto logits = [](const Expr& x) { return 0 * x + Floats({0, 1, 0, 0}, {4}); };
#include "generation/top.inc"
  LITHE_RETURN_IF_ERROR(generate.status());
  LITHE_ASSIGN_OR_RETURN(auto tokens,
                         generate->Call<RaggedTensor>(Sentences(), 2));
  EXPECT_EQ(tokens.ToString(), "[[1, 1], [1, 1], [1, 1], [1, 1]]");
  return absl::OkStatus();
}

struct OneRank : Communicator {
  int rank() const override { return 0; }
  int rank_count() const override { return 1; }
  void Broadcast(void*, int64_t, int) override {}
  void AllGather(void*, int64_t) override {}
  void AllToAll(const void* sent, void* received, int64_t bytes) override {
    std::memcpy(received, sent, bytes);
  }
};

SAMPLE(Distributed, YourOwnStep) {
  OneRank alone;
  const CommunicatorScope job(alone);
  Tagger model;
  Adam adam;
  const Dataset batches = Examples("tags").RaggedBatch(2);
  LITHE_ASSIGN_OR_RETURN(Signature signature, batches.signature());
#include "distributed/your-own-step.inc"
}

SAMPLE(LossesAndMetrics, All) {
  {
#include "losses-and-metrics/class-weights-and-an-ignored-label.inc"
    auto sample = [&] { return loss(Ids({-100}), Ones({1, 3})); };
    EXPECT_EQ(Shown(sample), "f32[] 0");
  }
  Tagger model;
  const Loss loss = SparseCrossEntropy;
  const Dataset test = Examples();
#include "losses-and-metrics/metrics.inc"
  EXPECT_EQ(counts.dim(0), 17);
  return absl::OkStatus();
}

SAMPLE(Optimizers, Top) {
  Tagger model;
  const Signature signature(2, RaggedTensorSpec(kInt32, {None, Ragged}));
#include "optimizers/top.inc"
  LITHE_RETURN_IF_ERROR(step.status());
  return step->Call(Sentences(), Sentences());
}

SAMPLE(Optimizers, Groups) {
  nn::Dense model(nullptr, "encoder", {.units = 1});
#include "optimizers/groups.inc"
  auto sample = [&] {
    adam.Minimize(ReduceSum(model(Ones({1, 1}))), model);
    return Round(1e5 * model(Zeros({1, 1})));
  };
  EXPECT_EQ(Shown(sample), "f32[1, 1] [[-1]]");
  return absl::OkStatus();
}

SAMPLE(Optimizers, AveragingAndPlateau) {
  Tagger model;
  const Loss loss = SparseCrossEntropy;
  const Dataset data = Examples().RaggedBatch(2);
  const std::string path = "averages.safetensors";
#include "optimizers/weight-averaging.inc"
  EXPECT_TRUE(std::filesystem::exists(path));
  Checkpoint checkpoint;
  const double validation_loss = 1;
#include "optimizers/reduce-on-plateau.inc"
  return absl::OkStatus();
}

SAMPLE(Optimizers, Lora) {
  struct Attending : Tagger {
    Expr operator()(const Expr& ids) { return head(attention(embedding(ids))); }
    nn::MultiHeadAttention attention{
        this, "attention", {.heads = 2, .key_dim = 2}};
  } model;
  Adam adam;
  const Loss loss = SparseCrossEntropy;
  const Dataset data = Examples().RaggedBatch(2);
#include "optimizers/lora.inc"
  EXPECT_TRUE(std::filesystem::exists("adapters.safetensors"));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lithe
