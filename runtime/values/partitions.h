// The rules for the splits of a ragged tensor.

#ifndef LITHE_RUNTIME_VALUES_PARTITIONS_H_
#define LITHE_RUNTIME_VALUES_PARTITIONS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "lithe/ragged_tensor.h"

namespace lithe::internal {

// Checks that each partition divides exactly what follows it. The error gives
// the position of a bad split.
absl::Status CheckPartitions(
    const Tensor& values, absl::Span<const RaggedTensor::Partition> partitions);

// The i64 splits of rows of the given valid lengths.
Tensor SplitsOfLengths(absl::Span<const int64_t> lengths);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_PARTITIONS_H_
