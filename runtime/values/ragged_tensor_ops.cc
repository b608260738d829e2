// Host operations on the rows of ragged tensors.

#include "lithe/ragged_tensor.h"
#include "lithe/status_macros.h"
#include "runtime/values/errors.h"
#include "runtime/values/tensor_access.h"

namespace lithe {
namespace {

using internal::IntegerAt;
using internal::Invalid;

absl::Status CheckRow(const char* op, const RaggedTensor& tensor,
                      int64_t index) {
  if (index >= 0 && index < tensor.rows()) return absl::OkStatus();
  return Invalid(op, ": ", tensor.TypeString(), " has no row ", index);
}

// Copies the `index`th list of `axis` to the `place`th of `padded`.
void CopyToPadded(const RaggedTensor& tensor, int axis, int partition,
                  int64_t index, int64_t place, Tensor& padded) {
  int64_t length = tensor.shape()[axis];
  int64_t first = index * length;
  if (length == RaggedTensor::kRagged) {
    const Tensor& splits = tensor.partitions()[partition++].splits;
    first = IntegerAt(splits, index);
    length = IntegerAt(splits, index + 1) - first;
  }
  place *= padded.dim(axis);
  if (partition < tensor.ragged_rank()) {
    for (int64_t i = 0; i < length; ++i) {
      CopyToPadded(tensor, axis + 1, partition, first + i, place + i, padded);
    }
    return;
  }
  int64_t step = internal::Count(padded.shape().subspan(axis + 1)) *
                 SizeOf(padded.dtype());
  internal::CopyBytes(
      static_cast<char*>(padded.mutable_data()) + place * step,
      static_cast<const char*>(tensor.values().data()) + first * step,
      length * step);
}

int64_t LongestRow(const Tensor& splits) {
  int64_t longest = 0;
  for (int64_t i = 1; i < splits.size(); ++i) {
    longest =
        std::max(longest, IntegerAt(splits, i) - IntegerAt(splits, i - 1));
  }
  return longest;
}

}  // namespace

absl::StatusOr<RaggedTensor> RaggedTensor::Slice(AnyInt begin,
                                                 AnyInt end) const {
  if (begin < 0 || end < begin || end > rows()) {
    return Invalid("Slice: ", begin, ":", end, " is not a range of axis 0 of ",
                   TypeString());
  }
  std::vector<Partition> result = partitions();
  result[0].uniform_dims[0] = end - begin;
  for (Partition& partition : result) {
    int64_t rows_each = internal::Count(
        ShapeView(partition.uniform_dims).subspan(&partition == &result[0]));
    int64_t first_row = begin * rows_each;
    int64_t count = (end - begin) * rows_each;
    begin = IntegerAt(partition.splits, first_row);
    end = IntegerAt(partition.splits, first_row + count);
    Tensor splits = internal::TensorAccess::Allocate(kInt64, {count + 1});
    for (int64_t i = 0; i <= count; ++i) {
      splits.mutable_data<int64_t>()[i] =
          IntegerAt(partition.splits, first_row + i) - begin;
    }
    partition.splits = std::move(splits);
  }
  LITHE_ASSIGN_OR_RETURN(Tensor kept, values().Slice(begin, end));
  return RaggedTensor(std::move(kept), std::move(result));
}

absl::StatusOr<RaggedTensor> RaggedTensor::Concat(
    absl::Span<const RaggedTensor> parts) {
  if (parts.empty()) return Invalid("Concat needs at least one ragged tensor");
  const RaggedTensor& first = parts[0];
  std::vector<Tensor> flat;
  int64_t rows = 0;
  for (const RaggedTensor& part : parts) {
    if (part.dtype() != first.dtype() ||
        part.shape().subspan(1) != first.shape().subspan(1)) {
      return Invalid("Concat: tensor ", flat.size(), " is ", part.TypeString(),
                     ", but tensor 0 is ", first.TypeString());
    }
    flat.push_back(part.values());
    rows += part.rows();
  }
  LITHE_ASSIGN_OR_RETURN(Tensor values, Tensor::Concat(flat));
  std::vector<Partition> result = first.partitions();
  result[0].uniform_dims[0] = rows;
  for (size_t level = 0; level < result.size(); ++level) {
    std::vector<int64_t> joined = {0};
    for (const RaggedTensor& part : parts) {
      const Tensor& splits = part.partitions()[level].splits;
      int64_t offset = joined.back();
      for (int64_t i = 1; i < splits.size(); ++i) {
        joined.push_back(offset + IntegerAt(splits, i));
      }
    }
    result[level].splits = Tensor::Vector(joined);
  }
  return FromPartitions(std::move(values), std::move(result));
}

absl::StatusOr<RaggedTensor> RaggedTensor::Gather(
    absl::Span<const int64_t> indices) const {
  // What each index stands for: a range of each partition's rows in turn, and
  // at last of the values.
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (int64_t index : indices) {
    LITHE_RETURN_IF_ERROR(CheckRow("Gather", *this, index));
    ranges.emplace_back(index, index + 1);
  }
  std::vector<Partition> result = partitions();
  result[0].uniform_dims[0] = std::ssize(indices);
  std::vector<int64_t> splits;
  for (Partition& partition : result) {
    const int64_t rows_each = internal::Count(
        ShapeView(partition.uniform_dims).subspan(&partition == &result[0]));
    splits.assign(1, 0);
    for (auto& [begin, end] : ranges) {
      const int64_t first_row = begin * rows_each;
      const int64_t end_row = end * rows_each;
      begin = IntegerAt(partition.splits, first_row);
      end = IntegerAt(partition.splits, end_row);
      const int64_t shift = splits.back() - begin;
      for (int64_t row = first_row; row < end_row; ++row) {
        splits.push_back(IntegerAt(partition.splits, row + 1) + shift);
      }
    }
    partition.splits = Tensor::Vector(splits);
  }
  std::vector<int64_t> dims(values().shape().begin(), values().shape().end());
  dims[0] = splits.back();
  LITHE_ASSIGN_OR_RETURN(Tensor kept, Tensor::Uninitialized(dtype(), dims));
  const int64_t step =
      internal::Count(kept.shape().subspan(1)) * SizeOf(dtype());
  char* out = static_cast<char*>(kept.mutable_data());
  for (const auto& [begin, end] : ranges) {
    internal::CopyBytes(
        out, static_cast<const char*>(values().data()) + begin * step,
        (end - begin) * step);
    out += (end - begin) * step;
  }
  return RaggedTensor(std::move(kept), std::move(result));
}

absl::StatusOr<Tensor> RaggedTensor::Row(AnyInt index) const {
  if (ragged_rank() != 1 || shape()[1] != kRagged) {
    return Invalid("Row: a row of ", TypeString(),
                   " is itself ragged; use Slice");
  }
  LITHE_RETURN_IF_ERROR(CheckRow("Row", *this, index));
  return values().Slice(IntegerAt(splits(), index),
                        IntegerAt(splits(), index + 1));
}

absl::StatusOr<Tensor> RaggedTensor::ToPadded(double padding) const {
  std::vector<int64_t> dims(shape().begin(), shape().end());
  int partition = 0;
  for (int64_t& dim : dims) {
    if (dim == kRagged) dim = LongestRow(partitions()[partition++].splits);
  }
  Tensor fill = Tensor::Scalar(padding).Cast(dtype());
  if (!IsFloat(dtype()) && *fill.Item<double>() != padding) {
    return Invalid("ToPadded: the padding ", padding, " is not a value of ",
                   DTypeName(dtype()));
  }
  LITHE_ASSIGN_OR_RETURN(Tensor padded, VisitDType(dtype(), [&]<typename T>(T) {
                           return Tensor::Full(dims, *fill.data<T>());
                         }));
  if (padded.size() > 0) CopyToPadded(*this, 0, 0, 0, 0, padded);
  return padded;
}

}  // namespace lithe
