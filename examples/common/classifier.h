// What the examples that give a label to each series of a CSV file share: the
// steps from reading the file to printing predictions.

#ifndef LITHE_EXAMPLES_COMMON_CLASSIFIER_H_
#define LITHE_EXAMPLES_COMMON_CLASSIFIER_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "examples/common/program.h"
#include "lithe/module.h"

namespace lithe::example {

// Adds the layers from f32[batch, ragged, channels] to logits [batch, classes].
using AddLayers = std::function<void(nn::Sequential& model, int64_t classes)>;

// Trains or loads the model, saves it, scores it and predicts, as the flags
// say. `generate` gives the text of a CSV file, for when there is no --train.
absl::Status RunClassifier(const Settings& settings,
                           const AddLayers& add_layers,
                           const std::function<std::string()>& generate);

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_COMMON_CLASSIFIER_H_
