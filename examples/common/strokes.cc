#include "examples/common/strokes.h"

#include <cmath>
#include <numbers>
#include <random>

#include "absl/strings/str_format.h"

namespace lithe::example {

std::string GenerateStrokes() {
  constexpr const char* kLabels[] = {"anticlockwise", "clockwise",
                                     "to-and-fro"};
  std::mt19937 random;
  std::uniform_int_distribution<int> length(6, 12);
  std::uniform_real_distribution<double> start(0, 2 * std::numbers::pi);
  std::uniform_real_distribution<double> speed(0.6, 1.0);
  std::normal_distribution<double> noise(0, 0.05);

  std::string csv = "series,label,x,y\n";
  for (int series = 0; series < 300; ++series) {
    const int label = series % 3;
    double angle = start(random);
    double turn = label == 1 ? -speed(random) : speed(random);
    for (int steps = length(random); steps > 0; --steps) {
      const double x = std::cos(angle) + noise(random);
      const double y = std::sin(angle) + noise(random);
      absl::StrAppendFormat(&csv, "%d,%s,%f,%f\n", series, kLabels[label], x,
                            y);
      angle += turn;
      if (label == 2) turn = -turn;
    }
  }
  return csv;
}

}  // namespace lithe::example
