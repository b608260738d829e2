// Labels series with two convolutions, each followed by pooling, and an LSTM.
// The windows slide along each ragged row alone: a series of n steps reaches
// the LSTM with n / 4, and no window sees padding or another series.

#include "examples/common/classifier.h"
#include "examples/common/strokes.h"
#include "lithe/layers.h"
#include "lithe/recurrent.h"

namespace lithe::example {
namespace {

void AddConvLstm(nn::Sequential& model, int64_t classes) {
  model.Add<nn::Conv1D>("conv0",
                        {.filters = 64,
                         .kernel_size = 3,
                         .padding = Padding::kSame,
                         .activation = "elu",
                         .kernel_initializer = init::VarianceScaling()});
  model.Add<nn::MaxPooling>("pool0", {.window = {2}});
  model.Add<nn::Conv1D>("conv1",
                        {.filters = 64, .kernel_size = 1, .activation = "elu"});
  model.Add<nn::MaxPooling>("pool1", {.window = {2}});
  model.Add<nn::Lstm>("lstm", {.units = 18, .activation = "elu"});
  model.Add<nn::Dense>("logits", {.units = classes});
}

absl::Status Run(const Settings& settings) {
  return RunClassifier(settings, AddConvLstm, GenerateStrokes);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose =
           "Trains convolutions and an LSTM to label the series of a CSV file.",
       .epochs = 40,
       .batch = 16,
       .run = lithe::example::Run});
}
