#include "runtime/values/partitions.h"

#include <numeric>

#include "lithe/status_macros.h"
#include "runtime/contract/context.h"
#include "runtime/values/errors.h"
#include "runtime/values/tensor_access.h"

namespace lithe::internal {
namespace {

template <typename T>
absl::Status CheckRising(const T* splits, int64_t count, int axis,
                         int64_t limit) {
  if (splits[0] != 0) {
    return Invalid("the splits of axis ", axis,
                   " must start at 0, but split 0 is ", splits[0]);
  }
  for (int64_t i = 1; i < count; ++i) {
    if (splits[i] < splits[i - 1]) {
      return Invalid("the splits of axis ", axis,
                     " must not go down, but split ", i, " is ", splits[i],
                     " after ", splits[i - 1]);
    }
    if (splits[i] > limit) {
      return Invalid("the splits of axis ", axis, " divide ", limit,
                     " values, but split ", i, " is ", splits[i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPartitions(
    const Tensor& values,
    absl::Span<const RaggedTensor::Partition> partitions) {
  if (values.rank() == 0) {
    return Invalid(
        "the values of a ragged tensor need an axis to divide, but "
        "they are ",
        values.TypeString());
  }
  if (partitions.empty() || partitions[0].uniform_dims.empty()) {
    return Invalid(
        "a ragged tensor needs a partition, with at least one "
        "uniform dim before it");
  }
  int axis = -1;
  int64_t total = 1;
  for (const auto& partition : partitions) {
    const auto& [uniform_dims, splits] = partition;
    axis += std::ssize(uniform_dims) + 1;
    if (ByteSize(std::max<int64_t>(total, 1), uniform_dims) < 0) {
      return BadShape(uniform_dims);
    }
    if (!IsInteger(splits.dtype()) || splits.rank() != 1) {
      return Invalid("splits must be an i32 or i64 vector, but those of axis ",
                     axis, " are ", splits.TypeString());
    }
    int64_t rows = total * Count(uniform_dims);
    if (splits.size() != rows + 1) {
      return Invalid("axis ", axis, " has ", rows, " rows, so it needs ",
                     rows + 1, " splits, but got ", splits.size());
    }
    int64_t limit =
        &partition == &partitions.back() ? values.dim(0) : kMaxBytes;
    LITHE_RETURN_IF_ERROR(
        splits.dtype() == kInt64
            ? CheckRising(splits.data<int64_t>(), rows + 1, axis, limit)
            : CheckRising(splits.data<int32_t>(), rows + 1, axis, limit));
    total = IntegerAt(splits, rows);
  }
  if (total != values.dim(0)) {
    return Invalid("the splits of axis ", axis, " must end at the ",
                   values.dim(0), " values, but split ",
                   partitions.back().splits.size() - 1, " is ", total);
  }
  if (axis + values.rank() > core::kMaxInternalRank) {
    return Invalid("a ragged tensor can have ", core::kMaxInternalRank,
                   " axes, but this one would have ", axis + values.rank());
  }
  return absl::OkStatus();
}

Tensor SplitsOfLengths(absl::Span<const int64_t> lengths) {
  Tensor splits = TensorAccess::Allocate(kInt64, {std::ssize(lengths) + 1});
  int64_t* out = splits.mutable_data<int64_t>();
  out[0] = 0;
  std::partial_sum(lengths.begin(), lengths.end(), out + 1);
  return splits;
}

}  // namespace lithe::internal
