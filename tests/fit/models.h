// The models and data that the tests of Fit share.

#ifndef LITHE_TESTS_FIT_MODELS_H_
#define LITHE_TESTS_FIT_MODELS_H_

#include <string>
#include <vector>

#include "lithe/fit.h"
#include "lithe/layers.h"
#include "lithe/ops.h"
#include "tests/runtime/support.h"

namespace lithe {

// y = w * x, from w = 0.
struct Line : nn::Module {
  nn::Dense dense{
      this,
      "dense",
      {.units = 1, .use_bias = false, .kernel_initializer = init::Zeros()}};
  Expr operator()(Expr x) { return dense(x); }
  float w() const { return *variables()[0].Read().Item<float>(); }
};

inline Dataset Points(const Tensor& x, const Tensor& y) {
  return Dataset::FromTensors(
      {{"x", *x.Reshape({-1, 1})}, {"label", *y.Reshape({-1, 1})}});
}

inline Dataset Doubling() { return Points(List({1, 2, 3}), List({2, 4, 6})); }

struct Tagger : nn::Module {
  nn::Embedding embedding{this, "embedding", {.rows = 6, .width = 4}};
  nn::Dropout dropout{this, "dropout", {.rate = 0.25}};
  nn::Dense logits{this, "logits", {.units = 2}};
  Expr operator()(Expr words) { return logits(dropout(embedding(words))); }
};

// Eleven sentences of 0 to 4 words, whose tags say which words are odd.
inline Dataset Sentences() {
  std::vector<std::vector<int32_t>> words(11), tags(11);
  for (int s = 0; s < 11; ++s) {
    for (int i = 0; i < (s + 1) % 5; ++i) {
      words[s].push_back((s + 5 * i) % 6);
      tags[s].push_back(words[s].back() % 2);
    }
  }
  return Dataset::FromTensors({{"words", RaggedList<int32_t>(words)},
                               {"label", RaggedList<int32_t>(tags)}});
}

// A new model and optimiser, as a new process would have.
struct Session {
  absl::StatusOr<History> Run(FitOptions options) {
    options.batch_size = 3;
    options.metrics = {&accuracy};
    options.epochs = 3;
    options.validation_fraction = 0.2;
    options.progress = false;
    return Fit(model, adam, SparseCrossEntropy, Sentences(), options);
  }
  std::string Bits() {
    return Checkpoint().Add(model).Add(adam).SaveToBuffer().value();
  }

  Tagger model;
  Adam adam{{.learning_rate = 0.1}};
  Accuracy accuracy;
};

}  // namespace lithe

#endif  // LITHE_TESTS_FIT_MODELS_H_
