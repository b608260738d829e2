// A GRU cell written from layers. It learns on short ragged sequences whether
// the bits so far hold an odd number of ones. Then it is fed a long stream, one
// bit in each call, with its state in a variable.

#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "lithe/training.h"

using namespace lithe;

namespace {

constexpr int kUnits = 16;

struct OwnGruCell : nn::Cell {
  using Cell::Cell;

  std::vector<int64_t> StateWidths() const override { return {kUnits}; }

  nn::State Step(const Expr& x, const nn::State& state) override {
    const Expr& h = state[0];
    const std::vector<Expr> both = SplitEvenly(gates(Concat({x, h}, 1)), 2, 1);
    const Expr &reset = both[0], &keep = both[1];
    return {keep * h + (1 - keep) * candidate(Concat({x, reset * h}, 1))};
  }

  nn::Dense gates{this, "gates", {.units = 2 * kUnits, .activation = Sigmoid}};
  nn::Dense candidate{this, "candidate", {.units = kUnits, .activation = Tanh}};
};

struct Parity : nn::Module {
  nn::Embedding embedding{this, "embedding", {.rows = 2, .width = 4}};
  nn::Rnn<OwnGruCell> rnn{this, "rnn", {.return_sequences = true}};
  nn::Dense logits{this, "logits", {.units = 2}};

  Expr operator()(Expr bits) { return logits(rnn(embedding(bits))); }
};

Dataset MakeSequences(std::mt19937& random) {
  std::vector<Fields> examples;
  for (int i = 0; i < 2000; ++i) {
    std::vector<int32_t> bits(1 + random() % 12), odd;
    int32_t parity = 0;
    for (int32_t& bit : bits) {
      bit = random() % 2;
      odd.push_back(parity ^= bit);
    }
    examples.push_back(
        {{"bits", Tensor::Vector(bits)}, {"label", Tensor::Vector(odd)}});
  }
  return Dataset::FromExamples(examples);
}

absl::Status Run() {
  std::mt19937 random(1);
  Parity model;
  Adam adam({.learning_rate = 0.02});
  LITHE_RETURN_IF_ERROR(Fit(model, adam, SparseCrossEntropy,
                            MakeSequences(random),
                            {.batch_size = 32, .epochs = 10}));

  LITHE_ASSIGN_OR_RETURN(Tensor zeros, Tensor::Zeros(kFloat32, {1, kUnits}));
  Variable state("state", zeros, {.trainable = false});
  const auto one_step = [&](Expr bit) {
    const Expr x = model.embedding(ExpandDims(bit, 0));
    Assign(state, model.rnn.cell()(x, {state})[0]);
    return ArgMax(model.logits(state))[0];
  };
  LITHE_ASSIGN_OR_RETURN(Function feed,
                         Trace({TensorSpec(kInt32, {})}, one_step));

  int parity = 0, right = 0;
  for (int i = 0; i < 1000; ++i) {
    const int bit = random() % 2;
    parity ^= bit;
    LITHE_ASSIGN_OR_RETURN(int64_t answer, feed.Call<int64_t>(bit));
    right += answer == parity;
  }
  std::cout << right << " of 1000 streamed steps are right\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
