// Labels unordered sets of points, of any size. The same layers see each point,
// and a maximum over the set's own points makes their order irrelevant.

#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "examples/common/classifier.h"
#include "lithe/layers.h"

namespace lithe::example {
namespace {

void AddPointNet(nn::Sequential& model, int64_t classes) {
  // These two act on [batch, ragged, channels].
  model.Add<nn::Dense>("point0", {.units = 64, .activation = "relu"});
  model.Add<nn::Dense>("point1", {.units = 128, .activation = "relu"});
  model.Add<nn::GlobalMaxPooling>("pool");
  model.Add<nn::Dense>("hidden", {.units = 64, .activation = "relu"});
  model.Add<nn::Dense>("logits", {.units = classes});
}

// CSV of clouds that spread along one, two or three axes, and are turned at
// random about the vertical.
std::string GenerateClouds() {
  constexpr const char* kLabels[] = {"rod", "disc", "ball"};
  std::mt19937 random;
  std::uniform_int_distribution<int> size(6, 20);
  std::normal_distribution<double> normal;

  std::string csv = "series,label,x,y,z\n";
  for (int set = 0; set < 3000; ++set) {
    const int label = set % 3;
    const double angle = 10 * normal(random);
    for (int points = size(random); points > 0; --points) {
      const double along = normal(random);
      const double across = normal(random) * (label > 0 ? 1 : 0.05);
      const double up = normal(random) * (label > 1 ? 1 : 0.05);
      absl::StrAppendFormat(&csv, "%d,%s,%f,%f,%f\n", set, kLabels[label],
                            along * std::cos(angle) - across * std::sin(angle),
                            along * std::sin(angle) + across * std::cos(angle),
                            up);
    }
  }
  return csv;
}

absl::Status Run(const Settings& settings) {
  return RunClassifier(settings, AddPointNet, GenerateClouds);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose = "Trains a network to label the point sets of a CSV file.",
       .epochs = 5,
       .batch = 32,
       .run = lithe::example::Run});
}
