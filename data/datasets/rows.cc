#include "data/datasets/rows.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "data/datasets/signatures.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

using Partition = RaggedTensor::Partition;

template <typename Function>
absl::StatusOr<Fields> MapValues(const Fields& fields, Function function) {
  Fields result;
  for (const auto& [name, value] : fields) {
    LITHE_ASSIGN_OR_RETURN(Value mapped, function(value));
    result.Set(name, std::move(mapped));
  }
  return result;
}

absl::StatusOr<Value> RaggedRow(const RaggedTensor& ragged, int64_t index) {
  if (ragged.ragged_rank() == 1 && ragged.shape()[1] == RaggedTensor::kRagged) {
    return ragged.Row(index);
  }
  LITHE_ASSIGN_OR_RETURN(const RaggedTensor row,
                         ragged.Slice(index, index + 1));
  std::vector<Partition> partitions = row.partitions();
  std::vector<int64_t>& leading = partitions[0].uniform_dims;
  leading.erase(leading.begin());
  if (leading.empty()) {
    // The first ragged axis has one row left, so it is now uniform.
    std::vector<int64_t>& next = partitions[1].uniform_dims;
    next.insert(next.begin(), row.RowLengths()[0]);
    partitions.erase(partitions.begin());
  }
  return RaggedTensor::FromPartitions(row.values(), std::move(partitions));
}

absl::StatusOr<Value> RowOf(const Value& value, int64_t index) {
  if (value.tensor()) return value.tensor()->Row(index);
  if (value.ragged()) return RaggedRow(*value.ragged(), index);
  return value.array()->Read(index);
}

absl::StatusOr<Value> CopyOf(const Value& value) {
  if (value.tensor()) return value.tensor()->Clone();
  if (value.ragged()) {
    std::vector<Partition> partitions = value.ragged()->partitions();
    for (Partition& each : partitions) each.splits = each.splits.Clone();
    return RaggedTensor::FromPartitions(value.ragged()->values().Clone(),
                                        std::move(partitions));
  }
  if (value.array()->empty()) return value;
  TensorArray copy;
  for (const Tensor& element : *value.array()) copy.Append(element.Clone());
  return copy;
}

// Adds the rows of `value` to `splits`, which has a list for each axis up to
// the last that becomes ragged, and returns its flat values.
absl::StatusOr<Tensor> AppendRows(const Spec& spec, const Value& value,
                                  std::vector<std::vector<int64_t>>& splits) {
  const auto misfit = [&] {
    return absl::InvalidArgumentError(absl::StrFormat(
        "cannot batch the field \"%s\": an element is %s, but the signature "
        "says %s; if that was inferred, give Map a signature",
        spec.name(), value.TypeString(), spec.ToString()));
  };
  if (value.array() || value.dtype() != spec.dtype()) return misfit();
  const RaggedTensor* ragged = value.ragged();
  const ShapeView shape = ragged ? ragged->shape() : value.tensor()->shape();
  if (std::ssize(shape) != spec.rank()) return misfit();

  int64_t count = 1;  // Of positions on the axes so far.
  size_t partition = 0;
  std::vector<int64_t> flat_shape(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& dim = spec.dims()[axis];
    if (dim.is_static() && dim.size() != shape[axis]) return misfit();
    if (axis >= splits.size()) {
      flat_shape.push_back(shape[axis]);
    } else if (shape[axis] == RaggedTensor::kRagged) {
      const auto own =
          ragged->partitions()[partition++].splits.ToVector<int64_t>();
      const int64_t base = splits[axis].back();
      for (size_t i = 1; i < own.size(); ++i) {
        splits[axis].push_back(base + own[i]);
      }
      count = own.back();
    } else {
      for (int64_t i = 0; i < count && !dim.is_static(); ++i) {
        splits[axis].push_back(splits[axis].back() + shape[axis]);
      }
      count *= shape[axis];
    }
  }
  flat_shape[0] = count;
  return (ragged ? ragged->values() : *value.tensor()).Reshape(flat_shape);
}

}  // namespace

absl::StatusOr<int64_t> CountRows(const Fields& fields) {
  if (fields.empty()) return absl::InvalidArgumentError("there are no fields");
  int64_t first = -1;
  for (const auto& [name, value] : fields) {
    const int64_t rows = value.tensor()   ? value.tensor()->dim(0)
                         : value.ragged() ? value.ragged()->rows()
                                          : value.array()->size();
    if (rows < 0) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the field \"%s\" is a scalar, so it has no rows", name));
    }
    if (first >= 0 && rows != first) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the field \"%s\" has %d rows, but \"%s\" has %d; each needs one for "
          "every example",
          fields[0].name, first, name, rows));
    }
    first = rows;
  }
  return first;
}

