// The structure of ragged tensors, and the ways to make one.

#include "lithe/ragged_tensor.h"

#include <functional>
#include <ostream>

#include "lithe/status_macros.h"
#include "runtime/contract/context.h"
#include "runtime/system/fork.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"
#include "runtime/values/outline.h"
#include "runtime/values/partitions.h"
#include "runtime/values/tensor_access.h"

namespace lithe {
namespace {

using internal::Invalid;
using internal::SplitsOfLengths;
using Partition = RaggedTensor::Partition;

// Each length must lie in [0, longest].
absl::StatusOr<std::vector<int64_t>> ReadLengths(const Tensor& lengths,
                                                 int64_t longest) {
  if (!IsInteger(lengths.dtype()) || lengths.rank() != 1) {
    return Invalid("row lengths must be an i32 or i64 vector, but they are ",
                   lengths.TypeString());
  }
  std::vector<int64_t> result = lengths.ToVector<int64_t>();
  for (size_t row = 0; row < result.size(); ++row) {
    if (result[row] < 0 || result[row] > longest) {
      return Invalid("the length of row ", row, " is ", result[row],
                     ", which is outside [0, ", longest, "]");
    }
  }
  return result;
}

absl::StatusOr<Tensor> SplitsDividing(int64_t total, const Tensor& lengths) {
  LITHE_ASSIGN_OR_RETURN(std::vector<int64_t> rows,
                         ReadLengths(lengths, total));
  int64_t sum = 0;
  for (int64_t length : rows) sum = std::min(sum + length, internal::kMaxBytes);
  if (sum != total) {
    return Invalid("the row lengths add up to ", sum, ", but there are ", total,
                   " values");
  }
  return SplitsOfLengths(rows);
}

Partition OuterPartition(Tensor splits) {
  return {{std::max<int64_t>(splits.size() - 1, 0)}, std::move(splits)};
}

// Axes 1 to `ragged_rank` of `lengths` divide `values`.
absl::StatusOr<RaggedTensor> FromAxisLengths(
    Tensor values, const internal::ListLengths& lengths, int ragged_rank) {
  std::vector<Partition> partitions = {
      OuterPartition(SplitsOfLengths(lengths[1]))};
  for (int axis = 2; axis <= ragged_rank; ++axis) {
    partitions.push_back({{}, SplitsOfLengths(lengths[axis])});
  }
  return RaggedTensor::FromPartitions(std::move(values), std::move(partitions));
}

absl::Status CheckRaggedRank(const char* op, int ragged_rank, int rank) {
  if (ragged_rank >= 1 && ragged_rank < rank) return absl::OkStatus();
  return Invalid(op, ": data of rank ", rank, " cannot have ", ragged_rank,
                 " ragged ", ragged_rank == 1 ? "axis" : "axes",
                 " after its first");
}

// The list on `axis` that is the `index`th of that depth.
std::string FormatList(const RaggedTensor& tensor, int axis, int partition,
                       int64_t index, bool abridge) {
  const Tensor& values = tensor.values();
  if (partition == tensor.ragged_rank()) {
    ShapeView inner = values.shape().subspan(1);
    return internal::FormatElements(values.dtype(), inner, values.data(),
                                    index * internal::Count(inner), abridge);
  }
  int64_t length = tensor.shape()[axis];
  int64_t first = index * length;
  if (length == RaggedTensor::kRagged) {
    const Tensor& splits = tensor.partitions()[partition++].splits;
    first = internal::IntegerAt(splits, index);
    length = internal::IntegerAt(splits, index + 1) - first;
  }
  auto item = [&](int64_t i) {
    return FormatList(tensor, axis + 1, partition, first + i, abridge);
  };
  return absl::StrCat("[", internal::FormatItems(length, abridge, item), "]");
}

}  // namespace

struct RaggedTensor::State {
  Tensor values;
  std::vector<Partition> partitions;
  std::vector<int64_t> shape;
};

RaggedTensor::RaggedTensor() = default;

RaggedTensor::RaggedTensor(Tensor values, std::vector<Partition> partitions) {
  std::vector<int64_t> shape;
  for (const Partition& partition : partitions) {
    for (int64_t dim : partition.uniform_dims) shape.push_back(dim);
    shape.push_back(kRagged);
  }
  for (int64_t dim : values.shape().subspan(1)) shape.push_back(dim);
  state_ = std::make_shared<State>(
      State{std::move(values), std::move(partitions), std::move(shape)});
}

const RaggedTensor::State& RaggedTensor::state() const {
  if (state_ != nullptr) return *state_;
  static constinit std::atomic<RaggedTensor*> empty = nullptr;
  const auto make = [] {
    return new RaggedTensor(Tensor(), {OuterPartition(SplitsOfLengths({}))});
  };
  return *core::MadeOnce(empty, make).state_;
}

ShapeView RaggedTensor::shape() const { return state().shape; }
const Tensor& RaggedTensor::values() const { return state().values; }
const std::vector<Partition>& RaggedTensor::partitions() const {
  return state().partitions;
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromPartitions(
    Tensor values, std::vector<Partition> partitions) {
  LITHE_RETURN_IF_ERROR(internal::CheckPartitions(values, partitions));
  return RaggedTensor(std::move(values), std::move(partitions));
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromSplits(Tensor values,
                                                      Tensor splits) {
  return FromPartitions(std::move(values), {OuterPartition(std::move(splits))});
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromSplits(
    const RaggedTensor& values, Tensor splits) {
  std::vector<Partition> partitions = values.partitions();
  std::vector<int64_t>& inner_dims = partitions[0].uniform_dims;
  inner_dims.erase(inner_dims.begin());
  partitions.insert(partitions.begin(), OuterPartition(std::move(splits)));
  // An empty stand-in for the rows lets the error speak of the new splits.
  LITHE_RETURN_IF_ERROR(internal::CheckPartitions(
      internal::TensorAccess::Allocate(kBool, {values.rows(), 0}),
      {partitions.data(), 1}));
  return FromPartitions(values.values(), std::move(partitions));
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromLengths(Tensor values,
                                                       const Tensor& lengths) {
  if (values.rank() == 0) return internal::CheckPartitions(values, {});
  LITHE_ASSIGN_OR_RETURN(Tensor splits, SplitsDividing(values.dim(0), lengths));
  return FromSplits(std::move(values), std::move(splits));
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromLengths(
    const RaggedTensor& values, const Tensor& lengths) {
  LITHE_ASSIGN_OR_RETURN(Tensor splits, SplitsDividing(values.rows(), lengths));
  return FromSplits(values, std::move(splits));
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromOutline(
    const internal::ListOutline& outline, const Tensor& numbers,
    int ragged_rank) {
  LITHE_ASSIGN_OR_RETURN(auto lengths, internal::ReadOutline(outline));
  if (ragged_rank == 0) {
    ragged_rank = 1;
    for (int axis = 2; axis < std::ssize(lengths); ++axis) {
      if (std::ranges::adjacent_find(lengths[axis], std::not_equal_to()) !=
          lengths[axis].end()) {
        ragged_rank = axis;
      }
    }
  }
  // Empty lists do not show how deep they go.
  while (numbers.size() == 0 && std::ssize(lengths) <= ragged_rank &&
         lengths.size() < core::kMaxInternalRank) {
    lengths.emplace_back();
  }
  LITHE_RETURN_IF_ERROR(
      CheckRaggedRank("FromList", ragged_rank, std::ssize(lengths)));
  std::vector<int64_t> shape = {0};
  for (int64_t length : lengths[ragged_rank]) shape[0] += length;
  LITHE_RETURN_IF_ERROR(
      internal::AppendUniformDims(lengths, ragged_rank + 1, shape));
  LITHE_ASSIGN_OR_RETURN(Tensor values, numbers.Reshape(shape));
  return FromAxisLengths(std::move(values), lengths, ragged_rank);
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromTensors(
    absl::Span<const Tensor> rows, int ragged_rank) {
  if (rows.empty()) {
    return Invalid(
        "FromTensors needs at least one tensor to know the type; "
        "FromSplits can make a ragged tensor of no rows");
  }
  const Tensor& first = rows[0];
  int needed = 1;
  for (size_t i = 0; i < rows.size(); ++i) {
    for (int axis = needed; axis < first.rank(); ++axis) {
      if (rows[i].dim(axis) != first.dim(axis)) needed = axis + 1;
    }
    if (rows[i].dtype() != first.dtype() || rows[i].rank() != first.rank() ||
        (ragged_rank > 0 && needed > ragged_rank)) {
      return Invalid("FromTensors: tensor ", i, " is ", rows[i].TypeString(),
                     ", but tensor 0 is ", first.TypeString());
    }
  }
  if (ragged_rank == 0) ragged_rank = needed;
  LITHE_RETURN_IF_ERROR(
      CheckRaggedRank("FromTensors", ragged_rank, first.rank() + 1));

  internal::ListLengths lengths(ragged_rank + 1);
  std::vector<Tensor> flat_rows;
  for (const Tensor& row : rows) {
    int64_t lists = 1;
    for (int axis = 0; axis < ragged_rank; ++axis) {
      std::vector<int64_t>& out = lengths[axis + 1];
      out.insert(out.end(), lists, row.dim(axis));
      lists *= row.dim(axis);
    }
    if (ragged_rank == 1) continue;
    std::vector<int64_t> shape = {lists};
    for (int64_t dim : row.shape().subspan(ragged_rank)) shape.push_back(dim);
    flat_rows.push_back(internal::TensorAccess::Alias(row, 0, shape));
  }
  if (ragged_rank > 1) rows = flat_rows;
  LITHE_ASSIGN_OR_RETURN(Tensor values, Tensor::Concat(rows));
  return FromAxisLengths(std::move(values), lengths, ragged_rank);
}

absl::StatusOr<RaggedTensor> RaggedTensor::FromPadded(const Tensor& padded,
                                                      const Tensor& lengths) {
  if (padded.rank() < 2 || lengths.size() != padded.dim(0)) {
    return Invalid(
        "FromPadded needs [rows, longest, ...] and a length for "
        "each row, but got ",
        padded.TypeString(), " and ", lengths.TypeString());
  }
  LITHE_ASSIGN_OR_RETURN(std::vector<int64_t> rows,
                         ReadLengths(lengths, padded.dim(1)));
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < padded.dim(0); ++row) {
    for (int64_t i = 0; i < rows[row]; ++i) {
      kept.push_back(row * padded.dim(1) + i);
    }
  }
  std::vector<int64_t> shape(padded.shape().begin() + 1, padded.shape().end());
  shape[0] *= padded.dim(0);
  LITHE_ASSIGN_OR_RETURN(
      Tensor values,
      internal::TensorAccess::Alias(padded, 0, shape).Gather(kept));
  return FromSplits(std::move(values), SplitsOfLengths(rows));
}

absl::StatusOr<RaggedTensor> RaggedTensor::WithValues(Tensor values) const {
  return FromPartitions(std::move(values), partitions());
}

std::vector<int64_t> RaggedTensor::RowLengths() const {
  std::vector<int64_t> lengths = splits().ToVector<int64_t>();
  for (size_t i = 0; i + 1 < lengths.size(); ++i) {
    lengths[i] = lengths[i + 1] - lengths[i];
  }
  lengths.pop_back();
  return lengths;
}

std::string RaggedTensor::TypeString() const {
  return internal::FormatType(dtype(), shape(), "ragged");
}

std::string RaggedTensor::ToString() const {
  bool abridge = internal::IsLong(values().shape());
  for (const Partition& partition : partitions()) {
    abridge |= internal::IsLong(partition.uniform_dims) ||
               internal::IsLong(partition.splits.shape());
  }
  return FormatList(*this, 0, 0, 0, abridge);
}

bool RaggedTensor::operator==(const RaggedTensor& other) const {
  auto wide_splits = [](const Partition& p) { return p.splits.Cast(kInt64); };
  return shape() == other.shape() && values() == other.values() &&
         std::ranges::equal(partitions(), other.partitions(), {}, wide_splits,
                            wide_splits);
}

std::ostream& operator<<(std::ostream& out, const RaggedTensor& tensor) {
  return out << tensor.TypeString() << " " << tensor.ToString();
}

}  // namespace lithe
