#include "runtime/abi/c_values.h"

#include <algorithm>

#include "lithe/status_macros.h"
#include "runtime/abi/descriptor.h"
#include "runtime/files/file.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"

namespace lithe::abi {
namespace {

using internal::Invalid;

static_assert(ToC(kFloat64) == LITHE_FLOAT64 && ToC(kInt32) == LITHE_INT32 &&
              ToC(kInt64) == LITHE_INT64 && ToC(kBool) == LITHE_BOOL);
static_assert(ToC(lithe::Spec::Kind::kTensorArray) == LITHE_TENSOR_ARRAY);
static_assert(kMaxRank == LITHE_MAX_RANK &&
              RaggedTensor::kRagged == LITHE_RAGGED);

absl::StatusOr<ShapeView> ShapeFromC(int32_t rank, const int64_t* dims) {
  if (rank >= 0 && rank <= LITHE_MAX_RANK) return ShapeView(dims, rank);
  return Invalid("the rank must be from 0 to ", LITHE_MAX_RANK, ", but it is ",
                 rank);
}

absl::StatusOr<Tensor> PartFromC(const char* what, int64_t index,
                                 const lithe_tensor* parts) {
  if (parts == nullptr) return Invalid(what, " ", index, ": it is null");
  absl::StatusOr<Tensor> part = FromC(parts[index]);
  if (part.ok()) return part;
  return internal::WithContext(absl::StrCat(what, " ", index), part.status());
}

absl::StatusOr<Value> RaggedFromC(const lithe_ragged& ragged) {
  LITHE_ASSIGN_OR_RETURN(const ShapeView shape,
                         ShapeFromC(ragged.rank, ragged.dims));
  LITHE_ASSIGN_OR_RETURN(const Tensor values, FromC(ragged.values));
  std::vector<RaggedTensor::Partition> partitions;
  std::vector<int64_t> uniform;
  for (const int64_t dim : shape) {
    if (dim != LITHE_RAGGED) {
      uniform.push_back(dim);
      continue;
    }
    LITHE_ASSIGN_OR_RETURN(
        Tensor splits,
        PartFromC("splits", std::ssize(partitions), ragged.splits));
    partitions.push_back({std::exchange(uniform, {}), std::move(splits)});
  }
  if (partitions.empty()) {
    return Invalid("one of the dims of a ragged tensor must be LITHE_RAGGED");
  }
  LITHE_ASSIGN_OR_RETURN(
      RaggedTensor result,
      RaggedTensor::FromPartitions(values, std::move(partitions)));
  if (result.shape() == shape) return result;
  return Invalid("the dims after the last ragged axis are ",
                 internal::FormatShape(uniform), ", but the values are ",
                 values.TypeString());
}

absl::StatusOr<Value> ArrayFromC(const lithe_array& array) {
  if (array.length < 0) return Invalid("the length is ", array.length);
  std::vector<Tensor> elements;
  for (int64_t i = 0; i < array.length; ++i) {
    LITHE_ASSIGN_OR_RETURN(elements.emplace_back(),
                           PartFromC("element", i, array.elements));
  }
  return elements;
}

lithe_tensor View(const Tensor& tensor, void* owner = nullptr) {
  lithe_tensor view = {.dtype = ToC(tensor.dtype()),
                       .rank = tensor.rank(),
                       .data = tensor.data(),
                       .owner = owner};
  std::ranges::copy(tensor.shape(), view.dims);
  return view;
}

}  // namespace

int64_t ToC(const lithe::Dim& dim) {
  if (dim.is_static()) return dim.size();
  return dim.is_ragged() ? kRaggedDim : kUnknownDim;
}

lithe::Dim DimFromC(int64_t size, std::string name) {
  if (size == kRaggedDim) return Ragged(std::move(name));
  if (size == kUnknownDim) return name;
  return size;
}

absl::StatusOr<Tensor> FromC(const lithe_tensor& tensor) {
  if (!IsDType(tensor.dtype)) {
    return Invalid(
        "the dtype is ", tensor.dtype,
        ", which is none of LITHE_FLOAT32 to LITHE_BOOL, nor LITHE_BFLOAT16");
  }
  const DType dtype = FromC(tensor.dtype);
  LITHE_ASSIGN_OR_RETURN(const ShapeView shape,
                         ShapeFromC(tensor.rank, tensor.dims));
  // If this wraps, BorrowBytes refuses the shape.
  size_t bytes = SizeOf(dtype);
  for (const int64_t dim : shape) bytes *= static_cast<size_t>(dim);
  if (tensor.data == nullptr && bytes != 0) return Invalid("the data is null");
  return Tensor::BorrowBytes(dtype, shape, tensor.data, bytes);
}

absl::StatusOr<Value> FromC(const lithe_value& value) {
  if (value.kind == LITHE_TENSOR) return FromC(value.as.tensor);
  if (value.kind == LITHE_RAGGED_TENSOR) return RaggedFromC(value.as.ragged);
  if (value.kind == LITHE_TENSOR_ARRAY) return ArrayFromC(value.as.array);
  return Invalid("the kind is ", value.kind,
                 ", which is none of LITHE_TENSOR to LITHE_TENSOR_ARRAY");
}

lithe_value Owner::Hold(Value value) {
  value_ = std::move(value);
  lithe_value held = {.kind = ToC(value_.kind())};
  if (const Tensor* tensor = value_.tensor()) {
    held.as.tensor = View(*tensor, this);
  } else if (const RaggedTensor* ragged = value_.ragged()) {
    for (const auto& partition : ragged->partitions()) {
      parts_.push_back(View(partition.splits));
    }
    held.as.ragged = {.rank = ragged->rank(),
                      .values = View(ragged->values()),
                      .splits = parts_.data(),
                      .owner = this};
    std::ranges::copy(ragged->shape(), held.as.ragged.dims);
  } else {
    for (const Tensor& element : *value_.array()) {
      parts_.push_back(View(element));
    }
    held.as.array = {std::ssize(parts_), parts_.data(), this};
  }
  return held;
}

lithe_tensor Owner::Hold(std::string bytes) {
  bytes_ = std::move(bytes);
  return {LITHE_BYTE, 1, {std::ssize(bytes_)}, bytes_.c_str(), this};
}

}  // namespace lithe::abi
