// The C++ side of test_checkpoints.py: `checkpoint-peer OUT [IN]` restores a
// tagger from IN, trains it for one step, and saves it to OUT.

#include <iostream>

#include "lithe/attention.h"
#include "lithe/function.h"
#include "lithe/optimizers.h"
#include "lithe/recurrent.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

struct Tagger : nn::Module {
  Tagger() {
    blocks.Add({.width = 4, .heads = 2, .feed_forward = 3, .dropout = 0.2});
    head.Add<nn::Dropout>("0", {.rate = 0.3});
    head.Add<nn::Dense>("logits", {.units = 3});
  }

  nn::Embedding embedding{this, "embedding", {.rows = 9, .width = 4}};
  nn::ModuleList<nn::TransformerEncoderLayer> blocks{this, "blocks"};
  nn::Bidirectional<nn::Gru> gru{
      this, "gru", {.units = 2, .return_sequences = true}};
  nn::Sequential head{this, "head"};
};

absl::Status Run(const char* out, const char* in) {
  Tagger model;
  Adam adam({.learning_rate = 0.1});
  Checkpoint checkpoint;
  checkpoint.Add(model).Add(adam);
  if (in != nullptr) LITHE_RETURN_IF_ERROR(checkpoint.Restore(in).status());
  const auto body = [&](Expr words) {
    const Expr logits =
        model.head(model.gru(model.blocks[0](model.embedding(words))));
    adam.Minimize(SparseCrossEntropy(words % 3, logits), model);
  };
  LITHE_ASSIGN_OR_RETURN(
      const Function step,
      Trace({TensorSpec("words", kInt32, {None, None})}, body,
            {.mode = Mode::kTraining, .backend = Backend::kInterpreter}));
  LITHE_ASSIGN_OR_RETURN(const Tensor words,
                         Tensor::Vector<int32_t>({4, 8, 1, 5}).Reshape({2, 2}));
  LITHE_RETURN_IF_ERROR(step.Call(words));
  return checkpoint.Save(out);
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const absl::Status status = lithe::Run(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
