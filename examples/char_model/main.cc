// A character language model. It learns a small grammar from ragged lines, and
// then writes each new line in one call, by a compiled loop that draws a letter
// and feeds it back.

#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "lithe/training.h"

using namespace lithe;

namespace {

constexpr int kLetters = 128;
// It stands before and after each line.
constexpr int64_t kBreak = '\n';

struct CharModel : nn::Module {
  nn::Embedding embedding{this, "embedding", {.rows = kLetters, .width = 16}};
  nn::Lstm lstm{this, "lstm", {.units = 64, .return_sequences = true}};
  nn::Dense logits{this, "logits", {.units = kLetters}};

  // How badly each letter of `lines` predicts the next.
  Expr Surprise(Expr lines) {
    const Expr before = lines[{Slice(), Slice({}, -1)}];
    const Expr after = lines[{Slice(), Slice(1, {})}];
    return SparseCrossEntropy(after, logits(lstm(embedding(before))));
  }

  Expr Sample(const Generator& draws, Expr temperature) {
    const auto goes_on = [](TensorArrayExpr line, Expr last, nn::State) {
      return line.Size() == 0 || (last != kBreak && line.Size() < 80);
    };
    const auto draw = [&](TensorArrayExpr line, Expr last, nn::State state) {
      state = lstm.cell()(embedding(ExpandDims(last, 0)), state);
      const Expr next = draws.Categorical(logits(state[0]) / temperature)[0];
      return std::tuple(line.Append(next), next, state);
    };
    const std::tuple start(TensorArrayExpr::Growing(kInt64, {}), kBreak,
                           lstm.cell().ZeroState(1));
    return std::get<0>(While(start, goes_on, draw)).Stack();
  }
};

Dataset MakeLines() {
  const std::string who[] = {"the cat", "a dog", "my aunt"};
  const std::string does[] = {" sees ", " likes ", " paints "};
  std::mt19937 random(1);
  std::vector<Fields> examples;
  for (int i = 0; i < 1000; ++i) {
    std::string line = "\n";
    for (const std::string* words : {who, does, who})
      line += words[random() % 3];
    line += "\n";
    examples.push_back(
        {{"lines", Tensor::Vector<int32_t>({line.begin(), line.end()})}});
  }
  return Dataset::FromExamples(examples);
}

absl::Status Run() {
  const Dataset batches = MakeLines().Shuffle().RaggedBatch(20);
  LITHE_ASSIGN_OR_RETURN(Signature signature, batches.signature());
  CharModel model;
  Adam adam({.learning_rate = 0.01});
  const auto learn = [&](Expr lines) {
    adam.Minimize(model.Surprise(lines), model);
  };
  LITHE_ASSIGN_OR_RETURN(Function step, Trace(signature, learn));
  for (int epoch = 0; epoch < 8; ++epoch) {
    LITHE_RETURN_IF_ERROR(batches.ForEach(
        [&](const Fields& batch) { return step.Call(batch); }, epoch));
  }

  Generator draws(1);
  const auto write = [&](Expr temperature) {
    return model.Sample(draws, temperature);
  };
  LITHE_ASSIGN_OR_RETURN(Function sample,
                         Trace({TensorSpec(kFloat32, {})}, write));
  for (int i = 0; i < 20; ++i) {
    LITHE_ASSIGN_OR_RETURN(Tensor line, sample.Call<Tensor>(0.5));
    for (int letter : line.ToVector<int>())
      std::cout << static_cast<char>(letter);
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
