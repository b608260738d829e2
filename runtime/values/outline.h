// Reads the shape of a nested list.

#ifndef LITHE_RUNTIME_VALUES_OUTLINE_H_
#define LITHE_RUNTIME_VALUES_OUTLINE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe::internal {

// For each axis, the length of every list at that depth.
using ListLengths = std::vector<std::vector<int64_t>>;

// Refuses a list that has numbers and lists at one depth.
absl::StatusOr<ListLengths> ReadOutline(const ListOutline& outline);

// Appends the one length of each axis from `first_axis` on to `shape`.
absl::Status AppendUniformDims(const ListLengths& lengths, int first_axis,
                               std::vector<int64_t>& shape);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_OUTLINE_H_
