// A small tagging task.

#ifndef LITHE_TESTS_DISTRIBUTED_SENTENCES_H_
#define LITHE_TESTS_DISTRIBUTED_SENTENCES_H_

#include <vector>

#include "lithe/training.h"

namespace lithe {

struct Tagger : nn::Module {
  nn::Embedding embedding{this, "embedding", {.rows = 6, .width = 4}};
  nn::BatchNorm norm{this, "norm"};
  nn::Dense logits{this, "logits", {.units = 3}};
  Expr operator()(Expr words) { return logits(Tanh(norm(embedding(words)))); }
};

// Of 1, 2, 3, 4, 0, 1... words.
inline Dataset Sentences(int count) {
  std::vector<int32_t> words, tags;
  std::vector<int64_t> lengths;
  for (int s = 0; s < count; ++s) {
    lengths.push_back((s + 1) % 5);
    for (int i = 0; i < lengths.back(); ++i) {
      words.push_back((s + 5 * i) % 6);
      tags.push_back(words.back() % 3);
    }
  }
  const auto rows = [&](const std::vector<int32_t>& values) {
    return *RaggedTensor::FromLengths(Tensor::Vector(values),
                                      Tensor::Vector(lengths));
  };
  return Dataset::FromTensors({{"words", rows(words)}, {"label", rows(tags)}});
}

}  // namespace lithe

#endif  // LITHE_TESTS_DISTRIBUTED_SENTENCES_H_
