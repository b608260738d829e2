// Initial values for weights, computed on the host. They follow Keras.

#ifndef LITHE_INITIALIZERS_H_
#define LITHE_INITIALIZERS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe::init {

// What an initialiser is asked for.
struct Request {
  std::vector<int64_t> shape;
  DType dtype = kFloat32;
  // How many inputs feed one output, and how many outputs one input feeds.
  int64_t fan_in = 1;
  int64_t fan_out = 1;
  // Depends on the model's seed and the weight's path, and on nothing else.
  uint64_t seed = 0;
};

// Returns a tensor of the requested shape and type.
using Initializer = std::function<absl::StatusOr<Tensor>(const Request&)>;

Initializer Constant(double value);
Initializer Zeros();
Initializer Ones();
// The given values, such as pretrained embeddings.
Initializer Values(Tensor values);

Initializer Uniform(double low = -0.05, double high = 0.05);
Initializer Normal(double mean = 0, double stddev = 0.05);
// Values further than two `stddev` from the mean are drawn again.
Initializer TruncatedNormal(double mean = 0, double stddev = 0.05);

enum class Fan { kIn, kOut, kAverage };
enum class Distribution { kTruncatedNormal, kNormal, kUniform };

struct VarianceScalingOptions {
  double scale = 1;
  Fan fan = Fan::kIn;
  Distribution distribution = Distribution::kTruncatedNormal;
};

// Values of mean 0 and variance `scale / fan`.
Initializer VarianceScaling(const VarianceScalingOptions& options = {});
Initializer GlorotUniform();
Initializer GlorotNormal();
Initializer HeUniform();
Initializer HeNormal();

// As a matrix of all other axes by the last, the rows or the columns, whichever
// are fewer, are orthogonal and of length `gain`.
Initializer Orthogonal(double gain = 1);

}  // namespace lithe::init

#endif  // LITHE_INITIALIZERS_H_
