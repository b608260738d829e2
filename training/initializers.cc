#include "lithe/initializers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "lithe/status_macros.h"

namespace lithe::init {
namespace {

// SplitMix64. The standard distributions differ between libraries, and a seed
// must give the same model everywhere.
class Stream {
 public:
  explicit Stream(uint64_t seed) : state_(seed) {}

  // In [-1, 1).
  double Symmetric() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return static_cast<double>(static_cast<int64_t>(z ^ (z >> 31)) >> 11) *
           0x1p-52;
  }

  // Marsaglia's polar method, which makes two at a time.
  double Normal() {
    if (std::exchange(has_spare_, false)) return spare_;
    while (true) {
      const double u = Symmetric(), v = Symmetric(), norm = u * u + v * v;
      if (norm >= 1 || norm == 0) continue;
      const double scale = std::sqrt(-2 * std::log(norm) / norm);
      spare_ = v * scale;
      has_spare_ = true;
      return u * scale;
    }
  }

 private:
  uint64_t state_;
  double spare_ = 0;
  bool has_spare_ = false;
};

// An initialiser whose elements are successive results of `draw(stream)`.
template <typename Draw>
Initializer Drawn(Draw draw) {
  return [draw](const Request& request) -> absl::StatusOr<Tensor> {
    if (!IsFloat(request.dtype)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a random initialiser makes floats, not ", DTypeName(request.dtype)));
    }
    LITHE_ASSIGN_OR_RETURN(Tensor tensor,
                           Tensor::Uninitialized(request.dtype, request.shape));
    Stream stream(request.seed);
    VisitDType(request.dtype, [&]<typename T>(T) {
      std::generate_n(tensor.mutable_data<T>(), tensor.size(),
                      [&] { return static_cast<T>(draw(stream)); });
    });
    return tensor;
  };
}

}  // namespace

Initializer Constant(double value) {
  return [value](const Request& request) {
    return VisitDType(request.dtype, [&]<typename T>(T) {
      return Tensor::Full(request.shape, *Tensor::Scalar(value).Item<T>());
    });
  };
}

Initializer Zeros() { return Constant(0); }
Initializer Ones() { return Constant(1); }

Initializer Values(Tensor values) {
  return [values](const Request&) { return values; };
}

Initializer Uniform(double low, double high) {
  return Drawn(
      [middle = (low + high) / 2, reach = (high - low) / 2](Stream& stream) {
        return middle + reach * stream.Symmetric();
      });
}

Initializer Normal(double mean, double stddev) {
  return Drawn([=](Stream& stream) { return mean + stddev * stream.Normal(); });
}

Initializer TruncatedNormal(double mean, double stddev) {
  return Drawn([=](Stream& stream) {
    double value = stream.Normal();
    while (std::abs(value) > 2) value = stream.Normal();
    return mean + stddev * value;
  });
}

Initializer VarianceScaling(const VarianceScalingOptions& options) {
  return [options](const Request& request) -> absl::StatusOr<Tensor> {
    if (!(options.scale > 0)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "VarianceScaling needs a positive scale, not ", options.scale));
    }
    const double in = request.fan_in, out = request.fan_out;
    const double fan = options.fan == Fan::kIn    ? in
                       : options.fan == Fan::kOut ? out
                                                  : (in + out) / 2;
    const double stddev = std::sqrt(options.scale / std::max(fan, 1.0));
    if (options.distribution == Distribution::kUniform) {
      const double limit = std::sqrt(3.0) * stddev;
      return Uniform(-limit, limit)(request);
    }
    if (options.distribution == Distribution::kNormal) {
      return Normal(0, stddev)(request);
    }
    constexpr double kTruncatedStddev = 0.87962566103423978;
    return TruncatedNormal(0, stddev / kTruncatedStddev)(request);
  };
}

Initializer GlorotUniform() {
  return VarianceScaling({1, Fan::kAverage, Distribution::kUniform});
}
Initializer GlorotNormal() { return VarianceScaling({1, Fan::kAverage}); }
Initializer HeUniform() {
  return VarianceScaling({2, Fan::kIn, Distribution::kUniform});
}
Initializer HeNormal() { return VarianceScaling({2, Fan::kIn}); }

}  // namespace lithe::init
