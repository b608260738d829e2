// The peers' initial weights and inputs, bit for bit: see peers/data.py.

#ifndef LITHE_BENCHMARKS_WORKLOADS_PEER_DATA_H_
#define LITHE_BENCHMARKS_WORKLOADS_PEER_DATA_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe::benchmark {

// Floats in [-scale, scale).
absl::StatusOr<Tensor> PeerFloats(const std::string& stream, ShapeView shape,
                                  float scale = 1);

// An int32 vector of values in [first, limit).
absl::StatusOr<Tensor> PeerIds(const std::string& stream, int64_t count,
                               int64_t first, int64_t limit);

// Glorot-uniform values for a kernel [window..., in, out].
absl::StatusOr<Tensor> PeerKernel(const std::string& stream, ShapeView shape);

}  // namespace lithe::benchmark

#endif  // LITHE_BENCHMARKS_WORKLOADS_PEER_DATA_H_
