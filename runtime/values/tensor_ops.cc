// Host operations that prepare a function's inputs and read its results.

#include <cmath>
#include <limits>

#include "lithe/status_macros.h"
#include "lithe/tensor.h"
#include "runtime/values/errors.h"
#include "runtime/values/tensor_access.h"

namespace lithe {
namespace {

using internal::CopyBytes;
using internal::Count;
using internal::Invalid;
using internal::TensorAccess;

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<From, BFloat16>) {
    return Convert<To, float>(value);
  } else if constexpr (std::is_floating_point_v<From> &&
                       std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

std::vector<int64_t> DimsOf(const Tensor& tensor) {
  return {tensor.shape().begin(), tensor.shape().end()};
}

absl::StatusOr<int> ResolveAxis(const char* op, const Tensor& tensor,
                                int axis) {
  if (tensor.dim(axis) < 0) {
    return Invalid(op, ": ", tensor.TypeString(), " has no axis ", axis);
  }
  return axis < 0 ? axis + tensor.rank() : axis;
}

absl::Status CheckRow(const char* op, const Tensor& tensor, int64_t index) {
  if (index >= 0 && index < tensor.dim(0)) return absl::OkStatus();
  return Invalid(op, ": ", tensor.TypeString(), " has no row ", index);
}

// Tensors may differ on their first `free_axes` axes only.
absl::Status CheckJoinable(const char* op, absl::Span<const Tensor> tensors,
                           int free_axes) {
  if (tensors.empty()) return Invalid(op, " needs at least one tensor");
  const Tensor& first = tensors[0];
  if (free_axes > 0) LITHE_RETURN_IF_ERROR(ResolveAxis(op, first, 0));
  for (size_t i = 1; i < tensors.size(); ++i) {
    const Tensor& each = tensors[i];
    if (each.dtype() != first.dtype() || each.rank() != first.rank() ||
        each.shape().subspan(free_axes) != first.shape().subspan(free_axes)) {
      return Invalid(op, ": tensor ", i, " is ", each.TypeString(),
                     ", but tensor 0 is ", first.TypeString());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Join(absl::Span<const Tensor> tensors, ShapeView shape) {
  LITHE_ASSIGN_OR_RETURN(Tensor result,
                         Tensor::Uninitialized(tensors[0].dtype(), shape));
  char* out = static_cast<char*>(result.mutable_data());
  for (const Tensor& each : tensors) {
    CopyBytes(out, each.data(), each.byte_size());
    out += each.byte_size();
  }
  return result;
}

}  // namespace

absl::StatusOr<Tensor> Tensor::Stack(absl::Span<const Tensor> tensors) {
  LITHE_RETURN_IF_ERROR(CheckJoinable("Stack", tensors, 0));
  std::vector<int64_t> dims = DimsOf(tensors[0]);
  dims.insert(dims.begin(), std::ssize(tensors));
  return Join(tensors, dims);
}

absl::StatusOr<Tensor> Tensor::Concat(absl::Span<const Tensor> tensors) {
  LITHE_RETURN_IF_ERROR(CheckJoinable("Concat", tensors, 1));
  std::vector<int64_t> dims = DimsOf(tensors[0]);
  for (const Tensor& each : tensors.subspan(1)) {
    dims[0] += each.dim(0);
    if (dims[0] > internal::kMaxBytes) return internal::BadShape(dims);
  }
  return Join(tensors, dims);
}

Tensor Tensor::Cast(DType target) const {
  if (target == dtype()) return *this;
  Tensor result = TensorAccess::Allocate(target, shape());
  VisitDType(dtype(), [&]<typename From>(From) {
    VisitDType(target, [&]<typename To>(To) {
      std::transform(data<From>(), data<From>() + size(),
                     result.mutable_data<To>(), Convert<To, From>);
    });
  });
  return result;
}

absl::StatusOr<Tensor> Tensor::Slice(AnyInt begin, AnyInt end, int axis) const {
  LITHE_ASSIGN_OR_RETURN(axis, ResolveAxis("Slice", *this, axis));
  if (begin < 0 || end < begin || end > dim(axis)) {
    return Invalid("Slice: ", begin, ":", end, " is not a range of axis ", axis,
                   " of ", TypeString());
  }
  std::vector<int64_t> dims = DimsOf(*this);
  dims[axis] = end - begin;
  int64_t inner = Count(shape().subspan(axis + 1));
  if (axis == 0) return TensorAccess::Alias(*this, begin * inner, dims);

  LITHE_ASSIGN_OR_RETURN(Tensor result, Uninitialized(dtype(), dims));
  int64_t step = inner * SizeOf(dtype());
  int64_t run = dims[axis] * step;
  for (int64_t i = 0; i * run < result.byte_size(); ++i) {
    CopyBytes(static_cast<char*>(result.mutable_data()) + i * run,
              static_cast<const char*>(data()) + (i * dim(axis) + begin) * step,
              run);
  }
  return result;
}

absl::StatusOr<Tensor> Tensor::Row(AnyInt index) const {
  LITHE_RETURN_IF_ERROR(CheckRow("Row", *this, index));
  ShapeView inner = shape().subspan(1);
  return TensorAccess::Alias(*this, index * Count(inner), inner);
}

absl::StatusOr<Tensor> Tensor::Gather(absl::Span<const int64_t> indices) const {
  LITHE_RETURN_IF_ERROR(ResolveAxis("Gather", *this, 0));
  std::vector<int64_t> dims = DimsOf(*this);
  dims[0] = std::ssize(indices);
  LITHE_ASSIGN_OR_RETURN(Tensor result, Uninitialized(dtype(), dims));
  int64_t step = Count(shape().subspan(1)) * SizeOf(dtype());
  char* out = static_cast<char*>(result.mutable_data());
  for (int64_t index : indices) {
    LITHE_RETURN_IF_ERROR(CheckRow("Gather", *this, index));
    CopyBytes(out, static_cast<const char*>(data()) + index * step, step);
    out += step;
  }
  return result;
}

absl::StatusOr<Tensor> Tensor::OneHot(AnyInt depth, DType target) const {
  if (!IsInteger(dtype())) {
    return Invalid("OneHot needs integers, but got ", TypeString());
  }
  std::vector<int64_t> dims = DimsOf(*this);
  dims.push_back(depth);
  LITHE_ASSIGN_OR_RETURN(Tensor result, Zeros(target, dims));
  for (int64_t i = 0; i < size(); ++i) {
    int64_t index = internal::IntegerAt(*this, i);
    if (index < 0 || index >= depth) {
      return Invalid("OneHot: element ", i, " is ", index,
                     ", which is outside [0, ", depth, ")");
    }
    VisitDType(target, [&]<typename T>(T) {
      result.mutable_data<T>()[i * depth + index] = 1;
    });
  }
  return result;
}

absl::StatusOr<Tensor> Tensor::ArgMax(int axis) const {
  LITHE_ASSIGN_OR_RETURN(axis, ResolveAxis("ArgMax", *this, axis));
  int64_t length = dim(axis);
  if (length == 0) {
    return Invalid("ArgMax: axis ", axis, " of ", TypeString(), " is empty");
  }
  std::vector<int64_t> dims = DimsOf(*this);
  dims.erase(dims.begin() + axis);
  LITHE_ASSIGN_OR_RETURN(Tensor result, Uninitialized(kInt64, dims));
  int64_t inner = Count(shape().subspan(axis + 1));
  VisitDType(dtype(), [&]<typename T>(T) {
    for (int64_t i = 0; i < result.size(); ++i) {
      const T* line = data<T>() + i / inner * length * inner + i % inner;
      int64_t best = 0;
      for (int64_t j = 1; j < length && !std::isnan(line[best * inner]); ++j) {
        if (!(line[j * inner] <= line[best * inner])) best = j;
      }
      result.mutable_data<int64_t>()[i] = best;
    }
  });
  return result;
}

}  // namespace lithe
