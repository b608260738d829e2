#ifndef LITHE_EXAMPLES_STACKED_LSTM_MODEL_H_
#define LITHE_EXAMPLES_STACKED_LSTM_MODEL_H_

#include <cstdint>
#include <string>

#include "lithe/layers.h"
#include "lithe/recurrent.h"

namespace lithe::example {

// Batches are ragged, so batch norm's statistics cover real steps only, and the
// last LSTM gives each series' output at its own last step.
inline void AddStackedLstm(nn::Sequential& model, int64_t classes,
                           const std::string& activation) {
  constexpr int64_t kUnits[] = {256, 128, 128};
  for (int i = 0; i < 3; ++i) {
    auto& block = model.Add<nn::Sequential>("block" + std::to_string(i));
    // With the activation in its name, weights cannot load under another.
    block.Add<nn::Lstm>(activation + "_lstm", {.units = kUnits[i],
                                               .activation = activation,
                                               .return_sequences = i < 2});
    block.Add<nn::Dropout>("dropout", {.rate = 0.2});
    block.Add<nn::BatchNorm>("norm");
  }
  model.Add<nn::Dense>("hidden", {.units = 32, .activation = "relu"});
  model.Add<nn::Dropout>("dropout", {.rate = 0.2});
  model.Add<nn::Dense>("logits", {.units = classes});
}

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_STACKED_LSTM_MODEL_H_
