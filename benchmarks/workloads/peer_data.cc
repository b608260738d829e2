#include "benchmarks/workloads/peer_data.h"

#include <zlib.h>

#include <cmath>

#include "lithe/status_macros.h"

namespace lithe::benchmark {
namespace {

// Each element is `convert` of the top 24 bits of a SplitMix64 output.
template <typename T, typename Convert>
absl::StatusOr<Tensor> Draw(const std::string& stream, ShapeView shape,
                            Convert convert) {
  LITHE_ASSIGN_OR_RETURN(Tensor tensor,
                         Tensor::Uninitialized(kDTypeOf<T>, shape));
  uint64_t state = crc32(0, reinterpret_cast<const Bytef*>(stream.data()),
                         static_cast<uInt>(stream.size()));
  std::generate_n(tensor.mutable_data<T>(), tensor.size(), [&] {
    uint64_t z = state += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return static_cast<T>(convert(static_cast<int32_t>((z ^ (z >> 31)) >> 40)));
  });
  return tensor;
}

}  // namespace

absl::StatusOr<Tensor> PeerFloats(const std::string& stream, ShapeView shape,
                                  float scale) {
  return Draw<float>(stream, shape, [=](int32_t bits) {
    return (static_cast<float>(bits) * 0x1p-23f - 1) * scale;
  });
}

absl::StatusOr<Tensor> PeerIds(const std::string& stream, int64_t count,
                               int64_t first, int64_t limit) {
  if (limit <= first) {
    return absl::InvalidArgumentError("too few classes or words to draw from");
  }
  return Draw<int32_t>(stream, {count}, [=](int32_t bits) {
    return first + bits % (limit - first);
  });
}

absl::StatusOr<Tensor> PeerKernel(const std::string& stream, ShapeView shape) {
  const size_t window_axes = shape.size() - 2;
  double fans = shape[window_axes] + shape[window_axes + 1];
  for (int64_t dim : shape.first(window_axes)) fans *= dim;
  return PeerFloats(stream, shape, static_cast<float>(std::sqrt(6 / fans)));
}

}  // namespace lithe::benchmark
