#ifndef LITHE_EXAMPLES_TAGGER_MODEL_H_
#define LITHE_EXAMPLES_TAGGER_MODEL_H_

#include "lithe/training.h"

namespace lithe::example {

struct Tagger : nn::Module {
  Tagger(int64_t words, int64_t tags)
      : embedding(this, "embedding", {.rows = words, .width = 50}),
        lstm(this, "lstm", {.units = 50, .return_sequences = true}),
        logits(this, "logits", {.units = tags}) {}

  Expr operator()(Expr words) { return logits(lstm(embedding(words))); }

  nn::Embedding embedding;
  nn::Lstm lstm;
  nn::Dense logits;
};

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_TAGGER_MODEL_H_