absl::StatusOr<Fields> Row(const Fields& fields, int64_t index) {
  return MapValues(fields,
                   [&](const Value& value) { return RowOf(value, index); });
}

absl::StatusOr<Fields> CopyOfRow(const Fields& fields, int64_t index) {
  return MapValues(fields, [&](const Value& value) -> absl::StatusOr<Value> {
    if (const Tensor* dense = value.tensor()) {
      const int64_t bytes = dense->byte_size() / dense->dim(0);
      return Tensor::FromBytes(
          dense->dtype(), dense->shape().subspan(1),
          static_cast<const char*>(dense->data()) + index * bytes, bytes);
    }
    LITHE_ASSIGN_OR_RETURN(const Value row, RowOf(value, index));
    return CopyOf(row);
  });
}

absl::StatusOr<Fields> GatherRows(const Fields& fields,
                                  const std::vector<int64_t>& indices) {
  return MapValues(fields, [&](const Value& value) -> absl::StatusOr<Value> {
    if (value.tensor()) return value.tensor()->Gather(indices);
    return value.ragged()->Gather(indices);
  });
}

absl::StatusOr<Fields> SliceRows(const Fields& fields, int64_t begin,
                                 int64_t end) {
  return MapValues(fields, [&](const Value& value) -> absl::StatusOr<Value> {
    if (value.tensor()) return value.tensor()->Slice(begin, end);
    if (value.ragged()) return value.ragged()->Slice(begin, end);
    const auto first = value.array()->begin();
    return Value(std::vector<Tensor>(first + begin, first + end));
  });
}

Signature RowSignature(const Signature& batch) {
  Signature signature;
  for (const Spec& spec : batch) {
    if (spec.kind() == Spec::Kind::kTensorArray) {
      signature.push_back(TensorSpec(spec.name(), spec.dtype(), spec.dims()));
      continue;
    }
    std::vector<Dim> dims(spec.dims().begin() + 1, spec.dims().end());
    if (!dims.empty() && dims[0].is_ragged()) {
      dims[0] = dims[0].name().empty() ? Dim(None) : Dim(dims[0].name());
    }
    signature.push_back(WithDims(spec, std::move(dims)));
  }
  return signature;
}

absl::StatusOr<Tensor> StackDense(const Spec& spec,
                                  const std::vector<Fields>& rows,
                                  const char* advice) {
  std::vector<Tensor> tensors;
  tensors.reserve(rows.size());
  for (const Fields& row : rows) {
    LITHE_ASSIGN_OR_RETURN(const Value value, row.Get(spec.name()));
    if (value.tensor() == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrFormat("cannot stack the field \"%s\", which is %s; %s",
                          spec.name(), value.TypeString(), advice));
    }
    tensors.push_back(*value.tensor());
    if (tensors.back().shape() != tensors[0].shape() ||
        tensors.back().dtype() != tensors[0].dtype()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "cannot stack the field \"%s\": one element is %s and another is %s; "
          "%s",
          spec.name(), tensors[0].TypeString(), value.TypeString(), advice));
    }
  }
  return Tensor::Stack(tensors);
}

absl::StatusOr<RaggedTensor> StackRagged(const Spec& spec,
                                         const std::vector<Fields>& rows) {
  size_t axes = spec.rank();
  while (spec.dims()[axes - 1].is_static()) --axes;
  std::vector<std::vector<int64_t>> splits(axes, {0});
  std::vector<Tensor> parts;
  parts.reserve(rows.size());
  for (const Fields& row : rows) {
    LITHE_ASSIGN_OR_RETURN(const Value value, row.Get(spec.name()));
    LITHE_ASSIGN_OR_RETURN(parts.emplace_back(),
                           AppendRows(spec, value, splits));
  }
  std::vector<Partition> partitions;
  std::vector<int64_t> uniform = {std::ssize(rows)};
  for (size_t axis = 0; axis < axes; ++axis) {
    if (spec.dims()[axis].is_static()) {
      uniform.push_back(spec.dims()[axis].size());
    } else {
      partitions.push_back(
          {std::exchange(uniform, {}), Tensor::Vector(splits[axis])});
    }
  }
  LITHE_ASSIGN_OR_RETURN(Tensor values, Tensor::Concat(parts));
  return RaggedTensor::FromPartitions(std::move(values), std::move(partitions));
}

absl::StatusOr<Fields> DeepCopy(const Fields& fields) {
  return MapValues(fields, CopyOf);
}

}  // namespace lithe::internal
