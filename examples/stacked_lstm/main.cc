// Labels series of any length with three LSTMs, each followed by dropout and
// batch norm. The layers are in model.h.

#include "absl/flags/flag.h"
#include "examples/common/classifier.h"
#include "examples/common/strokes.h"
#include "examples/stacked_lstm/model.h"

ABSL_FLAG(std::string, activation, "relu",
          "Of the LSTMs; tanh is steadier on long series");

namespace lithe::example {
namespace {

absl::Status Run(const Settings& settings) {
  const auto add_layers = [](nn::Sequential& model, int64_t classes) {
    AddStackedLstm(model, classes, absl::GetFlag(FLAGS_activation));
  };
  return RunClassifier(settings, add_layers, GenerateStrokes);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose = "Trains stacked LSTMs to label the series of a CSV file.",
       .epochs = 30,
       .batch = 16,
       .run = lithe::example::Run});
}
