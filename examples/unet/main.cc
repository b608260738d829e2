// A U-Net that finds discs in heavy noise. One pixel alone tells whether it is
// on a disc about 77% of the time. Each batch has another count, height and
// width, and one compiled step serves them all.

#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include "examples/unet/model.h"
#include "lithe/training.h"

using namespace lithe;

namespace {

absl::StatusOr<Fields> MakeBatch(std::mt19937& random) {
  std::uniform_int_distribution<int> side(13, 32);
  std::uniform_real_distribution<double> unit;
  std::normal_distribution<float> noise;
  const int count = std::uniform_int_distribution<int>(2, 6)(random);
  const int height = side(random), width = side(random);
  std::vector<float> pixels;
  std::vector<int32_t> labels;
  for (int image = 0; image < count; ++image) {
    const double centre_y = height * unit(random);
    const double centre_x = width * unit(random);
    const double radius = (height + width) * (0.2 + 0.1 * unit(random));
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const bool on_disc = std::hypot(y - centre_y, x - centre_x) < radius;
        labels.push_back(on_disc);
        pixels.push_back(noise(random) + (on_disc ? 0.75f : -0.75f));
      }
    }
  }
  LITHE_ASSIGN_OR_RETURN(
      Tensor image, Tensor::FromSpan<float>(pixels, {count, height, width, 1}));
  LITHE_ASSIGN_OR_RETURN(
      Tensor label, Tensor::FromSpan<int32_t>(labels, {count, height, width}));
  return Fields{{"image", image}, {"label", label}};
}

absl::Status Run() {
  std::mt19937 random(1);
  std::vector<Fields> batches(60);
  for (Fields& batch : batches) {
    LITHE_ASSIGN_OR_RETURN(batch, MakeBatch(random));
  }
  example::UNet model;
  Adam adam({.learning_rate = 0.01});
  Accuracy accuracy;
  // With no batch_size, each example is a batch.
  LITHE_ASSIGN_OR_RETURN(
      History history,
      Fit(model, adam, SparseCrossEntropy, Dataset::FromExamples(batches),
          {.metrics = {&accuracy}, .epochs = 2, .validation_fraction = 0.2}));
  std::cout << history.epochs.back().at("val_accuracy")
            << " of the pixels of unseen images are right, after "
            << history.compiles << " compile\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
