// The storage of tensors, and the ways to make one.

#include "lithe/tensor.h"

#include <cstdlib>
#include <new>
#include <ostream>

#include "lithe/status_macros.h"
#include "runtime/contract/context.h"
#include "runtime/system/quotas.h"
#include "runtime/system/system.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"
#include "runtime/values/outline.h"
#include "runtime/values/tensor_access.h"

namespace lithe {
namespace internal {
namespace {

// A header and its dims, followed by `extra_bytes`. Null if memory ran out.
TensorHeader* NewHeader(DType dtype, ShapeView shape, int64_t extra_bytes) {
  void* memory = std::malloc(sizeof(TensorHeader) +
                             shape.size() * sizeof(int64_t) + extra_bytes);
  if (memory == nullptr) return nullptr;
  auto* header = new (memory)
      TensorHeader{1, dtype, static_cast<int>(shape.size()), 1, nullptr, {}};
  auto* dims = reinterpret_cast<int64_t*>(header + 1);
  for (int64_t dim : shape) {
    *dims++ = dim;
    header->size *= dim;
  }
  header->data = dims;
  return header;
}

absl::StatusOr<int64_t> CheckedByteSize(DType dtype, ShapeView shape) {
  if (shape.size() > core::kMaxInternalRank) {
    return Invalid("a tensor can have ", core::kMaxInternalRank,
                   " axes, but this one would have ", shape.size());
  }
  int64_t bytes = ByteSize(SizeOf(dtype), shape);
  if (bytes < 0) return BadShape(shape);
  return bytes;
}

absl::Status CheckBytes(DType dtype, ShapeView shape, const void* data,
                        size_t bytes) {
  LITHE_ASSIGN_OR_RETURN(size_t needed, CheckedByteSize(dtype, shape));
  if (bytes != needed) {
    return Invalid(FormatType(dtype, shape), " needs ", Count(shape),
                   " elements (", needed, " bytes), but got ",
                   bytes / SizeOf(dtype), " (", bytes, " bytes)");
  }
  if (data == nullptr && bytes > 0) {
    return Invalid("the data of ", FormatType(dtype, shape), " is null");
  }
  for (size_t i = 0; dtype == kBool && i < bytes; ++i) {
    int byte = static_cast<const unsigned char*>(data)[i];
    if (byte > 1) {
      return Invalid("a bool is the byte 0 or 1, but element ", i, " is ",
                     byte);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status BadShape(ShapeView shape) {
  if (std::ranges::any_of(shape, [](int64_t dim) { return dim < 0; })) {
    return Invalid("the shape ", FormatShape(shape), " has a negative dim");
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "a tensor of shape ", FormatShape(shape), " is too large to address"));
}

absl::Status OutOfMemory(int64_t bytes) {
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory: cannot allocate ", bytes, " bytes; ",
                   core::DescribeShortage()));
}

Tensor TensorAccess::TryAllocate(DType dtype, ShapeView shape,
                                 core::OtherMemory& other) {
  int64_t bytes = Count(shape) * SizeOf(dtype);
  Tensor tensor;
  // No use asking malloc for more than could ever be touched.
  if (bytes > core::kHugePageBytes && bytes > core::MachineMemory()) {
    return tensor;
  }
  // Aligning by hand keeps to malloc's fast path, which aligned_alloc leaves.
  tensor.header_ = NewHeader(dtype, shape, bytes + kAlignment);
  if (tensor.header_ == nullptr) return tensor;
  if (bytes >= core::kSmallestClaim) [[unlikely]] {
    if (!core::ClaimMemory(bytes, other)) return Tensor();
    // It points to nothing, so aliases do not take it for the data's owner.
    tensor.header_->owner = {
        nullptr, [bytes](const void*) { core::ReturnMemory(bytes); }};
  }
  void*& data = tensor.header_->data;
  data = static_cast<char*>(data) +
         (-reinterpret_cast<uintptr_t>(data) & (kAlignment - 1));
  if (bytes >= 2 * core::kHugePageBytes) core::AdviseHugePages(data, bytes);
  return tensor;
}

Tensor TensorAccess::Wrap(DType dtype, ShapeView shape, const void* data,
                          std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.header_ = NewHeader(dtype, shape, 0);
  if (tensor.header_ == nullptr) throw std::bad_alloc();
  if (data != nullptr) tensor.header_->data = const_cast<void*>(data);
  tensor.header_->owner = std::move(owner);
  return tensor;
}

Tensor TensorAccess::Alias(const Tensor& base, int64_t offset,
                           ShapeView shape) {
  // Taking over the base's owner keeps slices of slices from forming a chain.
  bool has_owner = base.header_ != nullptr && base.header_->owner != nullptr;
  return Wrap(
      base.dtype(), shape,
      static_cast<const char*>(base.data()) + offset * SizeOf(base.dtype()),
      has_owner ? base.header_->owner : std::make_shared<Tensor>(base));
}

}  // namespace internal

using internal::Invalid;
using internal::TensorAccess;

void Tensor::Release() {
  // A sole owner has nobody to race with, and skips the locked instruction.
  if (header_->references.load(std::memory_order_acquire) == 1 ||
      header_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    header_->~TensorHeader();
    std::free(header_);
  }
}

Tensor Tensor::CopyOf(DType dtype, ShapeView shape, const void* data) {
  Tensor tensor = TensorAccess::TryAllocate(dtype, shape);
  if (tensor.data() == nullptr) throw std::bad_alloc();
  if (data != nullptr) {
    internal::CopyBytes(tensor.mutable_data(), data, tensor.byte_size());
  }
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Uninitialized(DType dtype, AnyShape shape) {
  LITHE_ASSIGN_OR_RETURN(int64_t bytes,
                         internal::CheckedByteSize(dtype, shape));
  Tensor tensor = TensorAccess::TryAllocate(dtype, shape);
  if (tensor.data() == nullptr) return internal::OutOfMemory(bytes);
  return tensor;
}

absl::StatusOr<Tensor> Tensor::FromBytes(DType dtype, AnyShape shape,
                                         const void* data, size_t bytes) {
  LITHE_RETURN_IF_ERROR(internal::CheckBytes(dtype, shape, data, bytes));
  LITHE_ASSIGN_OR_RETURN(Tensor tensor, Uninitialized(dtype, shape));
  internal::CopyBytes(tensor.mutable_data(), data, tensor.byte_size());
  return tensor;
}

absl::StatusOr<Tensor> Tensor::BorrowBytes(DType dtype, AnyShape shape,
                                           const void* data, size_t bytes,
                                           std::shared_ptr<const void> owner) {
  LITHE_RETURN_IF_ERROR(internal::CheckBytes(dtype, shape, data, bytes));
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(dtype) != 0) {
    return Invalid("borrowed ", DTypeName(dtype), " data must be aligned to ",
                   SizeOf(dtype), " bytes");
  }
  return TensorAccess::Wrap(dtype, shape, data, std::move(owner));
}

absl::StatusOr<Tensor> Tensor::FromOutline(const internal::ListOutline& outline,
                                           const Tensor& numbers) {
  LITHE_ASSIGN_OR_RETURN(auto lengths, internal::ReadOutline(outline));
  std::vector<int64_t> shape;
  LITHE_RETURN_IF_ERROR(internal::AppendUniformDims(lengths, 0, shape));
  return numbers.Reshape(shape);
}

absl::StatusOr<Tensor> Tensor::Repeated(ShapeView shape) const {
  LITHE_ASSIGN_OR_RETURN(Tensor result, Uninitialized(dtype(), shape));
  VisitDType(dtype(), [&]<typename T>(T) {
    std::fill_n(result.mutable_data<T>(), result.size(), *data<T>());
  });
  return result;
}

absl::StatusOr<Tensor> Tensor::Zeros(DType dtype, AnyShape shape) {
  return Scalar(false).Cast(dtype).Repeated(shape);
}

absl::StatusOr<Tensor> Tensor::Ones(DType dtype, AnyShape shape) {
  return Scalar(true).Cast(dtype).Repeated(shape);
}

Tensor Tensor::Clone() const { return CopyOf(dtype(), shape(), data()); }

absl::StatusOr<Tensor> Tensor::Reshape(AnyShape shape) const {
  std::vector<int64_t> dims(shape.begin(), shape.end());
  auto rest = std::ranges::find(dims, -1);
  if (rest != dims.end()) *rest = 1;
  if (std::ranges::count(dims, -1) > 0) {
    return Invalid("Reshape: only one dim of ", internal::FormatShape(shape),
                   " can be -1");
  }
  LITHE_RETURN_IF_ERROR(internal::CheckedByteSize(dtype(), dims));
  if (rest != dims.end()) {
    int64_t others = internal::Count(dims);
    if (others == 0) {
      return Invalid("Reshape: the -1 of ", internal::FormatShape(shape),
                     " is ambiguous, because another dim is 0");
    }
    *rest = size() / others;
  }
  if (internal::Count(dims) != size()) {
    return Invalid("Reshape: the ", size(), " elements of ", TypeString(),
                   " do not fill ", internal::FormatShape(shape));
  }
  return TensorAccess::Alias(*this, 0, dims);
}

absl::Status Tensor::WrongType(DType wanted) const {
  return Invalid("cannot view ", TypeString(), " as ", DTypeName(wanted),
                 "; Cast it first");
}

absl::Status Tensor::NotOneElement() const {
  return Invalid("Item needs a tensor of one element, but got ", TypeString());
}

std::string Tensor::TypeString() const {
  return internal::FormatType(dtype(), shape());
}

std::string Tensor::ToString() const {
  return internal::FormatElements(dtype(), shape(), data(), 0,
                                  internal::IsLong(shape()));
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype() != other.dtype() || shape() != other.shape()) return false;
  return VisitDType(dtype(), [&]<typename T>(T) {
    return std::equal(data<T>(), data<T>() + size(), other.data<T>());
  });
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << tensor.TypeString() << " " << tensor.ToString();
}

}  // namespace lithe
